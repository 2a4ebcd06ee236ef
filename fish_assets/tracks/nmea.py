"""AIS position reports from NMEA sentences that carry a time."""

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from fish_assets.errors import UserError
from fish_assets.tables import times
from fish_assets.tables.files import Member, content_suffix, members, reporting_damage
from fish_assets.tables.formats.text import encoding_of
from fish_assets.tables.reading import ROW, Reading
from fish_assets.tracks.settings import TrackSource
from fish_assets.tracks.ships import OTHER_SHIP, are_other_stations, is_other_type

NMEA_SUFFIXES = (".nm4", ".nmea", ".ais", ".log")
LINES_PER_BATCH, LONGEST_LINE = 200_000, 2000
_SAMPLE_BYTES, _LINES_SEARCHED = 4096, 200
_TAG_BLOCK = r"a tag block, such as \c:1565218798*53\ before each"
_SENTENCE = re.compile(r"![A-Z]{2}VD[MO],(\d),(\d),[^,]*,[^,]*,(.)[^*]*\*[0-9A-Fa-f]{2}")
_STATIC_REPORT = re.compile(r"![A-Z]{2}VD[MO],\d,1,[^,]*,[^,]*,([5H][^,]+),")
_TAG_TIME = re.compile(r"\\(?:[^\\]*,)?c:(\d+)")
_TRAILING_TIME = re.compile(r",\s*(\d{10}(?:\d{3}|\.\d+)?)\b")
_POSITION_REPORTS = "123BCK"  # types 1, 2, 3, 18, 19 and 27, as a payload's first character
_LONG_RANGE, _LONG_RANGE_UNKNOWN_SPEED = 27, 63
_DECODED = {ROW: pl.Int64, "vessel_id": pl.String, "time": pl.String, "lat": pl.Float64, "lon": pl.Float64}
_DECODED |= {"speed_kn": pl.Float64, "course_deg": pl.Float64}


@contextmanager
def _lines(member: Member) -> Iterator[Iterator[str]]:
    """Sentences are ASCII, which PowerShell saves as UTF-16. A serial line's noise is no reason to refuse a log."""
    with reporting_damage(member.name):
        with member.open() as stream:
            encoding = encoding_of(stream.read(_SAMPLE_BYTES)) or "ascii"
        with member.open() as stream:
            yield iter(partial(io.TextIOWrapper(stream, encoding, "replace").readline, LONGEST_LINE), "")


def is_nmea(path: Path) -> bool:
    suffix = content_suffix(path.name)
    if suffix not in (".txt", ".dat", ".zip", ""):
        return suffix in NMEA_SUFFIXES
    for member in members(path, (suffix, ".txt", ".dat", *NMEA_SUFFIXES), required=False):
        with _lines(member) as lines:
            return any(map(_SENTENCE.search, islice(lines, _LINES_SEARCHED)))
    return False


def read_nmea(path: Path, reading: Reading, source: TrackSource) -> Iterator[tuple[str, pl.DataFrame]]:
    """Batches of fixes, each with the name of its file."""
    zone = source.timezone or "UTC"
    reading.note("AIS sentences, timed by a tag block, or by a time before or after the sentence")
    reading.note(f"times that state no zone are in {zone}")
    for member in members(path, (".txt", ".dat", *NMEA_SUFFIXES)):
        with _lines(member) as lines:
            others = _other_ships(lines)
        with _lines(member) as lines:
            numbered, order = enumerate(lines, start=1), str(source.date_order or "")
            while batch := list(islice(numbered, LINES_PER_BATCH)):
                fixes = _decode(batch, member.name, reading)
                parts = times.split_times(fixes["time"], source.year)
                if not order and len(doubtful := fixes["time"].filter(times.needs_order(parts))):
                    dates = f"{member.name}: dates such as {doubtful[0]}"
                    order = times.sole_order(times.evident_order(parts), dates, reading)
                counted = times.numeric_times(fixes["time"].cast(pl.Float64, strict=False))
                time = times.in_utc(counted, zone).fill_null(times.in_utc(times.assemble_times(parts, order), zone))
                if fixes.height and not time.count():
                    raise UserError(f"{member.name}: its sentences have no times. Log them with {_TAG_BLOCK}.")
                is_other = pl.col("vessel_id").is_in(others) | are_other_stations(fixes, ashore=False)
                yield (
                    member.name,
                    fixes.with_columns(time=time, gear=pl.when(is_other).then(pl.lit(OTHER_SHIP)), label=None),
                )


def _other_ships(lines: Iterable[str]) -> list[str]:
    """The ids whose static reports, of type 5 or 24, give a kind of ship that does not fish."""
    import pyais

    kinds = {}
    for line in lines:
        # The ship's type lies in the first sentence of a report, which is enough for the decoder.
        if match := _STATIC_REPORT.search(line):
            with suppress(pyais.exceptions.AISBaseException):
                report: dict[str, Any] = pyais.decode(f"!AIVDM,1,1,,A,{match[1]},0*00").asdict()
                if report.get("ship_type") is not None:
                    kinds[f"{report['mmsi']:09}"] = int(report["ship_type"])
    return [vessel for vessel, kind in kinds.items() if is_other_type(kind)]


def _decode(lines: list[tuple[int, str]], file: str, reading: Reading) -> pl.DataFrame:
    import pyais

    fixes, damaged = [], []
    for row, line in lines:
        if not (sentence := _SENTENCE.search(line)):
            damaged += [row] if "VDM" in line or "VDO" in line else []
        elif sentence[1] != "1" or sentence[3] not in _POSITION_REPORTS:
            reading.skipped["sentences that are not position reports"] += 1
        else:
            stamp = _TAG_TIME.search(line) or _TRAILING_TIME.search(line, sentence.end())
            try:
                report: dict[str, Any] = pyais.decode(sentence[0], error_if_checksum_invalid=True).asdict()
            except pyais.exceptions.AISBaseException:
                damaged.append(row)
                continue
            no_speed = report["msg_type"] == _LONG_RANGE and report["speed"] == _LONG_RANGE_UNKNOWN_SPEED
            time = stamp[1] if stamp else line[: sentence.start()].strip(" \t,;[]")
            vessel = f"{report['mmsi']:09}" if report["mmsi"] else None
            speed = None if no_speed else report["speed"]
            fixes.append((row, vessel, time, report["lat"], report["lon"], speed, report["course"]))
    if damaged:
        reading.reject(file, pl.DataFrame({ROW: damaged, "reason": "damaged sentence"}))
    return pl.DataFrame(fixes, _DECODED, orient="row")
