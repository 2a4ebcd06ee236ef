"""Fish measurements, in centimetres and grams."""

from collections import Counter
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

import polars as pl

from fish_assets.errors import UserError
from fish_assets.project.fish import CENTIMETRES, DIMENSIONS, GRAMS, FishSource
from fish_assets.sources.numbers import tidy
from fish_assets.sources.reading import ROW, Reading
from fish_assets.sources.table import Field, Table, open_tables

MEASURES = {**{name: f"{name}_cm" for name in DIMENSIONS}, "weight": "weight_g"}
SAMPLE = ["date", "pen", "species"]
FISH_TYPES = pl.Schema(
    dict.fromkeys(MEASURES.values(), pl.Float64)
    | dict.fromkeys(SAMPLE, pl.String)
    | {"head_count": pl.Float64, "file": pl.String, "row": pl.Int64}
)
CONDITION_RANGE = (0.04, 15)
"""Of Fulton's factor, from ribbon-thin fish to puffers. A wrong unit of length or weight moves it a thousandfold."""
MAX_CM, MAX_GRAMS = 2000, 3e7
_LENGTHS = "total_length tl body_length fork_length fl standard_length sl longueur longitud 体长 體長 全长 叉长"
_SUMMARY = (
    r"^((grand|sub) ?)?(totals?|sum|mean|average|avg|median|min(imum)?|max(imum)?|s\.?d|st(d|d? ?dev)|count"
    r"|moyenne|promedio|合计|总计|小计|平均值?|均值|标准差|最大值|最小值)[.:]?$"
)
_FIELDS = tuple(
    Field(name, aliases, units, optional=True)
    for name, aliases, units in (
        ("length", _LENGTHS, CENTIMETRES),
        ("width", "body_width largeur 体宽 體寬", CENTIMETRES),
        ("height", "body_height body_depth hauteur 体高 體高", CENTIMETRES),
        ("girth", "body_girth circumference 体围 体周长", CENTIMETRES),
        ("weight", "body_weight total_weight mass body_mass wt poids peso 体重 體重 体质量 重量", GRAMS),
        ("species", "species_name spname especie espece 鱼种 种类 品种", {}),
        ("pen", "pen_id cage cage_id tank pond 网箱 池塘 养殖舱", {}),
        ("date", "sample_date sampling_date month datetime timestamp fecha 日期 采样日期 测量日期", {}),
        ("head_count", "stock_count fish_in_pen 存栏量 存塘量", {}),
    )
)


def fish_tables(path: Path, reading: Reading, source: FishSource) -> Iterator[Table]:
    """The tables that have a dimension. A header's own unit goes before the project's."""
    last, found = None, False
    for last in open_tables(path, _FIELDS, (), source, reading):
        if any(name in last for name in DIMENSIONS):
            for name in set(source.units) & set(last.places) - last.stated_units:
                last.factors[name] = (CENTIMETRES | GRAMS)[source.units[name]]
            last.describe()
            found = True
            yield last
    if last and not found:
        last.require("length")


def _amounts(table: Table, cells: pl.DataFrame, name: str) -> pl.Series:
    """A cell may state its own unit, as "242 g" does."""
    amounts = table.numbers(cells, name)
    if name in MEASURES and cells[name].dtype == pl.String and amounts.is_nan().any():
        number, unit = tidy(cells[name]).str.extract_groups(r"^(.*\d)\s*(\D+)$").struct.unnest()
        factor = unit.replace_strict(GRAMS if name == "weight" else CENTIMETRES, default=None, return_dtype=pl.Float64)
        stated = table.numbers(cells.with_columns(number.alias(name)), name) / table.factors[name] * factor
        amounts = stated.fill_null(amounts)
    return amounts.round(6).alias(MEASURES.get(name, name))


def _summary_rows(cells: pl.DataFrame) -> pl.Series:
    """Totals and means, which a sheet labels in its first cell. A label that most rows share is something else."""
    labelled = tidy(cells["0"].cast(pl.String)).str.contains(_SUMMARY).fill_null(False)
    return labelled & (2 * labelled.sum() <= cells.height)


