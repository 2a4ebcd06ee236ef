"""The one table reader: finds a source's fields among a sheet's headers, and reads their cells."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path

import polars as pl

from fish_assets.errors import UserError
from fish_assets.settings import suggest
from fish_assets.tables import numbers, times
from fish_assets.tables.files import reporting_damage
from fish_assets.tables.formats.opening import open_sheets
from fish_assets.tables.formats.sheet import BATCH_ROWS, OVERFLOW, Sheet
from fish_assets.tables.reading import FILE, PLACE, ROW, Reading
from fish_assets.tables.settings import TableSource

_SAMPLE_ROWS = 5_000


@cache
def header_key(header: str) -> str:
    """A header without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", header).casefold())


@dataclass(frozen=True)
class Field:
    """A column that a reader wants: the headers it goes by, and a factor for each unit they may end in."""

    name: str
    aliases: str = ""
    units: Mapping[str, float] = field(default_factory=dict)
    optional: bool = False
    """Whether a file may lack the header that the project maps to it."""

    @cached_property
    def spellings(self) -> dict[str, str]:
        """Header keys, best first, each with the unit that it states."""
        names = [header_key(name) for name in (self.name, *self.aliases.split())]
        return {name + unit: unit for name in names for unit in ("", *self.units)}


_DEGREES = ("deg", "degrees", "dd", "decimaldegrees", "度")
LAT = Field("lat", "latitude 纬度", dict.fromkeys((*_DEGREES, "n", "degn", "degreesnorth"), 1))
LON = Field("lon", "longitude long lng 经度", dict.fromkeys((*_DEGREES, "e", "dege", "degreeseast"), 1))
_HEMISPHERES = {
    axis: [letters, *(f"{axis}{end}" for end in (letters, "hem", "hemi", "hemisphere", "dir"))]
    for axis, letters in (("lat", "ns"), ("lon", "ew"))
}
"""The header keys of a column of its own for N or S, and for E or W."""


