"""Each pen's monthly weight, and the results of `weight`."""

from typing import TYPE_CHECKING, Annotated

import polars as pl

from fish_assets.engine.asset import Output, asset, every
from fish_assets.engine.settings import AssetSettings, In, has
from fish_assets.engine.step import Step
from fish_assets.frames import read_table
from fish_assets.learning.cards import read_card
from fish_assets.periods import shift, span
from fish_assets.quality.schema import SCORES, Rule
from fish_assets.report.exports import Labels
from fish_assets.weight import schemas
from fish_assets.weight.assets.fish import PenSettings, clean_fish, fish_months, raw_fish, undated_fish
from fish_assets.weight.assets.models import TRIALS, input_names, weight_model
from fish_assets.weight.comparison import MODELS
from fish_assets.weight.scoring import score_predictions

if TYPE_CHECKING:
    from fish_assets.weight.served import ServedWeight

SET_ASIDE = "set_aside.parquet"
CURVE_POINTS = 60


class StockSettings(AssetSettings):
    head_count: Annotated[int | dict[str, int] | None, In("weight")]


class ResultSettings(StockSettings, PenSettings, Labels):
    pass


def _served(step: Step) -> "ServedWeight":
    from fish_assets.weight.served import ServedWeight

    return step.once("model", lambda: ServedWeight.load(step.folder(weight_model)))


def _stock(step: Step, fish: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    from fish_assets.weight.stock import stock_of

    outliers = step.table(clean_fish).drop_nulls("outlier_reason")
    return stock_of(_served(step), fish, outliers, step.settings.head_count)


@asset(
    "weight",
    schemas.STOCK,
    grain="month",
    keys=fish_months,
    needs=[
        every(raw_fish, lambda _, month: span(shift(month, -schemas.MONTHS_BACK), month)),
        every(weight_model),
        every(clean_fish),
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
            "implausible_fish", "some unweighed fish have an impossible size; see outliers.csv", high=0, blocking=False
        ),
    ],
)
def stock_weights(step: Step[StockSettings]) -> Output:
    """Each pen's mean weight with its interval, its condition, its growth and its biomass."""
    from fish_assets.weight.stock import with_growth

    def stock_in(month: str) -> tuple[pl.DataFrame, pl.DataFrame]:
        return step.once(("stock", month), lambda: _stock(step, read_table(step.files(raw_fish)[month])))

    if step.key not in step.picked(raw_fish):
        return Output(schemas.STOCK.dtypes.to_frame(), {SET_ASIDE: schemas.CLEAN_FISH.dtypes.to_frame()})
    *earlier, (now, set_aside) = map(stock_in, step.picked(raw_fish))
    used, measured = now["fish"].to_numpy().sum(), step.measures(raw_fish, "rows")[step.key]
    measures = {
        "extrapolated_share": now["extrapolated"].to_numpy().sum() / max(used, 1),
        "unusable_fish": measured - used - set_aside.height,
        "implausible_fish": set_aside.height,
    }
    return Output(
        with_growth(now, pl.concat([now.clear(), *(stock for stock, _ in earlier)])), {SET_ASIDE: set_aside}, measures
    )


@asset(
    "weight",
    SCORES,
    exports="weight",
    when=has("weight"),
    needs=[*map(every, (*TRIALS.values(), clean_fish, weight_model, stock_weights, undated_fish))],
)
def weight_results(step: Step[ResultSettings]) -> Output:
    """Scores, fitted parameters, outliers and each pen's weights, as the files that a user takes away."""
    from fish_assets.weight.stock import refuse_unknown_pens

    tried = {model: trial for model, trial in TRIALS.items() if step.picked(trial)}
    tested, served, fish = pl.concat(map(step.table, tried.values())), _served(step), step.table(clean_fish)
    cards = {model: read_card(step.folder(tried[model])) for model in MODELS if model in tried}
    fitted = [(model, *parameter) for model, card in cards.items() for parameter in card["parameters"].items()]
    fitted.insert(0, ("auto", "exponent_beyond", served.law.exponent))
    rounds = [(model, *point) for model, card in cards.items() for point in enumerate(card["convergence"])]
    undated, set_aside = _stock(step, step.table(undated_fish))
    stock = pl.concat([undated, step.table(stock_weights)])
    if step.has_all(stock_weights):
        refuse_unknown_pens(step.settings.pens, stock)
    outliers = [
        fish.drop_nulls("outlier_reason"),
        set_aside,
        *map(read_table, step.files(stock_weights, SET_ASIDE).values()),
    ]
    tables = {
        "scores": score_predictions(tested),
        "test_predictions": tested,
        "parameters": pl.DataFrame(
            fitted, {"model": pl.String, "parameter": pl.String, "value": pl.Float64}, orient="row"
        ),
        "convergence": pl.DataFrame(
            rounds, {"model": pl.String, "round": pl.Int64, "cv_mse": pl.Float64}, orient="row"
        ),
        "outliers": pl.concat(outliers).drop("head_count"),
        "stock": stock,
    }
    files = step.settings.csv_files(**tables)
    tables |= {"fish": fish, "curve": served.along_size(fish, CURVE_POINTS)}
    files |= {f"{name}.parquet": table for name, table in tables.items()}
    measures = {"fish_in_pens": stock["fish"].sum(), "implausible_fish": tables["outliers"]["weight_g"].null_count()}
    return Output(tables["scores"], files, measures, summary={"inputs": input_names(step)})
