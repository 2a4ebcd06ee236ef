"""The report."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import polars as pl

from fish_assets.engine.asset import Asset, Output, asset, every
from fish_assets.engine.scope import Scope
from fish_assets.engine.step import Step
from fish_assets.overview.account import Entry, account, as_table
from fish_assets.overview.inputs import describe_inputs
from fish_assets.quality.schema import Column, Rule, Schema
from fish_assets.report.exports import PageSettings
from fish_assets.store.failures import failures
from fish_assets.words import speaking

SECTIONS = Schema((Column("section", pl.String, "A system that the report covers."),), key=("section",))


class ReportSettings(PageSettings):
    """The account stands in for the sources, so that a file with its rows reordered remakes nothing."""

    inputs: list[dict[str, Any]]
    account: list[Entry]
    failures: dict[str, str]
    outdated: list[str]
    """The sections whose results an earlier release made."""


def report_asset(sections: Mapping[str, Asset], assets_of: Callable[[Any], Sequence[Asset]]) -> Asset:
    def is_outdated(scope: Scope, results: Asset) -> bool:
        return any(not scope.is_usable(results, record) for record in scope.records(results).values())

    def settings(scope: Scope) -> ReportSettings:
        present = {one.name for one in assets_of(scope.project)} - {report.name}
        return ReportSettings(
            **dict(scope.settings(PageSettings)),
            inputs=describe_inputs(scope),
            account=account(scope),
            failures={name: failure.reason for name, failure in failures(scope.store).items() if name in present},
            outdated=[name for name, results in sections.items() if is_outdated(scope, results)],
        )

    @asset(
        "report",
        SECTIONS,
        exports="",
        rules=[Rule("rows", "no system has results yet", low=1, blocking=False)],
        needs=[every(results, optional=True) for results in sections.values()],
        settings=settings,
    )
    def report(step: Step[ReportSettings]) -> Output:
        """One offline page with an overview, and the results of every system that has run."""
        from fish_assets.overview.sections import SECTION_VALUES, headlines
        from fish_assets.report.page import render_page

        with speaking(step.settings.language):
            shown = {
                name: SECTION_VALUES[name](step.folder(results), step.summary(results))
                for name, results in sections.items()
                if step.picked(results)
            }
            page = render_page(sections=shown, layout="report", **dict(step.settings))
        files = step.settings.csv_files(account=as_table(step.settings.account), headlines=headlines(shown))
        files["report.html"] = page
        return Output(pl.DataFrame({"section": list(shown)}, SECTIONS.dtypes), files)

    return report
