"""Small helpers between pandas, Polars and NumPy."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl


def read_table(files: Path | list[Path]) -> pl.DataFrame:
    """Parquet files by their exact names: a folder may have brackets in its name."""
    return pl.read_parquet(files, glob=False)


def as_polars(table: pd.DataFrame | pl.DataFrame) -> pl.DataFrame:
    return pl.from_pandas(table) if isinstance(table, pd.DataFrame) else table


def factorize(texts: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """The distinct texts in alphabetical order, and each row's place among them. A null is -1."""
    categories = texts.cast(pl.Categorical)
    distinct = categories.unique().drop_nulls()
    names = distinct.cast(pl.String)
    order = names.arg_sort()
    physical = distinct.to_physical().gather(order).to_numpy()
    null = int(physical.max(initial=0)) + 1
    places = np.full(null + 1, -1, np.int32)
    places[physical] = np.arange(len(names))
    return names.gather(order), places[categories.to_physical().fill_null(null).to_numpy()]


def as_text(values: pl.Expr, spell: Callable[[Any], str]) -> pl.Expr:
    """A category for each value, spelt once for each distinct one and not once a row."""

    def spelt(column: pl.Series) -> pl.Series:
        distinct = column.unique()
        return column.replace_strict(distinct, [spell(value) for value in distinct], return_dtype=pl.Categorical())

    return values.map_batches(spelt, return_dtype=pl.Categorical())
