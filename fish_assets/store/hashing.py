"""Content hashes that are the same on every machine, and ignore the order of rows."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath

import numpy as np
import polars as pl
import xarray as xr

from fish_assets.frames import factorize, text_hashes
from fish_assets.settings import is_url
from fish_assets.tables.buckets import url_sha256
from fish_assets.tables.files import parts_of

_PRIME = np.uint64(1_000_003)
_NULL = np.iinfo(np.int64).min
_ROWS_IN_CACHE = 2**16


def fingerprint(value: object) -> str:
    """A short hash of a JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def _mix_in(hashes: np.ndarray, values: np.ndarray) -> None:
    """With SplitMix64's finaliser. It is written out so that no library's upgrade can change a version."""
    hashes *= _PRIME
    hashes += values
    hashes ^= hashes >> 30
    hashes *= 0xBF58476D1CE4E5B9
    hashes ^= hashes >> 27
    hashes *= 0x94D049BB133111EB
    hashes ^= hashes >> 31


def _as_integers(column: pl.Series) -> np.ndarray:
    """In Arrow and NumPy, since each Polars operation has a fixed cost that is more than a month's rows take."""
    if (dtype := column.dtype) == pl.String or dtype == pl.Categorical:
        return text_hashes(column)
    if isinstance(dtype, pl.Array):
        places = np.tile(np.arange(dtype.size, dtype=np.uint64), len(column))
        _mix_in(places, _as_integers(pl.Series(column.to_numpy().ravel())))
        return places.reshape(len(column), -1).sum(axis=1)
    if dtype.is_float():
        values = np.add(column.to_numpy(), 0.0, dtype=np.float64)  # -0.0 equals 0.0
        values[np.isnan(values)] = np.nan  # of which there are many kinds
        return values.view(np.uint64)
    if not column.has_nulls():
        return column.to_physical().to_numpy().astype(np.int64, copy=False).view(np.uint64)
    integers = column.to_physical().cast(pl.Int64, wrap_numerical=True)
    return integers.to_arrow().fill_null(_NULL).to_numpy().view(np.uint64)


def row_hashes(table: pl.DataFrame) -> np.ndarray:
    hashes = np.ones(table.height, np.uint64)
    for values in map(_as_integers, table if table.height else ()):
        for first in range(0, table.height, _ROWS_IN_CACHE):
            _mix_in(hashes[first : first + _ROWS_IN_CACHE], values[first : first + _ROWS_IN_CACHE])
    return hashes


def row_digest(table: pl.DataFrame) -> int:
    """The sum of the rows' hashes, so the digests of a table's pieces add up to its own, modulo 2**64."""
    return int(row_hashes(table).sum())


def part_digests(parts: pl.Series, table: pl.DataFrame) -> dict[str, int]:
    """The `row_digest` of each part's rows, in one pass."""
    names, place = factorize(parts)
    digests = np.zeros(len(names), np.uint64)
    np.add.at(digests, place, row_hashes(table))
    return dict(zip(names, digests.tolist(), strict=True))


def part_versions(table: pl.DataFrame) -> dict[str, str]:
    """A version for the rows of each `part`."""
    return {name: f"{digest:016x}" for name, digest in part_digests(table["part"], table.drop("part")).items()}


def _as_json(attributes: dict) -> dict[str, object]:
    return {name: np.asarray(value).tolist() for name, value in attributes.items()}


def table_hashes(tables: Sequence[pl.DataFrame]) -> list[str]:
    """Tables with the same columns are hashed as one, which takes hardly longer than for one small table."""
    alike = defaultdict(list)
    for place, table in enumerate(tables):
        alike[tuple(table.dtypes), tuple(table.columns)].append(place)
    digests: dict[int, int] = {}
    for places in alike.values():
        hashes = row_hashes(pl.concat(tables[place] for place in places))
        ends = np.cumsum([tables[place].height for place in places])
        digests |= {place: int(own.sum()) for place, own in zip(places, np.split(hashes, ends[:-1]), strict=True)}
    return [fingerprint([table.columns, table.height, digests[place]]) for place, table in enumerate(tables)]


def content_hash(data: pl.DataFrame | xr.Dataset) -> str:
    if isinstance(data, pl.DataFrame):
        return table_hashes([data])[0]
    digests: dict[object, object] = {"": _as_json(data.attrs)}
    for name, variable in data.variables.items():
        values = variable.values
        raw = json.dumps(values.tolist()).encode() if values.dtype.kind in "OUT" else values.tobytes()
        digests[name] = [variable.dims, variable.shape, _as_json(variable.attrs), hashlib.sha256(raw).hexdigest()]
    return fingerprint(digests)


def listing_sha256(sums: Mapping[str, str]) -> str:
    listing = "".join(f"{sums[name]} {name}\n" for name in sorted(sums, key=PurePath))
    return hashlib.sha256(listing.encode()).hexdigest()


def file_sha256(path: Path) -> str:
    """A file's SHA-256. For a folder, that of its files' names and hashes."""
    if path.is_dir():
        files = (file for file in path.rglob("*") if file.is_file())
        return listing_sha256({file.relative_to(path).as_posix(): file_sha256(file) for file in files})
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def source_sha256(file: str) -> str | None:
    """None if it is gone."""
    if is_url(file):
        return url_sha256(file)
    if not Path(file).exists():
        return None
    if Path(file).suffix.lower() == ".shp":
        return hashlib.sha256(" ".join(map(file_sha256, parts_of(Path(file)))).encode()).hexdigest()
    return file_sha256(Path(file))
