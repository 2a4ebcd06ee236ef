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
import pyarrow.compute as pc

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


def _coded(texts: pl.Series) -> tuple[pa.Array, np.ndarray, np.ndarray | int]:
    """Some texts, a place among them for each run of rows, and the runs' lengths. A null's place is past the last."""
    lengths: np.ndarray | int = 1
    if texts.dtype == pl.Categorical and len(texts) > _ROWS_WORTH_RUNS:  # a track repeats its vessel and its gear
        codes = texts.to_physical().to_numpy()
        starts = np.append(0, np.flatnonzero(codes[1:] != codes[:-1]) + 1)
        texts, lengths = texts.gather(starts), np.diff(starts, append=len(codes))
    # In Arrow, since each Polars operation has a fixed cost that is more than a small day's rows take.
    coded = texts.rechunk().to_arrow().dictionary_encode()
    places = coded.indices.fill_null(len(coded.dictionary)) if coded.null_count else coded.indices
    return coded.dictionary, places.to_numpy(), lengths


def factorize(texts: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """The distinct texts in alphabetical order, and each row's place among them. A null is -1."""
    names, codes, lengths = _coded(texts)
    names = names.cast("large_string")
    order = pc.sort_indices(names).to_numpy()
    order = order[np.bincount(codes, minlength=len(names))[order] > 0]
    places = np.full(len(names) + 1, -1, np.int32)
    places[order] = np.arange(len(order))
    return pl.Series(texts.name, names.take(order), pl.String), places[codes].repeat(lengths)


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
    return np.frombuffer(digests + bytes(8), "<u8")[codes].repeat(lengths)


def summed_hours(name: str) -> pl.Expr:
    """To a thousandth. It is rounded twice, or the order of the rows would decide which way a half goes."""
    return pl.col(name).sum().round(6).round(3)
