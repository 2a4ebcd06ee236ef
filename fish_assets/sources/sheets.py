"""CSV, spreadsheets and Parquet as one thing: headers, and batches of cells under them."""

import csv
import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import chardet
import fastexcel
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from fish_assets.errors import UserError
from fish_assets.project.base import TableSource
from fish_assets.sources.files import TABLE_SUFFIXES, Member, members, reporting_damage
from fish_assets.sources.reading import ROW, Reading

ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "cp1252")
DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
HEADER_SEARCH_ROWS = 50
SAMPLE_BYTES = 2**22
BLOCK_BYTES = 2**24
BATCH_ROWS = 2**19
OVERFLOW = "overflow"

Recogniser = Callable[[str], bool]


@dataclass(frozen=True)
class Sheet:
    """`batches(wanted)` gives ROW, and the columns at the wanted places, named by their place.

    A row with more cells than headers cannot be trusted, and comes with a true OVERFLOW column.
    """

    name: str
    headers: list[str]
    batches: Callable[[list[int]], Iterator[pl.DataFrame]]
    delimiter: str | None = None


def open_sheets(path: Path, source: TableSource, reading: Reading, knows: Recogniser) -> Iterator[Sheet]:
    """Every table in a file. Its header is the row in which `knows` recognises the most cells."""
    for member in members(path, TABLE_SUFFIXES):
        with reporting_damage(member.name):
            try:
                if member.suffix == ".parquet":
                    yield _parquet_sheet(member)
                elif member.suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
                    yield from _workbook_sheets(member, knows)
                else:
                    yield _text_sheet(member, source, reading, knows)
            except (pa.ArrowInvalid, fastexcel.FastExcelError, csv.Error) as error:
                raise UserError(f"{member.name} is not a readable table: {error}") from None


def _header_fit(cells: Sequence[str | None], knows: Recogniser) -> tuple[int, int]:
    named = [cell for cell in cells if cell]
    return sum(map(knows, named)), len(named)


def _parquet_sheet(member: Member) -> Sheet:
    with member.open() as stream:
        headers = pyarrow.parquet.read_schema(stream).names

    def batches(wanted: list[int]) -> Iterator[pl.DataFrame]:
        first_row = 1
        with member.open() as stream:
            names = {headers[place]: str(place) for place in wanted}
            for batch in pyarrow.parquet.ParquetFile(stream).iter_batches(BATCH_ROWS, columns=list(names)):
                yield pl.DataFrame(batch).rename(names).fill_nan(None).with_row_index(ROW, first_row)
                first_row += batch.num_rows

    return Sheet(member.name, headers, batches)


def _workbook_sheets(member: Member, knows: Recogniser) -> Iterator[Sheet]:
    def batches(body: pl.DataFrame, wanted: list[int]) -> Iterator[pl.DataFrame]:
        yield body.select(ROW, *map(str, wanted))

    with member.open() as stream:
        workbook = fastexcel.read_excel(stream.read())
    for title in workbook.sheet_names:
        cells = workbook.load_sheet(title, header_row=None, skip_rows=0, dtypes="string").to_polars()
        if cells.is_empty():
            continue
        top = cells.head(HEADER_SEARCH_ROWS).rows()
        header = max(range(len(top)), key=lambda row: _header_fit(top[row], knows))
        cells.columns = [str(place) for place in range(cells.width)]
        body = cells.with_row_index(ROW, 1).slice(header + 1)
        name = member.name if len(workbook.sheet_names) == 1 else f"{member.name}/{title}"
        yield Sheet(name, [cell or "" for cell in top[header]], partial(batches, body))


