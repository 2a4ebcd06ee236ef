"""CSV and other delimited text, read a block at a time."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import islice

import chardet
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv

from fish_assets.errors import UserError
from fish_assets.tables.files import Member
from fish_assets.tables.formats.sheet import HEADER_SEARCH_ROWS, OVERFLOW, Recogniser, Sheet, header_fit
from fish_assets.tables.reading import ROW, Reading
from fish_assets.tables.settings import TableSource

ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "cp1252")
DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
SAMPLE_BYTES = 2**22
BLOCK_CHARACTERS = 2**24
MAX_LINES_IN_A_CELL = 200
SURE_HEADER_CELLS = 4


def encoding_of(data: bytes) -> str | None:
    """None for what is not text."""
    return chardet.detect(data, max_bytes=len(data) + 1, include_encodings=ENCODINGS, no_match_encoding="utf-8")[
        "encoding"
    ]


def sheets(member: Member, source: TableSource, reading: Reading, knows: Recogniser) -> Iterator[Sheet]:
    with member.open() as stream:
        sample = stream.read(SAMPLE_BYTES)
    if not (encoding := source.encoding or encoding_of(sample)):
        raise UserError(f"{member.name} is not a text table.")
    try:
        text = io.TextIOWrapper(io.BytesIO(sample), encoding, errors="replace")
    except LookupError:
        raise reading.ask_for("another encoding", f"'{encoding}' is not a known encoding") from None
    headers, header_row, delimiter = _find_header(islice(text, HEADER_SEARCH_ROWS), knows)
    reading.note(f"{encoding.upper()} text, separated by {DELIMITERS[delimiter]}, header on line {header_row}")
    is_small = len(sample) < SAMPLE_BYTES

    def batches(wanted: list[int]) -> Iterator[pl.DataFrame]:
        first_row, size = header_row + 1, min(len(sample) + 1, BLOCK_CHARACTERS) if is_small else BLOCK_CHARACTERS
        with io.BytesIO(sample) if is_small else member.open() as stream:
            try:
                for block in _blocks(io.TextIOWrapper(stream, encoding, newline=""), header_row, size):
                    cells = _parse_block(block, delimiter, len(headers), wanted, first_row, member.name)
                    first_row += cells.height
                    yield cells
            except UnicodeError:
                raise reading.ask_for("encoding", f"{member.name} is not {encoding} throughout") from None

    yield Sheet(member.name, headers, batches, delimiter, is_small)


def _find_header(lines: Iterable[str], knows: Recogniser) -> tuple[list[str], int, str]:
    best: tuple[list[str], int, str] = ([], 1, ",")
    best_fit = (0, 0)
    for row, line in enumerate(lines, start=1):
        for delimiter in [mark for mark in DELIMITERS if mark in line] or [","]:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            if (fit := header_fit(cells, knows)) > best_fit:
                best, best_fit = (cells, row, delimiter), fit
        if best_fit[0] >= SURE_HEADER_CELLS:
            break
    return best


def _blocks(text: io.TextIOWrapper, skip_lines: int, size: int) -> Iterator[str]:
    """Whole rows, a block at a time. Arrow's own streaming reads ahead in a thread that can abort Python's exit."""
    for _ in range(skip_lines):
        text.readline()
    while block := text.read(size):
        lines = [block, text.readline(BLOCK_CHARACTERS)]
        quotes = sum(part.count('"') for part in lines if '"' in part)
        while quotes % 2 and len(lines) < MAX_LINES_IN_A_CELL:
            lines.append(text.readline(BLOCK_CHARACTERS))
            quotes += lines[-1].count('"')
        yield "".join(lines)


def _parse_block(block: str, delimiter: str, width: int, wanted: list[int], first_row: int, file: str) -> pl.DataFrame:
    names = [str(place) for place in range(width)]
    kept = [str(place) for place in wanted]
    ragged: dict[int, str] = {}

    def put_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged[first_row + row.number - 1] = row.text
        return "skip"

    def refuse_swallowed_rows(cells: pl.DataFrame, column: str) -> None:
        for row, text in cells.filter(pl.col(column).str.contains("\n", literal=True)).select(ROW, column).iter_rows():
            if text.count(delimiter) >= width - 1:
                raise UserError(f"{file}, row {row}: a quotation mark is never closed.")

    buffer = pa.BufferOutputStream()  # Arrow's own memory, which its threads can free without Python
    buffer.write(block.encode())
    size = buffer.tell() + 1
    table = pyarrow.csv.read_csv(
        buffer.getvalue(),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=size, column_names=names),  # threads lose row numbers
        pyarrow.csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=put_aside
        ),
        pyarrow.csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(names, pa.string()),
            include_columns=list(dict.fromkeys([*kept, names[-1]])),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    numbers = np.arange(first_row, first_row + table.num_rows + len(ragged))
    cells = pl.DataFrame(table).insert_column(
        0, pl.Series(ROW, np.delete(numbers, [row - first_row for row in ragged]))
    )
    if '"' in block:
        refuse_swallowed_rows(cells, names[-1])
    cells = cells[[ROW, *kept]]
    if not ragged:
        return cells

    # People leave off a row's trailing empty cells, or add some. Both are the row that was meant.
    rows = [next(csv.reader([text], delimiter=delimiter)) for text in ragged.values()]
    mended = pl.DataFrame(
        [[*(cell or None for cell in row), *[None] * width][:width] for row in rows],
        schema=dict.fromkeys(names, pl.String),
        orient="row",
    ).with_columns(
        pl.Series(ROW, list(ragged)), pl.Series(OVERFLOW, [bool("".join(row[width:]).strip()) for row in rows])
    )
    for name in names:
        refuse_swallowed_rows(mended, name)
    return pl.concat([cells, mended[[ROW, *kept, OVERFLOW]]], how="diagonal").sort(ROW)
