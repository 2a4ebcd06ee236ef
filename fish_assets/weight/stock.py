"""Each pen's mean weight, condition, growth and biomass."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import stats

from fish_assets.errors import UserError
from fish_assets.periods import shift
from fish_assets.settings import suggest
from fish_assets.weight.counts import HeadCounts
from fish_assets.weight.growth import RESTOCKED_BELOW
from fish_assets.weight.outliers import size_reasons, weight_reasons
from fish_assets.weight.pens import pen_among
from fish_assets.weight.schemas import MONTHS_BACK, STOCK
from fish_assets.weight.served import COVERAGE, ServedWeight, Z

STOCK_KEY = ["pen", "species"]
SAME_STOCKING_DAYS, _LEAST_TO_BELIEVE = 92, 5
_BUILDS = (0.6, 1.6)
"""The thinnest and plumpest that a whole pen can be, as multiples of the usual weight for its size."""


def for_batch(model: ServedWeight | None, fish: pl.DataFrame) -> ServedWeight | None:
    """Recalibrated by the batch's weighed fish."""
    weighed = fish.drop_nulls(["weight_g", *model.law.inputs.dimensions]) if model else fish.clear()
    return model.recalibrated(weighed) if model and weighed.height else model


def with_weights(model: ServedWeight | None, fish: pl.DataFrame) -> pl.DataFrame:
    """A weighed fish counts as weighed. Another gets the model's weight and `error`, if it has the model's inputs."""
    is_weighed = pl.col("weight_g").is_not_null()
    fish = fish.with_columns(weighed=is_weighed, error=0.0, extrapolated=False)
    fish = fish.with_columns(weight_low_g=pl.lit(None, pl.Float64), weight_high_g=pl.lit(None, pl.Float64))
    if not model:
        return fish
    unweighed = fish.remove(is_weighed)
    guessed = model.weigh(unweighed).rename({"predicted_weight_g": "weight_g"})
    return pl.concat([fish.filter(is_weighed), unweighed.with_columns(*guessed, error=model.law.noise_sd)])


def summarise(model: ServedWeight | None, fish: pl.DataFrame) -> dict[str, Any]:
    """Of one batch `with_weights`. The interval adds the model's error, by the share of weight that was predicted."""
    if (fish := fish.drop_nulls("weight_g")).is_empty():
        return {"fish": 0, "weighed": 0, "extrapolated": 0}
    weights, unweighed = fish["weight_g"].to_numpy(), fish.remove("weighed")
    mean, cv, half = weights.mean(), np.nan, np.nan
    if fish.height > 1:
        cv = np.sqrt(weights.var(ddof=1) + np.mean((weights * fish["error"].to_numpy()) ** 2)) / mean
        share = unweighed["weight_g"].to_numpy().sum() / weights.sum()
        modelling = share * model.mean_sd(unweighed) if model and unweighed.height else 0
        half = np.hypot(stats.t.ppf(0.5 + COVERAGE / 2, fish.height - 1) * cv / np.sqrt(fish.height), Z * modelling)
    return {
        "fish": fish.height,
        "weighed": fish.height - unweighed.height,
        "extrapolated": fish["extrapolated"].sum(),
        "mean_weight_g": mean,
        "mean_low_g": mean * np.exp(-half),
        "mean_high_g": mean * np.exp(half),
        "cv": cv,
        "condition_factor": fish.select((100 * pl.col("weight_g") / pl.col("length_cm") ** 3).mean()).item(),
    }


def mean_weight(model: ServedWeight, fish: pl.DataFrame) -> dict[str, Any]:
    own = for_batch(model, fish)
    return summarise(own, with_weights(own, fish))


