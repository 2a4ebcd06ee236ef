"""Cubes as Zarr 3, with chunks along their first axis.

The zarr library takes about 2 ms for each array however small, which was most of what a day's raster cost. So the
files are written here, and so is the reading of a one-chunk array. All else is read by xarray.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
import xarray as xr

Cube: TypeAlias = Path | Mapping[str, bytes]
"""A Zarr folder, or its files by name."""
_METADATA = "zarr.json"
_TIME = {"units": "seconds since 1970-01-01", "calendar": "proleptic_gregorian"}


def zarr_files(cube: xr.Dataset) -> dict[str, bytes]:
    files = {_METADATA: _metadata("group", attributes=cube.attrs)}
    for name, variable in cube.variables.items():
        files |= {f"{name}/{file}": content for file, content in _array_files(variable).items()}
    return files


def _metadata(node_type: str, **fields: Any) -> bytes:
    return json.dumps({"zarr_format": 3, "node_type": node_type, **fields}).encode()


def _chunk_name(place: int, axes: int) -> str:
    return f"c.{place}" + ".0" * (axes - 1)


def _array_files(variable: xr.Variable) -> dict[str, bytes]:
    from numcodecs import VLenUTF8, Zstd

    values, attributes = variable.values, variable.attrs
    if values.dtype.kind == "M":
        values, attributes = values.astype("datetime64[s]").view(np.int64), attributes | _TIME
    is_text = values.dtype.kind == "O"
    [length, *_] = variable.encoding.get("chunks", [max(len(values), 1)])
    files = {
        _METADATA: _metadata(
            "array",
            shape=values.shape,
            data_type="string" if is_text else values.dtype.name,
            chunk_grid={"name": "regular", "configuration": {"chunk_shape": [length, *values.shape[1:]]}},
            chunk_key_encoding={"name": "default", "configuration": {"separator": "."}},
            fill_value={"O": "", "f": "NaN"}.get(values.dtype.kind, 0),
            codecs=[
                {"name": "vlen-utf8"} if is_text else {"name": "bytes", "configuration": {"endian": "little"}},
                {"name": "zstd", "configuration": {"level": 1, "checksum": False}},
            ],
            attributes=attributes,
            dimension_names=variable.dims,
        )
    }
    for place, first in enumerate(range(0, len(values), length)):
        chunk = np.resize(values[first : first + length], (length, *values.shape[1:]))  # the last is full size too
        files[_chunk_name(place, values.ndim)] = Zstd(1).encode(VLenUTF8().encode(chunk) if is_text else chunk)
    return files


def open_cube(cube: Cube, chunks: Literal["auto"] | None = None) -> xr.Dataset:
    from zarr.core.buffer.cpu import Buffer
    from zarr.storage import MemoryStore

    if isinstance(cube, Path):
        return xr.open_zarr(cube, consolidated=False, chunks=chunks)
    files: dict[str, Any] = {name: Buffer.from_bytes(content) for name, content in cube.items()}
    return xr.open_zarr(MemoryStore(files), consolidated=False, chunks=chunks)


def values_of(cube: Cube, variable: str) -> np.ndarray:
    """A variable of numbers that was written as one chunk."""
    from numcodecs import Zstd

    def read(name: str) -> bytes:
        return (cube / variable / name).read_bytes() if isinstance(cube, Path) else cube[f"{variable}/{name}"]

    array = json.loads(read(_METADATA))
    chunk = Zstd().decode(read(_chunk_name(0, len(array["shape"]))))
    return np.frombuffer(chunk, array["data_type"]).reshape(array["shape"]).copy()
