"""Find the sets among a table's rows, so that effort counts once however the catch is listed."""

import polars as pl

from fish_assets.catch.settings import CatchSource
from fish_assets.catch.units import IS_A_SUM
from fish_assets.errors import UserError
from fish_assets.tables.reading import ROW, Reading

MAX_SETS_A_DAY = 20

WHO = ("fleet", "vessel")
SLOT = ("month", "day", *WHO, "set", "lat", "lon")
"""When, who and where. `set` is the trip with the set's id or its hour, where the table has them."""
_ONLY_NUMBERS, _ONLY_WEIGHT = pl.col("numbered") & ~pl.col("weighed"), pl.col("weighed") & ~pl.col("numbered")


def complete_sets(rows: pl.DataFrame) -> pl.DataFrame:
    """Give all rows of a set its date, place and effort, which are often typed on its first row only."""
    who = [*WHO, "trip", "set_id"]
    if gappy := [name for name in (*who, "hour") if 0 < rows[name].count() < rows.height]:
        rows = rows.with_columns(
            pl.col(gappy).forward_fill().over("month", "day", "lat", "lon", "effort", order_by=ROW)
        )
    named = pl.col("set_id").is_not_null()
    if rows.select(named.any()).item():
        rows = _across_midnight(rows, who)
        # Without vessels, only the place tells one boat's set 1 from another's.
        place = [pl.when(pl.col("vessel").is_null()).then(axis).alias(f"own_{axis}") for axis in ("lat", "lon")]
        the_set = [*who, "month", "day", *place]
        first = pl.col("lat", "lon").drop_nulls().first().over(the_set, order_by=ROW)
        rows = rows.with_columns(pl.when(named).then(first).otherwise(pl.col("lat", "lon")))
    rows = rows.with_columns(set=pl.concat_str("trip", pl.coalesce("set_id", "hour"), separator="/", ignore_nulls=True))
    effort = pl.col("effort")
    given = effort.filter(effort > 0)
    is_one_set = named | (pl.col("vessel").is_not_null() & pl.col("day").is_not_null())
    fill = is_one_set & (effort.fill_null(0) == 0)
    # Where a day and place has several sets, a row without effort belongs to the one above it.
    above = pl.when(effort > 0).then(effort).forward_fill().backward_fill().over(SLOT, order_by=ROW)
    return rows.with_columns(
        set=pl.col("set").replace("", None),
        effort=pl.when(fill).then(above.fill_null(effort)).otherwise(effort),
        effort_differs=named & pl.col("vessel").is_not_null() & (given.n_unique().over(SLOT) > 1),
    )


def _across_midnight(rows: pl.DataFrame, who: list[str]) -> pl.DataFrame:
    """A set's fish may come aboard on two dates. That shows only if ids do not start again each day."""
    date = pl.format("{}-{}", "month", "day").str.to_date("%Y-%m-%d", strict=False)
    rows = rows.with_columns(date=date)
    ids = rows.drop_nulls(["set_id", "date"]).group_by(who).agg(days=(pl.col("date").max() - pl.col("date").min()))
    days = ids["days"].dt.total_days()
    if not (days == 1).any() or (days > 1).any() or ((days == 1).all() and not rows["is_fish"].all()):
        return rows.drop("date")
    start = pl.col("month", "day").sort_by("date", nulls_last=True).first().over(who)
    named = pl.col("set_id").is_not_null() & pl.col("vessel").is_not_null()
    return rows.with_columns(pl.when(named).then(start).otherwise(pl.col("month", "day"))).drop("date")


