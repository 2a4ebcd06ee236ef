"""The one table reader: the cells of a sheet's fields, as text, numbers, degrees and times."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from fish_assets.errors import UserError
from fish_assets.settings import suggest
from fish_assets.tables import numbers, times
from fish_assets.tables.advice import OVERFLOWING, Kind, advice_on
from fish_assets.tables.columns import Columns
from fish_assets.tables.fields import Field, Layout, header_key, number, typed
from fish_assets.tables.files import content_suffix, reporting_damage
from fish_assets.tables.formats.opening import SIDECAR_SUFFIXES, open_sheets
from fish_assets.tables.formats.sheet import BATCH_ROWS, OVERFLOW, Sheet
from fish_assets.tables.reading import FILE, NOT_DATA, PLACE, ROW, Reading
from fish_assets.tables.settings import TableSource

_SAMPLE_ROWS = 5_000


class Table(Columns):
    """A sheet whose columns are named by field. Its methods take a column of one of its `batches()`."""

    def __init__(
        self, sheet: Sheet, fields: Sequence[Field], source: TableSource, reading: Reading, layouts: Sequence[Layout]
    ) -> None:
        super().__init__(sheet, fields, source, reading, layouts)
        self.date_order: str | None = self.source.date_order
        self._marks: dict[str, str] = {}
        self._kinds: dict[str, Kind] = {}

    def batches(self, all_columns: bool = False) -> Iterator[pl.DataFrame]:
        """ROW and the bound columns, without blank rows. `all_columns` adds all columns, named by place."""
        wanted = list(range(len(self.headers))) if all_columns else self.used_places
        named = {name: pl.col(str(place)) for name, place in self.places.items()}
        for axis, place in self.hemispheres.items():
            signed = pl.col(str(self.places[axis])).cast(pl.String)
            lettered = pl.concat_str(signed, pl.col(str(place)).cast(pl.String), separator=" ")
            named[axis] = pl.when(signed.str.contains("^\\s*-")).then(signed).otherwise(lettered.fill_null(signed))
        with reporting_damage(self.name):
            for cells in self.sheet.batches(wanted):
                if OVERFLOW in cells.columns:
                    reason = pl.lit("more cells than headers")
                    self.reading.reject(self.name, cells.filter(OVERFLOW).with_columns(reason=reason))
                    self.reading.advice.setdefault("more cells than headers", OVERFLOWING)
                    cells = cells.remove(OVERFLOW).drop(OVERFLOW)
                cells = _without_blank_rows(cells, [str(self.places[name]) for name in self.constants])
                if cells.height:
                    cells = cells.with_columns(**named) if all_columns else cells.select(PLACE, **named)
                    if self.source.missing:
                        cells = cells.with_columns(_unless_marked(name, self.source.missing) for name in named)
                    yield cells.with_columns(decode(cells).alias(name) for name, decode in self.decoded.items())

    def screen(self, cells: pl.DataFrame, rows: pl.DataFrame, faults: dict[str, pl.Expr]) -> pl.DataFrame:
        """The `rows`, made of `cells`, that have none of `faults`. Each reason gets an example and a way out."""
        before = self.reading.rejected.copy()
        sound = self.reading.screen(self.name, rows, faults)
        for reason in (self.reading.rejected - before).keys() - self.reading.advice.keys():
            faulty = cells.join(rows.filter(faults[reason]).select(PLACE), cells.select(PLACE).columns, "semi")
            self.reading.advice[reason] = advice_on(self, self._kinds, faults[reason], faulty)
        return sound

    def text(self, cells: pl.Series) -> pl.Series:
        """Text as typed, without padding. Whole numbers that were stored as floats lose their ".0"."""
        if cells.dtype.is_float() and (cells == cells.round()).all():
            cells = cells.cast(pl.Int64, strict=False)
        text = cells.cast(pl.String).str.strip_chars_end("\0").str.strip_chars()
        return text.set(text == "", None)

    def numbers(self, batch: pl.DataFrame, name: str) -> pl.Series:
        """A column in the field's own unit: null where blank, NaN where unreadable."""
        cells, self._kinds[name] = batch[name], "number"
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
        self._kinds[cells.name] = "degrees"
        return parsed * factor if (factor := self.factors.get(cells.name, 1)) != 1 else parsed

    def times(self, cells: pl.Series, year: int | None = None, years_ahead: int = 0) -> pl.DataFrame:
        """Columns `clock`, as written, and `offset_minutes` from UTC, null where none is written.

        A year of two digits lies at most `years_ahead`.
        """
        self._kinds[cells.name] = "time"
        if cells.dtype.is_temporal():
            return times.from_stamps(cells)
        text = self.text(cells) if cells.dtype != pl.String else cells
        if self.source.time_format:
            try:
                found = times.parse_by_format(text, self.source.time_format)
            except ValueError as error:
                raise self.reading.ask_for("another time_format", str(error)) from None
            if found["clock"].count():  # a source's other files, and a file's other columns, may differ
                return found
        found = times.parse_one_layout(text, self.date_order, year)
        unread = (found["clock"].is_null() & text.is_not_null()).arg_true()
        if unread.is_empty():
            return found
        rest = text.gather(unread)
        parts = times.split_times(rest, year)
        if self.date_order is None and times.needs_order(parts).any():
            self._settle_date_order(cells.name, rest.filter(times.needs_order(parts))[0])
        written = times.assemble_times(parts, self.date_order, years_ahead)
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


