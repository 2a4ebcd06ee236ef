"""From a table of cells and months to the context, the checked rules, and where the best of them hold."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from fish_assets.geo.box import wrap_longitude
from fish_assets.habitat import rules
from fish_assets.habitat.bands import CATCH, WORDS, in_bands
from fish_assets.habitat.checking import check_rules
from fish_assets.habitat.context import Context
from fish_assets.habitat.lattice import Lattice
from fish_assets.habitat.schemas import RULES
from fish_assets.ocean.settings import MONTHLY_FIELDS

RULES_MAPPED = 3


def context_of(records: pl.DataFrame, bands: pl.DataFrame) -> Context:
    """The formal context: each record as an object, with its bands as attributes."""
    names = records.select(pl.format("{} {} {}", "month", "lat", wrap_longitude(pl.col("lon")))).to_series()
    return Context(names.to_list(), bands["attribute"].to_list(), in_bands(records, bands))


def without_catch(samples: pl.DataFrame, hidden: pl.DataFrame) -> pl.DataFrame:
    """The `hidden` cells and months, as if nobody had fished there."""
    place = ["month", "lat", wrap_longitude(pl.col("lon")).round(6)]
    is_hidden = pl.struct(place).is_in(hidden.select(pl.struct(place)).to_series().implode())
    return samples.with_columns(pl.when(~is_hidden).then(CATCH))


def without_extremes(bands: pl.DataFrame) -> pl.DataFrame:
    """A band's least and greatest value are those of single records."""
    return bands.with_columns(least=None, greatest=None)


def _places(samples: pl.DataFrame, *columns: str) -> np.ndarray:
    return samples.select(pl.struct(columns).rank("dense") - 1).to_series().to_numpy().astype(int)


def checked_rules(
    lattice: Lattice, records: pl.DataFrame, later: pl.DataFrame, bands: pl.DataFrame, seed: int = 0
) -> pl.DataFrame:
    """The rules of the `records`, tried on the `later` months. Those have a row for every cell, fished or not."""
    found = rules.find_rules(lattice, in_bands(records, bands), _places(records, "lat", "lon"), bands)
    cell, month, incidence = _places(later, "lat", "lon"), _places(later, "month"), in_bands(later, bands)
    is_catch, shape = (bands["factor"] == CATCH).to_numpy(), (cell.max(initial=0) + 1, month.max(initial=0) + 1)
    ocean, catch = np.zeros((*shape, bands.height), bool), np.full(shape, -1)
    ocean[cell, month] = incidence & ~is_catch
    catch[cell, month] = incidence @ (is_catch * np.arange(1, bands.height + 1)) - 1
    band_rows = {bands["band"][row]: row for row in rules.catch_bands(bands)}
    named = [(rules.premise_named(rule["conditions"], bands), band_rows[rule["catch_band"]]) for rule in found]
    checks = check_rules(named, rules.premises_of(lattice, bands), ocean, catch, seed)
    table = pl.DataFrame([rule | check for rule, check in zip(found, checks, strict=True)], RULES.dtypes)
    return table.with_columns(pl.selectors.float().round(4))


def best_rules(checked: pl.DataFrame) -> pl.DataFrame:
    """The first few for high catch: confirmed ones if there are any, and never one that failed."""
    high = checked.filter(pl.col("verdict") != "failed", catch_band="high")
    return (high.filter(verdict="confirmed") if "confirmed" in high["verdict"] else high).head(RULES_MAPPED)


def where_rules_hold(samples: pl.DataFrame, best: pl.DataFrame, bands: pl.DataFrame) -> pl.DataFrame:
    """Each cell and month with the rank of the best rule that it meets, and the catch band that it had."""
    incidence = in_bands(samples, bands)

    def first(choices: Sequence[pl.Expr], dtype: type[pl.DataType]) -> pl.Expr:
        return pl.coalesce(*choices, pl.lit(None, dtype)).cast(dtype)

    met = [
        pl.when(pl.Series(rules.meets(incidence, rules.premise_named(conditions, bands)))).then(rank)
        for rank, conditions in best.select("rank", "conditions").iter_rows()
    ]
    had = [
        pl.when(pl.Series(incidence[:, band])).then(pl.lit(bands["band"][band])) for band in rules.catch_bands(bands)
    ]
    lon = wrap_longitude(pl.col("lon"))
    return samples.select("month", "lat", lon, rule_rank=first(met, pl.Int64), observed_band=first(had, pl.String))


def while_the_ocean_lasts(samples: pl.DataFrame, bands: pl.DataFrame) -> pl.DataFrame:
    """Up to the last month of the factor whose record ends first. After that, earlier years only stand in for it."""
    used = (kind for kind in MONTHLY_FIELDS if kind in bands["factor"])
    ends = [
        samples.filter(pl.col(kind).is_not_null(), pl.col(f"{kind}_filled").ne_missing("climatology"))["month"].max()
        for kind in used
    ]
    return samples.filter(pl.col("month") <= min(map(str, filter(None, ends)), default="9999"))


def typical_factors(records: pl.DataFrame, bands: pl.DataFrame) -> list[str]:
    """The ocean factors for which a climatology stands in on most records."""
    used = [kind for kind in MONTHLY_FIELDS if kind in bands["factor"]]
    return [WORDS[kind] for kind in used if 2 * (records[f"{kind}_filled"] == "climatology").sum() > records.height]
