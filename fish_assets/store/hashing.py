"""Content hashes that are the same on every machine, and ignore the order of rows."""

import hashlib
import json
from pathlib import Path

import numpy as np
import polars as pl
import xarray as xr
from pandas.util import hash_array

from fish_assets.frames import factorize

_NULL = np.iinfo(np.int64).min


def fingerprint(value: object) -> str:
    """A short hash of a JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def _as_integers(column: pl.Series) -> np.ndarray:
    if column.dtype in (pl.String, pl.Categorical):
        names, codes = factorize(column)
        return np.append(hash_array(names.to_numpy(), categorize=False), np.uint64(0))[codes]
    if column.dtype.is_float():
        return (column.cast(pl.Float64).fill_nan(None).to_numpy() + 0.0).view(np.uint64)  # -0.0 equals 0.0
    return column.to_physical().cast(pl.Int64, wrap_numerical=True).fill_null(_NULL).to_numpy().view(np.uint64)


def row_digest(table: pl.DataFrame) -> int:
    """The sum of the rows' hashes, so the digests of a table's pieces add up to its own, modulo 2**64."""
    hashes = np.ones(table.height, np.uint64)
    for column in table:
        hashes = hash_array(hashes * np.uint64(1_000_003) + _as_integers(column))
    return int(hashes.sum())


def content_hash(data: pl.DataFrame | xr.Dataset) -> str:
    if isinstance(data, pl.DataFrame):
        return fingerprint([data.columns, data.height, row_digest(data)])
    digests = {}
    for name, variable in data.variables.items():
        values = variable.values
        raw = json.dumps(values.tolist()).encode() if values.dtype.kind in "OUT" else values.tobytes()
        digests[name] = [variable.dims, variable.shape, hashlib.sha256(raw).hexdigest()]
    return fingerprint(digests)


def file_sha256(path: Path) -> str:
    """A file's SHA-256. For a folder, that of its files' names and hashes."""
    if path.is_dir():
        files = sorted(file for file in path.rglob("*") if file.is_file())
        listing = "".join(f"{file_sha256(file)} {file.relative_to(path).as_posix()}\n" for file in files)
        return hashlib.sha256(listing.encode()).hexdigest()
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
