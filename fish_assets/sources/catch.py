"""Longline catch and effort: WCPFC's and IATTC's public files, and plain tables.

A reader gives catch records at the file's own grain. `merge_catch` sums them to cells and months.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from fish_assets.errors import UserError
from fish_assets.geo.box import cell_centre, wrap_longitude
from fish_assets.periods import EARLIEST_ZONE, today
from fish_assets.project.grounds import CatchSource
from fish_assets.sources.numbers import tidy
from fish_assets.sources.reading import POSITION_FAULTS, ROW, Reading, unusable
from fish_assets.sources.table import LAT, LON, Field, Table, open_tables
from fish_assets.sources.times import MONTH_NUMBERS

COMMISSION_CELL_DEGREES = 5
EARLIEST_MONTH = "1900-01"
_HOOK_UNITS = {"n": 1, "number": 1, "hundreds": 100, "100s": 100, "x100": 100}
_HOOK_UNITS |= {"thousands": 1000, "1000s": 1000, "000s": 1000, "x1000": 1000, "1000": 1000, "千钩": 1000}
_TONNES = {"t": 1, "mt": 1, "tonnes": 1, "吨": 1, "kg": 0.001, "千克": 0.001, "公斤": 0.001}
FIELDS = (
    Field("year", "yy yr 年 年份"),
    Field("month", "mm mon year_month 月 月份 年月"),
    Field("day", "dd 日"),
    Field("date", "time set_date fishing_date 日期 时间 作业日期"),
    Field("lat", f"lat5 latc5 {LAT.aliases}", LAT.units),
    Field("lon", f"lon5 lonc5 {LON.aliases}", LON.units),
    Field("hooks", "hhooks n_hooks num_hooks number_of_hooks hooks_set 钩数 下钩数 钓钩数", _HOOK_UNITS),
    Field("species", "species_code sp_code 鱼种 种类"),
    Field("fleet", "flag flag_id 船旗"),
    Field("vessel", "vessel_id vessel_name 渔船ID 船名"),
    Field("catch_n", "catch_number catch_no number n_fish fish count 尾数 渔获尾数"),
    Field("catch_t", "tonnes catch_mt catch_tonnes catch_kg weight_t weight_kg 产量 渔获量", _TONNES),
)
# Wide tables have a pair of columns for each species: ALB_N and ALB_C at WCPFC, ALBn and ALBmt at IATTC.
_SPECIES_HEADER = re.compile(r"([a-z]{3})(n|c|mt)")
_STRATUM = ["month", "provider", "stratum", "lat", "lon", "species"]


def read_catch(path: Path, reading: Reading, source: CatchSource) -> Iterator[pl.DataFrame]:
    """Catch records, summed within each stratum: a place and date, and a fleet or vessel where given."""
    tables = {
        table.name: _read_table(table, source, reading)
        for table in open_tables(path, FIELDS, ("lat", "lon", "hooks"), source, reading)
    }
    if records := [frame.with_columns(table=pl.lit(name)) for name, frame in tables.items() if frame is not None]:
        yield _combine_tables(pl.concat(records))


def _provider(table: Table) -> str:
    if "latc5" in table.keys:
        return "IATTC"
    return "WCPFC" if "lat5" in table.keys else "plain"


def _bind_catch_columns(table: Table) -> list[str]:
    """Bind "ALB.n" and "ALB.t" for each species of a wide table, and return the species."""
    if "hhooks" in table.keys and "hooks" not in table.source.columns:
        table.factors["hooks"] = 100
    if "catch_t" in table and table.keys[table.places["catch_t"]].endswith("kg"):
        table.factors["catch_t"] = 0.001
    table.describe()
    if "catch_n" in table or "catch_t" in table:
        return []
    species: dict[str, None] = {}
    for place, key in enumerate(table.keys):
        if (match := _SPECIES_HEADER.fullmatch(key)) and place not in table.places.values():
            species[match[1].upper()] = None
            table.bind(f"{match[1].upper()}.{'n' if match[2] == 'n' else 't'}", key)
    if not species:
        table.require("catch_n")
    table.reading.note(f"species, with a column each for fish and tonnes: {', '.join(species)}")
    return list(species)


def _read_table(table: Table, source: CatchSource, reading: Reading) -> pl.DataFrame | None:
    provider = _provider(table)
    if "month" not in table and "date" not in table:
        if "year" in table:
            grain = "quarter" if {"qq", "qtr", "quarter"} & set(table.keys) else "year"
            raise UserError(f"{table.name} is by {grain}, not monthly. Use the provider's file by month.")
        table.require("month")
    if provider != "plain" and source.cell_degrees % COMMISSION_CELL_DEGREES:
        raise reading.ask_for("cell_degrees = 5", f"{table.name} has {provider}'s 5 degree cells")
    reading.note(
        {
            "WCPFC": "WCPFC layout: positions are south-west corners of 5 degree cells",
            "IATTC": "IATTC layout: positions are centres of 5 degree cells, and flags are summed",
            "plain": f"plain table: rows are summed over the {source.cell_degrees:g} degree cell that holds them",
        }[provider]
    )
    species = _bind_catch_columns(table)
    batches = list(table.batches(whole_rows=True))
    if not batches:
        return None
    cells = pl.concat(batches, how="vertical_relaxed")
    amounts = [name for name in table.places if name.endswith((".n", ".t")) or name in ("catch_n", "catch_t")]
    labels = [table.text(cells[name]) for name in ("day", "fleet", "vessel") if name in table]
    month, when = _months(table, cells)
    rows = pl.DataFrame(
        [cells[ROW], table.degrees(cells["lat"]), table.degrees(cells["lon"]), month]
        + [table.numbers(cells, name) for name in ("hooks", *amounts)]
    ).with_columns(
        stratum=pl.concat_str([when, *labels], separator="|", ignore_nulls=True),
        species=table.text(cells["species"]).str.normalize("NFKC").str.to_uppercase()
        if "species" in table
        else pl.lit(source.species),
        repeated=~cells.select(pl.struct(pl.exclude(ROW)).is_first_distinct()).to_series(),
    )
    amount = pl.col(amounts)
    faults = {
        "unreadable month": pl.col("month").is_null(),
        "month in the future or before 1900": ~pl.col("month").is_between(
            pl.lit(EARLIEST_MONTH), pl.lit(today(EARLIEST_ZONE)[:7])
        ),
        **POSITION_FAULTS,
        "unreadable hooks": unusable("hooks"),
        "unreadable catch": pl.any_horizontal(~amount.is_finite()),
        "negative hooks or catch": (pl.col("hooks") < 0) | pl.any_horizontal(amount < 0),
        "catch without hooks": (pl.col("hooks") == 0) & pl.any_horizontal(amount > 0),
        "no species": pl.col("species").is_null(),
    }
    rows = reading.screen(table.name, rows, faults)
    rows = reading.skip(rows, pl.col("hooks") == 0, "withheld or unfished (no hooks)")
    rows = reading.skip(rows, pl.col("repeated"), "exact repeats of an earlier row")

    def amount_in(name: str) -> pl.Expr:
        return pl.col(name) if name in amounts else pl.lit(None, pl.Float64)

    to_centre = COMMISSION_CELL_DEGREES / 2 if provider == "WCPFC" else 0
    rows = rows.with_columns(
        lat=pl.col("lat") + to_centre,
        lon=wrap_longitude(pl.col("lon") + to_centre),
        hooks=pl.col("hooks").round(6),
        provider=pl.lit(provider),
    )
    pairs = {name: (f"{name}.n", f"{name}.t") for name in species} or {"": ("catch_n", "catch_t")}
    return pl.concat(
        rows.with_columns(species=pl.lit(name) if name else "species").select(
            *_STRATUM, "hooks", catch_n=amount_in(fish), catch_t=amount_in(tonnes)
        )
        for name, (fish, tonnes) in pairs.items()
    )


def _months(table: Table, cells: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
    """Each row's month, and its day where the file gives a date."""
    if "year" in table and "month" in table:
        name = tidy(table.text(cells["month"])).str.strip_suffix("月")
        named = name.str.head(3).replace_strict(MONTH_NUMBERS, default=None, return_dtype=pl.Float64)
        parts = pl.DataFrame({"year": table.numbers(cells, "year"), "month": name.cast(pl.Float64, strict=False)})
        whole = [pl.col("year"), pl.col("month").fill_null(named)]
        text = pl.format("{}-{}-1", *(pl.when(part % 1 == 0).then(part).cast(int, strict=False) for part in whole))
        first_day = parts.select(text.str.to_datetime("%Y-%m-%d", strict=False)).to_series()
        if first_day.is_not_null().any():
            day = table.times(cells["date"])["clock"] if "date" in table else first_day
            return first_day.dt.to_string("%Y-%m").alias("month"), day.dt.to_string("%d")
    clock = table.times(cells["date" if "date" in table else "month"])["clock"]
    return clock.dt.to_string("%Y-%m").alias("month"), clock.dt.to_string("%d")


