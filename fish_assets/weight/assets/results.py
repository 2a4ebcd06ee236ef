"""Each pen's monthly weight, and the results of `weight`."""

from typing import TYPE_CHECKING, Annotated

import polars as pl

from fish_assets.engine.asset import Output, all_parts, asset, every
from fish_assets.engine.settings import AssetSettings, In, has
from fish_assets.engine.step import Step
from fish_assets.frames import read_table
from fish_assets.learning.cards import read_card
from fish_assets.periods import shift, span
from fish_assets.quality.schema import SCORES, Rule
from fish_assets.report.exports import Labels
from fish_assets.weight import schemas
from fish_assets.weight.assets.fish import (
    PenSettings,
    clean_fish,
    count_files,
    fish_months,
    pen_names,
    raw_fish,
    undated_fish,
)
from fish_assets.weight.assets.models import TRIALS, input_names, weight_model
from fish_assets.weight.comparison import MODELS
from fish_assets.weight.counts import HeadCounts
from fish_assets.weight.pens import pen_among
from fish_assets.weight.scoring import PEN_GROWTH, WITHOUT_OUTLIERS, score_predictions

if TYPE_CHECKING:
    from fish_assets.weight.served import ServedWeight
    from fish_assets.weight.stock import Stock

SET_ASIDE, SAMPLES, WEIGHTS = "set_aside.parquet", "samples.parquet", "weights.parquet"
CURVE_POINTS = 60
GROWTH_DAYS = 21
"""Between samples that are nearer, the change is mostly noise."""
_COUNTED_PENS = every(pen_names, lambda scope, _: scope.records(pen_names) if scope.parts(count_files) else ())
_COUNTS = [all_parts(count_files), _COUNTED_PENS]


class StockSettings(AssetSettings):
    head_count: Annotated[int | dict[str, int] | None, In("weight")]


class PlanSettings(StockSettings):
    grades_g: Annotated[tuple[float, ...], In("weight")]
    harvest_weight_g: Annotated[float | None, In("weight")]


class ResultSettings(PlanSettings, PenSettings, Labels):
    pass


def _served(step: Step) -> "ServedWeight | None":
    from fish_assets.weight.served import ServedWeight

    return step.once("model", lambda: ServedWeight.load(step.folder(weight_model)) if input_names(step) else None)


def _counts(step: Step) -> HeadCounts:
    return step.once("counts", lambda: _read_counts(step))


def _read_counts(step: Step) -> HeadCounts:
    pens, changes = set(step.table(pen_names)["pen"]), []
    for rows in step.source_rows(count_files):
        meant = {name: pen_among(name, pens) for name in rows["pen"].unique()}
        changes.append(rows.with_columns(pl.col("pen").replace(meant)))
    # A row that two files hold is one entry of a log that was exported twice.
    numbered = [rows.with_columns(copy=pl.int_range(pl.len()).over(rows.columns)) for rows in changes]
    return HeadCounts(step.settings.head_count, pl.concat(numbered).unique(maintain_order=True) if changes else None)


def _stock(step: Step, fish: pl.DataFrame) -> "Stock":
    from fish_assets.weight.stock import stock_of

    return stock_of(_served(step), fish, step.table(clean_fish).drop_nulls("outlier_reason"), _counts(step))


@asset(
    "weight",
    schemas.STOCK,
    grain="month",
    keys=fish_months,
    threaded=False,
    needs=[
        every(raw_fish, lambda _, month: span(shift(month, -schemas.MONTHS_BACK), month)),
        every(weight_model),
        every(clean_fish),
        *_COUNTS,
    ],
    may_be_empty=True,
    rules=[
        Rule(
            "extrapolated_share",
            "most fish lie outside the weighed range; weigh a few of them",
            high=0.5,
            blocking=False,
        ),
        Rule("unusable_fish", "some fish have no weight and lack an input, and are left out", high=0, blocking=False),
        Rule(
            "implausible_fish", "some fish have an impossible size or weight; see outliers.csv", high=0, blocking=False
        ),
    ],
)
def stock_weights(step: Step[StockSettings]) -> Output:
    """Each pen's mean weight with its interval, its condition, its growth and its biomass."""
    from fish_assets.weight.stock import with_growth

    def stock_in(month: str) -> "Stock":
        file = step.files(raw_fish).get(month)
        return step.once(
            ("stock", month), lambda: _stock(step, read_table(file) if file else schemas.FISH.dtypes.to_frame())
        )

    now, earlier = stock_in(step.key), [stock_in(month) for month in step.picked(raw_fish) if month < step.key]
    used, measured = now.pens["fish"].to_numpy().sum(), step.measures(raw_fish, "rows").get(step.key, 0)
    measures = {
        "extrapolated_share": now.pens["extrapolated"].to_numpy().sum() / max(used, 1),
        "unusable_fish": measured - used - now.set_aside.height,
        "implausible_fish": now.set_aside.height,
    }
    pens = with_growth(pl.concat(stock.pens for stock in (*earlier, now))).filter(month=step.key)
    return Output(pens, {SET_ASIDE: now.set_aside, SAMPLES: now.samples, WEIGHTS: now.weights}, measures)


