"""The served model, and the forecast that it issues."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from fish_assets.geo.box import wrap_longitude
from fish_assets.geo.coast import is_land
from fish_assets.geo.grid import Grid
from fish_assets.grounds.backtest import VALIDATION_MONTHS, fit, lead_groups, served_models, validate
from fish_assets.grounds.cases import STAGES, Cases
from fish_assets.grounds.forecasters import BASELINES, FORECASTERS, State, levels_of
from fish_assets.grounds.history import History
from fish_assets.grounds.kalman import Component, Constants
from fish_assets.grounds.schemas import PROBABILITIES
from fish_assets.learning.scores import ranked_probability_score
from fish_assets.learning.served import Saved
from fish_assets.learning.splits import held_out_from
from fish_assets.periods import shift, steps_between

MIN_FISHED_SHARE, _LAKE_SHARE = 0.1, 0.5


@dataclass(frozen=True)
class ServedGrounds(Saved):
    """One species' fits, at the age that the catch had when they were made."""

    validation: pl.DataFrame
    states: dict[str, State]
    """By the model and the first lead of its group."""
    constants: list

    @classmethod
    def fit(cls, history: History, issue: str, leads: int, seed: int = 0) -> Self:
        """Choose and fit on all of `history`, which must hold only the catch known in the month of `issue`."""
        newest, known, validations, states = history.newest_catch, Cases(history), [], {}
        for group in lead_groups(leads):
            cases = known.for_leads(steps_between(newest, issue), group)
            validations.append(validate(cases, newest, seed))
            for model in dict.fromkeys([*BASELINES, *served_models(validations[-1]).values()]):
                states[f"{model}_{group[0]}"] = fit(model, cases, newest, seed)
        return cls(pl.concat(validations), states, list(history.constants))

    @property
    def filter_constants(self) -> Constants:
        components, *noises = self.constants
        return Constants(tuple(Component(*one) for one in components), *noises)

    def predict(self, lead: int, cases: pl.DataFrame, model: str | None = None) -> pl.DataFrame:
        name = model or served_models(self.validation)[lead]
        prediction = FORECASTERS[name].predict(self.states[f"{name}_{min(lead, 2)}"], cases)
        return cases["lead", "month", "lat", "lon"].hstack(prediction).with_columns(model=pl.lit(name))

    def against_a_new_fit(self, history: History, issue: str, trained_to: str, seed: int = 0) -> tuple | None:
        """The ranked probability scores of both at lead 1, on months that neither has seen."""
        cases = Cases(history).at(steps_between(history.newest_catch, issue), 1)
        if not (first := held_out_from(cases["month"].unique().sort().to_list(), trained_to)):
            return None
        held, before = cases.filter(pl.col("month") >= first), shift(first, -1)
        name = served_models(validate(cases, before, seed))[1]
        predictions = self.predict(1, held), FORECASTERS[name].predict(fit(name, cases, before, seed), held)
        return tuple(ranked_probability_score(made[PROBABILITIES].to_numpy(), levels_of(held)) for made in predictions)


@dataclass(frozen=True)
class ServedSpecies(Saved):
    by_species: dict[str, ServedGrounds]
    """By the species' place in the project's list, since a name might not do in a file's name."""


def _in_parts(forecast: pl.DataFrame, cases: pl.DataFrame, model: str) -> pl.DataFrame:
    """The expected rate as the sum of the cell's long-run rate, the season, the trend and a recent anomaly."""
    lasting, in_season, with_trend = (cases[name].cast(float) for name in STAGES)
    if model == "climatology":  # which is what is usual
        in_season = with_trend = forecast["expected_cpue"]
    return forecast.with_columns(
        usual_cpue=in_season,
        part_usual=lasting,
        part_season=in_season - lasting,
        part_trend=with_trend - in_season,
        part_anomaly=forecast["expected_cpue"] - with_trend,
    )


