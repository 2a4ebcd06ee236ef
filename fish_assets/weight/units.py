"""Sizes against weights: which column is the weight, and whether the units can be right."""

import numpy as np
import polars as pl

from fish_assets.tables.table import Table
from fish_assets.weight.settings import CENTIMETRES, DIMENSIONS, GRAMS, MEASURES

CONDITION_RANGE = (0.04, 15)
"""Of Fulton's factor, from ribbon-thin fish to puffers. A wrong unit of length or weight moves it a thousandfold."""
MIN_FISH_OF_A_SPECIES = 3
MOST_USUAL_CM = 280
_MAY_BE_WEIGHT = ("w", "wg", "wgt", "bw", "tw", "pt")
_GROWTH_EXPONENTS = (2.2, 3.8)


def bind_weight_by_growth(table: Table) -> None:
    """A column such as "w" is the weight if it grows as the cube of the length. A width does not."""
    if "weight" in table or not (keys := [key for key in _MAY_BE_WEIGHT if key in table.keys]):
        return
    if "length" not in table:
        if not any(name in table for name in DIMENSIONS):  # nobody measures only the width
            table.bind("weight", keys[0])
        return
    table.bind("weight", keys[0])
    cells = next(table.batches(), None)
    sizes = [] if cells is None else [table.numbers(cells, name) for name in ("length", "weight")]
    logs = pl.DataFrame(sizes).select(pl.all().log()).filter(pl.all_horizontal(pl.all().is_finite(), True))
    exponent = np.polyfit(logs["length"], logs["weight"], 1)[0] if logs.height and logs["length"].n_unique() > 2 else 0
    if not _GROWTH_EXPONENTS[0] < exponent < _GROWTH_EXPONENTS[1]:
        table.drop("weight")


def refuse_unread_sizes(table: Table, cells: pl.DataFrame) -> None:
    """A table that seems to have only weights may have lengths under a header that is not known."""
    if any(name in table for name in DIMENSIONS):
        return
    for place in (place for place, key in enumerate(table.keys) if key and place not in table.used_places):
        sizes = cells[str(place)].cast(pl.String).str.replace(",", ".").cast(float, strict=False)
        logs = pl.DataFrame({"size": sizes, "weight": table.numbers(cells, "weight")}).select(pl.all().log())
        logs = logs.filter(pl.all_horizontal(pl.all().is_finite()))
        if (
            logs["size"].n_unique() > 2
            and _GROWTH_EXPONENTS[0] < np.polyfit(logs["size"], logs["weight"], 1)[0] < _GROWTH_EXPONENTS[1]
        ):
            header = table.headers[place].strip()
            if logs.select(pl.corr("size", "weight")).item() > 0.8:
                problem = f"{table.name} has no length column, but its weights grow as the cube of '{header}'"
                raise table.reading.ask_for(f'columns.length = "{header}", or ignore = ["{header}"],', problem)


def in_units_by_species(table: Table, fish: pl.DataFrame) -> pl.DataFrame:
    for species, units in table.source.units_by_species.items():
        for name in units.keys() & table.places.keys():
            amount, factor = pl.col(MEASURES[name]), (CENTIMETRES | GRAMS)[units[name]] / table.factors[name]
            is_species = pl.col("species") == species.lower()
            fish = fish.with_columns(pl.when(is_species).then((amount * factor).round(6)).otherwise(amount))
    return fish


def refuse_wrong_units(table: Table, fish: pl.DataFrame) -> None:
    """`fish` are those without an impossible size."""
    _refuse_wrong_condition(table, fish)
    usual_cm = fish.select(pl.col("length_cm").median()).item() or 0
    length, stated = pl.col("length_cm"), table.stated_units | set(table.source.units)
    if "length" not in stated and not fish["weight_g"].count() and usual_cm > MOST_USUAL_CM:
        problem = f"{table.name}: in centimetres, '{table.header('length')}' makes fish of {usual_cm:g}"
        raise table.reading.ask_for('units.length = "mm" or "cm"', problem)
    for name in DIMENSIONS[1:]:
        share = fish.select((pl.col(MEASURES[name]) / length).median()).item()
        low, high = (0.15, 1.8) if name == "girth" else (0.04, 0.95)
        if share and not low < share < high and name not in stated:
            raise table.reading.ask_for(f"units.{name}", f"{table.name}: the {name} is {share:.2g} times the length")


def _refuse_wrong_condition(table: Table, fish: pl.DataFrame) -> None:
    weighed = fish.with_columns(condition=100 * pl.col("weight_g") / pl.col("length_cm") ** 3).drop_nulls("condition")
    by_species = weighed.group_by("species").agg(pl.col("condition", "length_cm", "weight_g").median(), fish=pl.len())
    judged = by_species.filter(pl.col("fish") >= min(MIN_FISH_OF_A_SPECIES, max(by_species["fish"], default=0)))
    wrong = judged.remove(pl.col("condition").is_between(*CONDITION_RANGE)).sort("fish", "species", descending=True)
    if wrong.is_empty():
        return
    worst = wrong.row(0, named=True)
    sizes = " and ".join(
        f"'{table.header(name)}' of {worst[MEASURES[name]] / table.factors[name]:g}" for name in ("length", "weight")
    )
    problem = (
        f"{table.name}: with {worst['species'] or 'its fish'} at {sizes} in the units given, the condition factor is "
        f"{worst['condition']:.2g}, where fish have about 1. A unit is wrong"
    )
    likely = table.factors["length"] * worst["condition"] ** (1 / 3)
    unit = min(("mm", "cm", "m"), key=lambda unit: abs(np.log(CENTIMETRES[unit] / likely)))
    if worst["species"] and wrong.height < judged.height:
        setting = f'units_by_species."{worst["species"]}".length = "{unit}", or its weight,'
    elif "length" in table.stated_units:
        setting = f"scale.length = {CENTIMETRES[unit]:g}, or scale.weight, or correct the header,"
        setting = setting if "weight" in table.stated_units else f"units.weight, or {setting}"
    else:
        setting = f'units.length = "{unit}", or units.weight,'
    raise table.reading.ask_for(setting, problem)
