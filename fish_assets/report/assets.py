"""The report."""

from collections.abc import Mapping

import polars as pl

from fish_assets.engine.asset import Asset, Output, asset, every
from fish_assets.engine.planner import shows_too_much
from fish_assets.engine.scope import Step
from fish_assets.quality.schema import Column, Rule, Schema
from fish_assets.report.account import Entry, account, as_table
from fish_assets.report.exports import title_settings
from fish_assets.report.inputs import describe_inputs
from fish_assets.store.records import WHOLE

SECTIONS = Schema((Column("section", pl.String, "A system that the report covers."),), key=("section",))


def report_asset(sections: Mapping[str, Asset]) -> Asset:
    @asset(
        "report",
        SECTIONS,
        exports="",
        rules=[Rule("rows", "no system has results yet", low=1, blocking=False)],
        needs=[every(shown, optional=True) for shown in sections.values()],
        # The summary stands in for the sources themselves, so that a file with its rows reordered remakes nothing.
        settings=lambda scope: (
            title_settings(scope)
            | {"inputs": describe_inputs(scope), "account": [list(entry) for entry in account(scope)]}
        ),
        code_version=3,
    )
    def report(step: Step) -> Output:
        """One offline page with an overview, and the results of every system that has run."""
        from fish_assets.report.page import render_report

        records = {name: step.scope.records(own)[WHOLE] for name, own in sections.items() if step.picked(own)}
        recipes = {
            name: own.recipe for name, own in records.items() if not shows_too_much(sections[name], own, step.project)
        }
        current = {
            name: (step.folder(sections[name]), recipe.settings)
            for name, recipe in recipes.items()
            if recipe.code_version == sections[name].code_version
        }
        outdated = [name for name in recipes if name not in current]
        entries = [Entry(*entry) for entry in step.recipe.settings["account"]]
        page = render_report(
            step.project.name, step.project.simulated, current, step.recipe.settings["inputs"], outdated, entries
        )
        return Output(
            pl.DataFrame({"section": list(current)}, SECTIONS.dtypes),
            {"report.html": page, "account.csv": step.project.labelled(as_table(entries))},
        )

    return report
