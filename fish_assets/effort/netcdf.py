"""Forecasts as CF NetCDF, written a map at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import xarray as xr

from fish_assets.geo.grid import Grid
from fish_assets.voyages.netcdf import add_variable, axes_of


@contextmanager
def writing_maps(
    path: Path,
    days: Sequence[str],
    gears: Sequence[str],
    grid: Grid,
    meanings: Mapping[str, str],
    attributes: dict[str, str],
    leads: Sequence[int] = (),
) -> Iterator[Callable[..., None]]:
    """Gives `put(variable, day, hours, lead)`. What is never put stays missing. "observed" has no lead."""
    import netCDF4

    coordinates = axes_of(days, gears, grid) | (
        {"lead": ("lead", list(leads), {"long_name": "Days ahead"})} if leads else {}
    )
    xr.Dataset({}, coordinates, {"Conventions": "CF-1.8", "source": "fish-assets", **attributes}).to_netcdf(path)
    place = {day: index for index, day in enumerate(days)}
    with netCDF4.Dataset(path, "a") as dataset:
        for name, meaning in meanings.items():
            add_variable(
                dataset, name, {"long_name": meaning, "units": "h"}, ["lead"] * (bool(leads) and name != "observed")
            )

        def put(name: str, day: str, hours: np.ndarray, lead: int | None = None) -> None:
            dataset[name][place[day] if lead is None else (leads.index(lead), place[day])] = hours

        yield put
