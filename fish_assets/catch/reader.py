"""Catch and effort: the commissions' public files, and plain tables.

A table becomes lines: one for each time, place, vessel and kind of catch, with the effort of its sets.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from fish_assets.catch import sets
from fish_assets.catch.commissions import COMMISSIONS, PLAIN, commission_of, is_published, with_units_joined
from fish_assets.catch.effort_units import comparable_rows, with_effort_settled
from fish_assets.catch.schemas import ANY_SPECIES, LINE_TYPES
from fish_assets.catch.settings import CatchSource
from fish_assets.catch.species import is_known, species_code, species_in_name
from fish_assets.errors import UserError
from fish_assets.geo.box import wrap_longitude
from fish_assets.periods import EARLIEST_ZONE, today
from fish_assets.tables.fields import LAT, LON, Field
from fish_assets.tables.numbers import tidy
from fish_assets.tables.reading import POSITION_FAULTS, ROW, Reading, unusable
from fish_assets.tables.table import Table, open_tables
from fish_assets.tables.times import MONTH_NUMBERS

EARLIEST_MONTH = "1900-01"
_TONNES = {"t": 1, "mt": 1, "tonnes": 1, "吨": 1, "kg": 0.001, "千克": 0.001, "公斤": 0.001}
FIELDS = (
    Field("year", "yy yr 年 年份"),
    Field("month", "mm mon year_month 月 月份 年月"),
    Field("day", "dd 日"),
    Field("date", "set_date fishing_date datetime 日期 作业日期 time 时间"),
    Field("hour", "set_time start_time time 下钩时间 时间"),
    LAT,
    LON,
    Field("effort_unit", "effort_units effort_type"),
    Field("species", "species_code sp_code 鱼种 种类"),
    Field("fleet", "flag flag_id 船旗"),
    Field(
        "vessel", "vessel_id vessel_name vessel_code boat boat_id boat_name ship ship_name mmsi ircs 渔船ID 船名 渔船"
    ),
    Field("vessels", "n_vessels num_vessels number_of_vessels vessel_count boats 船数"),
    Field("trip", "trip_id trip_no trip_number 航次"),
    Field("set_id", "set set_no set_number set_num haul haul_id haul_no shot shot_no operation_id 钩次 网次"),
    Field("fate", "fate_code disposition catch_fate catch_type retained_or_discarded 处置"),
    Field("size", "length fork_length fl size_class grade 体长 叉长", dict.fromkeys(("cm", "mm"), 1)),
    Field("sex", "性别"),
    Field("catch_n", "catch_number catch_no number n_fish fish count 尾数 渔获尾数"),
    Field("catch_t", "tonnes catch_mt catch_tonnes catch_kg weight_t weight_kg 产量 渔获量", _TONNES),
)
_RETAINED = r"^(r|ret|retained|kept|landed|保留|留存)$"
_SETS = re.compile(r"\s*([Ss]ets(?![a-z])|SETS(?![A-Za-z]))")
_UNTITLED = re.compile(r"(sheet|feuil|hoja|tabelle|工作表) ?\d*", re.IGNORECASE)
_HEAVIEST_FISH_TONNES = 1
_DISCARDED = re.compile(r"discard|releas|丢弃|释放", re.IGNORECASE)


def read_catch(path: Path, reading: Reading, source: CatchSource) -> Iterator[pl.DataFrame]:
    """The lines of each table in a file."""
    source, effort = with_effort_settled(source)
    for table in open_tables(path, (*FIELDS, effort), ("lat", "lon", "effort"), source, reading, COMMISSIONS):
        _require_months(table)
        species = _bind_catch_columns(table)
        if batches := list(table.batches(all_columns=True)):
            pairs = {name: (f"{name}.n", f"{name}.t") for name in species} or {"": ("catch_n", "catch_t")}
            cells, unit = comparable_rows(
                table, _with_schools_summed(table, pl.concat(batches, how="vertical_relaxed"))
            )
            if "catch_unit" in table:
                cells = with_units_joined(table, cells, species)
            rows = sets.complete_sets(_parse(table, cells, pairs, source).with_columns(effort_unit=pl.lit(unit)))
            rows = _screen(table, cells, rows, [name for pair in pairs.values() for name in pair], unit)
            if rows.height:
                rows = sets.count_sets(rows, table.name, source, reading)
                is_counted = unit == "days" and "effort" in table.constants
                yield _lines(table, sets.with_shares_of_days(rows, table.name) if is_counted else rows, pairs)


def _with_schools_summed(table: Table, cells: pl.DataFrame) -> pl.DataFrame:
    """Purse seine files have a column for each kind of school, which are bound as "SKJ.t+1" and so on."""
    for name in {name.split("+")[0] for name in table.places if "+" in name}:
        parts = [table.numbers(cells, own) for own in table.places if own.split("+")[0] == name]
        total = pl.when(pl.any_horizontal(pl.all().is_not_null())).then(pl.sum_horizontal(pl.all()))
        cells = cells.with_columns(pl.DataFrame(parts).select(total.alias(name)).to_series())
    return cells


def _bind_one_more(table: Table, name: str, key: str) -> None:
    table.bind(f"{name}+{len(table.places)}" if name in table else name, key)


def _require_months(table: Table) -> None:
    if "month" not in table and "date" not in table:
        if "year" in table:
            grain = "quarter" if {"qq", "qtr", "quarter"} & set(table.keys) else "year"
            raise UserError(f"{table.name} is by {grain}, not monthly. Use the provider's file by month.")
        table.require("month")


def _bind_catch_columns(table: Table) -> list[str]:
    """Bind "ALB.n" and "ALB.t" for each species of a wide table, and return the species."""
    if table.key_of("effort") == "hhooks" and "effort" not in table.source.scale:
        table.factors["effort"] = 100
    if table.key_of("catch_t").endswith("kg") and "catch_t" not in table.source.scale:
        table.factors["catch_t"] = 0.001
    if table.places.get("hour") == table.places.get("date"):
        table.drop("date" if all(part in table for part in ("year", "month", "day")) else "hour")
    by_school = [key for key, header in zip(table.keys, table.headers, strict=True) if key and _SETS.match(header)]
    if "effort" in table.constants and table.source.effort_unit == "sets" and by_school:
        table.drop("effort")
        for key in by_school:
            _bind_one_more(table, "effort", key)
    elif "effort" in table.constants and commission_of(table) is not PLAIN:
        raise table.reading.ask_for("another effort_unit", f"{table.name} has no {table.source.effort_unit}")
    _pass_over_totals(table)
    commission, used = commission_of(table), set(table.places.values())
    is_wide = not ("catch_n" in table or "catch_t" in table or _lists_single_fish(table))
    species: dict[str, None] = {}
    for place, key in enumerate(table.keys if is_wide else ()):
        if (match := commission.species_header.fullmatch(key)) and place not in used:
            species[code := match["species"].upper()] = None
            for measure in (measure for measure in "nt" if match[measure] is not None):
                _bind_one_more(table, f"{code}.{measure}", key)
    table.describe()
    if commission.to_centre:
        table.reading.note(f"positions are south-west corners of {commission.cell_degrees:g} degree cells")
    table.reading.note(f"rows are summed over the {table.source.cell_degrees:g} degree cell that holds them")
    if species:
        table.reading.note(f"species, with columns of their own: {', '.join(species)}")
    elif is_wide:
        table.require("catch_n")
    return list(species)


def _pass_over_totals(table: Table) -> None:
    """Beside a column of the project's own species, one that names no species holds the catch of all."""
    headers = (commission_of(table).species_header.fullmatch(key) for key in table.keys)
    own = [match for match in headers if match and match["species"].upper() in table.source.species]
    if own and "species" not in table and not {"catch_n", "catch_t"} & set(table.source.columns):
        table.drop("catch_n")
        table.drop("catch_t")


