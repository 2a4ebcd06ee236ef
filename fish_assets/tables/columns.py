"""Which of a sheet's columns is which field."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

import polars as pl

from fish_assets.tables.fields import Field, Layout, header_key, header_keys
from fish_assets.tables.files import reporting_damage
from fish_assets.tables.formats.sheet import Sheet
from fish_assets.tables.reading import ROW, Reading
from fish_assets.tables.settings import TableSource

_HEMISPHERES = {
    axis: [letters, *(f"{axis}{end}" for end in (letters, "hem", "hemi", "hemisphere", "dir"))]
    for axis, letters in (("lat", "ns"), ("lon", "ew"))
}
"""The header keys of a column of its own for N or S, and for E or W."""


def file_stem(name: str) -> str:
    """ "B1" for "tracks.zip/B1.csv.gz"."""
    return re.sub(r"(\.[A-Za-z]\w{1,6}){1,2}$", "", PurePosixPath(name).name)


def _with_defaults(source: TableSource, layouts: Sequence[Layout]) -> Any:
    for layout in layouts:
        merged = {}
        for key, default in layout.settings.items():
            given = getattr(source, key)
            if isinstance(default, dict):
                merged[key] = default | given
            else:
                merged[key] = (*default, *given) if isinstance(default, tuple) else given or default
        source = source.model_copy(update=merged)
    return source


def _with_constant(sheet: Sheet, header: str, value: str) -> Sheet:
    added = len(sheet.headers)

    def batches(wanted: list[int]) -> Iterator[pl.DataFrame]:
        for cells in sheet.batches([place for place in wanted if place != added] or [0]):
            yield cells.with_columns(pl.lit(value).alias(str(added))) if added in wanted else cells

    return replace(sheet, headers=[*sheet.headers, header], batches=batches)


class Columns:
    def __init__(
        self, sheet: Sheet, fields: Sequence[Field], source: TableSource, reading: Reading, layouts: Sequence[Layout]
    ) -> None:
        self.sheet, self.reading, self.name, self.headers = sheet, reading, sheet.name, sheet.headers
        self.keys = [header_key(header) for header in sheet.headers]
        for place in [place for header in source.ignore for place in self._places_of(header)]:
            self.keys[place] = ""
        self.layouts = [layout for layout in layouts if layout.fits(self.keys)]
        self.source = _with_defaults(source, self.layouts)
        self.places: dict[str, int] = {}
        self.factors: dict[str, float] = {}
        self.stated_units: set[str] = set()
        self.constants: dict[str, str] = {}
        self.decoded: dict[str, Callable[[pl.DataFrame], pl.Expr]] = {}
        self._optional = {wanted.name for wanted in fields if wanted.optional}

        for wanted in fields:
            self._bind_mapped(wanted)
        self._mapped = set(self.places.values())
        for layout in self.layouts:
            self._bind_declared(layout)
        for wanted in fields:
            if wanted.name not in self and (wanted.optional or wanted.name not in source.columns):
                self._bind_by_name(wanted)
        for name, value in self.source.constants.items():
            if name not in self and any(self.keys):
                stem = file_stem(sheet.file_name)
                self._bind_constant(name, value.replace("{file}", stem).replace("{sheet}", sheet.title or stem))
        for name in self.source.scale.keys() & self.places.keys():
            self.factors[name] = self.source.scale[name]
            self.stated_units.add(name)
        self._own_sheet = self.sheet
        """`sheet` may come to hold the used columns of several small files."""
        self.hemispheres = {
            axis: self.keys.index(key)
            for axis, keys in _HEMISPHERES.items()
            for key in keys
            if axis in self and key in self.keys
        }

    def _places_of(self, header: str) -> list[int]:
        """The columns with just this header, or else with one that is written much like it."""
        exact = [place for place, other in enumerate(self.headers) if other.strip() == header.strip()]
        if not exact and re.fullmatch(r"#[1-9]\d*", header):
            return [int(header[1:]) - 1] * (int(header[1:]) <= len(self.headers))
        return exact or [place for place, key in enumerate(self.keys) if key and key == header_key(header)]

    def _bind_mapped(self, wanted: Field) -> None:
        if not (header := self.source.columns.get(wanted.name)):
            return
        stated = re.search(r"[(\[（_ ]([^(\[（_ ]+)$", header)
        if places := self._places_of(header):
            self._bind_among(wanted.name, places, wanted, header_key(stated[1]) if stated else "")
        elif unit := next((unit for unit in wanted.units if header_key(header) + unit in self.keys), None):
            self._bind_among(wanted.name, self._places_of(header + unit), wanted, unit)

    def _bind_declared(self, layout: Layout) -> None:
        for name, headers in layout.columns.items():
            key = next((key for key in header_keys(headers) if key in self.keys), None)
            if key and name not in self and name not in self.source.columns:
                self.bind(name, key)
        for name, decode in layout.decoded.items():
            if name not in self.source.columns or self.key_of(name) in header_keys(layout.columns.get(name, "")):
                self.decoded[name] = decode

    def _bind_by_name(self, wanted: Field) -> None:
        for key in (key for key in wanted.spellings if key in self.keys):
            if places := [place for place, own in enumerate(self.keys) if own == key and place not in self._mapped]:
                return self._bind_among(wanted.name, places, wanted, wanted.spellings[key])
        return None

    def _bind_constant(self, name: str, value: str) -> None:
        self.sheet = _with_constant(self.sheet, name, value)
        self.headers, self.constants[name] = self.sheet.headers, value
        self.places[name], self.factors[name] = len(self.keys), 1
        self.keys.append("")

    def _bind_among(self, name: str, places: list[int], wanted: Field | None = None, unit: str = "") -> None:
        if len(places) > 1 and not self._hold_the_same(places):
            headers = [self.headers[place].strip() for place in places]
            choices = headers if len(set(headers)) == len(headers) else [f"#{place + 1}" for place in places]
            setting = f"columns.{name} = " + " or ".join(f'"{choice}"' for choice in choices)
            raise self.reading.ask_for(setting, f"{self.name} has several columns named {headers[0]}, which differ")
        self.places[name], self.factors[name] = places[0], 1
        if wanted and unit in wanted.units:
            self.factors[name] = wanted.units[unit]
            self.stated_units.add(name)

    def _hold_the_same(self, places: list[int]) -> bool:
        first, *others = map(str, places)
        with reporting_damage(self.name):
            return all(cells[first].equals(cells[other]) for cells in self.sheet.batches(places) for other in others)

    def bind(self, name: str, key: str) -> None:
        if places := [place for place, own in enumerate(self.keys) if own == key]:
            self._bind_among(name, places)

    def drop(self, name: str) -> None:
        self.places.pop(name, None)
        self.decoded.pop(name, None)
        self.constants.pop(name, None)

    def __contains__(self, name: str) -> bool:
        return name in self.places

    def header(self, name: str) -> str:
        return self.headers[self.places[name]].strip()

    def key_of(self, name: str) -> str:
        return self.keys[self.places[name]] if name in self else ""

    @property
    def used_places(self) -> list[int]:
        return sorted({*self.places.values(), *self.hemispheres.values()})

    def unused_cells(self) -> pl.DataFrame:
        """ROW and the first rows of the columns that are neither used nor ignored, named by place."""
        places = [place for place, key in enumerate(self.keys) if key and place not in self.used_places]
        with reporting_damage(self.name):
            cells = next(self._own_sheet.batches(places), None) if places else None
        return pl.DataFrame() if cells is None else cells.select(ROW, *map(str, places)).head(1000)

    def require(self, *names: str) -> None:
        """Refuse the table unless it has these columns and every column that the project maps."""
        for name in (*(name for name in self.source.columns if name not in self._optional), *names):
            if name not in self:
                mapped = f" named '{self.source.columns[name]}'" if name in self.source.columns else ""
                found = ", ".join(header.strip() for header in self.headers[:60])[:600]
                problem = f"{self.name} has no {name} column{mapped}. Its headers are: {found}"
                raise self.reading.ask_for(f"columns.{name}{_or_a_constant(name)}", problem)

    def describe(self, skip: str = "") -> None:
        for layout in self.layouts:
            self.reading.note(f"layout: {layout.name}")
        for name in (name for name in self.places if name != skip and "." not in name):
            scaled = f", times {self.factors[name]:g}" if self.factors[name] != 1 else ""
            origin = "a constant" if name in self.constants else f"column '{self.header(name)}'"
            self.reading.note(f"{name} is {origin}{scaled}")
        used = set(self.used_places)
        if unused := [header.strip() for place, header in enumerate(self.headers) if place not in used and header]:
            self.reading.note(f"not used: {', '.join(unused)[:1000]}")


def _or_a_constant(name: str) -> str:
    if name == "vessel_id":
        return ', or constants.vessel_id = "{file}" if each file is one vessel,'
    if name == "effort":
        return (
            ' (or columns.hooks, days, sets or hours), or effort_unit = "sets" or "days" to count those in a logbook,'
        )
    return f", or constants.{name} if all rows have the same," if name in ("gear", "date", "month") else ""
