"""A fitted model as files: JSON for its numbers, XGBoost's JSON for its trees, and Parquet for its tables."""

import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from fish_assets.frames import read_table
from fish_assets.learning.trees import from_json, to_json

MODEL = "model.json"


@dataclass(frozen=True)
class Saved:
    """A model, or a part of one, that is saved field by field. Loading can make no other class, as a pickle can."""

    kinds: ClassVar[dict[str, type["Saved"]]] = {}

    def __init_subclass__(cls) -> None:
        Saved.kinds[cls.__name__] = cls

    def files(self) -> dict[str, Any]:
        files: dict[str, Any] = {}
        return {MODEL: _encoded(self, "model", files), **files}

    @classmethod
    def load(cls, folder: Path) -> Self:
        return _decoded(json.loads((folder / MODEL).read_bytes()), folder)


def _encoded(value: Any, name: str, files: dict[str, Any]) -> Any:
    """JSON, in which a one-key object stands for what JSON lacks. Trees and tables are added to `files`."""
    if isinstance(value, Saved):
        values = {field.name: getattr(value, field.name) for field in fields(value)}
        return {"saved": [type(value).__name__, _encoded(values, name, files)]}
    if isinstance(value, dict):
        return {"mapping": {key: _encoded(item, f"{name}.{key}", files) for key, item in value.items()}}
    if isinstance(value, np.ndarray):
        return {"array": [value.tolist(), value.dtype.name]}
    if isinstance(value, pl.DataFrame):
        files[f"{name}.parquet"] = value
        return {"table": f"{name}.parquet"}
    if hasattr(value, "save_raw"):
        files[f"{name}.xgboost.json"] = to_json(value)
        return {"trees": f"{name}.xgboost.json"}
    return value


def _decoded(value: Any, folder: Path) -> Any:
    match value:
        case {"saved": [kind, values]}:
            return Saved.kinds[kind](**_decoded(values, folder))
        case {"mapping": items}:
            return {key: _decoded(item, folder) for key, item in items.items()}
        case {"array": [values, dtype]}:
            return np.array(values, dtype)
        case {"table": file}:
            return read_table(folder / file)
        case {"trees": file}:
            return from_json((folder / file).read_text())
    return value
