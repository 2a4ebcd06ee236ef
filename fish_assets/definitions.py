"""The one factory from a project to Dagster definitions, and `defs`, which Dagster's own commands load."""

import os
from pathlib import Path

import dagster as dg

from fish_assets.defs.automation import schedules, sensors, update_job
from fish_assets.defs.catalog import asset_job, dagster_asset, resources
from fish_assets.engine.scope import Scope
from fish_assets.errors import UserError
from fish_assets.project import Project, load_project
from fish_assets.settings import project_file
from fish_assets.store import Store, store_for
from fish_assets.systems import assets_for

PROJECT_VARIABLE, STORE_VARIABLE = "FISH_ASSETS_PROJECT", "FISH_ASSETS_STORE"


def build_definitions(project: Project, store: Store, file: Path | None = None) -> dg.Definitions:
    """Opens no input file. Given the project's `file`, the sensors follow edits to it."""
    scope, assets, update = Scope(project, store), assets_for(project), update_job(project, store)
    jobs = [asset_job(asset) for asset in assets]
    return dg.Definitions(
        jobs=[update, *jobs],
        schedules=schedules(project, update),
        sensors=sensors(project, store, file, jobs),
        assets=[dagster_asset(asset, scope) for asset in assets],
        resources=resources(project),
        loggers={"console": dg.colored_console_logger.configured({"log_level": "WARNING"})},
        executor=dg.in_process_executor,  # a process for each step would import the libraries anew
    )


@dg.definitions
def defs() -> dg.Definitions:
    if "FISH_ASSETS_WORKER" in os.environ and not all(map(os.environ.get, (PROJECT_VARIABLE, STORE_VARIABLE))):
        raise UserError(f"Set {PROJECT_VARIABLE} and {STORE_VARIABLE} on this worker, as they are for the UI.")
    if named := os.environ.get(PROJECT_VARIABLE):
        file = project_file(Path(named))
    else:
        from fish_assets.demo import write_demo

        file = write_demo(Path("demo"))
    return build_definitions(load_project(file), store_for(file, os.environ.get(STORE_VARIABLE)), file)
