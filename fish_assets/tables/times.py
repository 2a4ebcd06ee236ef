"""Dates and times as people write them, parsed to naive clock times with their UTC offset beside them."""

import calendar
from contextlib import suppress
from datetime import datetime

import polars as pl

from fish_assets.tables.numbers import tidy
from fish_assets.tables.reading import Reading

_MONTH_NAME = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
MONTH_NUMBERS = {name.lower(): number for number, name in enumerate(calendar.month_abbr) if name}
_CLOCK = (
    r"(?:(?:t|[\s,_]+)(?<hour>\d{1,2})[:时.h](?<minute>\d{1,2})分?(?:[:.]?(?<second>\d{1,2}(?:[.,]\d+)?)秒?)?)?"
    r"\s*(?<half>[ap]m)?\s*(?<utc>z|utc|gmt)?(?:(?<sign>[+-])(?<zone_hours>\d{1,2}):?(?<zone_minutes>\d{2})?)?$"
)
_DATE = r"^(?<a>\d{1,4}|[a-z]{3})(?:[-/. 年]+(?<b>\d{1,2}|[a-z]{3})月?(?:[-/., ]*(?<c>\d{1,4})日?)?)"
YEARLESS = r"^(\d\d)[-/]?(\d\d)\s+(\d{1,2}:)"
_EXCEL_EPOCH = datetime(1899, 12, 30)
_ISO_LAYOUTS = ("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d", "%Y%m%d_%H%M%S")
_SLASHED_LAYOUTS = {
    "dmy": ("%d/%m/%Y %H:%M:%S", "%d/%m/%Y %H:%M"),
    "mdy": ("%m/%d/%Y %H:%M:%S", "%m/%d/%Y %H:%M"),
}


def with_offset(clock: pl.Series, minutes: int | None) -> pl.DataFrame:
    return clock.to_frame("clock").with_columns(offset_minutes=pl.lit(minutes, pl.Int32))


def from_stamps(stamps: pl.Series) -> pl.DataFrame:
    """One with a time zone keeps that zone's clock, as it does in a text file."""
    if not (zone := getattr(stamps.dtype, "time_zone", None)):
        return with_offset(stamps.cast(pl.Datetime("us")), None)
    clock = stamps.dt.replace_time_zone(None).cast(pl.Datetime("us"))
    if zone == "UTC":
        return with_offset(clock, 0)
    offset = stamps.dt.base_utc_offset() + stamps.dt.dst_offset()
    return pl.DataFrame({"clock": clock, "offset_minutes": offset.dt.total_minutes().cast(pl.Int32)})


def parse_one_layout(text: pl.Series, order: str | None, year: int | None) -> pl.DataFrame:
    """The quick way through the layouts that large files use. Cells in any other layout stay null."""
    layouts = [("", layout) for layout in (*_ISO_LAYOUTS, *_SLASHED_LAYOUTS.get(order or "", ()))]
    for prefix, layout in [*layouts, (f"{year} ", "%Y %m%d %H:%M:%S")]:
        with suppress(TypeError, ValueError):
            datetime.strptime(prefix + text[0], layout)
            full = prefix + text if prefix else text
            clock = full.str.strptime(pl.Datetime("us"), layout, strict=False, cache=False)
            two_digit_year = clock < datetime(1000, 1, 1)
            return with_offset(clock.set(two_digit_year, None), 0 if layout.endswith("Z") else None)
    return with_offset(pl.repeat(None, text.len(), dtype=pl.Datetime("us"), eager=True), None)


def parse_by_format(text: pl.Series, time_format: str) -> pl.DataFrame:
    """By the codes of Python's strptime. A format that is not valid raises ValueError."""
    import pandas as pd

    if "%" not in time_format:
        raise ValueError(f"'{time_format}' has none of strptime's codes, such as %Y, %m, %d, %H and %M")
    parsed = pd.to_datetime(text.str.strip_chars().to_pandas(), format=time_format, errors="coerce", utc=True)
    clock = pl.Series(parsed.dt.tz_localize(None)).cast(pl.Datetime("us"))
    return with_offset(clock, 0 if "%z" in time_format.lower() else None)


