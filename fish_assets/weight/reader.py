"""Fish measurements, in centimetres and grams."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path

import polars as pl

from fish_assets.tables.columns import file_stem
from fish_assets.tables.fields import Field, Layout, dated_in_parts, number, typed
from fish_assets.tables.files import content_suffix
from fish_assets.tables.formats.opening import SIDECAR_SUFFIXES, TABLE_SUFFIXES
from fish_assets.tables.numbers import tidy
from fish_assets.tables.reading import NOT_DATA, ROW, Reading
from fish_assets.tables.table import Table, open_tables
from fish_assets.weight.pens import pen_in_names, pen_key
from fish_assets.weight.settings import CENTIMETRES, GRAMS, MEASURES, FishSource
from fish_assets.weight.units import bind_weight_by_growth, in_units_by_species, refuse_unread_sizes, refuse_wrong_units

SAMPLE = ["date", "pen", "species"]
FISH_TYPES = pl.Schema(
    dict.fromkeys(MEASURES.values(), pl.Float64)
    | dict.fromkeys(SAMPLE, pl.String)
    | {"head_count": pl.Float64, "file": pl.String, "row": pl.Int64}
)
MAX_CM, MAX_GRAMS = 2000, 3e7
_LENGTHS = "total_length tl body_length fork_length fl standard_length sl longueur longitud 体长 體長 全长 叉长"
_AVERAGES = r"standard deviation|cv ?%?|sum|mean|average|avg|median|s\.?d|st(d|d? ?dev)|moyenne|promedio"
_AVERAGES += r"|合计|总计|小计|平均\w*|均值|标准差"
_SUMMARIES = rf"((grand|sub) ?)?({_AVERAGES}|totals?|min(imum)?|max(imum)?|count|最大值|最小值)"
_OF_WHAT = r"( (weight|length|of .*)| ?\(.*\))?[.:]?$"
_SUMMARY_SHEET = re.compile(r"/(summary|overview|totals|averages|means|汇总|统计)$", re.IGNORECASE)
_DAY_FIRST_OR_SECOND = re.compile(r"(?<!\d)(\d\d?)[-_.](\d\d?)[-_.]((?:19|20)\d\d)")
_DAY_IN_A_NAME = re.compile(r"(?<!\d)((?:19|20)\d\d)([-_.]?)(\d\d)\2(\d\d)")
FIELDS = tuple(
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


def _datras_length(_: pl.DataFrame) -> pl.Expr:
    return number("length") / pl.when(typed("length_code").is_in([".", "0"])).then(10).otherwise(1)


_LAYOUTS = (
    Layout(
        "ICES DATRAS, a fish for each CA record",
        "LngtCode LngtClass IndWgt",
        {
            "length": "LngtClass",
            "length_code": "LngtCode",
            "weight": "IndWgt",
            "species": "ScientificName_WoRMS Species ValidAphiaID SpecCode",
        },
        {"length": _datras_length},
        {"missing": ("-9",), "scale": {"length": 1, "weight": 1}},
    ),
    dated_in_parts(next(field for field in FIELDS if field.name == "date")),
)


def _measures_in(table: Table) -> set[str]:
    if _SUMMARY_SHEET.search(table.name):
        table.reading.note(f"{table.name} is passed over, by its name")
        return set()
    bind_weight_by_growth(table)
    return {name for name in MEASURES if name in table}


def _is_named_as_a_pen(table: Table) -> bool:
    name = table.sheet.title or file_stem(table.name)
    pen = pen_in_names([name], title=name)
    return "pen" not in table and pen is not None and pen_key(pen) == pen_key(name)


def _in_units(table: Table, source: FishSource) -> Table:
    """A header's own unit goes before the project's."""
    for name in set(source.units) & set(table.places) - table.stated_units:
        table.factors[name] = (CENTIMETRES | GRAMS)[source.units[name]]
    table.describe()
    return table


def fish_tables(path: Path, reading: Reading, source: FishSource, weighed_pens: bool = False) -> Iterator[Table]:
    """The tables that have a dimension, and then those with only a weight.

    Beside sheets of measured fish, such a table is more likely of feed or of a harvest, and is passed over.
    With `weighed_pens`, it is read if its name is a pen's.
    """
    last, has_measured, has_weighed = None, False, False
    for last in open_tables(path, FIELDS, (), source, reading, _LAYOUTS):
        if (measures := _measures_in(last)) == {"weight"}:
            has_weighed = True
        elif measures:
            has_measured = True
            yield _in_units(last, source)
    for table in open_tables(path, FIELDS, (), source, reading, _LAYOUTS) if has_weighed else ():
        if _measures_in(table) != {"weight"}:
            continue
        if has_measured and not (weighed_pens and _is_named_as_a_pen(table)):
            reading.note(f"{table.name} is passed over: it has only weights")
        else:
            yield _in_units(table, source)
    found = has_measured or has_weighed
    if last and not found and content_suffix(path.name) in SIDECAR_SUFFIXES:
        reading.skipped[NOT_DATA] += 1
    elif last and not found:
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


def _summary_rows(table: Table, cells: pl.DataFrame) -> pl.Series:
    """Totals and means, whichever column labels them. A label that most rows share is something else."""
    found = pl.repeat(False, cells.height, eager=True)
    for place in range(len(table.headers)):
        typed = cells[str(place)]
        if typed.dtype != pl.String or not (words := typed.str.contains(r"^\s*\p{L}").fill_null(False)).any():
            continue
        if 2 * words.sum() <= cells.height and (place == 0 or 2 * words.sum() <= typed.count()):
            pattern = rf"^{_SUMMARIES}\b|\b{_SUMMARIES}[.:]?$"  # among numbers or dates, as in "Mean of pen A"
        elif place in (0, *table.places.values()) or 2 * words.sum() <= cells.height:
            pattern = rf"^{_SUMMARIES}{_OF_WHAT}"
        else:
            pattern = rf"^({_AVERAGES}){_OF_WHAT}"  # among other words, Max may be who measured
        labelled = tidy(typed).str.contains(pattern).fill_null(False)
        if max(table.places.values()) < place < len(table.headers) - 1:  # a box beside the fish has its own numbers
            labelled &= table.text(cells[str(place + 1)]).is_null()
        found |= labelled & (2 * labelled.sum() <= cells.height)
    return found


def _carried_down(table: Table, cells: pl.DataFrame, is_summary: pl.Series) -> pl.DataFrame:
    """A date, pen or species that is typed once for each block of rows, or in a merged cell."""
    for name in (name for name in SAMPLE if name in table):
        is_typed = table.text(cells[name]).is_not_null() & ~is_summary
        typed = cells.select(pl.when(is_typed).then(name)).to_series()
        above = typed.forward_fill()
        is_by_block = 2 * typed.count() <= cells.height and 2 * (typed == typed.shift()).sum() < typed.count()
        is_enclosed = (above == typed.backward_fill()).fill_null(False) & (name != "species")
        cells = cells.with_columns(above.zip_with((is_enclosed | is_by_block) & ~is_summary, cells[name]))
    return cells


def _named_sample(table: Table, path: Path, known_pens: Collection[str]) -> dict[str, pl.Expr]:
    """The pen and the date in the names of a table's sheet, file and folder, where it has no column for them."""
    *outer, innermost = table.name.split("/")
    title = innermost if outer and content_suffix(innermost) not in TABLE_SUFFIXES else ""
    names = [innermost, *reversed(outer), *path.parent.parts[:-3:-1]]
    found = {
        "pen": pen_in_names(names, known_pens, title),
        "date": next(filter(None, (_day_in(name, table) for name in names)), None),
    }
    taken = {name: value for name, value in found.items() if value and name not in table}
    for name, value in taken.items():
        table.reading.note(f"the {name} of {table.name} is {value}, by its name")
    return {name: pl.lit(value) for name, value in taken.items()}