def _text_sheet(member: Member, source: TableSource, reading: Reading, knows: Recogniser) -> Sheet:
    with member.open() as stream:
        sample = stream.read(SAMPLE_BYTES)
    found = chardet.detect(sample, max_bytes=SAMPLE_BYTES, include_encodings=ENCODINGS, no_match_encoding="utf-8")
    encoding = source.encoding or found["encoding"]
    if not encoding or not sample.strip():
        raise UserError(f"{member.name} is {'not a text table' if sample.strip() else 'empty'}.")
    try:
        text = io.TextIOWrapper(io.BytesIO(sample), encoding, errors="replace")
    except LookupError:
        raise reading.ask_for("another encoding", f"'{encoding}' is not a known encoding") from None
    candidates = [
        (next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)), row, delimiter)
        for row, line in enumerate(islice(text, HEADER_SEARCH_ROWS), start=1)
        for delimiter in DELIMITERS
        if delimiter in line or delimiter == ","
    ]
    headers, header_row, delimiter = max(candidates, key=lambda found: _header_fit(found[0], knows))
    reading.note(f"{encoding.upper()} text, separated by {DELIMITERS[delimiter]}, header on line {header_row}")

    def batches(wanted: list[int]) -> Iterator[pl.DataFrame]:
        try:
            yield from _text_batches(member, encoding, delimiter, header_row, len(headers), wanted)
        except (UnicodeError, pa.ArrowInvalid) as error:
            if isinstance(error, UnicodeError) or "UTF8" in str(error):
                raise reading.ask_for("encoding", f"{member.name} is not {encoding} throughout") from None
            if "Empty CSV" not in str(error) and "Could not skip" not in str(error):  # a header alone
                raise UserError(f"{member.name} is not a readable table: {str(error)[:200]}") from None

    return Sheet(member.name, headers, batches, delimiter)


def _text_batches(
    member: Member, encoding: str, delimiter: str, header_row: int, width: int, wanted: list[int]
) -> Iterator[pl.DataFrame]:
    names, last = [str(place) for place in range(width)], str(width - 1)
    kept = [str(place) for place in wanted]
    ragged: dict[int, str] = {}

    def put_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged[row.number] = row.text
        return "skip"

    def refuse_swallowed_rows(cells: pl.DataFrame, column: str) -> None:
        text = pl.col(column)
        broken = cells.filter(text.str.contains("\n", literal=True))
        swallowed = broken.filter(text.str.count_matches(delimiter, literal=True) >= width - 1)
        if swallowed.height:
            raise UserError(f"{member.name}, row {swallowed[ROW][0]}: a quotation mark is never closed.")

    next_row = header_row + 1
    with member.open() as stream:
        reader = pyarrow.csv.open_csv(
            stream,
            pyarrow.csv.ReadOptions(
                use_threads=False,  # only then does Arrow number the ragged rows
                block_size=BLOCK_BYTES,
                skip_rows=header_row,
                column_names=names,
                encoding=encoding,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=put_aside,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                include_columns=list(dict.fromkeys([*kept, last])),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        for batch in filter(len, reader):
            numbers = np.arange(next_row, next_row + batch.num_rows + len(ragged))
            numbers = np.setdiff1d(numbers, list(ragged), assume_unique=True)[: batch.num_rows]
            next_row = numbers[-1] + 1
            cells = pl.DataFrame(batch).with_columns(pl.Series(ROW, numbers))
            refuse_swallowed_rows(cells, last)
            yield cells.select(ROW, *kept)

    # People leave off a row's trailing empty cells, or add some. Both are the row that was meant.
    if ragged:
        rows = [next(csv.reader([text], delimiter=delimiter)) for text in ragged.values()]
        cells = pl.DataFrame(
            [[*(cell or None for cell in row), *[None] * width][:width] for row in rows],
            schema=dict.fromkeys(names, pl.String),
            orient="row",
        ).with_columns(
            pl.Series(ROW, list(ragged)),
            pl.Series(OVERFLOW, [bool("".join(row[width:]).strip()) for row in rows]),
        )
        for name in names:
            refuse_swallowed_rows(cells, name)
        yield cells.select(ROW, OVERFLOW, *kept)
