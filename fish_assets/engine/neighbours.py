"""An asset's tables, for steps that go through them in order. Reading one small table costs as much as five more."""

from collections.abc import Mapping
from functools import lru_cache, partial

import polars as pl

from fish_assets.frames import read_table
from fish_assets.store import Store
from fish_assets.store.records import Record
from fish_assets.threads import THREADS

MOST_PARTITIONS, MOST_ROWS = 8, 50_000
"""Of those that are read together."""


class Neighbours:
    """Consecutive days share their neighbours, so the last few groups are kept."""

    def __init__(self, store: Store, records: Mapping[str, Record]) -> None:
        self._group_of: dict[str, list[str]] = {}
        group: list[str] = []
        rows = 0.0
        for key, record in records.items():
            rows += record.measures["rows"]
            if len(group) == MOST_PARTITIONS or rows > MOST_ROWS:
                group, rows = [], record.measures["rows"]
            group.append(key)
            self._group_of[key] = group
        # Not a bound method, whose cycle would keep the tables in memory after the step.
        self._read = lru_cache(THREADS + 2)(partial(_read_together, store, records))

    def __getitem__(self, key: str) -> pl.DataFrame:
        return self._read(*self._group_of[key])[key]


def _read_together(store: Store, records: Mapping[str, Record], *keys: str) -> dict[str, pl.DataFrame]:
    files = store.tables(records[key] for key in keys)
    together, tables, first = read_table(files), {}, 0
    for key in keys:
        rows = int(records[key].measures["rows"])
        tables[key], first = together.slice(first, rows), first + rows
    if first != together.height:  # a file is not the one on record, which `lineage --verify` reports
        return dict(zip(keys, map(read_table, files), strict=True))
    return tables
