"""Each pen's mean weight, condition, growth and biomass."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy import stats

from fish_assets.errors import UserError
from fish_assets.periods import shift
from fish_assets.settings import suggest
from fish_assets.weight.outliers import size_reasons
from fish_assets.weight.schemas import MONTHS_BACK, STOCK
from fish_assets.weight.served import COVERAGE, ServedWeight, Z

STOCK_KEY = ["pen", "species"]


def mean_weight(model: ServedWeight, fish: pl.DataFrame) -> dict[str, Any]:
    """Of one batch. A weighed fish counts as weighed, and recalibrates the model for the others.

    The interval adds the model's error to that of sampling, in proportion to the weight that was predicted.
    """
    complete = pl.all_horizontal(pl.col(model.law.inputs.dimensions).is_not_null())
    fish = fish.filter(complete | pl.col("weight_g").is_not_null())
    if fish.is_empty():
        return {"fish": 0, "weighed": 0, "extrapolated": 0}
    weighed, unweighed = fish.filter(complete).drop_nulls("weight_g"), fish.filter(pl.col("weight_g").is_null())
    model = model.recalibrated(weighed) if weighed.height else model
    guessed = model.weigh(unweighed)
    fish = pl.concat([fish.drop_nulls("weight_g"), unweighed.with_columns(weight_g=guessed["predicted_weight_g"])])
    weights = fish["weight_g"].to_numpy()
    mean, share = weights.mean(), guessed["predicted_weight_g"].to_numpy().sum() / weights.sum()
    half = np.nan
    if fish.height > 1:
        sampling = np.sqrt((weights.var(ddof=1) / mean**2 + share * model.law.noise_sd**2) / fish.height)
        modelling = share * model.mean_sd(unweighed) if unweighed.height else 0
        half = np.hypot(stats.t.ppf(0.5 + COVERAGE / 2, fish.height - 1) * sampling, Z * modelling)
    return {
        "fish": fish.height,
        "weighed": fish.height - unweighed.height,
        "extrapolated": guessed["extrapolated"].sum(),
        "mean_weight_g": mean,
        "mean_low_g": mean * np.exp(-half),
        "mean_high_g": mean * np.exp(half),
        "condition_factor": fish.select((100 * pl.col("weight_g") / pl.col("length_cm") ** 3).mean()).item(),
    }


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


def standing_stock(stock: pl.DataFrame) -> pl.DataFrame:
    """Each pen's newest sample, if within a year of the farm's. Fish of no pen or date count only if all are so."""
    for name in ("pen", "month"):
        stock = stock.drop_nulls(name) if stock[name].count() else stock
    month, unnamed = pl.col("month").fill_null(""), pl.col("species").is_null()
    is_pens_newest = month == month.max().over("pen")
    # A sample that names no species is of the whole pen.
    is_other_species = ~unnamed & ~(unnamed & is_pens_newest).any().over("pen") & (month == month.max().over(STOCK_KEY))
    since = shift(str(stock["month"].max()), -MONTHS_BACK) if stock["month"].count() else ""
    return stock.filter(is_pens_newest | is_other_species, month >= since).sort(STOCK_KEY)


def pen_weights(
    model: ServedWeight, fish: pl.DataFrame, head_count: int | Mapping[str, int] | None = None
) -> pl.DataFrame:
    """A row for each pen and species of one month's fish, or of undated ones."""
    rows = []
    for (pen, species), sample in fish.group_by(STOCK_KEY):
        days = sample["date"].str.to_date("%Y-%m-%d").to_physical().drop_nulls().to_numpy()
        middle = str(np.datetime64(round(days.mean()), "D")) if len(days) else None
        given = head_count.get(pen) if isinstance(head_count, Mapping) else head_count
        counted = sample.drop_nulls("head_count").sort("date")["head_count"].last()
        rows.append(
            {
                "month": middle and middle[:7],
                "date": middle,
                "pen": pen,
                "species": species,
                "head_count": counted,
                "given": given,
            }
            | mean_weight(model, sample)
        )
    table = pl.DataFrame(rows, {**STOCK.dtypes, "given": pl.Float64}).fill_nan(None)
    # A count for the whole pen says nothing of each species in it.
    table = table.with_columns(pl.col("head_count").fill_null(pl.when(pl.len().over("pen") == 1).then("given")))
    biomass = {
        f"biomass{end}_kg": pl.col(f"mean{end or '_weight'}_g") * pl.col("head_count") / 1000
        for end in ("", "_low", "_high")
    }
    return table.with_columns(**biomass).drop("given").with_columns(pl.selectors.float().round(3)).sort(STOCK_KEY)


def stock_of(
    model: ServedWeight, fish: pl.DataFrame, outliers: pl.DataFrame, head_count: int | Mapping[str, int] | None
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each pen's row, and the unweighed fish that were set aside. `outliers` are among the weighed fish."""
    for (file,), unweighed in fish.filter(pl.col("weight_g").is_null()).group_by("file"):
        if doubts := model.unit_doubts(unweighed):
            name, factor = next(iter(doubts.items()))
            raise UserError(
                f"{file}: the {name}s differ {factor:.0f}-fold from those of the weighed fish. "
                "State their unit in the header, or, if they have really grown so, add some weighed fish of their size."
            )
    doubtful = outliers.select(*fish.columns, "outlier_reason").unique()
    marked = fish.join(doubtful, fish.columns, "left", nulls_equal=True, maintain_order="left")
    believed, set_aside = screened(model, fish, marked["outlier_reason"].is_not_null())
    return pen_weights(model, believed, head_count), set_aside


def refuse_unknown_pens(counted: Sequence[str], stock: pl.DataFrame) -> None:
    pens = sorted(set(stock["pen"].drop_nulls()))
    if unknown := sorted(set(counted) - set(pens)):
        no_pens = "No fish has a pen: add a pen column, or name each sheet or file after its pen."
        hint = suggest(unknown[0], pens) if pens else no_pens
        raise UserError(f"weight.head_count names the pen '{unknown[0]}', which no fish has. {hint}")


def with_growth(now: pl.DataFrame, earlier: pl.DataFrame) -> pl.DataFrame:
    """Growth since each pen's newest row in `earlier`, between the mean dates of the two samples."""
    before = earlier.drop_nulls("mean_weight_g").sort("date").unique(STOCK_KEY, keep="last")
    both = now.join(
        before.select(*STOCK_KEY, then="date", was="mean_weight_g"),
        STOCK_KEY,
        "left",
        nulls_equal=True,
        maintain_order="left",
    )
    days = (pl.col("date").str.to_date("%Y-%m-%d") - pl.col("then").str.to_date("%Y-%m-%d")).dt.total_days()
    return both.with_columns(
        growth_g_per_day=((pl.col("mean_weight_g") - pl.col("was")) / days).round(3),
        specific_growth_per_day=((pl.col("mean_weight_g") / pl.col("was")).log() / days).round(5),
    ).drop("then", "was")
