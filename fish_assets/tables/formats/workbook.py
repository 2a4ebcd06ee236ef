"""Excel and OpenDocument workbooks, each sheet of which is held in memory."""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from functools import partial, reduce
from typing import IO

import fastexcel
import polars as pl

from fish_assets.errors import UserError
from fish_assets.tables.files import Member, refuse_past
from fish_assets.tables.formats.sheet import HEADER_SEARCH_ROWS, Recogniser, Sheet, header_fit
from fish_assets.tables.reading import ROW, Reading
from fish_assets.tables.settings import TableSource

MAX_BYTES, MAX_CELLS = 2**30, 50_000_000
_STATED_CORNER = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"')
_FILLED_CELL = re.compile(rb'c r="([A-Z]{1,3})(\d{1,7})"[^>/]*><[^/]')
_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")


def _extent(cells: Iterable[re.Match[bytes]]) -> tuple[int, str]:
    """The number of cells from A1 to the farthest column and row, and the name of that corner."""
    letters, rows = {b"A"}, 0
    for cell in cells:
        letters.add(cell[1])
        rows = max(rows, int(cell[2]))
    last = max(letters, key=lambda column: (len(column), column))
    return rows * reduce(lambda number, letter: 26 * number + letter - 64, last, 0), f"{last.decode()}{rows}"


def _refuse_stray_cells(name: str, sheet: IO[bytes]) -> None:
    """The library lays out every cell up to the farthest, and ends the process where memory does not allow that."""
    head = sheet.read(4096)
    # The stated extent counts cells that are only formatted, so it can clear a sheet and not condemn it.
    if not 0 < _extent(_STATED_CORNER.finditer(head))[0] <= MAX_CELLS:
        cells, corner = _extent(_FILLED_CELL.finditer(head + sheet.read()))
        if cells > MAX_CELLS:
            raise UserError(
                f"{name} has a sheet that reaches to {corner}, which is past the limit of {MAX_CELLS:,} cells. "
                "Delete any stray cells, or save it as CSV."
            )


def _checked_bytes(member: Member) -> bytes:
    with member.open() as stream:
        content = stream.read(MAX_BYTES + 1)
    refuse_past(MAX_BYTES, len(content), member.name)
    if zipfile.is_zipfile(packed := io.BytesIO(content)):
        with zipfile.ZipFile(packed) as archive:
            refuse_past(MAX_BYTES, sum(part.file_size for part in archive.infolist()), member.name)
            for part in archive.namelist():
                if part.startswith("xl/worksheets/"):
                    with archive.open(part) as sheet:
                        _refuse_stray_cells(member.name, sheet)
    elif _ENCRYPTED in content:
        raise UserError(f"{member.name} is protected by a password. Save it without one.")
    return content


def sheets(member: Member, source: TableSource, reading: Reading, knows: Recogniser) -> Iterator[Sheet]:
    def batches(body: pl.DataFrame, wanted: list[int]) -> Iterator[pl.DataFrame]:
        yield body.select(ROW, *map(str, wanted))

    workbook = fastexcel.read_excel(_checked_bytes(member))
    for title in workbook.sheet_names:
        cells = workbook.load_sheet(title, header_row=None, skip_rows=0, dtypes="string").to_polars()
        if cells.is_empty():
            continue
        top = cells.head(HEADER_SEARCH_ROWS).rows()
        header = max(range(len(top)), key=lambda row: header_fit(top[row], knows))
        cells.columns = [str(place) for place in range(cells.width)]
        body = cells.with_row_index(ROW, 1).slice(header + 1)
        name = member.name if len(workbook.sheet_names) == 1 else f"{member.name}/{title}"
        yield Sheet(name, [cell or "" for cell in top[header]], partial(batches, body), title=title)
