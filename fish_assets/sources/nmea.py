"""AIS position reports from NMEA sentences that carry a time."""

import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from fish_assets.errors import UserError
from fish_assets.sources import times
from fish_assets.sources.files import content_suffix, members, reporting_damage
from fish_assets.sources.reading import ROW, Reading

NMEA_SUFFIXES = (".nm4", ".nmea", ".ais", ".log")
LINES_PER_BATCH, LONGEST_LINE = 200_000, 2000
_SENTENCE = re.compile(r"![A-Z]{2}VD[MO],(\d),(\d),[^,]*,[^,]*,(.)[^*]*\*[0-9A-Fa-f]{2}")
_TAG_TIME = re.compile(r"\\(?:[^\\]*,)?c:(\d+)")
_TRAILING_TIME = re.compile(r",\s*(\d{10}(?:\d{3}|\.\d+)?)\b")
_POSITION_REPORTS = "123BCK"  # types 1, 2, 3, 18, 19 and 27, as a payload's first character
_LONG_RANGE, _LONG_RANGE_UNKNOWN_SPEED = 27, 63
_DECODED = {ROW: pl.Int64, "vessel_id": pl.String, "time": pl.String, "lat": pl.Float64, "lon": pl.Float64}
_DECODED |= {"speed_kn": pl.Float64, "course_deg": pl.Float64}


def is_nmea(path: Path) -> bool:
    suffix = content_suffix(path.name)
    if suffix not in (".txt", ".dat", ".zip", ""):
        return suffix in NMEA_SUFFIXES
    for member in members(path, (suffix, ".txt", ".dat", *NMEA_SUFFIXES), required=False):
        with reporting_damage(member.name), member.open() as stream:
            return bool(_SENTENCE.search(stream.read(4096).decode("latin-1")))
    return False


def read_nmea(path: Path, reading: Reading) -> Iterator[tuple[str, pl.DataFrame]]:
    """Batches of fixes, each with the name of its file."""
    reading.note("AIS sentences, timed in UTC by a tag block, or by a time before or after the sentence")
    for member in members(path, (".txt", ".dat", *NMEA_SUFFIXES)):
        with reporting_damage(member.name), member.open() as stream:
            lines = enumerate(iter(partial(io.TextIOWrapper(stream, "latin-1").readline, LONGEST_LINE), ""), start=1)
            while batch := list(islice(lines, LINES_PER_BATCH)):
                yield member.name, _decode(batch, member.name, reading)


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
            fixes.append(
                (
                    row,
                    vessel,
                    time,
                    report["lat"],
                    report["lon"],
                    None if no_speed else report["speed"],
                    report["course"],
                )
            )
    if damaged:
        reading.reject(file, pl.DataFrame({ROW: damaged, "reason": "damaged sentence"}))
    table = pl.DataFrame(fixes, _DECODED, orient="row")
    written = times.assemble_times(times.split_times(table["time"]), None)
    counted = times.numeric_times(table["time"].cast(pl.Float64, strict=False))
    clock = counted["clock"].fill_null(
        written.select(pl.col("clock") - pl.duration(minutes=pl.col("offset_minutes").fill_null(0))).to_series()
    )
    if fixes and clock.null_count() == len(fixes):
        raise UserError(f"{file}: its sentences have no times. Log them with a tag block, such as \\c:1565218798*53\\.")
    return table.with_columns(time=clock.dt.replace_time_zone("UTC"), gear=None, label=None)
