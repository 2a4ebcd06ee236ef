"""Which assets a project has, and their Dagster definitions."""

from collections.abc import Sequence
from typing import Any

import dagster as dg

from fish_assets.defs import grounds
from fish_assets.defs.declare import Asset, Grain, with_upstream
from fish_assets.defs.mirror import to_dagster
from fish_assets.defs.monthly import first_month
from fish_assets.defs.report import report_asset
from fish_assets.defs.resources import ComputeResource
from fish_assets.defs.scope import Scope
from fish_assets.errors import UserError
from fish_assets.project import Project
from fish_assets.project.base import suggest

SYSTEMS = {"grounds": grounds.grounds_results}
"""Each system's last asset. A project has the system when it has that asset."""

REPORT = report_asset(SYSTEMS)


def assets_for(project: Project, systems: Sequence[str] = ()) -> list[Asset]:
    """The assets of the named systems, or of all that the project has, each after its inputs."""
    for name in systems:
        if name not in SYSTEMS:
            raise UserError(f"There is no system '{name}'. {suggest(name, list(SYSTEMS))}")
        if not SYSTEMS[name].when(project):
            raise UserError(f"The project does not set up {name}. `fish-assets init` shows the tables it needs.")
    assets = with_upstream((SYSTEMS[name] for name in systems or SYSTEMS), project)
    if not assets:
        raise UserError(f"The project sets up no system. Add a table for one of: {', '.join(SYSTEMS)}.")
    return [*assets, REPORT]


def with_models(project: Project, models: Sequence[str]) -> Project:
    """The project with these models in place of those that its file names."""
    if project.grounds is None:
        return project
    return project.model_copy(update={"grounds": project.grounds.model_copy(update={"models": tuple(models)})})


def partitions(grain: Grain, scope: Scope) -> dg.PartitionsDefinition:
    # The current month is a partition too, since a forecast is issued in it.
    return dg.MonthlyPartitionsDefinition(
        first_month(scope), fmt="%Y-%m", timezone=scope.project.timezone, end_offset=1
    )


def dagster_asset(asset: Asset, scope: Scope) -> dg.AssetsDefinition:
    calendar = partitions(asset.grain, scope) if asset.grain else None
    return to_dagster(asset, scope, calendar)


def resources(project: Project) -> dict[str, Any]:
    return {"compute": ComputeResource(**project.compute.model_dump())}