def _lists_single_fish(table: Table) -> bool:
    """An observer's table: a length for each row, and no count."""
    is_length = "size" in table and not table.keys[table.places["size"]].startswith(("size", "grade"))
    return is_length and "species" in table and "catch_n" not in table


def _is_the_boats_length(rows: pl.DataFrame) -> bool:
    """In a table of weights: each boat repeats one length, or the rows are too heavy to be single fish."""
    repeats = rows.n_unique(["vessel", "size"]) == rows.n_unique(["vessel"]) < rows.height
    is_heavy = rows.select(pl.col("catch_t").median() > _HEAVIEST_FISH_TONNES).item()
    return bool(rows["catch_t"].count() and (repeats or is_heavy))


def _label(table: Table, cells: pl.DataFrame, name: str) -> pl.Series:
    """Text in one spelling, so that "Fu Yuan 8" and "FU YUAN  8" are one vessel."""
    if name not in table:
        return pl.repeat(None, cells.height, dtype=pl.String, eager=True).alias(name)
    return table.text(cells[name]).str.normalize("NFKC").str.replace_all(r"\s+", " ").str.to_uppercase()


def _own_name(table: Table) -> str:
    return table.sheet.file_name if _UNTITLED.fullmatch(table.sheet.title) else table.name.rsplit("/", 1)[-1]


