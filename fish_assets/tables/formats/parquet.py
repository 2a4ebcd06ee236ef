"""Parquet, and GeoParquet, whose geometry becomes `lat` and `lon`."""

import json
from collections.abc import Iterator

import polars as pl
import pyarrow.parquet

from fish_assets.tables.fields import header_key
from fish_assets.tables.files import Member, refuse_past
from fish_assets.tables.formats.features import plain, positions
from fish_assets.tables.formats.sheet import BATCH_ROWS, Recogniser, Sheet
from fish_assets.tables.reading import ROW, Reading
from fish_assets.tables.settings import TableSource

BYTES_PER_CELL = 8


def sheets(member: Member, source: TableSource, reading: Reading, knows: Recogniser) -> Iterator[Sheet]:
    with member.open() as stream:
        file = pyarrow.parquet.ParquetFile(stream)
        stored, rows = file.schema_arrow.names, file.metadata.num_rows
    refuse_past(source.max_table_bytes, rows * len(stored) * BYTES_PER_CELL, member.name)
    geo = json.loads((file.schema_arrow.metadata or {}).get(b"geo", "{}"))
    shape = geo.get("primary_column")
    axes = ["lat", "lon"] if shape in stored and not {"lat", "lon"} & set(map(header_key, stored)) else []
    headers = [*stored, *axes]

    def batches(wanted: list[int]) -> Iterator[pl.DataFrame]:
        first_row, names = 1, {headers[place]: str(place) for place in wanted}
        columns = list(dict.fromkeys(shape if name in axes else name for name in names))
        with member.open() as stream:
            for batch in pyarrow.parquet.ParquetFile(stream).iter_batches(BATCH_ROWS, columns=columns):
                cells = pl.DataFrame({name: plain(batch[name]) for name in columns})
                if names.keys() & axes:
                    cells = cells.with_columns(**positions(cells[shape], geo["columns"][shape].get("crs")))
                cells = cells.select(pl.nth(cells.columns.index(name)).alias(place) for name, place in names.items())
                yield cells.fill_nan(None).with_row_index(ROW, first_row)
                first_row += batch.num_rows

    yield Sheet(member.name, headers, batches)
