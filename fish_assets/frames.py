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
import pyarrow as pa
import pyarrow.compute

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


def _coded(texts: pl.Series) -> tuple[pa.Array, np.ndarray, np.ndarray | None]:
    """The distinct texts, a place among them for each row or run of rows, and any runs' lengths. A null's is -1.

    In NumPy and Arrow, since each Polars operation has a fixed cost that is more than a small day's rows take.
    """
    lengths, is_categorical = None, texts.dtype == pl.Categorical
    if is_categorical and len(texts) > _ROWS_WORTH_RUNS:  # a track repeats its vessel and its gear
        starts = np.flatnonzero(np.diff(texts.to_physical().fill_null(2**32 - 1).to_numpy()) != 0) + 1
        texts, lengths = texts.gather(np.append(0, starts)), np.diff(starts, prepend=0, append=len(texts))
    if not is_categorical or texts.has_nulls():
        texts = texts.cast(pl.String)
    coded = texts.rechunk().to_arrow().dictionary_encode()  # of categories too, it names only those in use
    places = coded.indices.fill_null(-1) if coded.null_count else coded.indices
    return coded.dictionary, places.to_numpy(), lengths


def _by_row(by_name: np.ndarray, codes: np.ndarray, lengths: np.ndarray | None) -> np.ndarray:
    return by_name[codes] if lengths is None else by_name[codes].repeat(lengths)


def _ranked(texts: pl.Series) -> tuple[pa.Array, np.ndarray]:
    names, codes, lengths = _coded(texts)
    order = pyarrow.compute.array_sort_indices(names)
    places = np.full(len(names) + 1, -1, np.int32)
    places[order.to_numpy()] = np.arange(len(order))
    return names.take(order), _by_row(places, codes, lengths)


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
    digests = b"".join(map(_digest, names.to_pylist()))
    return _by_row(np.frombuffer(digests + bytes(8), "<u8"), codes, lengths)


def summed_hours(name: str) -> pl.Expr:
    """To a thousandth. It is rounded twice, or the order of the rows would decide which way a half goes."""
    return pl.col(name).sum().round(6).round(3)