def _only_species(table: Table, source: CatchSource) -> str:
    """The species of a table without such a column: the one in its name, or else the project's."""
    # A project may spell its species in a way that is not known here, and then the name is no news.
    named = species_in_name(_own_name(table)) or species_in_name(table.sheet.file_name)
    if named and any(map(is_known, source.species)):
        table.reading.note(f"{table.name} is taken to hold {named}, by its name")
        return named
    if len(source.species) > 1:
        raise table.reading.ask_for("columns.species or constants.species", f"{table.name} does not name its species")
    return source.species[0]


def _parse(table: Table, cells: pl.DataFrame, pairs: dict[str, tuple[str, str]], source: CatchSource) -> pl.DataFrame:
    def numbers(name: str) -> pl.Series | pl.Expr:
        return table.numbers(cells, name) if name in table else pl.lit(None, pl.Float64).alias(name)

    counts, weights = (list(names) for names in zip(*pairs.values(), strict=True))
    labels = (_label(table, cells, name) for name in ("fleet", "vessel", "trip", "set_id", "species", "size", "sex"))
    rows = pl.DataFrame([cells[ROW], table.degrees(cells["lat"]), table.degrees(cells["lon"]), *labels])
    rows = rows.hstack(_when(table, cells)).with_columns(
        *map(numbers, ("effort", "vessels", *counts, *weights)),
        fate=_fates(table, cells),
        first_equal=cells.select(pl.col(ROW).min().over(pl.struct(pl.exclude(ROW)).hash())).to_series(),
        published=is_published(table),
        itemised="species" in table or len(set(table.places.values())) < len(table.headers),
    )
    if "species" not in table and "" in pairs:
        rows = rows.with_columns(species=pl.lit(_only_species(table, source)))
    elif "species" in table:
        codes = {name: species_code(name) or None for name in rows["species"].unique().drop_nulls()}
        rows = rows.with_columns(pl.col("species").replace_strict(codes, default=None, return_dtype=pl.String))
    if _lists_single_fish(table) and not _is_the_boats_length(rows):
        rows = rows.with_columns(catch_n=pl.col("species").is_not_null().cast(pl.Float64))
    if "species" not in table and rows["day"].count():
        is_counted = any(name in table for name in counts)
        rows = (
            _with_blanks_as_zeros(rows, counts, weights) if is_counted else _with_blanks_as_zeros(rows, weights, counts)
        )
    elif commission_of(table).name == "IOTC":  # it writes no zeros, and a fleet may report only fish or only tonnes
        for names in (counts, weights):
            is_reported = pl.any_horizontal(pl.col(names).is_not_null())
            rows = rows.with_columns(pl.col(names).fill_null(pl.when(is_reported).then(0)))
    fish = pl.sum_horizontal(counts)
    rows = rows.with_columns(
        size=pl.when(pl.any_horizontal(pl.col("size", "sex").is_not_null())).then(
            pl.concat_str("size", "sex", separator="/", ignore_nulls=True)
        ),
        repeated=pl.col("first_equal") < pl.col(ROW),
        numbered=fish > 0,
        weighed=pl.sum_horizontal(weights) > 0,
        is_fish=(fish.max() == 1) | (((fish == 1).mean() >= 0.5) & pl.col("size").is_not_null().any()),
        is_listing="species" in table,
    )
    # Where each row is a fish, an hour of its own is that of its landing.
    if rows["is_fish"].all() and 2 * rows.n_unique(["month", "day", *sets.WHO, "hour"]) > rows.height:
        rows = rows.with_columns(hour=pl.lit(None, pl.String))
    return rows


