"""CSV and other delimited text, read a block at a time."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice, pairwise

import chardet
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv

from fish_assets.errors import UserError
from fish_assets.tables.files import Member, refuse_past
from fish_assets.tables.formats.sheet import HEADER_SEARCH_ROWS, OVERFLOW, Recogniser, Sheet, header_fit
from fish_assets.tables.reading import ROW, Reading
from fish_assets.tables.settings import MAX_HELD_BYTES, TableSource
from fish_assets.threads import read_ahead

ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "cp1252")
DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
SAMPLE_BYTES = 2**22
BLOCK_CHARACTERS = 2**24
MAX_LINES_IN_A_CELL = 200
SURE_HEADER_CELLS = 4
ROWS_TO_SEE_NAMES = 20
_SPACED_HEADER = re.compile(r'"[^"]*"( "[^"]*")+\s*')
_STACKED_HEADER = re.compile(rb'^(?:\xef\xbb\xbf)?"?RecordType"?,', re.MULTILINE)


def encoding_of(data: bytes) -> str | None:
    """None for what is not text."""
    return chardet.detect(data, max_bytes=len(data) + 1, include_encodings=ENCODINGS, no_match_encoding="utf-8")[
        "encoding"
    ]


def sheets(member: Member, source: TableSource, reading: Reading, knows: Recogniser) -> Iterator[Sheet]:
    with member.open() as stream:
        sample = stream.read(SAMPLE_BYTES)
    if len(_STACKED_HEADER.findall(sample)) > 1 or (_STACKED_HEADER.match(sample) and len(sample) == SAMPLE_BYTES):
        for table, lines_above in _stacked(member):
            yield _sheet(member, table[:SAMPLE_BYTES], source, reading, knows, table, lines_above)
    else:
        yield _sheet(member, sample, source, reading, knows, sample if len(sample) < SAMPLE_BYTES else None)


def _stacked(member: Member) -> Iterator[tuple[bytes, int]]:
    """ICES's exchange format has several tables in a file, each under its own header."""
    with member.open() as stream:
        content = stream.read(MAX_HELD_BYTES + 1)
    refuse_past(MAX_HELD_BYTES, len(content), member.name)
    starts = [header.start() for header in _STACKED_HEADER.finditer(content)]
    for start, end in pairwise([*starts, len(content)]):
        yield content[start:end], content.count(b"\n", 0, start)


def _sheet(
    member: Member,
    sample: bytes,
    source: TableSource,
    reading: Reading,
    knows: Recogniser,
    held: bytes | None,
    lines_above: int = 0,
) -> Sheet:
    if not (encoding := source.encoding or encoding_of(sample)):
        raise UserError(f"{member.name} is not a text table.")
    try:
        text = io.TextIOWrapper(io.BytesIO(sample), encoding, errors="replace")
    except LookupError:
        raise reading.ask_for("another encoding", f"'{encoding}' is not a known encoding") from None
    lines = list(islice(text, HEADER_SEARCH_ROWS + ROWS_TO_SEE_NAMES))
    headers, header_row, delimiter = _find_header(lines[:HEADER_SEARCH_ROWS], knows)
    if _has_row_names(lines[header_row:][:ROWS_TO_SEE_NAMES], delimiter, len(headers)):
        headers = ["", *headers]
    reading.note(f"{encoding.upper()} text, separated by {DELIMITERS[delimiter]}, header on line {header_row}")

    def batches(wanted: list[int]) -> Iterator[pl.DataFrame]:
        return read_ahead(parsed(wanted)) if held is None else parsed(wanted)

    def parsed(wanted: list[int]) -> Iterator[pl.DataFrame]:
        first_row = lines_above + header_row + 1
        size = BLOCK_CHARACTERS if held is None else min(len(held) + 1, BLOCK_CHARACTERS)
        with member.open() if held is None else io.BytesIO(held) as stream:
            try:
                for block in _blocks(io.TextIOWrapper(stream, encoding, newline=""), header_row, size):
                    cells = _parse_block(block, delimiter, len(headers), wanted, first_row, member.name)
                    first_row += cells.height
                    yield cells
            except UnicodeError:
                raise reading.ask_for("encoding", f"{member.name} is not {encoding} throughout") from None

    return Sheet(member.name, headers, batches, delimiter, held is not None)


def _has_row_names(lines: list[str], delimiter: str, width: int) -> bool:
    """R's write.table starts each row with its number in quotation marks, and writes no header for that."""
    names = {line.split(delimiter)[0] for line in lines if re.match(r'"\d+"', line)}
    is_wider = all(len(row) == width + 1 for row in csv.reader(lines, delimiter=delimiter))
    return len(names) == len(lines) > 0 and is_wider and not all(line.rstrip().endswith(delimiter) for line in lines)


def _find_header(lines: Iterable[str], knows: Recogniser) -> tuple[list[str], int, str]:
    best: tuple[list[str], int, str] = ([], 1, ",")
    best_fit = (0, 0)
    for row, line in enumerate(lines, start=1):
        marks = [" "] if _SPACED_HEADER.fullmatch(line) else [mark for mark in ",;\t|" if mark in line]
        for delimiter in marks or [","]:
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


def _refuse_ditto_marks(block: str, delimiter: str, width: int, first_row: int, file: str) -> None:
    """Two lone quotation marks in a column make one cell of the rows between them."""
    with suppress(csv.Error):  # a cell that is too long for it
        for row, cells in enumerate(csv.reader(io.StringIO(block), delimiter=delimiter), first_row):
            begun_by_one = (cell for cell in cells if cell.lstrip(" ").startswith(delimiter))
            if any(cell.count(delimiter) == cell.count("\n") * (width - 1) for cell in begun_by_one):
                raise UserError(f"{file}, row {row}: a quotation mark is never closed.")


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
        if len(numbers) < block.count("\n"):
            _refuse_ditto_marks(block, delimiter, width, first_row, file)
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