def _unless_marked(name: str, marks: Sequence[str]) -> pl.Expr:
    """-9 is also -9.0, as a program writes it."""
    as_numbers = pl.Series(marks).cast(pl.Float64, strict=False).drop_nulls().to_list()
    is_number = number(name).is_in(as_numbers)
    is_marked = typed(name).str.to_lowercase().is_in([mark.strip().lower() for mark in marks]) | is_number
    return pl.when(is_marked).then(None).otherwise(name).alias(name)


def _without_blank_rows(cells: pl.DataFrame, constants: list[str]) -> pl.DataFrame:
    def blank(name: str) -> pl.Expr:
        cell = pl.col(name)
        return cell.is_null() | (cell.str.strip_chars() == "") if cells[name].dtype == pl.String else cell.is_null()

    names = [name for name in cells.columns if name not in (ROW, FILE, *constants)]
    if not names or not cells.select(blank(names[0]).any()).item():
        return cells
    return cells.remove(pl.all_horizontal(map(blank, names)))


def _open_tables(
    path: Path, fields: Sequence[Field], source: TableSource, reading: Reading, layouts: Sequence[Layout]
) -> Iterator[Table]:
    """Each table in a file. It can be read until the next is taken."""
    names = [wanted.name for wanted in fields]
    for setting in ("columns", "constants", "scale"):
        for name in getattr(source, setting):
            if name not in names:
                raise UserError(f"[{reading.table}] {setting}: unknown key '{name}'. {suggest(name, names)}")
    known = {key for wanted in fields for key in wanted.spellings}
    known |= {key for layout in layouts for key in layout.keys}
    known |= {header_key(header) for header in source.columns.values()}
    for sheet in open_sheets(path, source, reading, lambda header: header_key(header) in known):
        yield Table(sheet, fields, source, reading, layouts)


def open_tables(
    path: Path,
    fields: Sequence[Field],
    needed: Sequence[str],
    source: TableSource,
    reading: Reading,
    layouts: Sequence[Layout] = (),
) -> Iterator[Table]:
    """The tables in a file that have the `needed` columns. Notes and summaries beside them are passed over."""
    passed_over, found = [], False
    for table in _open_tables(path, fields, source, reading, layouts):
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
        _refuse(path, passed_over, needed, reading)


def _refuse(path: Path, tables: list[Table], needed: Sequence[str], reading: Reading) -> None:
    """Unless it may be a file about the data, or the outline of its area, which often lie beside it."""
    try:
        if not tables:
            raise UserError(f"{path.name} is empty, or holds no table.")
        max(tables, key=lambda table: len(table.places)).require(*needed)
    except UserError as error:
        if content_suffix(path.name) not in SIDECAR_SUFFIXES:
            raise
        reading.skipped[NOT_DATA] += 1
        reading.advice.setdefault(NOT_DATA, str(error))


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
