"""An asset's tables, for steps that go through them in order. Reading one small table costs as much as five more."""

from collections.abc import Mapping
from functools import lru_cache, partial

import polars as pl

from fish_assets.errors import UserError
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
        tables = self._read(*self._group_of[key])
        return tables[key] if tables else self._read(key)[key]


def _read_together(store: Store, records: Mapping[str, Record], *keys: str) -> dict[str, pl.DataFrame]:
    """Empty if one of several files is not as on record. That must not spoil or shift the others."""
    files = store.tables(records[key] for key in keys)
    if len(keys) == 1:
        return {keys[0]: read_table(files)}
    try:
        together = read_table(files)
    except (UserError, OSError, pl.exceptions.PolarsError):
        return {}
    tables, first = {}, 0
    for key in keys:
        rows = int(records[key].measures["rows"])
        tables[key], first = together.slice(first, rows), first + rows
    return tables if first == together.height else {}
