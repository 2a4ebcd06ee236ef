"""Content hashes that are the same on every machine, and ignore the order of rows."""

import hashlib
import json
from pathlib import Path

import numpy as np
import polars as pl
import xarray as xr
from pandas.util import hash_array

from fish_assets.settings import is_url
from fish_assets.tables.buckets import url_sha256

_NULL = np.iinfo(np.int64).min


def fingerprint(value: object) -> str:
    """A short hash of a JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def _as_integers(column: pl.Series) -> np.ndarray:
    """In Arrow and NumPy, since each Polars operation has a fixed cost that is more than a month's rows take."""
    if column.dtype in (pl.String, pl.Categorical):
        coded = column.rechunk().to_arrow().dictionary_encode()
        hashes = hash_array(coded.dictionary.to_numpy(zero_copy_only=False), categorize=False)
        return np.append(hashes, np.uint64(0))[coded.indices.fill_null(len(hashes)).to_numpy()]
    if column.dtype.is_float():
        values = np.add(column.to_numpy(), 0.0, dtype=np.float64)  # -0.0 equals 0.0
        values[np.isnan(values)] = np.nan  # of which there are many kinds
        return values.view(np.uint64)
    whole = column.to_physical().cast(pl.Int64, wrap_numerical=True)
    return (whole.fill_null(_NULL) if whole.has_nulls() else whole).to_numpy().view(np.uint64)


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


def source_sha256(file: str) -> str | None:
    """None if it is gone."""
    return url_sha256(file) if is_url(file) else file_sha256(Path(file)) if Path(file).exists() else None
