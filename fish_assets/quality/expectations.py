"""Great Expectations, run once over the measures of many partitions: a validation costs as much as a month."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import product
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
    """For each partition's measures, the rules that they break.

    Rules with the same bounds share an expectation, over a column that has a row for each of them and each partition.
    """
    definition = _batch_definition()
    import great_expectations as gx

    cases: dict[tuple[float | None, float | None], list[tuple[int, int]]] = defaultdict(list)
    for (number, rule), (partition, measured) in product(enumerate(rules), enumerate(measures)):
        if rule.measure in measured:
            cases[rule.low, rule.high].append((partition, number))
    columns = {
        str(bounds): pd.Series([measures[partition][rules[number].measure] for partition, number in pairs], dtype=float)
        for bounds, pairs in cases.items()
    }
    expectations = [
        gx.expectations.ExpectColumnValuesToBeBetween(column=str((low, high)), min_value=low, max_value=high)
        for low, high in cases
    ]
    batch = definition.get_batch({"dataframe": pd.DataFrame(columns)})
    by_column, failed = dict(zip(columns, cases.values(), strict=True)), []
    for result in batch.validate(gx.ExpectationSuite("rules", expectations), result_format="COMPLETE").results:
        if not result.success:
            own_cases = by_column[result.expectation_config.kwargs["column"]]
            # An expectation that could not be evaluated names no rows, and fails them all.
            failed += [own_cases[row] for row in result.result.get("unexpected_index_list") or range(len(own_cases))]
    broken: list[list[Rule]] = [[] for _ in measures]
    for partition, number in sorted(failed):
        broken[partition].append(rules[number])
    return broken
