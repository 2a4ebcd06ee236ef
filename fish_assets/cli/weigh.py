"""`fish-assets weigh`."""

from pathlib import Path

import polars as pl

from fish_assets.cli.inspect import refuse_overwriting
from fish_assets.errors import UserError
from fish_assets.project import load_project
from fish_assets.project.fish import DIMENSIONS, FishSource
from fish_assets.sources.fish import faults_of, fish_tables, parse_fish, read_fish
from fish_assets.sources.reading import Reading
from fish_assets.sources.table import Table
from fish_assets.store import replacing, store_for
from fish_assets.store.formats import write_csv
from fish_assets.store.records import WHOLE
from fish_assets.weight.saved import load_model
from fish_assets.weight.served import Served
from fish_assets.weight.stock import mean_weight


def _newly_weighed(path: Path, source: FishSource, model: Served) -> pl.DataFrame:
    batches = list(read_fish(path, Reading("fish"), source))
    needed = [*model.law.inputs.dimensions, "weight_g"]
    if not batches or (fish := pl.concat(batches).drop_nulls(needed)).is_empty():
        raise UserError(f"{path.name} has no fish with {', '.join(needed)} to recalibrate on.")
    return fish


def _measurements(table: Table, cells: pl.DataFrame, model: Served) -> pl.DataFrame:
    """Without the file's weights, and with a blank for what is not a possible size."""
    fish = parse_fish(table, cells).with_columns(weight_g=pl.lit(None, pl.Float64))
    for name, fault in zip(DIMENSIONS, faults_of(*DIMENSIONS).values(), strict=True):
        fish = fish.with_columns(pl.when(~fault).then(f"{name}_cm"))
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


def weigh_file(
    path: Path, file: Path, out: Path, store_place: Path | str | None, calibration: Path | None = None
) -> None:
    project, store = load_project(path), store_for(path, store_place)
    if not (record := store.records("weight_model").get(WHOLE)):
        raise UserError(f"{store} holds no weight model. Run the project's weight system first.")
    inputs = [file, *filter(None, [calibration])]
    for missing in (one for one in inputs if not one.is_file()):
        raise UserError(f"There is no file {missing}.")
    refuse_overwriting(out, inputs)
    with store.in_use():
        model = load_model(store.path(record))
        if calibration:
            model = load_model(store.path(record), _newly_weighed(calibration, project.fish, model))

    reading, rows, measured = Reading("fish"), [], []
    for table in fish_tables(file, reading, project.fish):
        table.require(*record.recipe.settings["inputs"])
        table.places.pop("date", None)  # not needed, and so no reason to refuse a file
        for cells in table.batches(whole_rows=True):
            measured.append(_measurements(table, cells, model))
            weights = model.weigh(measured[-1])
            rows.append(_as_given(table, cells, weights.columns).hstack(weights))
    if reading.rejected:
        raise UserError(f"{file.name}, row {reading.rejects['row'][0]}: {reading.rejects['reason'][0]}.")
    if not rows or not (stock := mean_weight(model, fish := pl.concat(measured)))["fish"]:
        raise UserError(f"{file.name} has no fish with {', '.join(model.law.inputs.dimensions)}.")
    weighed = pl.concat(rows, how="diagonal_relaxed")
    with replacing(out) as draft:
        write_csv(weighed.with_columns(simulated=True) if project.simulated else weighed, draft)
    interval = f" (90% interval {stock['mean_low_g']:,.1f} to {stock['mean_high_g']:,.1f})" if stock["fish"] > 1 else ""
    print(f"{fish.height:,} fish written to {out}. Their mean weight is {stock['mean_weight_g']:,.1f} g{interval}.")
    if blank := fish.height - stock["fish"]:
        print(f"{blank:,} lack a usable measurement, and got no weight.")
    if stock["extrapolated"]:
        print(f"{stock['extrapolated']:,} lie outside the weighed range. Weigh a few, and pass them as --calibrate.")
