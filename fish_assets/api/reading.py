"""Read one file as a run would."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from fish_assets.catch.merging import each_set_once, refuse_unlike_units, to_cells
from fish_assets.catch.months import by_month, unfinished_months, without_strays
from fish_assets.catch.reader import read_catch
from fish_assets.catch.settings import CatchSource
from fish_assets.effort.reader import by_cell, merge_effort, read_effort
from fish_assets.effort.settings import Effort
from fish_assets.effort.wind import read_wind_forecasts
from fish_assets.errors import UserError
from fish_assets.habitat.settings import LatticeSettings
from fish_assets.ocean.climate import read_climate
from fish_assets.ocean.fields import FIELDS
from fish_assets.ocean.reader import read_ocean
from fish_assets.ocean.settings import ClimateSource, OceanSource
from fish_assets.periods import today
from fish_assets.project import parse_settings
from fish_assets.settings import suggest
from fish_assets.tables.reading import Reading
from fish_assets.tables.settings import Source, TableSource
from fish_assets.tracks.reader import read_tracks
from fish_assets.tracks.registers import read_ports, read_vessels
from fish_assets.tracks.settings import Ports, TrackSource
from fish_assets.weight.counts import read_counts
from fish_assets.weight.reader import fish_tables, read_fish
from fish_assets.weight.settings import FishSource


def _catch(path: Path, reading: Reading, source: CatchSource) -> Iterator[pl.DataFrame]:
    if lines := list(read_catch(path, reading, source)):
        refuse_unlike_units(lines)
        sets = without_strays(
            each_set_once([pl.concat(lines)], source.cell_degrees, source.overlap, reading)[0], reading
        )
        for month in unfinished_months(by_month(sets), today()[:7]):
            reading.note(f"{month} looks unfinished, and a run would leave it out")
        cells = to_cells(sets, source.cell_degrees, sets["species"].unique().to_list())
        yield cells if cells["hooks"].count() else cells.drop("hooks", "hooks_counted")


def _ocean(kind: str, path: Path, reading: Reading, source: OceanSource) -> Iterator[pl.DataFrame]:
    for points in read_ocean(path, reading, source, kind):
        yield points.drop_nulls("value").drop("typical")


def _tracks(path: Path, reading: Reading, source: TrackSource) -> Iterator[pl.DataFrame]:
    from fish_assets.tracks import cleaning

    if batches := list(read_tracks([path], reading, source)):
        merged = cleaning.merge_duplicates(pl.concat(batches))
        fixes, removed = cleaning.clean(merged, source.max_speed_kn)
        ledger = cleaning.ledger(merged, removed)
        reading.skipped.update({f"cleaned away as a {rule}": ledger[rule] for rule in cleaning.RULES if ledger[rule]})
        reading.accepted = fixes.height
        fixes = cleaning.with_gear(fixes)
        yield fixes.drop("label") if fixes["label"].is_null().all() else fixes


def _effort(path: Path, reading: Reading, source: Effort) -> Iterator[pl.DataFrame]:
    if batches := list(read_effort(path, reading, source, source.source_cell_degrees)):
        yield by_cell(merge_effort([pl.concat(batches)], source.overlap))


def _fish(path: Path, reading: Reading, source: FishSource) -> Iterator[pl.DataFrame]:
    for table in fish_tables(path, Reading(reading.table), source):
        table.require(*source.columns)
    if batches := list(read_fish(path, reading, source)):
        fish = pl.concat(batches).drop("file", "row")
        yield fish.select(
            "length_cm", "weight_g", *(column.name for column in fish.drop("length_cm", "weight_g") if column.count())
        )


def _vessels(path: Path, reading: Reading, source: TableSource) -> Iterator[pl.DataFrame]:
    if batches := list(read_vessels(path, reading, source)):
        register = pl.concat(batches).drop("other")
        yield register.drop(name for name in ("name", "kw", "length_m") if not register[name].count())


class _ContextSource(Source, LatticeSettings):
    pass


def _context(path: Path, reading: Reading, source: _ContextSource) -> Iterator[pl.DataFrame]:
    from fish_assets.habitat.context import read_cxt
    from fish_assets.habitat.lattice import build_lattice

    context = read_cxt(path)
    lattice, reading.accepted = build_lattice(context.incidence, source.min_support), len(context.objects)
    reading.note(
        f"{len(context.attributes):,} attributes, {len(lattice.sizes):,} concepts, {len(lattice.edges):,} edges"
    )
    yield lattice.table(context)


KINDS: dict[str, tuple[str, type[Source], Callable[..., Iterator[pl.DataFrame]]]] = {
    "catch": ("catch", CatchSource, _catch),
    **{kind: (f"ocean.{kind}", OceanSource, partial(_ocean, kind)) for kind in FIELDS},
    "climate": ("climate", ClimateSource, read_climate),
    "tracks": ("tracks", TrackSource, _tracks),
    "ports": ("ports", Ports, read_ports),
    "vessels": ("vessels", TableSource, _vessels),
    "effort": ("effort", Effort, _effort),
    "fish": ("fish", FishSource, _fish),
    "wind_forecast": ("wind_forecast", TableSource, read_wind_forecasts),
    "counts": ("counts", TableSource, read_counts),
    "context": ("habitat", _ContextSource, _context),
}
"""For each kind: its table in a project, that table's settings, and the reader."""


class Opened(NamedTuple):
    batches: Iterator[pl.DataFrame]
    reading: Reading
    """It fills as the batches are taken."""
    source: Source


class Read(NamedTuple):
    rows: pl.DataFrame
    rejects: pl.DataFrame
    """The rows that were set aside, with file, row and reason."""
    notes: list[str]
    """What each column, unit and convention was taken to be."""


def open_file(kind: str, path: Path, settings: dict[str, Any]) -> Opened:
    if kind not in KINDS:
        raise UserError(f"There is no kind '{kind}'. {suggest(kind, list(KINDS))}")
    if not path.exists():
        raise UserError(f"There is no file {path}.")
    table, keys, reader = KINDS[kind]
    source, reading = parse_settings(keys, settings, f"[{table}]", Path.cwd()), Reading(table)
    return Opened(filter(len, reader(path, reading, source)), reading, source)


def read(kind: str, file: Path | str, **settings: Any) -> Read:
    """`settings` are the keys of that source's table in a project, as in `read("tracks", "a.csv", year=2019)`."""
    batches, reading, source = open_file(kind, Path(file), settings)
    if not (rows := list(batches)) or reading.rejected_share > source.max_rejected_share:
        raise reading.too_few_rows(Path(file).name)
    return Read(pl.concat(rows), reading.rejects, reading.notes)
