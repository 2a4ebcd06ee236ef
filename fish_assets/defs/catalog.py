"""Which assets a project has, and their Dagster definitions."""

from typing import Any

import dagster as dg

from fish_assets.catch.assets import first_month
from fish_assets.defs.mirror import to_dagster
from fish_assets.defs.resources import ComputeResource
from fish_assets.engine.asset import Asset, Grain
from fish_assets.engine.scope import Scope
from fish_assets.project import Project
from fish_assets.tracks.assets import first_day
from fish_assets.weight.assets.fish import fish_months

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def partitions(grain: Grain, scope: Scope) -> dg.PartitionsDefinition:
    # The current day or month is a partition too, since a forecast is issued in it.
    if grain == "day":
        return dg.DailyPartitionsDefinition(first_day(scope), timezone=scope.project.timezone, end_offset=1)
    months = fish_months(scope)
    if scope.project.catch.files or not months:
        months = [*months, first_month(scope)]
    return dg.MonthlyPartitionsDefinition(min(months), fmt="%Y-%m", timezone=scope.project.timezone, end_offset=1)


def dagster_asset(asset: Asset, scope: Scope) -> dg.AssetsDefinition:
    calendar = partitions(asset.grain, scope) if asset.grain else None
    return to_dagster(asset, scope, calendar)


def with_upstream_described(asset: Asset, scope: Scope) -> list[dg.AssetsDefinition]:
    """The asset, and then those that it reads, so that Dagster knows their partitions."""
    upstream = dict.fromkeys(need.asset for need in asset.needs if need.asset.when(scope.project))
    return [dagster_asset(one, scope) for one in (asset, *upstream)]


def range_tags(asset: Asset, first: str, last: str) -> dict[str, str]:
    if first != last:
        return {"dagster/asset_partition_range_start": first, "dagster/asset_partition_range_end": last}
    return {"dagster/partition": first} if asset.grain else {}


def resources(project: Project) -> dict[str, Any]:
    return {"compute": ComputeResource(**project.compute.pick("device", "precision"))}