class Table:
    """A sheet whose columns are named by field. Its methods take a column of one of its `batches()`."""

    def __init__(self, sheet: Sheet, fields: Sequence[Field], source: TableSource, reading: Reading) -> None:
        self.sheet, self.source, self.reading = sheet, source, reading
        self.name, self.headers = sheet.name, sheet.headers
        self.keys = [header_key(header) for header in sheet.headers]
        self.places: dict[str, int] = {}
        self.factors: dict[str, float] = {}
        self.stated_units: set[str] = set()
        self._optional = {wanted.name for wanted in fields if wanted.optional}
        self.date_order: str | None = source.date_order
        self._marks: dict[str, str] = {}
        mapped = {header_key(header) for header in source.columns.values()}
        for wanted in fields:
            spellings = {key: unit for key, unit in wanted.spellings.items() if key not in mapped}
            if header := source.columns.get(wanted.name):
                stated = re.search(r"[(\[（_ ]([^(\[（_ ]+)$", header)
                named = {header_key(header): header_key(stated[1]) if stated else ""}
                named |= {header_key(header) + unit: unit for unit in wanted.units}
                spellings = named | spellings if wanted.optional else named
            if key := next((key for key in spellings if key in self.keys), None):
                self.bind(wanted.name, key, wanted.units.get(spellings[key], 1))
                if spellings[key] in wanted.units:
                    self.stated_units.add(wanted.name)
        self._hemispheres = {
            axis: self.keys.index(key)
            for axis, keys in _HEMISPHERES.items()
            for key in keys
            if axis in self and key in self.keys
        }

    def bind(self, name: str, key: str, factor: float = 1) -> None:
        if self.keys.count(key) > 1:
            raise UserError(f"{self.name} has several columns named {self.headers[self.keys.index(key)]}.")
        if key in self.keys:
            self.places[name], self.factors[name] = self.keys.index(key), factor

    @property
    def used_places(self) -> list[int]:
        return sorted({*self.places.values(), *self._hemispheres.values()})

    def header(self, name: str) -> str:
        return self.headers[self.places[name]].strip()

    def __contains__(self, name: str) -> bool:
        return name in self.places

    def require(self, *names: str) -> None:
        """Refuse the table unless it has these columns and every column that the project maps."""
        for name in (*(name for name in self.source.columns if name not in self._optional), *names):
            if name not in self:
                mapped = f" named '{self.source.columns[name]}'" if name in self.source.columns else ""
                found = ", ".join(header.strip() for header in self.headers[:60])[:600]
                problem = f"{self.name} has no {name} column{mapped}. Its headers are: {found}"
                raise self.reading.ask_for(f"columns.{name}", problem)

    def describe(self, skip: str = "") -> None:
        for name in (name for name in self.places if name != skip):
            scaled = f", times {self.factors[name]:g}" if self.factors[name] != 1 else ""
            self.reading.note(f"{name} is column '{self.header(name)}'{scaled}")

    def batches(self, all_columns: bool = False) -> Iterator[pl.DataFrame]:
        """ROW and the bound columns, without blank rows. `all_columns` adds all columns, named by place."""
        wanted = list(range(len(self.headers))) if all_columns else self.used_places
        named = {name: pl.col(str(place)) for name, place in self.places.items()}
        for axis, place in self._hemispheres.items():
            signed = pl.col(str(self.places[axis])).cast(pl.String)
            lettered = pl.concat_str(signed, pl.col(str(place)).cast(pl.String), separator=" ")
            named[axis] = pl.when(signed.str.contains("^\\s*-")).then(signed).otherwise(lettered.fill_null(signed))
        with reporting_damage(self.name):
            for cells in self.sheet.batches(wanted):
                if OVERFLOW in cells.columns:
                    reason = pl.lit("more cells than headers")
                    self.reading.reject(self.name, cells.filter(OVERFLOW).with_columns(reason=reason))
                    cells = cells.remove(OVERFLOW).drop(OVERFLOW)
                cells = _without_blank_rows(cells)
                if cells.height:
                    yield cells.with_columns(**named) if all_columns else cells.select(PLACE, **named)

    def text(self, cells: pl.Series) -> pl.Series:
        """Text as typed, without padding. Whole numbers that were stored as floats lose their ".0"."""
        if cells.dtype.is_float() and (cells == cells.round()).all():
            cells = cells.cast(pl.Int64, strict=False)
        text = cells.cast(pl.String).str.strip_chars_end("\0").str.strip_chars()
        return text.set(text == "", None)

    def numbers(self, batch: pl.DataFrame, name: str) -> pl.Series:
        """A column in the field's own unit: null where blank, NaN where unreadable."""
        cells = batch[name]
        parsed = cells.cast(pl.Float64, strict=False)
        if cells.dtype == pl.String:
            clean = parsed.null_count() == cells.null_count() and not parsed.is_nan().any()
            if not clean or self.sheet.delimiter not in (",", None) or self.source.decimal == ",":
                parsed = numbers.parse_numbers(cells, self._decimal_mark(batch, name)).alias(name)
        return parsed * self.factors[name] if self.factors[name] != 1 else parsed

    def _decimal_mark(self, batch: pl.DataFrame, name: str) -> str:
        if name in self._marks or self.source.decimal:
            return self.source.decimal or self._marks[name]
        doubtful = numbers.ambiguous_numbers(batch[name])
        if doubtful.is_empty():
            return "."
        others = batch.head(_SAMPLE_ROWS).select(pl.selectors.string()).unpivot()["value"]
        mark = numbers.decimal_mark(batch[name]) or numbers.decimal_mark(others)
        if mark is None and self.sheet.delimiter == ";":
            problem = f"{self.name}: {doubtful[0]} in column '{self.header(name)}' can be read two ways"
            raise self.reading.ask_for('decimal = "," or "."', problem)
        self._marks[name] = mark or "."
        self.reading.note(f"the decimal mark of {name} is '{self._marks[name]}'")
        return self._marks[name]

    def degrees(self, cells: pl.Series) -> pl.Series:
        parsed = cells.cast(pl.Float64, strict=False)
        if parsed.null_count() > cells.null_count():
            unread = (parsed.is_null() & cells.is_not_null()).arg_true()
            parsed = parsed.scatter(unread, numbers.parse_degrees(cells.gather(unread)))
        return parsed

    def times(self, cells: pl.Series, year: int | None = None) -> pl.DataFrame:
        """Columns `clock`, as written, and `offset_minutes` from UTC, null where none is written."""
        if cells.dtype.is_temporal():
            zoned = getattr(cells.dtype, "time_zone", None) is not None
            clock = cells.dt.convert_time_zone("UTC").dt.replace_time_zone(None) if zoned else cells
            return times.with_offset(clock.cast(pl.Datetime("us")), 0 if zoned else None)
        text = self.text(cells) if cells.dtype != pl.String else cells
        found = times.parse_one_layout(text, self.date_order, year)
        unread = (found["clock"].is_null() & text.is_not_null()).arg_true()
        if unread.is_empty():
            return found
        rest = text.gather(unread)
        parts = times.split_times(rest, year)
        if self.date_order is None and times.needs_order(parts).any():
            self._settle_date_order(cells.name, rest.filter(times.needs_order(parts))[0])
        written = times.assemble_times(parts, self.date_order)
        counted = times.numeric_times(numbers.parse_degrees(rest).alias("number"))
        is_written = parts["a"].is_not_null() & written["clock"].is_not_null()
        return pl.DataFrame(
            column.scatter(unread, written[column.name].zip_with(is_written, counted[column.name])) for column in found
        )

    def _settle_date_order(self, name: str, example: str) -> None:
        # A file sorted by time may show its first day past the 12th only after many batches.
        orders: set[str] = set()
        places = sorted({self.places[name], self.places.get("date", self.places[name])})
        for cells in self.sheet.batches(places):
            written = pl.concat(cells[str(place)].cast(pl.String).unique() for place in places)
            orders = times.evident_order(times.split_times(written))
            if orders:
                break
        dates = f"{self.name}: dates such as {example} in column '{self.header(name)}'"
        self.date_order = times.sole_order(orders, dates, self.reading)


