"""One species' forecast as CF NetCDF."""

from typing import Any

import numpy as np
import polars as pl
import xarray as xr

from fish_assets.catch.units import HOOKS, Units
from fish_assets.geo.grid import Grid
from fish_assets.geo.netcdf import as_cf, time_axis
from fish_assets.grounds.classes import class_index
from fish_assets.grounds.schemas import CLASSES, FORECAST, PROBABILITIES


def forecast_as_cf(forecast: pl.DataFrame, grid: Grid, units: Units, title: str) -> xr.Dataset:
    """The forecast on its grid, by the CF conventions. Longitude rises past 180 where the box does."""
    table = forecast.with_columns(predicted=class_index(forecast["predicted"]))
    leads = table.partition_by("lead")
    per_lead = table.unique("lead", keep="first", maintain_order=True)
    descriptions = {column.name: column.description.rstrip(".") for column in FORECAST.columns}
    per = {HOOKS: "1e-3", "days": "day-1", "hours": "hour-1"}.get(units.effort, "1")
    rate = {"units": f"{per} tonne" if units.catch == "tonnes" else per, "comment": str(units)}
    attributes: dict[str, dict[str, Any]] = {
        "predicted": {"flag_values": np.arange(3, dtype="i1"), "flag_meanings": " ".join(CLASSES)},
        "unverified": {"flag_values": np.arange(2, dtype="i1"), "flag_meanings": "verified unverified"},
        **dict.fromkeys(("expected_cpue", "cpue_low", "cpue_high", "usual_cpue"), rate),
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
