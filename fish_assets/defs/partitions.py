"""Dagster's partitions. They are dynamic, so that they follow the data, and hold only what can be made."""

from collections.abc import Iterable

import dagster as dg

from fish_assets.engine.asset import Asset
from fish_assets.engine.planner import offered
from fish_assets.engine.scope import Scope
from fish_assets.periods import consecutive_runs, span
from fish_assets.settings import is_url
from fish_assets.systems import assets_for

CLUSTER_PARTITIONS = 16
_PARTITION, _FIRST, _LAST = "dagster/partition", *(f"dagster/asset_partition_range_{end}" for end in ("start", "end"))


def calendar_name(asset: Asset, scope: Scope) -> str:
    """The assets of a group that have the same partitions share them, and so can be launched together."""
    assets = scope.once("all assets", lambda: assets_for(scope.project))
    first = next((one for one in assets if (one.group, one.keys) == (asset.group, asset.keys)), asset)
    return f"{first.name}_{asset.grain}s"


def partitions_of(asset: Asset, scope: Scope) -> dg.DynamicPartitionsDefinition | None:
    return dg.DynamicPartitionsDefinition(name=calendar_name(asset, scope)) if asset.grain else None


def offer_partitions(assets: Iterable[Asset], scope: Scope, instance: dg.DagsterInstance) -> None:
    for name, asset in {calendar_name(asset, scope): asset for asset in assets if asset.grain}.items():
        wanted, listed = offered(asset, scope), instance.get_dynamic_partitions(name)
        if wanted == listed:
            continue
        # Dagster lists partitions in the order in which they were added, so those after an older new one go and return.
        first_new = min(set(wanted).difference(listed), default=None)
        staying = {key for key in wanted if first_new is None or key < first_new}
        for key in set(listed) - staying:
            instance.delete_dynamic_partition(name, key)
        if added := [key for key in wanted if key not in staying]:
            instance.add_dynamic_partitions(name, added)


def partitions_per_run(scope: Scope) -> int | None:
    return scope.project.compute.partitions_per_run or (CLUSTER_PARTITIONS if is_url(str(scope.store)) else None)


def range_tags(asset: Asset, keys: list[str], most: int | None = None) -> list[dict[str, str]]:
    """The tags of the runs that make these partitions: one for each unbroken range of at `most` so many."""
    if not (asset.grain and keys):
        return [{}]
    ranges = [span(*ends) for ends in consecutive_runs(keys)]
    size = most or len(keys)
    chunks = [whole[first : first + size] for whole in ranges for first in range(0, len(whole), size)]
    return [{_FIRST: some[0], _LAST: some[-1]} if len(some) > 1 else {_PARTITION: some[0]} for some in chunks]


def has_partitions(run: dg.DagsterRun) -> bool:
    return _PARTITION in run.tags or _FIRST in run.tags
