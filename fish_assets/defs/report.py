"""The report asset, and the labels that mark simulated results."""

from collections.abc import Mapping

import pandas as pd
import polars as pl

from fish_assets.defs.declare import Asset, Output, asset, every
from fish_assets.defs.scope import Step
from fish_assets.frames import as_polars
from fish_assets.project import Project
from fish_assets.quality.schema import Column, Rule, Schema
from fish_assets.store.records import WHOLE

SECTIONS = Schema((Column("section", pl.String, "A system that the report covers."),), key=("section",))


def labelled(table: pd.DataFrame | pl.DataFrame, project: Project) -> pl.DataFrame:
    return as_polars(table).with_columns(simulated=True) if project.simulated else as_polars(table)


def title_of(project: Project, subject: str) -> str:
    return f"{project.name}: {subject}" + (" (SIMULATED DATA)" if project.simulated else "")


def report_asset(systems: Mapping[str, Asset]) -> Asset:
    @asset(
        "report",
        SECTIONS,
        exports="",
        rules=[Rule("rows", "no system has results yet", low=1, blocking=False)],
        needs=[every(results, optional=True) for results in systems.values()],
        settings=lambda scope: scope.project.pick("name", "simulated"),
    )
    def report(step: Step) -> Output:
        """One offline page with the results of every system that has run."""
        from fish_assets.report import render_report

        done = {
            name: (step.folder(results), step.scope.records(results)[WHOLE].recipe.settings)
            for name, results in systems.items()
            if step.picked(results)
        }
        page = render_report(step.project.name, step.project.simulated, done)
        return Output(pl.DataFrame({"section": list(done)}), {"report.html": page})

    return report
