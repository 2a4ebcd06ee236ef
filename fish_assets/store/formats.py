"""How each kind of result goes into a file, and what of it counts toward a version."""

import io
import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, TypeAlias

import polars as pl
import xarray as xr

from fish_assets.cubes import zarr_files
from fish_assets.store.hashing import content_hash, fingerprint, table_hashes

Payload: TypeAlias = pl.DataFrame | xr.Dataset | dict[str, Any] | str | Callable[[Path], object]
"""A table, a cube, JSON, text, or a function that writes a file of its own kind."""


def payload_hashes(payloads: Sequence[Payload]) -> Iterator[str | None]:
    """None for a function that writes a file."""
    of_tables = iter(table_hashes([payload for payload in payloads if isinstance(payload, pl.DataFrame)]))
    for payload in payloads:
        if isinstance(payload, pl.DataFrame):
            yield next(of_tables)
        elif isinstance(payload, xr.Dataset):
            yield content_hash(payload)
        else:
            yield None if callable(payload) else fingerprint(payload)


def write_payload(payload: Payload, path: Path) -> None:
    if isinstance(payload, pl.DataFrame):
        if path.suffix == ".csv":
            write_csv(payload, path)
        else:
            _write_parquet(payload, path)
    elif isinstance(payload, xr.Dataset):
        if path.suffix == ".nc":
            payload.to_netcdf(path, engine="h5netcdf")
        else:
            write_files(zarr_files(payload), path)
    elif isinstance(payload, dict):
        path.write_text(json.dumps(payload, ensure_ascii=False), encoding="utf-8")
    elif isinstance(payload, str):
        path.write_text(payload, encoding="utf-8")
    else:
        payload(path)


def json_in(text: bytes | None) -> dict[str, Any]:
    """Empty if its file is missing or damaged."""
    with suppress(ValueError):
        return json.loads(text or "{}")
    return {}


def write_files(files: Mapping[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def _write_parquet(table: pl.DataFrame, target: Path | IO[bytes]) -> None:
    table.write_parquet(target, compression_level=1)


def size_in_memory(name: str, payload: Payload) -> float:
    """Of what goes into Parquet or Zarr. Anything else counts as too large for `encoded`."""
    if isinstance(payload, pl.DataFrame) and name.endswith(".parquet"):
        return payload.estimated_size()
    return payload.nbytes if isinstance(payload, xr.Dataset) and name.endswith(".zarr") else math.inf


def encoded(payload: Payload) -> bytes | dict[str, bytes]:
    """A table as its Parquet file, or a cube as the files of its Zarr folder."""
    if isinstance(payload, xr.Dataset):
        return zarr_files(payload)
    assert isinstance(payload, pl.DataFrame)
    _write_parquet(payload, stream := io.BytesIO())
    return stream.getvalue()


def write_csv(table: pl.DataFrame, path: Path | IO[bytes], header: bool = True) -> None:
    """A CSV that opens rightly in a spreadsheet: text cannot pass for a formula, and times are UTC."""
    text = pl.selectors.string()
    table = table.with_columns(pl.selectors.categorical().cast(pl.String))
    table = table.with_columns(text.str.replace(r"^([=@\t\r]|[+-].*[^\d.,])", "'${1}"))
    beyond_ascii = any(column.str.contains(r"[^\x00-\x7f]").any() for column in table.select(text))
    table.write_csv(
        path,
        include_header=header,
        include_bom=header and (beyond_ascii or not "".join(table.columns).isascii()),  # Excel needs it to see UTF-8
        datetime_format="%Y-%m-%dT%H:%M:%S%.fZ",
    )
