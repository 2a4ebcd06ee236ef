"""The grounds models, their tests, and the forecast."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import BeforeValidator

from fish_assets.catch.assets import UNITS_NEEDED, Species, units_of
from fish_assets.cubes import open_cube
from fish_assets.engine.asset import NETWORK_KINDS, TREE_KINDS, Asset, Need, Output, Picker, asset, every, parts
from fish_assets.engine.scope import Scope
from fish_assets.engine.settings import AssetSettings, In
from fish_assets.engine.step import Step
from fish_assets.errors import NotEnoughData, UserError
from fish_assets.grounds import schemas
from fish_assets.grounds.assets.samples import (
    CubeSettings,
    GridSettings,
    HoldoutSettings,
    classed_months,
    cpue,
    ground_samples,
    ocean_on_cells,
    onehot_cubes,
    onehot_ranges,
    training_and_holdout_months,
)
from fish_assets.grounds.backtest import backtest
from fish_assets.grounds.cases import Cases
from fish_assets.grounds.classes import class_index
from fish_assets.grounds.cubes import Codes, scaled_inputs
from fish_assets.grounds.forecast import ServedGrounds, ServedSpecies, forecast_picture, issue_forecast
from fish_assets.grounds.history import CLIMATE, History, Surroundings
from fish_assets.grounds.nowcasts import NOWCASTS, Task
from fish_assets.learning.cards import CARD, ModelSettings, Precision, asked_for, model_card
from fish_assets.learning.promotion import Losses, ServedSettings, served_output
from fish_assets.learning.splits import last_refit
from fish_assets.ocean.assets import climate_files
from fish_assets.periods import shift
from fish_assets.quality.schema import Rule


class ForecastSettings(GridSettings, ModelSettings):
    catch_delay_months: Annotated[int, In("grounds")]
    monthly_delays: Annotated[dict[str, int], In("ocean")]
    climate_files: Annotated[bool, BeforeValidator(bool), In("climate", "files")]
    climate_delay_months: Annotated[int, In("climate", "delay_months")]
    species: Species
    leads: Annotated[int, In("grounds")]


class BacktestSettings(ForecastSettings, HoldoutSettings):
    pass


class NowcastSettings(CubeSettings, HoldoutSettings, ModelSettings):
    optimizer: Annotated[str, In("grounds")]
    max_epochs: Annotated[int, In("grounds")]
    precision: Precision


class ServingSettings(ForecastSettings, ServedSettings):
    pass


class _Calendar(AssetSettings):
    this_month: str
    catch_delay_months: Annotated[int, In("grounds")]
    retrain_every: Annotated[int, In("grounds")]


def _surroundings(step: Step) -> Surroundings:
    delays, climate = dict(step.settings.monthly_delays), {}
    if step.settings.climate_files:
        delays[CLIMATE] = step.settings.climate_delay_months
        climate = {month: value for rows in step.source_rows(climate_files) for month, value in rows.iter_rows()}
    return Surroundings(step.table(ocean_on_cells), delays, climate)


def _histories(step: Step, last_month: str, **options: Any) -> Iterator[tuple[str, History]]:
    samples, surroundings = step.table(ground_samples), _surroundings(step)
    for species in step.settings.species:
        if (own := samples.filter(species=species)).is_empty():
            raise NotEnoughData(f"No month has a catch rate of {species} in three cells of the box.")
        chosen = {name: option(species) if callable(option) else option for name, option in options.items()}
        yield species, History(own, surroundings, step.settings.grid, last_month, **chosen)


def _climate_up_to(months: Picker) -> Need:
    """The index's months up to the last of these."""

    def pick(scope: Scope, key: str) -> list[str]:
        last = max(months(scope, key))
        return [month for month in scope.parts(climate_files) if month <= last]

    return parts(climate_files, pick)


