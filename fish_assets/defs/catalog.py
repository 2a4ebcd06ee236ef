"""Which assets a project has, and their Dagster definitions."""

from collections.abc import Sequence
from typing import Any

import dagster as dg

from fish_assets.defs import (
    effort,
    effort_forecast,
    effort_results,
    effort_trials,
    gear,
    gear_results,
    grounds,
    habitat,
    voyages_results,
    weight,
)
from fish_assets.defs.daily import first_day
from fish_assets.defs.declare import Asset, Grain, with_upstream
from fish_assets.defs.fish import fish_months
from fish_assets.defs.mirror import to_dagster
from fish_assets.defs.monthly import first_month
from fish_assets.defs.report import report_asset
from fish_assets.defs.resources import ComputeResource
from fish_assets.defs.scope import Scope
from fish_assets.errors import UserError
from fish_assets.grounds.forecasters import BASELINES
from fish_assets.grounds.nowcasts import NOWCASTS
from fish_assets.project import Project
from fish_assets.project.base import suggest

SYSTEMS = {
    "grounds": [grounds.grounds_results],
    "habitat": [habitat.habitat_results],
    "voyages": [voyages_results.voyages_results, effort.effort_maps, effort.effort_rasters],
    "gear": [gear_results.gear_results],
    "effort": [
        effort.effort_rasters,
        effort.effort_maps,
        effort_forecast.effort_forecast,
        effort_results.effort_results,
        effort_results.effort_unmasked,
    ],
    "weight": [weight.weight_results],
}
"""The assets that each system ends in. A project has the system when it has the first of them."""

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}

MODELS = {
    "grounds": (*NOWCASTS, *BASELINES),
    "gear": gear.MODEL_NAMES,
    "effort": effort_trials.MODEL_NAMES,
    "weight": tuple(weight.MODELS),
}
"""What `models` may name, besides "auto" and "all". `auto` and the baselines run whether named or not."""

REPORT = report_asset(
    {
        "grounds": grounds.grounds_results,
        "habitat": habitat.habitat_results,
        "voyages": voyages_results.voyages_results,
        "gear": gear_results.gear_results,
        "effort": effort.effort_maps,
        "effort_forecast": effort_results.effort_results,
        "weight": weight.weight_results,
    }
)


def assets_for(project: Project, systems: Sequence[str] = ()) -> list[Asset]:
    """The assets of the named systems, or of all that the project has, each after its inputs."""
    for system, known in MODELS.items():
        if settings := getattr(project, system):
            _refuse_unknown_models(settings.models, known)
    for name in systems:
        if name not in SYSTEMS:
            raise UserError(f"There is no system '{name}'. {suggest(name, list(SYSTEMS))}")
        if not SYSTEMS[name][0].when(project):
            raise UserError(f"The project does not set up {name}. `fish-assets init` shows the tables it needs.")
    assets = with_upstream((one for name in systems or SYSTEMS for one in SYSTEMS[name]), project)
    if not assets:
        raise UserError(f"The project sets up no system. Add a table for one of: {', '.join(SYSTEMS)}.")
    return [*assets, REPORT]


def _refuse_unknown_models(models: Sequence[str], known: Sequence[str]) -> None:
    for name in models:
        if name not in (choices := [*known, "auto", "all"]):
            raise UserError(f"There is no model '{name}'. {suggest(name, choices)}")


def with_models(project: Project, models: Sequence[str]) -> Project:
    """The project with each system's share of these models, in place of those that its file names."""
    present = {system: known for system, known in MODELS.items() if getattr(project, system)}
    _refuse_unknown_models(models, [name for known in present.values() for name in known])
    shares = {system: tuple(name for name in models if name in (*known, "all")) for system, known in present.items()}
    return project.model_copy(
        update={system: getattr(project, system).model_copy(update={"models": own}) for system, own in shares.items()}
    )


def partitions(grain: Grain, scope: Scope) -> dg.PartitionsDefinition:
    # The current day or month is a partition too, since a forecast is issued in it.
    if grain == "day":
        return dg.DailyPartitionsDefinition(first_day(scope), timezone=scope.project.timezone, end_offset=1)
    first = (
        min([*fish_months(scope), first_month(scope)])
        if scope.project.catch.files
        else min(fish_months(scope), default=first_month(scope))
    )
    return dg.MonthlyPartitionsDefinition(first, fmt="%Y-%m", timezone=scope.project.timezone, end_offset=1)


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
