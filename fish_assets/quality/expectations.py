"""Great Expectations, run once over the measures of many partitions: a validation costs as much as a month."""

import logging
from collections.abc import Sequence
from functools import cache
from typing import Any

import pandas as pd

from fish_assets.quality.schema import Rule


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


def broken_rules(rules: Sequence[Rule], measures: Sequence[dict[str, float]]) -> list[list[Rule]]:
    """For each partition's measures, the rules that they break."""
    definition = _batch_definition()
    import great_expectations as gx

    table = pd.DataFrame(list(measures), dtype=float)
    suite = gx.ExpectationSuite(
        "rules",
        [
            gx.expectations.ExpectColumnValuesToBeBetween(
                column=rule.measure, min_value=rule.low, max_value=rule.high, meta={"rule": place}
            )
            for place, rule in enumerate(rules)
            if rule.measure in table
        ],
    )
    validation = definition.get_batch({"dataframe": table}).validate(suite, result_format="COMPLETE")
    broken: list[list[Rule]] = [[] for _ in measures]
    for result in validation.results:
        if not result.success:
            # An expectation that could not be evaluated names no rows, and fails them all.
            for row in result.result.get("unexpected_index_list") or range(len(measures)):
                broken[row].append(rules[result.expectation_config.meta["rule"]])
    return broken
