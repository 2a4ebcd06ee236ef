"""Predict the weights of measured fish."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from fish_assets.api.models import load_weight_model, model_record
from fish_assets.errors import UserError
from fish_assets.project import load_project
from fish_assets.store import store_for
from fish_assets.tables.files import given_files
from fish_assets.tables.formats.opening import TABLE_SUFFIXES
from fish_assets.tables.reading import Reading
from fish_assets.tables.table import Table
from fish_assets.weight.reader import FISH_TYPES, faults_of, fish_tables, parse_fish, read_fish
from fish_assets.weight.served import ServedWeight
from fish_assets.weight.settings import DIMENSIONS, FishSource
from fish_assets.weight.stock import mean_weight, screened


class Weighed(NamedTuple):
    rows: pl.DataFrame
    """The file's own, with each fish's weight and its interval."""
    stock: dict[str, Any]
    """Their mean weight with its interval, how many fish it rests on, and which were `set_aside` and why."""


def _newly_weighed(path: Path, source: FishSource, model: ServedWeight) -> pl.DataFrame:
    batches = list(read_fish(path, Reading("fish"), source))
    needed = [*model.law.inputs.dimensions, "weight_g"]
    if not batches or (fish := pl.concat(batches).drop_nulls(needed)).is_empty():
        raise UserError(f"{path.name} has no fish with {', '.join(needed)} to recalibrate on.")
    return fish


def _measurements(table: Table, cells: pl.DataFrame, model: ServedWeight) -> pl.DataFrame:
    """Without the file's weights, and with a blank for a total and for what is not a possible size."""
    fish = parse_fish(table, cells).with_columns(weight_g=pl.lit(None, pl.Float64))
    for name, fault in zip(DIMENSIONS, faults_of(*DIMENSIONS).values(), strict=True):
        fish = fish.with_columns(pl.when(~fault, ~pl.col("is_summary")).then(f"{name}_cm"))
    for name, factor in model.unit_doubts(fish).items():
        if name not in table.stated_units:
            raise UserError(
                f"{table.name}: the {name}s differ {factor:.0f}-fold from those of the weighed fish. "
                f"State the unit in the header, as in '{table.header(name)} (mm)'."
            )
    return fish


def _as_given(table: Table, cells: pl.DataFrame, added: list[str]) -> pl.DataFrame:
    """All of the file's own columns, except those of an earlier `weigh`."""
    names: dict[str, int] = {}
    for place, header in enumerate(table.headers):
        name = header.strip() or f"column_{place + 1}"
        if name not in added and (header.strip() or cells[str(place)].count()):
            names[f"{name}_{place + 1}" if name in names else name] = place
    given = cells.select(pl.col(str(place)).alias(name) for name, place in names.items())
    if table.sheet.delimiter in (None, ","):
        return given
    return given.with_columns(pl.selectors.string().str.replace(r"^\s*([+-]?\d+),(\d{1,2}|\d{4,})\s*$", "${1}.${2}"))


def weigh(
    project: Path | str,
    file: Path | str | Sequence[Path | str],
    *,
    store: Path | str | None = None,
    calibrate: Path | str | None = None,
) -> Weighed:
    """Weigh the fish of files or folders by the served model. `calibrate` holds a few weighed fish of that batch."""
    settings, stored = load_project(project), store_for(project, store)
    record, files = model_record(stored, "weight"), given_files(file, TABLE_SUFFIXES)
    if calibrate and not Path(calibrate).is_file():
        raise UserError(f"There is no file {calibrate}.")
    with stored.in_use():
        model, training, inputs = load_weight_model(stored, record)
    if calibrate:
        model = model.with_newly_weighed(training, _newly_weighed(Path(calibrate), settings.fish, model), inputs)

    reading, rows, measured = Reading("fish"), [], []
    for path in files:
        for table in fish_tables(path, reading, settings.fish):
            table.require(*inputs)
            table.drop("date")  # not needed, and so no reason to refuse a file
            origin = {"source_file": pl.lit(f"{path.parent.name}/{table.name}")} if len(files) > 1 else {}
            for cells in table.batches(all_columns=True):
                measured.append(_measurements(table, cells, model))
                weights = model.weigh(measured[-1]).with_columns(**origin)
                rows.append(_as_given(table, cells, weights.columns).hstack(weights))
    if reading.rejected:
        raise UserError("{}, row {}: {}.".format(*reading.rejects.row(0)))
    fish = pl.concat([FISH_TYPES.to_frame(), *measured], how="diagonal")
    believed, set_aside = screened(model, fish, pl.repeat(False, fish.height, eager=True))
    if not (stock := mean_weight(model, believed))["fish"]:
        raise UserError(f"{files[0].name} has no fish with {', '.join(model.law.inputs.dimensions)}.")
    where = pl.format("{}, row {}", "file", "row") if len(files) > 1 else pl.format("row {}", "row")
    reasons = set_aside.select(pl.format("{}: {}", where, "outlier_reason")).to_series().to_list()
    return Weighed(settings.labelled(pl.concat(rows, how="diagonal_relaxed")), stock | {"set_aside": reasons})
