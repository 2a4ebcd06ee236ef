"""Small helpers for Polars tables."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from fish_assets.errors import UserError

_ROWS_WORTH_RUNS = 10_000


@dataclass(frozen=True)
class Archived:
    """A file that was read from an archive."""

    address: str
    content: bytes = field(compare=False)

    def __str__(self) -> str:
        return self.address


TableFile: TypeAlias = Path | Archived


def scan_table(files: Sequence[TableFile]) -> pl.LazyFrame:
    """Parquet files by their exact names: a folder may have brackets in its name."""
    sources = (file.content if isinstance(file, Archived) else file for file in files)
    runs: list[list[Any]] = [list(run) for _, run in groupby(sources, type)]
    return pl.concat(pl.scan_parquet(run, glob=False) for run in runs)


def read_table(files: TableFile | Sequence[TableFile]) -> pl.DataFrame:
    try:
        return scan_table(files if isinstance(files, Sequence) else [files]).collect()
    except pl.exceptions.ComputeError as error:
        if not isinstance(files, Sequence):
            raise UserError(f"{files} is damaged. Delete the folder of its asset, and run again.") from error
        for file in files:
            read_table(file)
        raise


def _coded(texts: pl.Series) -> tuple[list[str], np.ndarray, np.ndarray | int]:
    """The distinct texts, a place among them for each run of rows, and the runs' lengths. A null's place is -1.

    In NumPy and Arrow, since each Polars operation has a fixed cost that is more than a small day's rows take.
    """
    if not isinstance(dtype := texts.dtype, pl.Categorical) or texts.has_nulls():
        coded = texts.cast(pl.String).rechunk().to_arrow().dictionary_encode()
        places = coded.indices.fill_null(-1) if coded.null_count else coded.indices
        return coded.dictionary.to_pylist(), places.to_numpy(), 1
    if len(texts) <= _ROWS_WORTH_RUNS:
        coded = texts.rechunk().to_arrow()  # its dictionary has only the texts in use
        return coded.dictionary.to_pylist(), coded.indices.to_numpy(), 1
    codes = texts.to_physical().to_numpy()
    starts = np.append(0, np.flatnonzero(codes[1:] != codes[:-1]) + 1)  # a track repeats its vessel and its gear
    codes, lengths = codes[starts], np.diff(starts, append=len(codes))
    is_used, categories = np.bincount(codes) > 0, dtype.categories
    names = [str(categories[code]) for code in np.flatnonzero(is_used).tolist()]
    return names, (is_used.cumsum() - 1)[codes], lengths


def _ranked(texts: pl.Series) -> tuple[list[str], np.ndarray]:
    names, codes, lengths = _coded(texts)
    order = sorted(range(len(names)), key=names.__getitem__)
    places = np.full(len(names) + 1, -1, np.int32)
    places[order] = np.arange(len(order))
    return [names[place] for place in order], places[codes].repeat(lengths)


def ranks(texts: pl.Series) -> np.ndarray:
    """Each row's place among the distinct texts, in alphabetical order. A null is -1."""
    return _ranked(texts)[1]


def factorize(texts: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """The distinct texts in alphabetical order, and the `ranks`."""
    names, places = _ranked(texts)
    return pl.Series(texts.name, names, pl.String), places


def as_text(values: pl.Expr, spell: Callable[[Any], str]) -> pl.Expr:
    """A category for each value, spelt once for each distinct one and not once a row."""

    def spelt(column: pl.Series) -> pl.Series:
        distinct = column.unique()
        return column.replace_strict(distinct, [spell(value) for value in distinct], return_dtype=pl.Categorical())

    return values.map_batches(spelt, return_dtype=pl.Categorical())


@lru_cache(2**17)
def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=8).digest()


def text_hashes(texts: pl.Series) -> np.ndarray:
    """A 64-bit number for each text, and 0 for a null. No library's upgrade can change it."""
    names, codes, lengths = _coded(texts)
    digests = b"".join(map(_digest, names))
    return np.frombuffer(digests + bytes(8), "<u8")[codes].repeat(lengths)


def summed_hours(name: str) -> pl.Expr:
    """To a thousandth. It is rounded twice, or the order of the rows would decide which way a half goes."""
    return pl.col(name).sum().round(6).round(3)
