"""The served model, and the forecast that it issues."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from fish_assets.geo.box import wrap_longitude
from fish_assets.geo.coast import is_land
from fish_assets.geo.grid import Grid
from fish_assets.grounds.backtest import LEADS, VALIDATION_MONTHS, fit, served_model, validate
from fish_assets.grounds.classes import class_index
from fish_assets.grounds.forecasters import FORECASTERS, State
from fish_assets.grounds.history import History
from fish_assets.grounds.schemas import CLASSES, FORECAST, PROBABILITIES
from fish_assets.learning.metrics import ranked_probability_score
from fish_assets.periods import shift, steps_between

MIN_PUBLISHED_SHARE = 0.1


@dataclass(frozen=True)
class ServedModel:
    """A fit for each lead, at the age that the catch had when it was made."""

    validation: pd.DataFrame
    states: dict[int, State]

    def files(self) -> dict[str, Any]:
        """Trees go in files of their own, which XGBoost loads as they are."""
        files: dict[str, Any] = {}
        for lead, state in self.states.items():
            files[f"lead{lead}.json"] = {name: value for name, value in state.items() if name != "trees"}
            if "trees" in state:
                files[f"lead{lead}.xgboost.json"] = state["trees"]
        return files

    @classmethod
    def load(cls, folder: Path, validation: pd.DataFrame) -> Self:
        states = {lead: json.loads((folder / f"lead{lead}.json").read_text()) for lead in LEADS}
        for lead, state in states.items():
            if (trees := folder / f"lead{lead}.xgboost.json").exists():
                state["trees"] = trees.read_text()
        return cls(validation, states)


def _newest_catch(history: History) -> str:
    return history.months[history.published.any(axis=1)][-1]


def fit_served_model(history: History, issue: str, seed: int = 0) -> ServedModel:
    """Choose and fit on all of `history`, which must hold only the catch known at `issue`."""
    newest = _newest_catch(history)
    validations, states = [], {}
    for lead in LEADS:
        age = steps_between(newest, issue) + lead - 1
        cases = history.cases(age, lead)
        validations.append(validate(cases, age, newest, seed).assign(lead=lead))
        states[lead] = fit(served_model(validations[-1]), cases, newest, seed)
    return ServedModel(pd.concat(validations, ignore_index=True), states)


def held_out_scores(
    incumbent: ServedModel, history: History, issue: str, first: str, seed: int = 0
) -> list[np.ndarray]:
    """The ranked probability scores at lead 1, from month `first` on, of a model and of a new fit up to that month."""
    age, before = steps_between(_newest_catch(history), issue), shift(first, -1)
    cases = history.cases(age, 1)
    held, rival = (
        cases[cases["month"] >= first].reset_index(drop=True),
        served_model(validate(cases, age, before, seed)),
    )
    fits = [
        (served_model(incumbent.validation.query("lead == 1")), incumbent.states[1]),
        (rival, fit(rival, cases, before, seed)),
    ]
    return [
        ranked_probability_score(
            FORECASTERS[name].predict(state, held)[PROBABILITIES].to_numpy(), held["level"].to_numpy(int)
        )
        for name, state in fits
        if len(held)
    ]


def issue_forecast(model: ServedModel, history: History, issue: str, seed: int = 0) -> pd.DataFrame:
    """Every sea cell of `history` for the month of issue and the two after, with the skill at that catch age."""
    newest = _newest_catch(history)
    at_sea = has_sea(history.lat, history.lon, history.grid.cell_degrees)
    forecasts = []
    for lead in LEADS:
        month = shift(issue, lead - 1)
        age = steps_between(newest, month)
        fitted = model.validation[model.validation["served"]]
        nearest = fitted.loc[(fitted["catch_age_months"] - age).abs().idxmin()]
        skill = model.validation[model.validation["catch_age_months"] == age]
        if skill.empty:  # the catch has aged since the fit
            skill = validate(history.cases(age, lead), age, newest, seed)
        accuracy = skill.set_index("model")["accuracy"]
        cases = history.cases(age, lead, [month])
        prediction = FORECASTERS[nearest["model"]].predict(model.states[nearest["lead"]], cases)
        forecast = (
            cases[["month", "lat", "lon"]]
            .join(prediction)
            .assign(
                issue=issue,
                lead=lead,
                unverified=seldom_published(history, month),
                kind="forecast",
                model=nearest["model"],
                catch_age_months=age,
                skill_accuracy=accuracy[nearest["model"]],
                climatology_accuracy=accuracy["climatology"],
            )
        )
        forecasts.append(forecast[at_sea])
    return pd.concat(forecasts, ignore_index=True)[list(FORECAST.dtypes)]


def seldom_published(history: History, month: str) -> np.ndarray:
    """Which cells were seldom published in the last five years, at all or at that time of year."""
    recent = np.arange(history.months.get_loc(_newest_catch(history)) + 1)[-VALIDATION_MONTHS:]
    in_season = recent[(recent - history.months.get_loc(month) + 1) % 12 <= 2]
    shares = [history.published[rows].sum(axis=0) / max(len(rows), 1) for rows in (recent, in_season)]
    return np.minimum(*shares) < MIN_PUBLISHED_SHARE


def has_sea(lat: np.ndarray, lon: np.ndarray, cell_degrees: float) -> np.ndarray:
    """Whether any of each cell is sea. Misreported positions put some catch far inland."""
    sea = ~is_land(lat, lon)
    north, east = np.reshape(np.meshgrid(*[np.linspace(-0.5, 0.5, 11) * cell_degrees] * 2), (2, -1))
    probes = (lat[~sea, None] + north).ravel(), wrap_longitude(lon[~sea, None] + east).ravel()
    sea[~sea] = ~is_land(*probes).reshape(-1, len(north)).all(axis=1)
    return sea


def forecast_as_cf(forecast: pd.DataFrame, grid: Grid, title: str) -> xr.Dataset:
    """The forecast on its grid, by the CF conventions. Longitude rises past 180 where the box does."""
    table = forecast.assign(predicted=class_index(forecast["predicted"]))
    leads = [rows for _, rows in table.groupby("lead")]
    per_lead = table.groupby("lead").first()
    descriptions = {column.name: column.description.rstrip(".") for column in FORECAST.columns}
    attributes: dict[str, dict[str, Any]] = {
        "predicted": {"flag_values": np.arange(3, dtype="i1"), "flag_meanings": " ".join(CLASSES)},
        "unverified": {"flag_values": np.arange(2, dtype="i1"), "flag_meanings": "verified unverified"},
        "expected_cpue": {"units": "1e-3"},
        **{name: {"units": "1"} for name in PROBABILITIES},
    }
    dataset = xr.Dataset(
        coords={
            "time": (
                "time",
                per_lead["month"].to_numpy(str).astype("datetime64[s]"),
                {"standard_name": "time", "long_name": "Start of the month forecast"},
            ),
            "lead": (
                "time",
                per_lead.index.to_numpy("i4"),
                {"long_name": "Months ahead; 1 is the month of issue"},
            ),
            "forecast_reference_time": (
                (),
                np.datetime64(table["issue"].iloc[0], "s"),
                {"standard_name": "forecast_reference_time"},
            ),
            **grid.cf_coordinates(),
        },
        attrs={"Conventions": "CF-1.8", "title": title, "source": "fish-assets", "kind": "forecast"},
    )
    for name, more in attributes.items():
        planes = [grid.paint(rows["lat"], rows["lon"], rows[name]) for rows in leads]
        encoding = {"dtype": "i1", "_FillValue": -1} if "flag_values" in more else {"dtype": "f4"}
        dataset[name] = xr.Variable(("time", "lat", "lon"), planes, {"long_name": descriptions[name], **more}, encoding)
    for name in ("catch_age_months", "skill_accuracy", "climatology_accuracy"):
        dataset[name] = ("time", per_lead[name].to_numpy("f4"), {"long_name": descriptions[name]})
    for name in ("time", "forecast_reference_time"):
        dataset[name].encoding = {"units": "days since 1970-01-01", "dtype": "i4"}
    return dataset