def split_times(cells: pl.Series, year: int | None = None) -> pl.DataFrame:
    """The parts of each date and time. The date's parts are a, b and c in the order written."""
    text = (
        tidy(cells)
        .str.replace(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+", "")
        .str.replace(_MONTH_NAME, "${1}")
        .str.replace(r"(\d)(?:st|nd|rd|th)\b", "${1}")
        .str.replace(r"^([a-z]{3})[-/ ]+(\d{4})$", "${2}-${1}")
        .str.replace(r"^(\d{1,2})[-/.](\d{4})$", "${2}-${1}")
        .str.replace(r"^((?:19|20)\d\d)(\d\d)(\d\d)[t _-]?(\d\d)(\d\d)(\d\d)(z?)$", "$1-$2-$3 $4:$5:$6$7")
        .str.replace(r"^((?:19|20)\d\d)(\d\d)(\d\d)\b", "$1-$2-$3")
        .str.replace(r"^((?:19|20)\d\d)(\d\d)$", "$1-$2")
    )
    if year:
        text = text.str.replace(YEARLESS, f"{year}-$1-$2 $3")
    return text.str.extract_groups(_DATE + _CLOCK).struct.unnest()


def _number(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Int32, strict=False)


def _order_is_open() -> pl.Expr:
    return (pl.col("a").str.len_chars() <= 2) & _number("b").is_not_null() & pl.col("c").is_not_null()


def needs_order(parts: pl.DataFrame) -> pl.Series:
    """Which dates start with a short number and name no month, as 03/04/2021 does."""
    return parts.select(_order_is_open().fill_null(False)).to_series()


def evident_order(parts: pl.DataFrame) -> set[str]:
    """The orders that some date with a day past the 12th points to."""
    a, b = _number("a"), _number("b")
    found = parts.filter(_order_is_open()).select(
        dmy=(a.is_between(13, 31) & (b <= 12)).any(), mdy=(b.is_between(13, 31) & (a <= 12)).any()
    )
    return {order for order in found.columns if found[order].item()}


def sole_order(orders: set[str], dates: str, reading: Reading) -> str:
    """The one evident order. Otherwise the user is asked about these `dates`."""
    if len(orders) != 1:
        doubt = "are written both day first and month first" if orders else "can be read two ways"
        raise reading.ask_for('date_order = "dmy" or "mdy"', f"{dates} {doubt}")
    reading.note(f"dates are {'day' if 'dmy' in orders else 'month'} first")
    return min(orders)


def assemble_times(parts: pl.DataFrame, order: str | None, years_ahead: int = 0) -> pl.DataFrame:
    """Columns `clock` and `offset_minutes`. A month without a day starts on the 1st."""
    a, b, c = (_number(name).fill_null(pl.col(name).replace_strict(MONTH_NUMBERS, default=None)) for name in "abc")
    year_first = (pl.col("a").str.len_chars() == 4) | (_order_is_open() & (order == "ymd"))
    month_first = _number("a").is_null() | (_order_is_open() & (order == "mdy"))
    year = pl.when(year_first).then(a).otherwise(c)
    month = pl.when(month_first).then(a).otherwise(b)
    day = pl.when(year_first).then(c.fill_null(1)).when(month_first).then(b).otherwise(a)
    century = (
        pl.when(year >= 100).then(0).when(year > datetime.now().year % 100 + years_ahead).then(1900).otherwise(2000)
    )
    date = pl.format("{}-{}-{}", year + century, month, day).str.to_datetime("%Y-%m-%d", strict=False)

    hour, minute = _number("hour").fill_null(0), _number("minute").fill_null(0)
    second = pl.col("second").str.replace(",", ".", literal=True).cast(pl.Float64).fill_null(0)
    hour = pl.when(pl.col("half").is_null()).then(hour).otherwise(hour % 12 + 12 * (pl.col("half") == "pm"))
    since_midnight = pl.duration(microseconds=((hour * 3600 + minute * 60 + second) * 1e6).round())
    offset = (_number("zone_hours") * 60 + _number("zone_minutes").fill_null(0)) * (
        pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    )
    return parts.select(
        clock=pl.when((hour <= 24) & (minute < 60) & (second < 61)).then(date + since_midnight),
        offset_minutes=pl.coalesce(offset, pl.when(pl.col("utc").is_not_null()).then(0)).cast(pl.Int32),
    )


def numeric_times(numbers: pl.Series) -> pl.DataFrame:
    """As `assemble_times`, for spreadsheet serial days and for Unix seconds, milliseconds or microseconds."""
    number = pl.col(numbers.name)
    serial = pl.lit(_EXCEL_EPOCH) + pl.duration(seconds=(number * 86_400).round())
    per_unit = pl.when(number < 1e11).then(1e6).when(number < 1e14).then(1e3).otherwise(1)
    unix = (number * per_unit).round().cast(pl.Int64, strict=False).cast(pl.Datetime("us"))
    is_unix = number.is_between(1e8, 5e15)
    return numbers.to_frame().select(
        clock=pl.when(number.is_between(10_000, 80_000)).then(serial).when(is_unix).then(unix),
        offset_minutes=pl.when(is_unix).then(0).cast(pl.Int32),
    )


def in_utc(written: pl.DataFrame, timezone: str) -> pl.Series:
    """Times without an offset are in `timezone`. One that a clock change skips or repeats becomes null."""
    clock, offset = pl.col("clock"), pl.col("offset_minutes")
    utc = clock.dt.replace_time_zone(timezone, ambiguous="null", non_existent="null").dt.convert_time_zone("UTC")
    if written["offset_minutes"].null_count() < written.height:
        stated = (clock - pl.duration(minutes=offset)).dt.replace_time_zone("UTC")
        utc = pl.coalesce(stated, utc) if written["offset_minutes"].has_nulls() else stated
    return written.select(utc.dt.cast_time_unit("ms")).to_series()
