"""The report."""

from collections.abc import Mapping

import polars as pl

from fish_assets.defs.declare import Asset, Output, asset, every
from fish_assets.defs.input_summary import describe_inputs
from fish_assets.defs.results import title_settings
from fish_assets.defs.scope import Step
from fish_assets.quality.schema import Column, Rule, Schema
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
        settings=lambda scope: title_settings(scope) | {"inputs": describe_inputs(scope)},
        code_version=2,
    )
    def report(step: Step) -> Output:
        """One offline page with an overview, and the results of every system that has run."""
        from fish_assets.report import render_report

        recipes = {name: step.scope.records(own)[WHOLE].recipe for name, own in sections.items() if step.picked(own)}
        current = {
            name: (step.folder(sections[name]), recipe.settings)
            for name, recipe in recipes.items()
            if recipe.code_version == sections[name].code_version
        }
        outdated = [name for name in recipes if name not in current]
        page = render_report(
            step.project.name, step.project.simulated, current, step.recipe.settings["inputs"], outdated
        )
        return Output(pl.DataFrame({"section": list(current)}, SECTIONS.dtypes), {"report.html": page})

    return report