def issue_forecast(
    model: ServedGrounds, history: History, issue: str, seed: int = 0
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Every sea cell of `history` at each lead, with the skill at that catch age. And the same by the baselines."""
    newest, known, skill = history.newest_catch, Cases(history), model.validation
    first_age, fitted = steps_between(newest, issue), skill.filter("served")
    if fitted["catch_age_months"][0] != first_age:  # the catch has aged since the fit
        groups = lead_groups(fitted.height)
        skill = pl.concat(validate(known.for_leads(first_age, group), newest, seed) for group in groups)
    at_sea = _is_water(history)
    forecasts, baselines = [], []
    for lead in fitted["lead"]:
        month, age = shift(issue, lead - 1), first_age + lead - 1
        nearest_lead = fitted.sort((pl.col("catch_age_months") - age).abs(), maintain_order=True)["lead"][0]
        cases = known.at(age, lead, [month])
        prediction = model.predict(nearest_lead, cases)
        name, accuracy = prediction["model"][0], dict(skill.filter(lead=lead)["model", "accuracy"].rows())
        if not (has_skill := (accuracy[name] or 0) > (accuracy["climatology"] or 0)):
            name, prediction = "climatology", model.predict(nearest_lead, cases, "climatology")
        forecast = _in_parts(prediction, cases, name).with_columns(
            unverified=seldom_fished(history, month),
            catch_age_months=age,
            skill_accuracy=pl.lit(accuracy[name], pl.Float64),
            climatology_accuracy=pl.lit(accuracy["climatology"], pl.Float64),
            has_skill=has_skill,
        )
        forecasts.append(forecast.filter(at_sea))
        baselines += [model.predict(nearest_lead, cases, baseline).filter(at_sea) for baseline in BASELINES]
    issued = {"issue": pl.lit(issue), "kind": pl.lit("forecast")}
    return pl.concat(forecasts).with_columns(**issued), pl.concat(baselines).with_columns(**issued)


def seldom_fished(history: History, month: str) -> np.ndarray:
    """Which cells seldom had a catch rate in the last five years, at all or in the three months around `month`."""
    recent = np.arange(history.months.index(history.newest_catch) + 1)[-VALIDATION_MONTHS:]
    in_season = recent[(recent - history.months.index(month) + 1) % 12 <= 2]
    shares = [history.observed[rows].sum(axis=0) / max(len(rows), 1) for rows in (recent, in_season)]
    return np.minimum(*shares) < MIN_FISHED_SHARE


def _is_water(history: History) -> np.ndarray:
    """The coastline knows no lakes, but no cell on land is fished month after month."""
    fished = history.observed[history.observed.any(axis=1)]
    sea = has_sea(history.lat, history.lon, history.grid.cell_degrees)
    return sea | ~sea.any() | (fished.mean(axis=0) >= _LAKE_SHARE)


def has_sea(lat: np.ndarray, lon: np.ndarray, cell_degrees: float) -> np.ndarray:
    """Whether any of each cell is sea. Misreported positions put some catch far inland."""
    sea = ~is_land(lat, lon)
    north, east = np.reshape(np.meshgrid(*[np.linspace(-0.5, 0.5, 11) * cell_degrees] * 2), (2, -1))
    probes = (lat[~sea, None] + north).ravel(), wrap_longitude(lon[~sea, None] + east).ravel()
    sea[~sea] = ~is_land(*probes).reshape(-1, len(north)).all(axis=1)
    return sea


def forecast_picture(forecast: pl.DataFrame, grid: Grid) -> bytes:
    from fish_assets.report.pictures import map_picture

    first = forecast.filter(lead=1, species=forecast["species"][0])
    plane = grid.paint(*(first[column].to_numpy() for column in ("lat", "lon", "expected_cpue")))
    return map_picture(plane, grid, "{species} in {month}: {cpue_unit}".format(**first.row(0, named=True)))