def _day_in(name: str, table: Table) -> str | None:
    if match := _DAY_IN_A_NAME.search(name):
        year, month, day = int(match[1]), int(match[3]), int(match[4])
    elif "date" not in table and (match := _DAY_FIRST_OR_SECOND.search(name)):
        day, month, year = map(int, match.groups())
        if day != month and max(day, month) <= 12 and not table.date_order:
            raise table.reading.ask_for(
                'date_order = "dmy" or "mdy"', f"The date in the name {name} can be read two ways"
            )
        if month > 12 or (table.date_order == "mdy" and day <= 12):
            day, month = month, day
    else:
        return None
    with suppress(ValueError):
        return date(year, month, day).isoformat() if date(year, month, day) <= date.today() else None
    return None


def parse_fish(table: Table, cells: pl.DataFrame) -> pl.DataFrame:
    """Whole rows in `FISH_TYPES`, with NaN for an unreadable number, and `unreadable_date` and `is_summary`."""
    is_summary = _summary_rows(table, cells)
    cells = _carried_down(table, cells, is_summary)
    columns = [_amounts(table, cells, name) for name in (*MEASURES, "head_count") if name in table]
    columns += [table.text(cells["pen"])] if "pen" in table else []
    columns += [table.text(cells["species"]).str.normalize("NFKC").str.to_lowercase()] if "species" in table else []
    fish = cells.select(ROW, row=ROW, file=pl.lit(table.name), unreadable_date=False)
    fish = fish.with_columns(*columns, is_summary=is_summary)
    if "species" in table:
        fish = in_units_by_species(table, fish)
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


def read_fish(
    path: Path, reading: Reading, source: FishSource, known_pens: Collection[str] = ()
) -> Iterator[pl.DataFrame]:
    """A fish without a weight is kept, to be weighed by a model."""
    faults = faults_of(*MEASURES) | {
        "unreadable or future date": pl.col("unreadable_date"),
        "unreadable head count": ~pl.col("head_count").is_between(0, 1e12),
    }
    for table in fish_tables(path, reading, source, weighed_pens=True):
        if not (batches := list(table.batches(all_columns=True))):
            continue
        cells = pl.concat(batches, how="vertical_relaxed")
        refuse_unread_sizes(table, cells)
        fish = parse_fish(table, cells).with_columns(**_named_sample(table, path, known_pens))
        # A form's unused rows hold only their number, and a block's first row may hold only its date.
        fish = fish.filter(pl.any_horizontal(pl.col(*MEASURES.values()).is_not_null()))
        reading.skipped += Counter({"totals or means": int(fish["is_summary"].sum())})
        fish = fish.remove("is_summary")
        refuse_wrong_units(table, fish.remove(pl.any_horizontal(faults_of(*MEASURES).values())))
        yield table.screen(cells, fish, faults).select(*FISH_TYPES)
