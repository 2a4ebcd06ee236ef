"""Fisheries forecasts and analyses from raw files, as Dagster assets."""

import lazy_loader

# The names are in __init__.pyi. Each loads its libraries when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