def _sum_or_null(name: str) -> pl.Expr:
    return pl.when(pl.col(name).is_not_null().any()).then(pl.col(name).sum().round(6))


def _combine_tables(records: pl.DataFrame) -> pl.DataFrame:
    fish, tonnes, hooks = pl.col("catch_n"), pl.col("catch_t"), pl.col("hooks")
    # IATTC gives each row twice: fish counts as reported in the Num file, and full weights in the Mt file.
    is_iattc = pl.col("provider") == "IATTC"
    name = pl.col("table").str.to_lowercase()
    iattc = (
        records.filter(is_iattc)
        .group_by(_STRATUM)
        .agg(
            hooks.first(),
            fish.sort_by(name.str.contains(r"num\.\w+$")).last(),
            tonnes.sort_by(name.str.contains(r"mt\.\w+$")).last(),
            pl.col("table").first(),
        )
    )
    # Both commissions write 0 for a measure that was not reported.
    records = pl.concat([records.remove(is_iattc), iattc]).with_columns(
        catch_n=pl.when((fish == 0) & (tonnes > 0)).then(None).otherwise(fish),
        catch_t=pl.when((tonnes == 0) & (fish > 0)).then(None).otherwise(tonnes),
    )
    strata = records.group_by("table", *_STRATUM, maintain_order=True).agg(
        hooks.sum(),
        _sum_or_null("catch_n"),
        _sum_or_null("catch_t"),
        hooks_counted=hooks.filter(fish.is_not_null()).sum(),
    )
    return strata.unique(_STRATUM, keep="last", maintain_order=True).drop("table")


def merge_catch(records: pl.DataFrame, cell_degrees: float) -> tuple[pl.DataFrame, int]:
    """One row per cell, month and species, and the number of strata on which files disagreed.

    `records` are in the order of their files. Where two files hold the same stratum, or two providers the
    same cell, the later one stands: they describe the same fishing, so they are never added.
    """
    latest = records.unique(_STRATUM, keep="last", maintain_order=True)
    revised = records.n_unique() - latest.height
    cell = ["month", "lat", "lon", "species"]
    cells = (
        latest.with_columns(
            lat=cell_centre(pl.col("lat").clip(upper_bound=90 - 1e-6), cell_degrees).round(6),
            lon=cell_centre(pl.col("lon"), cell_degrees).round(6),
        )
        .group_by(*cell, "provider", maintain_order=True)
        .agg(
            pl.col("hooks").sum().round(6),
            _sum_or_null("catch_n"),
            _sum_or_null("catch_t"),
            pl.col("hooks_counted").sum().round(6),
        )
    )
    return cells.unique(cell, keep="last").drop("provider").sort(cell), revised
