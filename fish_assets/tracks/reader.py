"""Vessel tracks from VMS and AIS exports, as fixes."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, time, timedelta
from itertools import chain
from pathlib import Path

import polars as pl

from fish_assets.errors import UserError
from fish_assets.geo.box import wrap_longitude
from fish_assets.tables.fields import LAT, LON, Field, dated_in_parts
from fish_assets.tables.formats.opening import TABLE_SUFFIXES
from fish_assets.tables.numbers import BLANKS, tidy
from fish_assets.tables.reading import NO_FIX, PLACE, POSITION_FAULTS, ROW, Reading
from fish_assets.tables.table import Table, open_tables, pooled
from fish_assets.tables.times import YEARLESS, in_utc
from fish_assets.tracks import ships
from fish_assets.tracks.gears import GEAR, canonical_gears, holds_known_gears
from fish_assets.tracks.layouts import TRACK_LAYOUTS
from fish_assets.tracks.nmea import NMEA_SUFFIXES, is_nmea, read_nmea
from fish_assets.tracks.positions import positions
from fish_assets.tracks.settings import TrackSource
from fish_assets.tracks.speeds import KNOTS_PER, SpeedUnits

SUFFIXES = (*TABLE_SUFFIXES, *NMEA_SUFFIXES)
EARLIEST = datetime(1980, 1, 7, tzinfo=UTC)  # a receiver without a fix reports 1970, or GPS's first day
AIS_UNKNOWN_SPEED = 102.2
_SPEED_UNITS = dict.fromkeys(("kn", "kt", "kts", "knots", "节"), 1.0) | {
    **dict.fromkeys(("kmh", "kph", "kmph", "公里小时"), KNOTS_PER["km/h"]),
    **dict.fromkeys(("ms", "mps", "米秒"), KNOTS_PER["m/s"]),
}
_IN_UTC = {"utc": 1, "gmt": 1}

VESSEL = Field(
    "vessel_id", "mmsi ssvid 渔船ID 船舶ID 终端号 vessel vid boat_id ship_id vessel_fk ve_ref 船名 vessel_name boat id"
)
TIME = Field(
    "time", "timestamp base_date_time date_time position_time pos_time gps_time 时间 定位时间 date 日期", _IN_UTC
)
FIELDS = (
    VESSEL,
    TIME,
    Field("date", "日期", _IN_UTC),
    Field("lat", f"{LAT.aliases} si_lati y northing", LAT.units),
    Field("lon", f"{LON.aliases} si_long x easting", LON.units),
    Field("speed", "sog speed_over_ground si_sp 速度 航速", _SPEED_UNITS),
    Field("course", "cog course_over_ground 方向 航向 direction heading si_he", {"deg": 1, "degrees": 1, "度": 1}),
    Field("gear", f"{GEAR.aliases} type"),
    Field("fishing", "is_fishing"),
    *ships.FIELDS,
)
# A project may also map them by the names that they have in the output.
_OTHER_NAMES = {"speed_kn": "speed", "course_deg": "course", "vessel": "vessel_id", "x": "lon", "y": "lat"}
_LAYOUTS = (*TRACK_LAYOUTS, dated_in_parts(TIME))
_MMSI_HEADERS = ("mmsi", "ssvid", "staticdatammsi")
_AIS_HEADERS = {*_MMSI_HEADERS, "cog"}
_UTC = re.compile(r"(^|[^a-z])(utc|gmt)(?![\s(（\[]*[+＋−－–_.-]?\s*0*[1-9])|(utc|gmt)\W*$", re.IGNORECASE)
_LEAST_ROWS_TO_DOUBT = 10
_CLOCK = r"(?i)^(?:1899-12-3\d[ t])?\s*(\d{1,2}:\d\d.*)$"  # a spreadsheet dates a bare time in 1899
_FISHING = ["1", "true", "yes", "y", "fishing", "hauling", "towing", "setting"]
_NOT_FISHING = r"^(0|false|no|n|steaming|transit|(not|non|no)[ _-]?(fishing|hauling|towing))$"

FIX_TYPES = pl.Schema(
    {
        "vessel_id": pl.Categorical(),
        "time": pl.Datetime("ms", "UTC"),
        "lat": pl.Float64(),
        "lon": pl.Float64(),
        "speed_kn": pl.Float32(),
        "course_deg": pl.Float32(),
        "gear": pl.Categorical(),
        "label": pl.Boolean(),
    }
)


def read_tracks(
    paths: Sequence[Path], reading: Reading, source: TrackSource, timezone: str = "UTC"
) -> Iterator[pl.DataFrame]:
    """Fixes in the files' order, not yet cleaned. `timezone` is the project's."""
    by_field = {
        setting: {_OTHER_NAMES.get(key, key): value for key, value in getattr(source, setting).items()}
        for setting in ("columns", "constants", "scale")
    }
    source = source.model_copy(update=by_field)
    sentences = [path for path in paths if is_nmea(path)]
    for name, fixes in chain.from_iterable(read_nmea(path, reading, source) for path in sentences):
        yield _tidied(reading.screen(name, fixes, _faults()), is_ais=True)
    needed = ("vessel_id", "time", "lat", "lon")
    tables = (open_tables(path, FIELDS, needed, source, reading, _LAYOUTS) for path in paths if path not in sentences)
    for table in pooled(chain.from_iterable(tables)):
        yield from _read_table(table, timezone)


def vessel_ids(table: Table, cells: pl.Series) -> pl.Series:
    ids = table.text(cells).cast(pl.Categorical)
    distinct = ids.unique().drop_nulls().cast(pl.String)
    if len(rounded := distinct.filter(distinct.str.contains(r"^\d[.,]\d+[eE]\+\d+$"))):
        raise UserError(
            f"{table.name}: a spreadsheet has rounded vessel ids, as in {rounded[0]}, so vessels cannot be told apart. "
            "Export it again with that column as text."
        )
    # pandas writes whole numbers as 412000001.0 once a column has a blank.
    typed = distinct.str.replace(r"^(\d+)\.0$", "${1}")
    # Text that was pasted from a page or a document brings its own kinds of space.
    typed = typed.str.replace_all(r"\p{Cf}", "").str.replace_all(r"\s+", " ").str.strip_chars()
    typed = typed.set(typed.is_in(["", "NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null"]), None)
    return (
        ids
        if typed.equals(distinct)
        else ids.replace_strict(distinct, typed, default=None, return_dtype=pl.Categorical)
    )


def _read_table(table: Table, timezone: str) -> Iterator[pl.DataFrame]:
    reading, source, is_ais = table.reading, table.source, bool(_AIS_HEADERS & set(table.keys))
    if source.speed_unit:
        table.factors["speed"] = KNOTS_PER[source.speed_unit]
    headers = ("time", "date") if "date" in table and "local" not in table.key_of("time") else ("time",)
    says_utc = is_ais or any(_UTC.search(table.header(name)) for name in headers)
    zone = source.timezone or ("UTC" if says_utc else timezone)
    table.describe(skip="date")
    reading.note(
        f"times that state no zone are in {zone}"
        + (f", and in {source.year} if they have no year" if source.year else "")
    )
    if "speed" not in table or "course" not in table:
        reading.note("speeds and courses that the file lacks are derived from positions")

    units = SpeedUnits(reading)
    for cells in table.batches():
        fixes = cells.select(PLACE).with_columns(
            vessel_id=vessel_ids(table, cells["vessel_id"]),
            time=_times(table, cells, source, zone),
            speed_kn=table.numbers(cells, "speed") if "speed" in table else pl.lit(None, pl.Float32),
            course_deg=table.numbers(cells, "course") if "course" in table else pl.lit(None, pl.Float32),
            gear=_gears(table, cells) if "gear" in table else None,
            label=_labels(table, cells["fishing"], source) if "fishing" in table else None,
        )
        fixes = positions(table, cells, fixes.cast({"time": FIX_TYPES["time"]}), source.crs)
        _refuse_days_without_clocks(table, fixes, zone)
        _refuse_row_numbers(table, fixes)
        is_other = [
            ships.are_other_types(table.text(cells[name])) for name in ("ship_type", "station") if name in table
        ]
        if _gear_may_be_a_ship_type(table):
            is_other.append(ships.are_other_types(_ship_words(table.text(cells["gear"]), is_ais)))
            fixes = fixes.with_columns(pl.when(~is_other[-1]).then("gear"))
        if table.key_of("vessel_id") in _MMSI_HEADERS:
            is_other.append(ships.are_other_stations(fixes))
        if is_other:
            other = pl.when(pl.any_horizontal(is_other)).then(pl.lit(ships.OTHER_SHIP, pl.Categorical))
            fixes = fixes.with_columns(pl.col("gear").cast(pl.Categorical).fill_null(other))
        if "speed" in table and not source.speed_unit and "speed" not in source.scale:
            fixes = units.in_knots(fixes)
        yield _tidied(table.screen(cells, fixes, _faults()), is_ais)


def _refuse_row_numbers(table: Table, fixes: pl.DataFrame) -> None:
    """Each fix would be a vessel of its own."""
    is_doubtful = table.key_of("vessel_id") == "id" and "vessel_id" not in table.source.columns
    if not (is_doubtful and fixes["vessel_id"].n_unique() == fixes.height >= _LEAST_ROWS_TO_DOUBT):
        return
    if fixes["vessel_id"].cast(pl.String).str.contains(r"^(\d+|[\da-fA-F-]{20,})$").all():
        problem = f"{table.name}: no value of '{table.header('vessel_id')}' comes twice, so it may number the rows"
        raise table.reading.ask_for("columns.vessel_id", problem)


def _refuse_days_without_clocks(table: Table, fixes: pl.DataFrame, zone: str) -> None:
    """Cleaning would keep one fix of each day."""
    some = fixes.head(1000).drop_nulls("time")
    clock = some["time"].dt.convert_time_zone(zone).dt.time()
    if (clock == time(0)).all() and some.n_unique(["vessel_id", "lat", "lon"]) > 2 * some.n_unique(
        ["vessel_id", "time"]
    ):
        clocks = [
            table.headers[int(column.name)].strip()
            for column in table.unused_cells().select(pl.exclude(ROW))
            if column.cast(pl.String).str.contains(_CLOCK).any()
        ]
        dates = table.header("time")
        setting = f'columns.date = "{dates}" and columns.time = "{clocks[0] if clocks else "its column"}"'
        problem = f"{table.name}: '{dates}' holds days such as {some['time'].dt.convert_time_zone(zone)[0]:%F}"
        raise table.reading.ask_for(setting, f"{problem}, and a fix needs its time of day")


def _faults() -> dict[str, pl.Expr]:
    lat, lon = pl.col("lat").round(6), pl.col("lon").round(6)
    return {
        "no vessel id": pl.col("vessel_id").is_null(),
        "unreadable time, or one that a clock change skips or repeats": pl.col("time").is_null(),
        "time in the future or before 1980": ~pl.col("time").is_between(
            EARLIEST, datetime.now(UTC) + timedelta(days=1)
        ),
        NO_FIX: (lat == 91) | ((lat == 0) & (lon == 0)),
        **POSITION_FAULTS,
    }


def _tidied(fixes: pl.DataFrame, is_ais: bool) -> pl.DataFrame:
    speed, course, lon = pl.col("speed_kn"), pl.col("course_deg"), pl.col("lon")
    # AIS writes 360 for an unknown course. Elsewhere it is north.
    known_course = course.is_between(0, 360, closed="left" if is_ais else "both")
    return (
        fixes.with_columns(
            lon=pl.when(lon >= 180).then(wrap_longitude(lon).round(9)).otherwise(lon),
            speed_kn=pl.when(speed.is_between(0, AIS_UNKNOWN_SPEED, closed="left")).then(speed),
            course_deg=pl.when(known_course).then(pl.when(course < 360).then(course).otherwise(0)),
        )
        .select(*FIX_TYPES)
        .cast(FIX_TYPES)
    )


def _times(table: Table, cells: pl.DataFrame, source: TrackSource, zone: str) -> pl.Series:
    written = cells["time"]
    sample = tidy(written.drop_nulls().head(100).cast(pl.String))
    if "date" in table and table.places["date"] != table.places["time"]:
        if len(sample) and sample.str.contains(r"^\d{1,6}$").all():  # 600 for 06:00, or 60000
            digits = written.cast(pl.String).str.strip_chars()
            digits = digits.str.zfill(6) if (digits.str.len_chars() > 4).any() else digits.str.zfill(4) + "00"
            written = sample = digits.str.replace(r"^(\d\d)(\d\d)", "$1:$2:")
        if sample.str.contains(_CLOCK).any():
            day = cells["date"].cast(pl.String).str.replace(r"[ T]00:00:00\S*$", "")
            written = (day + " " + written.cast(pl.String).str.replace(_CLOCK, "${1}")).alias("time")
            table.reading.note(f"the day is column '{table.header('date')}'")
            sample = tidy(written.head(100))
    if len(sample) and sample.str.contains(_CLOCK).all():
        problem = f"{table.name}: times such as {sample[0]} in column '{table.header('time')}' have no day"
        raise table.reading.ask_for("columns.date, or constants.date if the file is of one day,", problem)
    yearless = sample.filter(sample.str.contains(YEARLESS))
    if len(yearless) and not (source.year or source.time_format):
        raise table.reading.ask_for("year", f"{table.name}: times such as {yearless[0]} have no year")
    times = in_utc(table.times(written, source.year), zone)
    if len(yearless):
        months = set(times.dt.convert_time_zone(zone).dt.month().unique())
        if {1, 12} <= months and not months & {5, 6, 7, 8}:
            raise UserError(
                f"{table.name}: the times have no year and run over New Year. Write the years into the file."
            )
    return times


def _gear_may_be_a_ship_type(table: Table) -> bool:
    """BeiDou's "type" is the gear. In other files it may be the type of ship or of message."""
    is_unmapped = table.key_of("gear") == "type" and "gear" not in table.source.columns
    return is_unmapped and table.header("vessel_id").isascii()


