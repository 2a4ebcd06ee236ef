"""Fisheries forecasts and analyses from raw files, as Dagster assets."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fish_assets.api.gear import classify
    from fish_assets.api.reading import read
    from fish_assets.api.running import run
    from fish_assets.api.weight import weigh
    from fish_assets.errors import UserError
    from fish_assets.store import store_for

__all__ = ["UserError", "classify", "read", "run", "store_for", "weigh"]
_MODULES = dict(zip(__all__, ("errors", "api.gear", "api.reading", "api.running", "store", "api.weight"), strict=True))


def __getattr__(name: str) -> Any:
    """Each loads its libraries when it is first used."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