@asset(
    "grounds",
    schemas.TEST_PREDICTIONS,
    trains=True,
    evaluates=True,
    kinds=TREE_KINDS,
    needs=[
        every(ground_samples, classed_months),
        every(ocean_on_cells, lambda scope, _: scope.records(ground_samples)),
        _climate_up_to(classed_months),
    ],
)
def ground_backtest(step: Step[BacktestSettings]) -> Output:
    """Forecasts of the holdout and of every later month by `auto` and the baselines, from what was known then."""
    settings, months = step.settings, step.picked(ground_samples)
    delay, (first, last), tested, validations = settings.catch_delay_months, settings.holdout(months), [], []
    for species, history in _histories(step, months[-1], fit_to=shift(first, 1 - delay - settings.leads)):
        if history.newest_catch < first:
            raise NotEnoughData(
                f"The catch of {species} ends in {history.newest_catch}, before the holdout of {first}. "
                "Take it out of catch.species, or set an earlier grounds.test_from."
            )
        made = backtest(Cases(history), settings.leads, delay, first, last, settings.seed)
        predictions, validation = (table.with_columns(species=pl.lit(species)) for table in made)
        tested.append(predictions)
        validations += validation.to_dicts()
    return Output(pl.concat(tested), {CARD: model_card(step, "auto", validations)})


def _nowcast_asset(model: str) -> Asset:
    @asset(
        "grounds",
        schemas.TEST_PREDICTIONS,
        trains=True,
        evaluates=True,
        compares=True,
        name=f"ground_nowcast_{model}",
        kinds=("scikitlearn",) if model == "naive_bayes" else NETWORK_KINDS,
        description=f"The paper's model `{model}`, trained before the holdout, and its nowcasts of the holdout.",
        when=asked_for(model, "grounds"),
        needs=[
            every(ground_samples, training_and_holdout_months),
            every(onehot_cubes, training_and_holdout_months),
            every(onehot_ranges),
        ],
    )
    def nowcast(step: Step[NowcastSettings]) -> Output:
        if step.picked(onehot_cubes) != step.picked(ground_samples):
            raise NotEnoughData("onehot_cubes is not materialized for every month that ground_samples is.")
        settings, ranges = step.settings, step.table(onehot_ranges)
        samples = settings.of_first_species(step.table(ground_samples))
        codes = Codes.from_cubes(list(map(open_cube, step.cubes(onehot_cubes).values())))
        if len(codes.months) != samples.height:
            raise UserError("onehot_cubes is older than ground_samples. Materialize it first.")
        is_test = samples["month"] >= settings.holdout(step.picked(ground_samples))[0]
        scaled, labels = scaled_inputs(samples, ranges, settings.box), class_index(samples["class"].filter(~is_test))
        device = "cpu" if model == "naive_bayes" else step.use_device()
        made = NOWCASTS[model](Task(codes, scaled, labels, settings.optimizer, settings.max_epochs, settings.seed))
        tested = made.as_test_of(samples.filter(is_test), model)
        tested = tested.with_columns(species=pl.lit(settings.species[0]), cpue_low=None, cpue_high=None)
        scores = {"holdout_accuracy": (tested["predicted"] == tested["observed"]).mean()}
        card = model_card(step, model, scores, device, input_ranges=ranges.to_dicts(), **made.details)
        return Output(
            tested, {CARD: card, **made.files}, scores | {"training_rows": len(labels)}, [f"trained on {device}"]
        )

    return nowcast


nowcasts = [_nowcast_asset(model) for model in NOWCASTS]


def issue_month(scope: Scope) -> str:
    """The month asked for, or else the present one. With `--to`, it is the one after that."""
    calendar = scope.settings(_Calendar)
    if asked := scope.request.issue:
        if asked[:7] > calendar.this_month:
            raise UserError(f"--issue {asked} is in the future.")
        return asked[:7]
    last = scope.request.last
    return min(shift(last[:7], 1), calendar.this_month) if last else calendar.this_month


def _known_catch(scope: Scope, issue: str) -> list[str]:
    months = classed_months(scope)
    newest = shift(issue, -scope.settings(_Calendar).catch_delay_months)
    if newest < months[0]:
        raise NotEnoughData(f"A forecast issued in {issue} sees catch up to {newest}, but it starts in {months[0]}.")
    return [month for month in months if month <= newest]


def _known_ocean(scope: Scope, issue: str) -> list[str]:
    return [month for month in scope.records(ocean_on_cells) if month < issue]


def refit_month(scope: Scope, issue: str) -> str:
    """The month of the fit that serves `issue`. It is never before any catch is known."""
    calendar = scope.settings(_Calendar)
    earliest = shift(_known_catch(scope, issue)[0], calendar.catch_delay_months)
    return max(last_refit(issue, calendar.retrain_every), earliest)


