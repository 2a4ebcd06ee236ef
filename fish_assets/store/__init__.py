"""Immutable objects, the records that publish them, and their lineage."""

from fish_assets.store.store import Store, store_for

__all__ = ["Store", "store_for"]
