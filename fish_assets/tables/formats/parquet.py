"""Parquet files."""

from collections.abc import Iterator

import polars as pl
import pyarrow.parquet

from fish_assets.tables.files import Member, refuse_past
from fish_assets.tables.formats.sheet import BATCH_ROWS, Recogniser, Sheet
from fish_assets.tables.reading import ROW, Reading
from fish_assets.tables.settings import TableSource

BYTES_PER_CELL = 8


def sheets(member: Member, source: TableSource, reading: Reading, knows: Recogniser) -> Iterator[Sheet]:
    with member.open() as stream:
        file = pyarrow.parquet.ParquetFile(stream)
        headers, rows = file.schema_arrow.names, file.metadata.num_rows
    refuse_past(source.max_table_bytes, rows * len(headers) * BYTES_PER_CELL, member.name)

    def batches(wanted: list[int]) -> Iterator[pl.DataFrame]:
        first_row = 1
        with member.open() as stream:
            names = {headers[place]: str(place) for place in wanted}
            for batch in pyarrow.parquet.ParquetFile(stream).iter_batches(BATCH_ROWS, columns=list(names)):
                yield pl.DataFrame(batch).rename(names).fill_nan(None).with_row_index(ROW, first_row)
                first_row += batch.num_rows

    yield Sheet(member.name, headers, batches)
