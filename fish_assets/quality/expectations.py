"""Great Expectations: a project's own checks on the rows, and the assets' rules on their measures."""

import logging
import re
from collections.abc import Sequence
from functools import cache, partial
from threading import Lock
from typing import Any, NamedTuple

import pandas as pd
import polars as pl
import xarray as xr

from fish_assets.errors import UserError
from fish_assets.quality.checks import Check
from fish_assets.quality.schema import Rule
from fish_assets.settings import suggest

SAMPLE_ROWS = 10
_ONE_AT_A_TIME = Lock()
"""A context holds one active batch."""


class Outcome(NamedTuple):
    check: Check
    passed: bool
    found: str
    """How many rows failed, or what was observed."""
    sample: pl.DataFrame

    @property
    def complaint(self) -> str:
        return f"{self.check} found {self.found}"


@cache
def _batch_definition() -> Any:
    import great_expectations as gx
    from great_expectations.data_context.types import base

    logging.getLogger("great_expectations").setLevel(logging.ERROR)
    config = base.DataContextConfig(
        store_backend_defaults=base.InMemoryStoreBackendDefaults(),
        progress_bars=base.ProgressBarsConfig(globally=False),
        analytics_enabled=False,
    )
    context = gx.get_context(project_config=config, mode="ephemeral")
    asset = context.data_sources.add_pandas("store").add_dataframe_asset("partition_measures")
    return asset.add_batch_definition_whole_dataframe("all")


def _validated(rows: pd.DataFrame, expected: Any, result_format: str) -> Any:
    with _ONE_AT_A_TIME:
        return _batch_definition().get_batch({"dataframe": rows}).validate(expected, result_format=result_format)


def expectation_of(check: Check) -> Any:
    """Refuses a name or an argument that Great Expectations does not know."""
    _batch_definition()
    import great_expectations as gx

    known = {name.lower(): name for name in dir(gx.expectations) if re.match("Expect[A-Z]", name)}
    if not (name := known.get(check.expectation.replace("_", ""))):
        spelt = [re.sub(r"(?<=.)([A-Z])", r"_\1", name).lower() for name in known.values()]
        raise UserError(f"[[checks]]: there is no {check.expectation}. {suggest(check.expectation, spelt)}")
    try:
        return getattr(gx.expectations, name)(**check.arguments)
    except (ValueError, TypeError) as error:
        raise UserError(f"[[checks]]: {check} is not valid: {' '.join(str(error).split())}") from None


def outcomes_of(checks: Sequence[Check], data: pl.DataFrame | xr.Dataset) -> list[Outcome]:
    """Each check on one partition's rows. One that cannot be evaluated fails."""
    if not checks:
        return []
    table = data if isinstance(data, pl.DataFrame) else pl.from_pandas(data.to_dataframe().reset_index())
    rows, outcomes = table.with_columns(pl.selectors.categorical().cast(pl.String)).to_pandas(), []
    for check in checks:
        validated = _validated(rows, expectation_of(check), "SUMMARY")
        result, faults = validated.result, [validated.exception_info, *validated.exception_info.values()]
        raised = [one["exception_message"] for one in faults if isinstance(one, dict) and one.get("raised_exception")]
        if raised:
            found = f"an error: {raised[0]}"
        elif "unexpected_count" in result:
            found = f"{result['unexpected_count']:,} of {table.height:,} rows that fail"
        else:
            found = str(result.get("observed_value"))[:200]
        failing = (result.get("partial_unexpected_index_list") or [])[:SAMPLE_ROWS]
        outcomes.append(Outcome(check, bool(validated.success), found, table[failing] if failing else table.clear()))
    return outcomes


def broken_rules(rules: Sequence[Rule], measures: Sequence[dict[str, float]]) -> list[list[Rule]]:
    """For each partition's measures, the rules that they break.

    One validation serves them all, since it costs as much as making a month. Its table has a row for each rule and
    partition, with the measure and its bounds, so that two expectations cover any number of rules.
    """
    _batch_definition()
    import great_expectations as gx

    cases = [
        (partition, rule, measured[rule.measure])
        for partition, measured in enumerate(measures)
        for rule in rules
        if rule.measure in measured
    ]
    rows = pd.DataFrame(
        [(value, rule.low, rule.high) for _, rule, value in cases], None, ["value", "low", "high"], float
    )
    at_least = partial(
        gx.expectations.ExpectColumnPairValuesAToBeGreaterThanB, or_equal=True, ignore_row_if="either_value_is_missing"
    )
    suite = gx.ExpectationSuite(
        "rules", [at_least(column_A="value", column_B="low"), at_least(column_A="high", column_B="value")]
    )
    failed: set[int] = set()
    for result in _validated(rows, suite, "COMPLETE").results:
        if not result.success:
            # An expectation that could not be evaluated names no rows, and fails them all.
            failed.update(result.result.get("unexpected_index_list") or range(len(cases)))
    broken: list[list[Rule]] = [[] for _ in measures]
    for partition, rule, _ in (cases[row] for row in sorted(failed)):
        broken[partition].append(rule)
    return broken
