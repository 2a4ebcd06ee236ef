"""Every format as one thing: headers, and batches of cells under them."""

from collections.abc import Callable, Iterator
from pathlib import Path

from fish_assets.tables.files import Member, members, reporting_damage
from fish_assets.tables.formats import features, parquet, records, text, workbook
from fish_assets.tables.formats.sheet import Recogniser, Sheet
from fish_assets.tables.reading import Reading
from fish_assets.tables.settings import TableSource

FORMATS: dict[str, Callable[[Member, TableSource, Reading, Recogniser], Iterator[Sheet]]] = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".dat"), text.sheets),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), workbook.sheets),
    ".parquet": parquet.sheets,
    ".geoparquet": parquet.sheets,
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), records.sheets),
    **dict.fromkeys(features.SUFFIXES, features.sheets),
}
"""A file that is named outright is read as text if it has another suffix."""
TABLE_SUFFIXES = tuple(FORMATS)
SIDECAR_SUFFIXES = (".json", *features.SUFFIXES)


def open_sheets(path: Path, source: TableSource, reading: Reading, knows: Recogniser) -> Iterator[Sheet]:
    """Every table in a file. Its header is the row in which `knows` recognises the most cells."""
    for member in members(path, TABLE_SUFFIXES, source.max_table_bytes):
        with reporting_damage(member.name):
            yield from FORMATS.get(member.suffix, text.sheets)(member, source, reading, knows)