def screened(model: ServedWeight, fish: pl.DataFrame, doubtful_weight: pl.Series) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The fish with only what is believed of each, and the unweighed ones that are set aside, with the reason.

    Where a weight does not fit its measurements, the measurements count, unless it is they that are odd.
    """
    reason = size_reasons(fish, model.law)
    is_odd, is_weighed = reason.is_not_null(), fish["weight_g"].is_not_null()
    believed = fish.with_columns(
        pl.when(~doubtful_weight | is_odd).then("weight_g"),
        pl.when(~(doubtful_weight & is_odd)).then(pl.col(model.law.inputs.dimensions)),
    )
    return believed.filter(is_weighed | ~is_odd), fish.with_columns(reason).filter(is_odd & ~is_weighed)


def standing_stock(samples: pl.DataFrame) -> pl.DataFrame:
    """Each pen's newest sample, if within a year of the farm's. Fish of no pen or date count only if all are so."""
    samples = samples.drop_nulls("mean_weight_g")
    for name in ("pen", "date"):
        samples = samples.drop_nulls(name) if samples[name].count() else samples
    day, unnamed = pl.col("date").fill_null(""), pl.col("species").is_null()
    is_pens_newest = day == day.max().over("pen")
    # A sample that names no species is of the whole pen.
    is_other_species = ~unnamed & ~(unnamed & is_pens_newest).any().over("pen") & (day == day.max().over(STOCK_KEY))
    date = pl.col("date").str.to_date("%Y-%m-%d")
    is_other_species &= ((date.max().over("pen") - date).dt.total_days() <= SAME_STOCKING_DAYS).fill_null(True)
    since = shift(str(samples["month"].max()), -MONTHS_BACK) if samples["month"].count() else ""
    return samples.filter(is_pens_newest | is_other_species, day >= since).sort(STOCK_KEY)


def without_emptied(standing: pl.DataFrame, counts: HeadCounts) -> pl.DataFrame:
    """Without the pens that were emptied between their own newest sample and the farm's."""
    newest = standing.select(pl.col("date").max()).item()
    is_empty = [
        bool(day and heads) and counts.runs_out(pen, newest, (day, heads))
        for pen, day, heads in standing["pen", "date", "head_count"].rows()
    ]
    return standing.remove(pl.Series(is_empty, dtype=pl.Boolean))


def with_biomass(rows: pl.DataFrame) -> pl.DataFrame:
    ends = {"biomass_kg": "mean_weight_g", "biomass_low_kg": "mean_low_g", "biomass_high_kg": "mean_high_g"}
    return rows.with_columns(**{name: pl.col(grams) * pl.col("head_count") / 1000 for name, grams in ends.items()})


class Stock(NamedTuple):
    """Of one month's fish, or of undated ones."""

    pens: pl.DataFrame
    samples: pl.DataFrame
    """The same by day."""
    weights: pl.DataFrame
    set_aside: pl.DataFrame


def _pen_row(model: ServedWeight | None, fish: pl.DataFrame, counts: HeadCounts, is_alone: bool) -> dict[str, Any]:
    days, pen = fish["date"].str.to_date("%Y-%m-%d").to_physical().drop_nulls().to_numpy(), fish["pen"][0]
    middle = str(np.datetime64(round(days.mean()), "D")) if len(days) else None
    heads = fish.drop_nulls("head_count").sort("date")["head_count"].last()
    # A count for the whole pen says nothing of each species in it.
    heads = counts.on(pen, middle) if heads is None and is_alone else heads
    labels = {"month": middle and middle[:7], "date": middle, "pen": pen, "species": fish["species"][0]}
    return labels | {"head_count": heads} | summarise(model, fish)


def pen_weights(model: ServedWeight | None, fish: pl.DataFrame, counts: HeadCounts) -> tuple[pl.DataFrame, ...]:
    """A row for each pen and species, one for each of their days, and one for each fish."""
    months, days, weights = [], [], [with_weights(None, fish.clear())]
    for (pen, _), batch in fish.group_by(STOCK_KEY, maintain_order=True):
        own, is_alone = for_batch(model, batch), fish.filter(pl.col("pen").eq_missing(pen)).height == batch.height
        weights.append(with_weights(own, batch))
        months.append(_pen_row(own, weights[-1], counts, is_alone))
        days += [_pen_row(own, sample, counts, is_alone) for _, sample in weights[-1].group_by("date")]
    tables = (with_biomass(pl.DataFrame(rows, STOCK.dtypes).fill_nan(None)) for rows in (months, days))
    rounded = (table.with_columns(pl.selectors.float().round(3)).sort(*STOCK_KEY, "date") for table in tables)
    return *rounded, pl.concat(weights).sort("file", "row")


