"""`fish-assets inspect`."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from fish_assets.errors import UserError
from fish_assets.project import parse_settings
from fish_assets.project.base import Source, suggest
from fish_assets.project.fish import FishSource
from fish_assets.project.grounds import CatchSource, LatticeSettings, OceanSource
from fish_assets.project.tracks import Effort, TrackSource
from fish_assets.sources.catch import merge_catch, read_catch
from fish_assets.sources.effort import merge_effort, read_effort
from fish_assets.sources.fish import fish_tables, read_fish
from fish_assets.sources.ocean import read_ocean
from fish_assets.sources.ocean_fields import FIELDS
from fish_assets.sources.reading import Reading
from fish_assets.sources.tracks import read_tracks
from fish_assets.store import replacing
from fish_assets.store.formats import write_csv

LISTED_REJECTS = 5


def _catch(path: Path, reading: Reading, source: CatchSource) -> Iterator[pl.DataFrame]:
    for records in read_catch(path, reading, source):
        yield merge_catch(records, source.cell_degrees)[0]


def _ocean(kind: str, path: Path, reading: Reading, source: OceanSource) -> Iterator[pl.DataFrame]:
    for points in read_ocean(path, reading, source, kind):
        yield points.drop_nulls("value")


def _tracks(path: Path, reading: Reading, source: TrackSource) -> Iterator[pl.DataFrame]:
    from fish_assets.voyages import cleaning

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
        yield merge_effort(pl.concat(batches))


def _fish(path: Path, reading: Reading, source: FishSource) -> Iterator[pl.DataFrame]:
    for table in fish_tables(path, Reading(reading.table), source):
        table.require(*source.columns)
    if batches := list(read_fish(path, reading, source)):
        fish = pl.concat(batches).drop("file", "row")
        yield fish.select(
            "length_cm", "weight_g", *(own.name for own in fish.drop("length_cm", "weight_g") if own.count())
        )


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
    "tracks": ("tracks", TrackSource, _tracks),
    "effort": ("effort", Effort, _effort),
    "fish": ("fish", FishSource, _fish),
    "context": ("habitat", _ContextSource, _context),
}
"""For each kind: its table in a project, that table's settings, and the reader."""


def _as_table(assignments: Iterable[str]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise UserError(f"--set {assignment}: write it as key=value.")
        name, _, inner = key.strip().partition(".")
        value = value.strip().strip("\"'")
        outer = table.get(name)
        table[name] = {**(outer if isinstance(outer, dict) else {}), inner: value} if inner else value
    return table


def refuse_overwriting(out: Path, inputs: Iterable[Path]) -> None:
    if out.exists() and (out.is_dir() or any(out.samefile(path) for path in inputs)):
        raise UserError(f"--out {out} is {'a folder' if out.is_dir() else 'the input file'}. Name another file.")


def inspect_file(kind: str, path: Path, assignments: list[str], out: Path | None) -> None:
    if kind not in KINDS:
        raise UserError(f"There is no kind '{kind}'. {suggest(kind, list(KINDS))}")
    if not path.exists():
        raise UserError(f"There is no file {path}.")
    if out:
        refuse_overwriting(out, [path])
    table, settings, read = KINDS[kind]
    source, reading = parse_settings(settings, _as_table(assignments), "--set", Path.cwd()), Reading(table)

    rows, extremes = 0, []
    with ExitStack() as stack:
        stream = stack.enter_context(stack.enter_context(replacing(out)).open("wb")) if out else None
        for batch in filter(len, read(path, reading, source)):
            if stream:
                write_csv(batch, stream, header=not rows)
            rows += batch.height
            texts = batch.with_columns(pl.selectors.categorical().cast(pl.String))
            extremes += [texts.min(), texts.max()]
        _print_account(path, reading, source)
        if not rows:
            raise UserError(f"{path.name} has no usable rows: {', '.join(reading.rejected) or 'it holds no data'}.")
    print(f"{rows:,} rows{f' written to {out}' if out else ''}:")
    for column in pl.concat(extremes):
        print(
            f"  {column.name}: "
            + ("blank" if column.min() is None else f"{_short(column.min())} to {_short(column.max())}")
        )


def _short(value: object) -> str:
    return f"{value:.7g}" if isinstance(value, float) else str(value)[:60]


def _print_account(path: Path, reading: Reading, source: Source) -> None:
    print(path.name)
    for note in reading.notes:
        print(f"  {note}")
    print(f"{reading.accepted:,} accepted, {reading.rejected.total():,} rejected, {reading.skipped.total():,} left out")
    for reason, count in chain(reading.rejected.most_common(), reading.skipped.most_common()):
        rows = reading.rejects.filter(reason=reason)["row"].unique().sort().head(LISTED_REJECTS)
        where = f" (row {', '.join(map(str, rows))}{', ...' if count > len(rows) else ''})" if len(rows) else ""
        print(f"  {count:,} {'rejected' if reason in reading.rejected else 'left out'}: {reason}{where}")
    if reading.accepted and reading.rejected_share > source.max_rejected_share:
        print(f"`run` would stop here: {reading.rejected_share:.0%} rejected is past max_rejected_share.")