def _with_blanks_as_zeros(rows: pl.DataFrame, counts: list[str], weights: list[str]) -> pl.DataFrame:
    """In a logbook, an empty count beside another species' count is 0. So is any, if the table never writes a 0."""
    written, weighed = (rows.select(names).unpivot()["value"].drop_nulls() for names in (counts, weights))
    never_zero = not (written == 0).any() and (len(written) > 0 or weighed.is_empty())
    is_zero = pl.any_horizontal(pl.col(counts).is_not_null()) | never_zero
    return rows.with_columns(pl.col(counts).fill_null(pl.when(is_zero).then(0)))


def _fates(table: Table, cells: pl.DataFrame) -> pl.Series | pl.Expr:
    """Blank for retained catch, which is what a table means unless it says otherwise."""
    if "fate" in table:
        return _label(table, cells, "fate").str.to_lowercase().str.replace(_RETAINED, "").fill_null("")
    return pl.lit("".join(_DISCARDED.findall(_own_name(table))).lower())


def _when(table: Table, cells: pl.DataFrame) -> pl.DataFrame:
    """Each row's `month`, and its `day` and `hour` where the table has them."""
    clock = pl.col("clock")
    found = table.times(cells["date"]) if "date" in table else None
    month = _year_and_month(table, cells) if "year" in table and "month" in table else None
    if found is None:
        day = table.numbers(cells, "day") if "day" in table else pl.lit(None)
        found = table.times(cells["month"]) if month is None else month.to_frame("clock")
        when = found.select(month=clock, day=day, hour=pl.lit(None, pl.String))
    else:
        hour = pl.when(clock != clock.dt.truncate("1d")).then(clock.dt.to_string("%H:%M"))
        when = found.select(month=clock if month is None else month, day=clock.dt.day(), hour=hour)
    if "hour" in table:
        typed = _label(table, cells, "hour").str.replace(r"^(?:.*[ T])?0?(\d{1,2}:\d\d)(:\d\d.*)?$", "$1")
        when = when.with_columns(hour=typed)
    return when.with_columns(pl.col("month").dt.to_string("%Y-%m"), pl.col("day").cast(pl.Int8, strict=False))


def _year_and_month(table: Table, cells: pl.DataFrame) -> pl.Series | None:
    name = tidy(table.text(cells["month"])).str.strip_suffix("月")
    named = name.str.head(3).replace_strict(MONTH_NUMBERS, default=None, return_dtype=pl.Float64)
    parts = pl.DataFrame({"year": table.numbers(cells, "year"), "month": name.cast(pl.Float64, strict=False)})
    numbers = [pl.col("year"), pl.col("month").fill_null(named)]
    text = pl.format("{}-{}-1", *(pl.when(part % 1 == 0).then(part).cast(int, strict=False) for part in numbers))
    first_day = parts.select(text.str.to_datetime("%Y-%m-%d", strict=False)).to_series()
    return first_day if first_day.is_not_null().any() else None