def _ship_words(types: pl.Series, is_ais: bool) -> pl.Series:
    """Numbers may be types of message, and outside AIS, "towing" and the like are what a fishing boat is doing."""
    return types.set(types.str.contains(r"\d" if is_ais else r"(?i)\d|ing$").fill_null(False), None)


def _gears(table: Table, cells: pl.DataFrame) -> pl.Series | None:
    if _gear_may_be_a_ship_type(table) and not holds_known_gears(cells["gear"]):
        table.reading.note("column 'type' holds no known gear, and tells only which ships do not fish")
        return None
    return canonical_gears(cells["gear"])


def _labels(table: Table, cells: pl.Series, source: TrackSource) -> pl.Series:
    text = table.text(cells).str.to_lowercase()
    meant = [word.lower().removesuffix(".0") for word in source.fishing_values]  # pandas writes 1 as 1.0
    meanings: dict[str, bool | None] = {}
    for value in text.unique().drop_nulls():
        if value in BLANKS or (value in ("-1", "-1.0") and not source.fishing_values):
            meanings[value] = None
        elif source.fishing_values:
            meanings[value] = value.removesuffix(".0") in meant
        elif re.fullmatch(r"[01]\.\d+", value):  # Global Fishing Watch averages its labellers' votes
            meanings[value] = float(value) >= 0.5
        elif value in _FISHING or re.match(_NOT_FISHING, value):
            meanings[value] = value in _FISHING
        else:
            problem = f"{table.name}: '{value}' in column '{table.header('fishing')}' may or may not mean fishing"
            raise table.reading.ask_for("fishing_values", problem)
    return text.replace_strict(meanings, default=None, return_dtype=pl.Boolean)
