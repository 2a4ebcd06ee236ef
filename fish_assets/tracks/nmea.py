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
from fish_assets.tracks.ais import POSITION_REPORTS, passes_checksum, position_reports
from fish_assets.tracks.settings import TrackSource
from fish_assets.tracks.ships import OTHER_SHIP, are_other_stations, is_other_type

NMEA_SUFFIXES = (".nm4", ".nmea", ".ais", ".log")
LINES_PER_BATCH, LONGEST_LINE = 200_000, 2000
_SAMPLE_BYTES, _LINES_SEARCHED = 4096, 200
_TAG_BLOCK = r"a tag block, such as \c:1565218798*53\ before each"
_SENTENCE = re.compile(r"![A-Z]{2}VD[MO],\d,\d,[^,]*,[^,]*,[^*]+\*[0-9A-Fa-f]{2}")
_STATIC_REPORT = re.compile(r"![A-Z]{2}VD[MO],\d,1,[^,]*,[^,]*,[5CH][^,*]+,[^*]*\*[0-9A-Fa-f]{2}")
_TAG_TIME = r"\\(?:[^\\]*,)?c:(\d+)"
_TAGS = r"\\([^\\*]+\*[0-9A-Fa-f]{2})\\"
_TRAILING_TIME = r"[,;\s](\d{10}(?:\d{3}|\.\d+)?\b|\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[ T]\d\d?:\d\d[^,;\t\r\n]*)"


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
            first_row, order = 1, str(source.date_order or "")
            while batch := list(islice(lines, LINES_PER_BATCH)):
                fixes = _decode(pl.DataFrame({"line": batch}).with_row_index(ROW, first_row), member.name, reading)
                first_row += len(batch)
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
    """The ids whose static reports, of type 5, 19 or 24, give a kind of ship that does not fish."""
    import pyais

    # The ship's type lies in the first sentence of a report, which is enough for the decoder. Ships repeat it often.
    last_seen = {match[0][1:]: row for row, match in enumerate(map(_STATIC_REPORT.search, lines)) if match}
    sentences = pl.Series(sorted(last_seen, key=last_seen.__getitem__), dtype=pl.String)
    payloads, kinds = sentences.filter(passes_checksum(sentences)).str.split(",").list.get(5), {}
    for payload in payloads.reverse().unique(maintain_order=True).reverse():
        with suppress(pyais.exceptions.AISBaseException):
            report: dict[str, Any] = pyais.decode(f"!AIVDM,1,1,,A,{payload},0*00").asdict()
            if report.get("ship_type") is not None:
                kinds[f"{report['mmsi']:09}"] = int(report["ship_type"])
    return [vessel for vessel, kind in kinds.items() if is_other_type(kind)]


def _has_damaged_tags(lines: pl.Series) -> pl.Series:
    """One wrong digit moves a fix by hours. Some loggers write any checksum, and then it says nothing."""
    tags = lines.str.extract(_TAGS)
    is_damaged = tags.is_not_null()
    is_damaged.scatter(is_damaged.arg_true(), ~passes_checksum(tags.drop_nulls()))
    return is_damaged & (2 * int(is_damaged.sum()) < tags.count())


def _decode(lines: pl.DataFrame, file: str, reading: Reading) -> pl.DataFrame:
    line, sentence = pl.col("line"), pl.col("sentence")
    fields = sentence.str.split_exact(",", 5).struct
    found = lines.with_columns(pl.col(ROW).cast(pl.Int64), sentence=line.str.extract(_SENTENCE.pattern, 0))
    sentences = found.drop_nulls("sentence").with_columns(fragment=fields[2], payload=fields[5])
    reports = sentences.filter(pl.col("payload").str.contains(f"^[{POSITION_REPORTS}]"), fragment="1")
    if others := sentences.height - reports.height:
        reading.skipped["sentences that are not position reports"] += others

    is_sound = reports["payload"].str.contains("^[0-W`-w]+$") & passes_checksum(reports["sentence"].str.slice(1))
    is_sound &= ~_has_damaged_tags(reports["line"])
    garbled = found.filter(sentence.is_null(), line.str.contains("VD[MO]"))
    if len(damaged := pl.concat([garbled[ROW], reports[ROW].filter(~is_sound)]).sort()):
        reading.reject(file, pl.DataFrame({ROW: damaged, "reason": "damaged sentence"}))

    before, after = (line.str.split(sentence).list.get(side) for side in (0, 1))
    time = pl.coalesce(
        line.str.extract(_TAG_TIME), after.str.extract(_TRAILING_TIME), before.str.strip_chars(" \t,;[]")
    )
    sound = reports.filter(is_sound)
    return sound.select(ROW, time=time).hstack(position_reports(sound["payload"]))
