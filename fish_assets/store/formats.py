"""How each kind of result goes into a file, and what of it counts toward a version."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, TypeAlias

import polars as pl
import xarray as xr

from fish_assets.store.hashing import content_hash, fingerprint

Payload: TypeAlias = pl.DataFrame | xr.Dataset | dict[str, Any] | str | Callable[[Path], object]
"""A table, a cube, JSON, text, or a function that writes a file of its own kind."""


def payload_hash(payload: Payload) -> str | None:
    """None for a function that writes a file."""
    if isinstance(payload, pl.DataFrame | xr.Dataset):
        return content_hash(payload)
    return None if callable(payload) else fingerprint(payload)


def write_payload(payload: Payload, path: Path) -> None:
    if isinstance(payload, pl.DataFrame):
        if path.suffix == ".csv":
            write_csv(payload, path)
        else:
            payload.write_parquet(path, compression_level=1)
    elif isinstance(payload, xr.Dataset):
        if path.suffix == ".nc":
            payload.to_netcdf(path, engine="h5netcdf")
        else:
            _write_zarr(payload, path)
    elif isinstance(payload, dict):
        path.write_text(json.dumps(payload, ensure_ascii=False), encoding="utf-8")
    elif isinstance(payload, str):
        path.write_text(payload, encoding="utf-8")
    else:
        payload(path)


def _write_zarr(cube: xr.Dataset, path: Path) -> None:
    """By way of memory, since Zarr hands each of its many small file operations to a thread."""
    from zarr.storage import MemoryStore

    files: dict[str, Any] = {}
    flat = {"chunk_key_encoding": {"name": "default", "separator": "."}}  # or each axis would add a folder
    encoding = {name: variable.encoding | flat for name, variable in cube.variables.items()}
    cube.to_zarr(MemoryStore(files), consolidated=False, encoding=encoding)
    for name, content in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content.to_bytes())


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