def _without_blank_rows(cells: pl.DataFrame) -> pl.DataFrame:
    def blank(name: str) -> pl.Expr:
        cell = pl.col(name)
        return cell.is_null() | (cell.str.strip_chars() == "") if cells[name].dtype == pl.String else cell.is_null()

    names = [name for name in cells.columns if name not in (ROW, FILE)]
    if not cells.select(blank(names[0]).any()).item():
        return cells
    return cells.remove(pl.all_horizontal(map(blank, names)))


def _open_tables(path: Path, fields: Sequence[Field], source: TableSource, reading: Reading) -> Iterator[Table]:
    """Each table in a file. It can be read until the next is taken."""
    names = [wanted.name for wanted in fields]
    for name in source.columns:
        if name not in names:
            raise UserError(f"[{reading.table}] columns: unknown key '{name}'. {suggest(name, names)}")
    known = {key for wanted in fields for key in wanted.spellings}
    known |= {header_key(header) for header in source.columns.values()}
    for sheet in open_sheets(path, source, reading, lambda header: header_key(header) in known):
        yield Table(sheet, fields, source, reading)


def open_tables(
    path: Path, fields: Sequence[Field], needed: Sequence[str], source: TableSource, reading: Reading
) -> Iterator[Table]:
    """The tables in a file that have the `needed` columns. Notes and summaries beside them are passed over."""
    passed_over, found = [], False
    for table in _open_tables(path, fields, source, reading):
        if not any(table.keys):  # no header either: an empty file, which a check reports
            found = True
            continue
        present = sum(name in table for name in needed)
        # A table that lacks just one column is data with a fault, and to pass it over would lose it.
        if present >= max(len(needed) - 1, 2) or present == len(needed):
            table.require(*needed)
            found = True
            yield table
        else:
            passed_over.append(table)
            reading.note(f"{table.name} is passed over: it lacks {', '.join(needed)}")
    if not found:
        if not passed_over:
            raise UserError(f"{path.name} is empty.")
        max(passed_over, key=lambda table: len(table.places)).require(*needed)


def pooled(tables: Iterable[Table]) -> Iterator[Table]:
    """Small tables with the same headers, joined into one: the work on a table costs more than a small one's rows."""
    first: Table | None = None
    held: list[pl.DataFrame] = []
    rows = 0

    def pool() -> Iterator[Table]:
        if first and held:
            cells = pl.concat(held, how="diagonal", rechunk=True)
            first.sheet = replace(first.sheet, batches=lambda _: iter([cells]))
            yield first

    for table in tables:
        if not table.sheet.is_small:
            yield table
            continue
        layout = (table.headers, table.sheet.delimiter)
        if first is None or layout != (first.headers, first.sheet.delimiter) or rows > BATCH_ROWS:
            yield from pool()
            first, held, rows = table, [], 0
        with reporting_damage(table.name):
            for cells in table.sheet.batches(table.used_places):
                held.append(cells.with_columns(pl.lit(table.name).alias(FILE)))
                rows += cells.height
    yield from pool()
