"""The file that a command writes with --out."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import polars as pl

from fish_assets.errors import UserError
from fish_assets.store.backends import replacing
from fish_assets.store.formats import write_csv

MAX_SHEET_ROWS = 2**20 - 1


def _write_workbook(table: pl.DataFrame, stream: IO[bytes]) -> None:
    """Text stays text. A workbook knows no time zones, so times are UTC."""
    from xlsxwriter import Workbook

    table = table.with_columns(
        pl.selectors.datetime().dt.replace_time_zone(None),
        pl.selectors.float().cast(pl.String).cast(float).fill_nan(None),
    )
    options = {"nan_inf_to_errors": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
    with Workbook(stream, options) as workbook:
        sheet, day = workbook.add_worksheet(), workbook.add_format({"num_format": "yyyy-mm-dd"})
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        sheet.write_row(0, 0, table.columns, workbook.add_format({"bold": True}))
        for place, column in enumerate(table):
            sheet.write_column(1, place, column.to_list(), day if column.dtype == pl.Date else None)
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, table.width - 1, 19)


_HELD: dict[str, Callable[[pl.DataFrame, IO[bytes]], object]] = {
    ".xlsx": _write_workbook,
    ".parquet": pl.DataFrame.write_parquet,
}


def refuse_overwriting(out: Path, inputs: Iterable[Path]) -> None:
    if out.exists() and (out.is_dir() or any(path.exists() and out.samefile(path) for path in inputs)):
        raise UserError(f"--out {out} is {'a folder' if out.is_dir() else 'the input file'}. Name another file.")


@contextmanager
def writing(out: Path) -> Iterator[Callable[[pl.DataFrame], None]]:
    """Gives a function that takes each batch of rows. The suffix chooses a workbook, Parquet, or else CSV."""
    suffix = out.suffix.lower()
    if suffix in (".xls", ".xlsm", ".ods"):
        raise UserError(f"--out {out}: a workbook is written as .xlsx only.")
    held: list[pl.DataFrame] = []
    with replacing(out) as draft, draft.open("wb") as stream:

        def write(batch: pl.DataFrame) -> None:
            if suffix not in _HELD:
                return write_csv(batch, stream, header=not stream.tell())
            held.append(batch)
            if suffix == ".xlsx" and sum(map(len, held)) > MAX_SHEET_ROWS:
                raise UserError(f"A sheet holds at most {MAX_SHEET_ROWS:,} rows. Write a .csv file instead.")
            return None

        yield write
        if held:
            _HELD[suffix](pl.concat(held), stream)


def save(table: pl.DataFrame, out: Path) -> None:
    with writing(out) as write:
        write(table)