def _refuse_other_units(model: ServedWeight, fish: pl.DataFrame) -> None:
    for (file,), unweighed in fish.filter(pl.col("weight_g").is_null()).group_by("file"):
        if doubts := model.unit_doubts(unweighed):
            name, factor = next(iter(doubts.items()))
            raise UserError(
                f"{file}: the {name}s differ {factor:.0f}-fold from those of the weighed fish. "
                "State their unit in the header, or, if they have really grown so, add some weighed fish of their size."
            )


def _doubtful_weights(model: ServedWeight, fish: pl.DataFrame) -> pl.Series:
    """The outliers, unless they are half of a pen's weighed fish and no farther off than a thin or plump pen can be."""
    is_outlier = fish["outlier_reason"].is_not_null()
    if not is_outlier.any():
        return is_outlier
    outliers, builds = fish.filter(is_outlier), np.full(fish.height, np.nan)
    builds[is_outlier.to_numpy()] = outliers["weight_g"].to_numpy() / model.predict(outliers)
    build, weighed = pl.col("build"), pl.col("weight_g").count()
    is_the_pen = (weighed >= _LEAST_TO_BELIEVE) & (2 * build.count() >= weighed) & build.median().is_between(*_BUILDS)
    rows = fish.with_columns(build=pl.Series(builds, nan_to_null=True))
    return is_outlier & ~rows.select(is_the_pen.over(STOCK_KEY)).to_series()


def stock_of(model: ServedWeight | None, fish: pl.DataFrame, outliers: pl.DataFrame, counts: HeadCounts) -> Stock:
    """`outliers` are among the weighed fish. Without a model, all fish are weighed ones."""
    reason = weight_reasons(fish, model.law.inputs.dimensions if model else None)
    believed, set_aside = fish.filter(reason.is_null()), fish.with_columns(reason).drop_nulls("outlier_reason")
    if model:
        _refuse_other_units(model, believed)
        doubtful = outliers.select(*fish.columns, "outlier_reason").unique()
        marked = believed.join(doubtful, fish.columns, "left", nulls_equal=True, maintain_order="left")
        believed, unweighed = screened(model, believed, _doubtful_weights(model, marked))
        set_aside = pl.concat([set_aside, unweighed])
    pens, samples, weights = pen_weights(model, believed, counts)
    return Stock(pens, samples, weights, set_aside)


def refuse_unknown_pens(counted: Iterable[str], stock: pl.DataFrame, setting: str) -> None:
    pens = sorted(set(stock["pen"].drop_nulls()))
    if unknown := sorted(pen for pen in set(counted) if pen_among(pen, pens) not in pens):
        no_pens = "No fish has a pen: add a pen column, or name each sheet or file after its pen."
        hint = suggest(unknown[0], pens) if pens else no_pens
        raise UserError(f"{setting} names the pen '{unknown[0]}', which no fish has. {hint}")


def with_growth(rows: pl.DataFrame, least_days: int = 1) -> pl.DataFrame:
    """Growth since each pen's newest row that is at least so much older, between the mean dates of the two."""
    rows = rows.with_columns(
        day=pl.col("date").str.to_date("%Y-%m-%d").to_physical(), key=pl.struct(STOCK_KEY).rank("dense")
    ).sort("day")
    earlier = rows.drop_nulls(["day", "mean_weight_g"]).select(
        "key", then="day", was="mean_weight_g", day=pl.col("day") + least_days
    )
    both = rows.join_asof(earlier, on="day", by="key", check_sortedness=False)
    weight, days = pl.col("mean_weight_g"), pl.col("day") - pl.col("then")
    was = pl.when(weight >= RESTOCKED_BELOW * pl.col("was")).then("was")
    both = both.with_columns(
        growth_g_per_day=((weight - was) / days).round(3),
        specific_growth_per_day=((weight / was).log() / days).round(5),
    )
    return both.drop("day", "key", "then", "was").sort(*STOCK_KEY, "date")