def _screen(table: Table, cells: pl.DataFrame, rows: pl.DataFrame, amounts: list[str], unit: str) -> pl.DataFrame:
    amount = pl.col(amounts)
    faults = {
        "unreadable month": pl.col("month").is_null(),
        "month in the future or before 1900": ~pl.col("month").is_between(
            pl.lit(EARLIEST_MONTH), pl.lit(today(EARLIEST_ZONE)[:7])
        ),
        **POSITION_FAULTS,
        f"unreadable {unit}": unusable("effort"),
        "unreadable catch": pl.any_horizontal(~amount.is_finite()),
        f"negative {unit} or catch": (pl.col("effort") < 0) | pl.any_horizontal(amount < 0),
        f"catch without {unit}": (pl.col("effort") == 0) & pl.any_horizontal(amount > 0),
        f"rows of one set give different {unit}": pl.col("effort_differs"),
    }
    if "catch_n" in amounts:
        faults["no species"] = pl.col("species").is_null() & pl.any_horizontal(amount > 0)
    rows = table.screen(cells, rows, faults)
    return table.reading.skip(rows, pl.col("effort") == 0, f"withheld or unfished (no {unit})")


def _lines(table: Table, rows: pl.DataFrame, pairs: dict[str, tuple[str, str]]) -> pl.DataFrame:
    commission = commission_of(table)
    to_centre = commission.to_centre * (commission.cell_degrees or 0)
    rows = rows.with_columns(
        lat=pl.col("lat") + to_centre,
        lon=wrap_longitude(pl.col("lon") + to_centre).round(9),
        effort=pl.col("effort").round(6),
        vessels=pl.col("vessels").fill_nan(None),
        row=ROW,
    )
    kept = [*sets.SLOT, "effort", "sets", "vessels", "fate", "size", "row"]
    lines = pl.concat(
        rows.select(*kept, species=pl.lit(name) if name else "species", catch_n=count, catch_t=weight)
        for name, (count, weight) in pairs.items()
    )
    fish, tonnes = pl.col("catch_n"), pl.col("catch_t")
    # The commissions write 0 for a measure that was not reported.
    lines = lines.drop_nulls("species").with_columns(
        catch_n=pl.when((fish == 0) & (tonnes > 0)).then(None).otherwise(fish),
        catch_t=pl.when((tonnes == 0) & (fish > 0)).then(None).otherwise(tonnes),
    )
    key = [*sets.SLOT, "effort"]
    if "species" in table and "" in pairs:
        none = {name: pl.lit(0 if rows[name].count() else None, pl.Float64) for name in ("catch_n", "catch_t")}
        efforts = rows.select(*kept, species=pl.lit(ANY_SPECIES), **none).unique(key, keep="first")
        lines = pl.concat([lines, efforts.with_columns(fate=pl.lit(""), size=pl.lit(None, pl.String))])
    unlisted = pl.col("sets").first() - pl.len() if "species" in table else pl.lit(0)
    counted = pl.when(fish.count() > 0).then(fish.count() + unlisted.clip(0)).otherwise(0)
    kind = [*key, "species", "fate", "size"]
    is_split = lines.select(pl.struct(kind).hash().is_duplicated()).to_series()
    summed = (
        lines.filter(is_split)
        .group_by(kind)
        .agg(
            pl.col("sets", "vessels").max(),
            pl.col("row").min(),
            sets.sum_or_null("catch_n"),
            sets.sum_or_null("catch_t"),
            counted_sets=pl.min_horizontal(counted, pl.col("sets").first()),
        )
    )
    single = lines.filter(~is_split).with_columns(counted_sets=pl.col("sets") * fish.is_not_null())
    lines = pl.concat([single, summed], how="diagonal_relaxed")
    naming = [name for name in ("day", *sets.WHO, "set") if rows[name].count()]
    about = {
        "provider": commission.name if is_published(table) else PLAIN.name,
        "naming": " ".join(naming),
        "table": table.name,
        "effort_unit": rows["effort_unit"][0],
    }
    return (
        lines.with_columns(pl.lit(text).alias(name) for name, text in about.items())
        .select(*LINE_TYPES)
        .cast(LINE_TYPES)
    )
