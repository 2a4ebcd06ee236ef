"""Reference lists: ports, and the gear that each vessel is licensed for."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import polars as pl

from fish_assets.geo.box import wrap_longitude
from fish_assets.tables.fields import LAT, LON, Field
from fish_assets.tables.numbers import tidy
from fish_assets.tables.reading import PLACE, POSITION_FAULTS, ROW, Reading
from fish_assets.tables.settings import TableSource
from fish_assets.tables.table import Table, open_tables
from fish_assets.tables.times import assemble_times, split_times
from fish_assets.tracks.gears import GEAR, gears_named, holds_known_gears
from fish_assets.tracks.layouts import REGISTER_LAYOUTS
from fish_assets.tracks.reader import VESSEL, vessel_ids

_PORT_FIELDS = (Field("name", "port port_name main_port_name label harbour harbor 港口 港名 名称"), LAT, LON)
_KILOWATTS = {"kw": 1, "千瓦": 1, "hp": 0.7355, "马力": 0.7355}
_VESSEL_FIELDS = (
    VESSEL,
    Field("gear", f"{GEAR.aliases} licensed_gear type"),
    Field("valid_from", "from start start_date date_from issue_date issued date_of_issue 开始日期 生效日期 发证日期"),
    Field(
        "valid_to",
        "to end end_date date_to valid_until expiry expiry_date expires expiration expiration_date date_of_expiry "
        "结束日期 截止日期 有效期至 有效期 到期日 到期日期",
    ),
    Field("name", "vessel_name ship_name boat_name name_of_vessel 船名 渔船名称"),
    Field("kw", "power engine_power main_engine_power 主机功率 主机总功率 功率", _KILOWATTS),
    Field("length_m", "loa length length_overall vessel_length 船长 总长", {"m": 1, "米": 1, "ft": 0.3048}),
)
_OPEN_ENDED = ("长期", "永久", "permanent", "indefinite")
_MONTH_ALONE = r"^(\d{4}\D{1,2}\d\d?\D?|(\p{L}+\W*|\d\d?\D)\d{4})$"
LICENCE_YEARS = 40


def read_ports(path: Path, reading: Reading, source: TableSource) -> Iterator[pl.DataFrame]:
    for table in open_tables(path, _PORT_FIELDS, ("name", "lat", "lon"), source, reading):
        table.describe()
        for cells in table.batches():
            ports = cells.select(PLACE).with_columns(
                table.text(cells["name"]), table.degrees(cells["lat"]), table.degrees(cells["lon"])
            )
            faults = {"no name": pl.col("name").is_null(), **POSITION_FAULTS}
            yield table.screen(cells, ports, faults).select("name", "lat", wrap_longitude(pl.col("lon")))


def _refuse_doubtful_columns(table: Table, cells: pl.DataFrame) -> None:
    if table.key_of("gear") == "type" and "gear" not in table.source.columns and not holds_known_gears(cells["gear"]):
        problem = f"{table.name} has no gear column: 'type' holds '{cells['gear'][0]}', which is no known gear"
        raise table.reading.ask_for('columns.gear, or ignore = ["type"] and constants.gear = "unknown",', problem)
    for column in table.unused_cells().select(pl.exclude(ROW)) if "valid_to" not in table else ():
        days = assemble_times(split_times(column.cast(pl.String)), "dmy")["clock"]
        if column.cast(pl.String).str.contains(r"\D\d+\D").any() and (future := days > datetime.now()).any():
            header = table.headers[int(column.name)].strip()
            problem = f"{table.name}: '{header}' holds {column.filter(future)[0]}, which may be the end of a licence"
            raise table.reading.ask_for(f'columns.valid_to = "{header}", or ignore = ["{header}"],', problem)


def _period(table: Table, cells: pl.DataFrame) -> pl.DataFrame:
    """`valid_from` and `valid_to`, and whether each of them is unreadable."""
    columns = []
    for end, years_ahead in (("valid_from", 1), ("valid_to", LICENCE_YEARS)):
        written = cells[end] if end in table else pl.Series(end, [None] * cells.height, pl.String)
        day = table.times(written, years_ahead=years_ahead)["clock"].dt.date()
        if end == "valid_to":
            is_month = written.cast(pl.String).str.strip_chars().str.contains(_MONTH_ALONE).fill_null(False)
            day = day.dt.month_end().zip_with(is_month, day)
        is_written = ~tidy(written.cast(pl.String)).is_in(_OPEN_ENDED).fill_null(True)
        columns += [day.alias(end), (day.is_null() & is_written).alias(f"{end}_unreadable")]
    return pl.DataFrame(columns)


def _other_columns(table: Table, cells: pl.DataFrame) -> pl.Series:
    """Each row's further cells, such as the owner and home port, as JSON by header."""
    places = [place for place, key in enumerate(table.keys) if key and place not in table.used_places]
    texts = {table.headers[place].strip(): table.text(cells[str(place)]) for place in places}
    return pl.DataFrame(texts).to_struct().struct.json_encode() if texts else pl.Series(["{}"] * cells.height)


def read_vessels(path: Path, reading: Reading, source: TableSource) -> Iterator[pl.DataFrame]:
    """A row for each gear of a licence, which holds from its first day to its last. A blank leaves that end open."""
    faults = {
        "no vessel id": pl.col("vessel_id").is_null(),
        "unreadable first day": pl.col("valid_from_unreadable"),
        "unreadable last day": pl.col("valid_to_unreadable"),
        "licence ends before it starts": pl.col("valid_to") < pl.col("valid_from"),
    }
    for table in open_tables(path, _VESSEL_FIELDS, ("vessel_id", "gear"), source, reading, REGISTER_LAYOUTS):
        table.describe()
        for cells in table.batches(all_columns=True):
            _refuse_doubtful_columns(table, cells)
            gears = [gears_named(typed or "") for typed in table.text(cells["gear"])]
            rows = cells.select(PLACE).hstack(_period(table, cells))
            rows = rows.with_columns(
                vessel_id=vessel_ids(table, cells["vessel_id"]),
                gear=pl.Series([list(named or [None]) for named in gears], dtype=pl.List(pl.String)),
                name=table.text(cells["name"]) if "name" in table else pl.lit(None, pl.String),
                **{
                    size: table.numbers(cells, size).fill_nan(None) if size in table else pl.lit(None, pl.Float64)
                    for size in ("kw", "length_m")
                },
            )
            sizes = pl.col("kw", "length_m")  # 0 and -9 stand for unknown
            rows = rows.with_columns(pl.when(sizes > 0).then(sizes).name.keep(), other=_other_columns(table, cells))
            if table.key_of("vessel_id") == "mmsi":
                reading.skipped += Counter({"boats without an MMSI": rows["vessel_id"].null_count()})
                rows = rows.drop_nulls("vessel_id")
            licences = table.screen(cells, rows, faults).explode("gear").cast({"gear": pl.Categorical})
            yield licences.select("vessel_id", "gear", "valid_from", "valid_to", "name", "kw", "length_m", "other")
