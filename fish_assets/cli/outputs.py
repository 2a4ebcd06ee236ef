"""The file that a command writes with --out."""

from collections.abc import Iterable
from pathlib import Path

import polars as pl

from fish_assets.errors import UserError
from fish_assets.store.backends import replacing
from fish_assets.store.formats import write_csv


def refuse_overwriting(out: Path, inputs: Iterable[Path]) -> None:
    if out.exists() and (out.is_dir() or any(path.exists() and out.samefile(path) for path in inputs)):
        raise UserError(f"--out {out} is {'a folder' if out.is_dir() else 'the input file'}. Name another file.")


def save(table: pl.DataFrame, out: Path) -> None:
    with replacing(out) as draft:
        write_csv(table, draft)