def parse_fish(table: Table, cells: pl.DataFrame) -> pl.DataFrame:
    """Whole rows in `FISH_TYPES`, with NaN for an unreadable number, and `unreadable_date` and `is_summary`."""
    columns = [_amounts(table, cells, name) for name in (*MEASURES, "head_count") if name in table]
    columns += [table.text(cells["pen"])] if "pen" in table else []
    columns += [table.text(cells["species"]).str.normalize("NFKC").str.to_lowercase()] if "species" in table else []
    fish = cells.select(ROW, row=ROW, file=pl.lit(table.name), unreadable_date=False)
    fish = fish.with_columns(*columns, is_summary=_summary_rows(cells))
    if "date" in table:
        day = table.times(cells["date"])["clock"].dt.date()
        sound = day.is_between(date(1900, 1, 1), date.today() + timedelta(1)).fill_null(False)
        unreadable = ~sound & tidy(cells["date"].cast(pl.String)).is_not_null()
        fish = fish.with_columns(date=day.cast(pl.String), unreadable_date=unreadable)
    return pl.concat([FISH_TYPES.to_frame(), fish], how="diagonal_relaxed")


def faults_of(*names: str) -> dict[str, pl.Expr]:
    """A blank is no fault, and anything else that is not a possible size is."""
    limits = {name: MAX_GRAMS if name == "weight" else MAX_CM for name in names}
    return {
        f"{name} is unreadable, 0 or impossible": ~pl.col(MEASURES[name]).is_between(0, limit, "right")
        for name, limit in limits.items()
    }


def refuse_wrong_units(table: Table, fish: pl.DataFrame, source: FishSource) -> None:
    sound = fish.remove(pl.any_horizontal(faults_of(*MEASURES).values()))
    length = pl.col("length_cm")
    condition = sound.select((100 * pl.col("weight_g") / length**3).median()).item()
    if condition and not CONDITION_RANGE[0] < condition < CONDITION_RANGE[1]:
        problem = (
            f"{table.name}: with '{table.header('length')}' and '{table.header('weight')}' in the units given, the "
            f"condition factor is {condition:.2g}, where fish have about 1. A unit is wrong"
        )
        if table.stated_units >= {"length", "weight"}:
            raise UserError(f"{problem}. Correct the header.")
        raise table.reading.ask_for('units, such as units.length = "mm",', problem)
    for name in DIMENSIONS[1:]:
        share = sound.select((pl.col(MEASURES[name]) / length).median()).item()
        low, high = (0.15, 1.8) if name == "girth" else (0.04, 0.95)
        if share and not low < share < high and name not in table.stated_units | set(source.units):
            raise table.reading.ask_for(f"units.{name}", f"{table.name}: the {name} is {share:.2g} times the length")


def read_fish(path: Path, reading: Reading, source: FishSource) -> Iterator[pl.DataFrame]:
    """A fish without a weight is kept, to be weighed by a model."""
    faults = faults_of(*MEASURES) | {
        "no measurement": pl.all_horizontal(pl.selectors.ends_with("_cm").is_null()),
        "unreadable or future date": pl.col("unreadable_date"),
        "unreadable head count": ~pl.col("head_count").is_between(0, 1e12),
    }
    for table in fish_tables(path, reading, source):
        for cells in table.batches(whole_rows=True):
            # A form's unused rows hold only their number.
            cells = cells.filter(pl.any_horizontal(table.text(cells[name]).is_not_null() for name in table.places))
            fish = parse_fish(table, cells).remove("is_summary")
            reading.skipped += Counter({"totals or means": cells.height - fish.height})
            refuse_wrong_units(table, fish, source)
            yield reading.screen(table.name, fish, faults).select(*FISH_TYPES)


def merge_fish(pieces: list[pl.DataFrame]) -> pl.DataFrame:
    """The fish of several files, in order of their values.

    Equal rows can be different fish, so only a whole sample that another file repeats is left out.
    """
    values = [name for name in FISH_TYPES if name not in ("file", "row")]
    fish = pl.concat(
        [
            FISH_TYPES.to_frame().with_columns(origin=0),
            *(own.with_columns(origin=place) for place, own in enumerate(pieces)),
        ]
    )
    if len(pieces) > 1:
        copies = fish.select(*values, "origin", copy=pl.int_range(pl.len()).over(*values, "origin"))
        copies = copies.with_columns(size=pl.len().over(*SAMPLE, "origin"))
        pairs = copies.join(copies, [*values, "copy"], nulls_equal=True)
        larger = (pl.col("size_right") > pl.col("size")) | (pl.col("size_right") == pl.col("size")) & (
            pl.col("origin_right") > pl.col("origin")
        )
        shared = pairs.filter(larger).group_by(*SAMPLE, "origin", "origin_right", "size").len()
        fish = fish.join(shared.filter(pl.col("len") == pl.col("size")), [*SAMPLE, "origin"], "anti", nulls_equal=True)
    return fish.drop("origin").sort(pl.all())
