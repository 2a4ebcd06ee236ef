"""The one planner: a partition is stale when the recipe on its record is not the one it would get now."""

from dataclasses import dataclass

from fish_assets.defs.declare import Asset
from fish_assets.defs.scope import Scope


@dataclass(frozen=True)
class Plan:
    stale: list[str]
    """Partitions to make, in order."""
    retired: list[str]
    """Published partitions from before the first that should exist, as after a later `start`."""


def plan(asset: Asset, scope: Scope) -> Plan:
    published, wanted = scope.records(asset), set(asset.keys(scope))
    retired: list[str] = []
    if asset.grain and not asset.per_issue:
        first = min(wanted, default=None)
        retired = [key for key in published if first is None or key < first]
        # Partitions past the data's end are remade, and so emptied, when their file is taken away.
        wanted = {key for key in wanted.union(published).difference(retired) if scope.request.covers(key)}

    def is_fresh(key: str) -> bool:
        record = published.get(key)
        return (
            record is not None
            and record.recipe == scope.recipe(asset, key)
            and all((scope.store.results / export).exists() for export in record.exports)
        )

    return Plan([key for key in sorted(wanted) if not is_fresh(key)], retired)
