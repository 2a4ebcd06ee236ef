"""The served model, and the forecast that it issues."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
import xarray as xr

from fish_assets.geo.box import wrap_longitude
from fish_assets.geo.coast import is_land
from fish_assets.geo.grid import Grid
from fish_assets.geo.netcdf import as_cf, time_axis
from fish_assets.grounds.backtest import LEADS, VALIDATION_MONTHS, fit, served_model, validate
from fish_assets.grounds.classes import class_index
from fish_assets.grounds.forecasters import FORECASTERS, State, levels_of
from fish_assets.grounds.history import History
from fish_assets.grounds.schemas import CLASSES, FORECAST, PROBABILITIES
from fish_assets.learning.scores import ranked_probability_score
from fish_assets.learning.served import Saved
from fish_assets.learning.splits import held_out_from
from fish_assets.periods import shift, steps_between

MIN_PUBLISHED_SHARE = 0.1


@dataclass(frozen=True)
class ServedGrounds(Saved):
    """A fit for each lead, at the age that the catch had when it was made."""

    validation: pl.DataFrame
    states: dict[str, State]

    @classmethod
    def fit(cls, history: History, issue: str, seed: int = 0) -> Self:
        """Choose and fit on all of `history`, which must hold only the catch known in the month of `issue`."""
        newest = history.newest_catch
        validations, states = [], {}
        for lead in LEADS:
            age = steps_between(newest, issue) + lead - 1
            cases = history.cases(age, lead)
            validations.append(validate(cases, age, newest, seed).with_columns(lead=lead))
            states[f"lead{lead}"] = fit(served_model(validations[-1]), cases, newest, seed)
        return cls(pl.concat(validations), states)

    def predict(self, lead: int, cases: pl.DataFrame) -> pl.DataFrame:
        name = served_model(self.validation.filter(lead=lead))
        return FORECASTERS[name].predict(self.states[f"lead{lead}"], cases).with_columns(model=pl.lit(name))

    def against_a_new_fit(self, history: History, issue: str, trained_to: str, seed: int = 0) -> tuple | None:
        """The ranked probability scores of both at lead 1, on months that neither has seen."""
        age = steps_between(history.newest_catch, issue)
        cases = history.cases(age, 1)
        if not (first := held_out_from(cases["month"].unique().sort().to_list(), trained_to)):
            return None
        held, before = cases.filter(pl.col("month") >= first), shift(first, -1)
        name = served_model(validate(cases, age, before, seed))
        predictions = self.predict(1, held), FORECASTERS[name].predict(fit(name, cases, before, seed), held)
        return tuple(ranked_probability_score(made[PROBABILITIES].to_numpy(), levels_of(held)) for made in predictions)


def issue_forecast(model: ServedGrounds, history: History, issue: str, seed: int = 0) -> pl.DataFrame:
    """Every sea cell of `history` for the month of issue and the two after, with the skill at that catch age."""
    newest, fitted = history.newest_catch, model.validation.filter("served")
    at_sea = has_sea(history.lat, history.lon, history.grid.cell_degrees)
    forecasts = []
    for lead in LEADS:
        month = shift(issue, lead - 1)
        age = steps_between(newest, month)
        nearest_lead = fitted.sort((pl.col("catch_age_months") - age).abs(), maintain_order=True)["lead"][0]
        skill = model.validation.filter(catch_age_months=age)
        if skill.is_empty():  # the catch has aged since the fit
            skill = validate(history.cases(age, lead), age, newest, seed)
        accuracy = dict(skill["model", "accuracy"].rows())
        cases = history.cases(age, lead, [month])
        prediction = model.predict(nearest_lead, cases)
        forecast = (
            cases["month", "lat", "lon"]
            .hstack(prediction)
            .with_columns(
                issue=pl.lit(issue),
                lead=lead,
                unverified=seldom_published(history, month),
                kind=pl.lit("forecast"),
                catch_age_months=age,
                skill_accuracy=accuracy[prediction["model"][0]],
                climatology_accuracy=accuracy["climatology"],
            )
        )
        forecasts.append(FORECAST.conform(forecast.filter(at_sea)))
    return pl.concat(forecasts)


def seldom_published(history: History, month: str) -> np.ndarray:
    """Which cells were seldom published in the last five years, at all or in the three months around `month`."""
    recent = np.arange(history.months.index(history.newest_catch) + 1)[-VALIDATION_MONTHS:]
    in_season = recent[(recent - history.months.index(month) + 1) % 12 <= 2]
    shares = [history.published[rows].sum(axis=0) / max(len(rows), 1) for rows in (recent, in_season)]
    return np.minimum(*shares) < MIN_PUBLISHED_SHARE


def has_sea(lat: np.ndarray, lon: np.ndarray, cell_degrees: float) -> np.ndarray:
    """Whether any of each cell is sea. Misreported positions put some catch far inland."""
    sea = ~is_land(lat, lon)
    north, east = np.reshape(np.meshgrid(*[np.linspace(-0.5, 0.5, 11) * cell_degrees] * 2), (2, -1))
    probes = (lat[~sea, None] + north).ravel(), wrap_longitude(lon[~sea, None] + east).ravel()
    sea[~sea] = ~is_land(*probes).reshape(-1, len(north)).all(axis=1)
    return sea


def forecast_as_cf(forecast: pl.DataFrame, grid: Grid, title: str) -> xr.Dataset:
    """The forecast on its grid, by the CF conventions. Longitude rises past 180 where the box does."""
    table = forecast.with_columns(predicted=class_index(forecast["predicted"]))
    leads = table.partition_by("lead")
    per_lead = table.unique("lead", keep="first", maintain_order=True)
    descriptions = {column.name: column.description.rstrip(".") for column in FORECAST.columns}
    attributes: dict[str, dict[str, Any]] = {
        "predicted": {"flag_values": np.arange(3, dtype="i1"), "flag_meanings": " ".join(CLASSES)},
        "unverified": {"flag_values": np.arange(2, dtype="i1"), "flag_meanings": "verified unverified"},
        "expected_cpue": {"units": "1e-3"},
        **{name: {"units": "1"} for name in PROBABILITIES},
    }
    months = np.array(per_lead["month"].to_list(), "datetime64[M]")
    bounds = np.column_stack([months, months + 1]).astype("datetime64[s]")
    dataset = xr.Dataset(
        time_axis(bounds[:, 0], bounds, "Start of the month forecast") | grid.cf_cells(),
        coords={
            "lead": (
                "time",
                per_lead["lead"].to_numpy().astype("i4"),
                {"long_name": "Months ahead; 1 is the month of issue"},
            ),
            "forecast_reference_time": (
                (),
                np.datetime64(table["issue"][0], "s"),
                {"standard_name": "forecast_reference_time"},
            ),
        },
        attrs={"title": title, "kind": "forecast"},
    )
    for name, more in attributes.items():
        planes = [grid.paint(*(rows[column].to_numpy() for column in ("lat", "lon", name))) for rows in leads]
        encoding = {"dtype": "i1", "_FillValue": -1} if "flag_values" in more else {"dtype": "f4"}
        dataset[name] = xr.Variable(("time", "lat", "lon"), planes, {"long_name": descriptions[name], **more}, encoding)
    for name in ("catch_age_months", "skill_accuracy", "climatology_accuracy"):
        dataset[name] = ("time", per_lead[name].to_numpy().astype("f4"), {"long_name": descriptions[name]})
    dataset["forecast_reference_time"].encoding = dataset["time"].encoding
    return as_cf(dataset)


def forecast_picture(forecast: pl.DataFrame, grid: Grid) -> bytes:
    from fish_assets.report.pictures import map_picture

    first = forecast.filter(lead=1)
    plane = grid.paint(*(first[column].to_numpy() for column in ("lat", "lon", "expected_cpue")))
    return map_picture(plane, grid, f"Expected catch rate in {first['month'].min()!s}")