def count_sets(rows: pl.DataFrame, name: str, source: CatchSource, reading: Reading) -> pl.DataFrame:
    """`rows` with `sets`: how many sets share the row's time, place and effort.

    Rows of different species, fates or sizes describe one set, and so do a row of numbers and a row of weights.
    A row that repeats all these is either more of that set's catch, or the next set.
    """
    key = [*SLOT, "effort"]
    line = [*key, "species", "fate", "size"]
    # Without vessels, two rows with one id and no species column are two boats' sets.
    has_id = pl.col("set_id").is_not_null() & (pl.col("vessel").is_not_null() | pl.col("is_listing"))
    is_sum = ~has_id & IS_A_SUM
    is_copy = pl.col("repeated") & (
        pl.col("published") | is_sum | (has_id & ~pl.col("is_fish") & ~_ONLY_WEIGHT) | _pasted(rows)
    )
    rows = reading.skip(rows, is_copy, "exact repeats of an earlier row")
    if not rows.select(pl.struct(key).hash().is_duplicated().any()).item():
        return rows.with_columns(sets=pl.lit(1, pl.Int64))

    paired = pl.min_horizontal(_ONLY_NUMBERS.sum().over(line), _ONLY_WEIGHT.sum().over(line))
    rows = rows.with_columns(repeats=(pl.len().over(line) - paired).cast(pl.Int64))
    repeats = rows.filter(pl.col("repeats") > 1, ~has_id)
    as_parts = source.repeated_rows == "parts" if source.repeated_rows else _are_parts(repeats)
    if repeats.height:
        taken = "parts of one set's catch" if as_parts else "different sets"
        reading.note(f"{name}: rows of the same time, place, effort and species are {taken}")
    is_named = has_id | (pl.col("hour").is_not_null() & pl.col("vessel").is_not_null())
    rows = rows.with_columns(sets=pl.when(is_named | as_parts).then(1).otherwise(pl.col("repeats").max().over(key)))
    crowded = rows.filter(pl.col("vessel").is_not_null(), pl.col("day").is_not_null(), pl.col("sets") > MAX_SETS_A_DAY)
    if crowded.height and not source.repeated_rows:
        raise reading.ask_for(
            'repeated_rows = "parts" if they list the catch of one set, or "sets" if each is a set,',
            f"{name}: row {crowded[ROW][0]} is one of {crowded['sets'][0]} with the same vessel, day, place and effort",
        )
    return rows.drop("repeats")


def with_shares_of_days(rows: pl.DataFrame, name: str) -> pl.DataFrame:
    """Where a logbook has no column of days, a vessel's day is shared among its sets."""
    if rows["vessel"].has_nulls() or rows["day"].has_nulls():
        raise UserError(f"{name} has no column of days. To count them, each row needs its vessel and its date.")
    return rows.with_columns(effort=1 / pl.struct(SLOT).n_unique().over("month", "day", *WHO), sets=pl.lit(1, pl.Int64))


def _pasted(rows: pl.DataFrame) -> pl.Series:
    """A stretch of rows that repeats an earlier stretch, with the catch of several sets, is no coincidence."""
    rows = rows.with_columns(stretch=(pl.col(ROW) - pl.col("first_equal")).rle_id())
    caught = rows.filter("repeated", pl.col("numbered") | pl.col("weighed")).unique(["stretch", *SLOT])
    return rows["stretch"].is_in(caught.filter(pl.len().over("stretch") > 1)["stretch"].implode())


def _are_parts(repeats: pl.DataFrame) -> bool:
    """Nobody lists a part of a set's catch that holds nothing, and a vessel seldom sets twice on one spot."""
    if repeats.is_empty() or not (repeats["numbered"] | repeats["weighed"]).all():
        return False
    if repeats["is_fish"].all():
        return True
    is_located = repeats["vessel"].is_not_null() & repeats["day"].is_not_null()
    lines = repeats.n_unique([*SLOT, "effort", "species", "fate", "size"])
    some_differ = (~repeats["repeated"]).sum() > lines
    return is_located.all() and repeats["itemised"].all() and some_differ


def sum_or_null(name: str) -> pl.Expr:
    return pl.when(pl.col(name).count() > 0).then(pl.col(name).sum().round(6))