BASELINES_FILE = "baselines.parquet"
_KNOWN_CLIMATE = _climate_up_to(lambda _, issue: [shift(issue, -1)])
_NO_SKILL = "catch of this age has shown no skill, so the forecast is only the usual pattern"
_TOO_SHORT = "the history is too short to validate on with catch of this age, so climatology is served"


@asset(
    "grounds",
    schemas.SKILL,
    grain="month",
    per_issue=True,
    trains=True,
    keys=lambda scope: [refit_month(scope, issue_month(scope))],
    kinds=TREE_KINDS,
    needs=[every(ground_samples, _known_catch), every(ocean_on_cells, _known_ocean), _KNOWN_CLIMATE],
    rules=[Rule("validation_rows", _TOO_SHORT, low=1, blocking=False)],
)
def ground_model(step: Step[ServingSettings]) -> Output:
    """The served model: chosen by rolling validation, then fitted on all that was known in this month."""
    settings, seed = step.settings, step.settings.seed
    histories = dict(enumerate(history for _, history in _histories(step, step.key)))

    def train() -> tuple[Output, dict]:
        models = {
            str(place): ServedGrounds.fit(one, step.key, settings.leads, seed) for place, one in histories.items()
        }
        validation = pl.concat(
            model.validation.with_columns(species=pl.lit(species))
            for species, model in zip(settings.species, models.values(), strict=True)
        )
        output = Output(validation, ServedSpecies(models).files(), {"validation_rows": validation["n"].min()})
        return output, model_card(step, "auto", validation.to_dicts())

    def losses(champion: Path, trained_to: str) -> Losses | None:
        models = ServedSpecies.load(champion).by_species
        pairs = [
            models[str(place)].against_a_new_fit(one, step.key, trained_to, seed) for place, one in histories.items()
        ]
        if not any(pairs):
            return None
        champions, challengers = zip(*filter(None, pairs), strict=True)
        return np.hstack(champions), np.hstack(challengers)

    return served_output(step, step.picked(ground_samples)[-1], train, losses)


@asset(
    "grounds",
    schemas.FORECAST,
    grain="month",
    per_issue=True,
    issued=True,
    keys=lambda scope: [issue_month(scope)],
    needs=[
        every(ground_model, lambda scope, issue: [refit_month(scope, issue)]),
        every(ground_samples, _known_catch),
        every(cpue, _known_catch),
        every(ocean_on_cells, _known_ocean),
        _KNOWN_CLIMATE,
        UNITS_NEEDED,
    ],
    rules=[Rule("leads_with_skill", _NO_SKILL, low=1, blocking=False)],
)
def ground_forecast(step: Step[ForecastSettings]) -> Output:
    """Classes, probabilities and catch rates with their intervals, for the month of issue and those after it."""
    settings, fished, issue = step.settings, step.table(cpue), step.key
    if not step.picked(ground_model):
        raise UserError(f"The ground_model that served {issue} is out of date. Run with --issue {issue}.")
    models = dict(
        zip(settings.species, ServedSpecies.load(step.folder(ground_model)).by_species.values(), strict=False)
    )
    cells = settings.grid.locate(fished["lat"].to_numpy(), fished["lon"].to_numpy())
    last, made = shift(issue, settings.leads - 1), []
    for species, history in _histories(
        step, last, more_cells=cells, constants=lambda name: models[name].filter_constants
    ):
        tables = issue_forecast(models[species], history, issue, settings.seed)
        made.append([table.with_columns(species=pl.lit(species)) for table in tables])
    forecast, baselines = map(pl.concat, zip(*made, strict=True))
    forecast = forecast.with_columns(cpue_unit=pl.lit(str(units_of(step))))
    measures = {
        "unverified_rows": forecast["unverified"].sum(),
        "leads_with_skill": forecast.filter("has_skill")["lead"].n_unique(),
    }
    note = f"for {issue} to {last}, from catch up to {step.picked(ground_samples)[-1]}"
    picture = partial(forecast_picture, forecast, settings.grid)
    return Output(forecast, {BASELINES_FILE: baselines}, measures, [note], picture=picture)