def _with_undated(step: Step, undated: pl.DataFrame, name: str) -> pl.DataFrame:
    return pl.concat([undated, *map(read_table, step.files(stock_weights, name).values())])


_STOCK_NEEDS = [*map(every, (clean_fish, weight_model, stock_weights, undated_fish)), *_COUNTS]


@asset("weight", schemas.HARVEST, when=has("weight"), needs=_STOCK_NEEDS, may_be_empty=True)
def harvest_plan(step: Step[PlanSettings]) -> Output:
    """When each pen reaches harvest weight, its weight and biomass on the way, and its grades today."""
    from fish_assets.weight.grades import by_grade
    from fish_assets.weight.harvest import look_ahead
    from fish_assets.weight.stock import standing_stock, with_growth, without_emptied

    undated = _stock(step, step.table(undated_fish))
    samples, weights = (
        with_growth(_with_undated(step, undated.samples, SAMPLES), GROWTH_DAYS),
        _with_undated(step, undated.weights, WEIGHTS),
    )
    if (is_placed := samples["pen"].is_not_null() | samples["date"].is_not_null()).any():
        samples = samples.filter(is_placed)  # the rest only taught the model
    standing = without_emptied(standing_stock(samples), counts := _counts(step))
    ahead = look_ahead(samples, standing, counts, step.settings.harvest_weight_g)
    tables = {
        "samples": samples.select("pen", "date", "species", pl.exclude("pen", "date", "species")),
        "standing": standing,
        "weights": weights.drop("error", "head_count"),
        "grades": by_grade(standing, weights, step.settings.grades_g),
        "growth": ahead.growth,
        "growth_tests": ahead.tests,
    }
    return Output(ahead.harvest, {f"{name}.parquet": table for name, table in tables.items()})


def _model_tables(step: Step, served: "ServedWeight | None") -> dict[str, pl.DataFrame]:
    tried = {model: trial for model, trial in TRIALS.items() if step.picked(trial)}
    cards = {model: read_card(step.folder(tried[model])) for model in MODELS if served and model in tried}
    fitted: list[tuple] = [("auto", "exponent_beyond", served.law.exponent)] if served else []
    fitted += [(model, *parameter) for model, card in cards.items() for parameter in card["parameters"].items()]
    rounds = [(model, *point) for model, card in cards.items() for point in enumerate(card["convergence"])]
    return {
        "test_predictions": pl.concat(map(step.table, tried.values())),
        "parameters": pl.DataFrame(fitted, {"model": pl.String, "parameter": pl.String, "value": float}, orient="row"),
        "convergence": pl.DataFrame(rounds, {"model": pl.String, "round": pl.Int64, "cv_mse": float}, orient="row"),
    }


@asset(
    "weight",
    SCORES,
    exports="weight",
    when=has("weight"),
    may_be_empty=True,
    needs=[*map(every, (*TRIALS.values(), harvest_plan)), *_STOCK_NEEDS],
)
def weight_results(step: Step[ResultSettings]) -> Output:
    """Each pen's weights, grades and harvest date, the outliers and the scores, as the files that a user takes away."""
    from fish_assets.weight.stock import refuse_unknown_pens

    served, fish, undated = _served(step), step.table(clean_fish), _stock(step, step.table(undated_fish))
    stock, flagged = pl.concat([undated.pens, step.table(stock_weights)]), fish.drop_nulls("outlier_reason")
    if step.has_all(stock_weights):
        refuse_unknown_pens(step.settings.pens, stock, "weight.head_count")
        refuse_unknown_pens((pen for rows in step.source_rows(count_files) for pen in rows["pen"]), stock, "[counts]")
    set_aside, tables = _with_undated(step, undated.set_aside, SET_ASIDE), _model_tables(step, served)
    tables |= {
        name: step.table(harvest_plan, f"{name}.parquet")
        for name in ("samples", "weights", "grades", "growth", "growth_tests")
    }
    tested = tables["test_predictions"]
    scores = [
        score_predictions(tested),
        score_predictions(tested.join(flagged, ["file", "row"], "anti", maintain_order="left"), WITHOUT_OUTLIERS),
        score_predictions(tables["growth_tests"].with_columns(protocol=pl.lit("backtest")), PEN_GROWTH),
    ]
    tables |= {"scores": pl.concat(scores), "stock": stock, "harvest": step.table(harvest_plan)}
    tables["outliers"] = pl.concat([flagged, set_aside]).drop("head_count")
    files = step.settings.csv_files(**tables)
    tables |= {"fish": fish, "standing": step.table(harvest_plan, "standing.parquet")}
    tables["curve"] = served.along_size(fish, CURVE_POINTS) if served else fish.clear()
    files |= {f"{name}.parquet": table for name, table in tables.items() if name != "weights"}
    measures = {"fish_in_pens": stock["fish"].sum(), "implausible_fish": set_aside.height}
    return Output(tables["scores"], files, measures, summary={"inputs": input_names(step)})
