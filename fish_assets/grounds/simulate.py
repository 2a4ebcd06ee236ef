"""A simulated albacore fishery across the antimeridian, and the ocean above it.

Planted: catch rates peak in water of PREFERRED_SST, and more so where chlorophyll is under CLEAR_WATER_CHL.
Good and bad patches also last for some months, so recent catch tells more than climatology does.
"""

import csv
import zipfile
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from scipy.ndimage import gaussian_filter
from scipy.signal import lfilter

from fish_assets.geo.box import Box, wrap_longitude
from fish_assets.geo.grid import Grid

BOX = Box(west=155, east=-155, south=-35, north=-5)
FIRST_YEAR = date.today().year - 6
MONTHS = pd.date_range(f"{FIRST_YEAR}-01", periods=84, freq="MS")
"""Whole years, so that the same numbers are drawn on any date. The files end with the last month that is over."""
PREFERRED_SST = 23.0
CLEAR_WATER_CHL = 0.1
WITHHELD_BELOW_HOOKS = 100_000
NOTICE = {"title": "SIMULATED data for the fish-assets demo"}

TABLES = """\
[catch]
files = ["simulated/SIMULATED_WCPFC_L_PUBLIC_BY_YY_MM.zip"]
species = "ALB"

[ocean.sst]
files = ["simulated/sst_ghrsst.nc"]

[ocean.chl]
files = ["simulated/chl_erddap.csv"]

[ocean.ssh]
files = ["simulated/ssh_copernicus.zarr"]

[ocean.sss]
files = ["simulated/sss_climatology.nc"]

[grounds]
box = { west = 155, east = -155, south = -35, north = -5 }
test_from = "YEAR-01"
test_to = "YEAR-12"
max_epochs = 4

[habitat]
box = { west = 155, east = -155, south = -35, north = -5 }
"""


def _patches(random: np.random.Generator, shape: tuple[int, ...], memory: float, reach: float) -> np.ndarray:
    """Unit noise that is smooth in space, and of which the share `memory` lasts to the next month."""
    noise = lfilter([1], [1, -memory], gaussian_filter(random.normal(size=shape), (0, reach, reach)), axis=0)
    return noise / noise.std()


def simulate_ocean(random: np.random.Generator) -> xr.Dataset:
    lat, lon = np.arange(-40, 0.1, 2.5), np.arange(150, 210.1, 2.5)
    shape, south = (len(MONTHS), len(lat), len(lon)), -lat[:, None]
    summer = np.cos(2 * np.pi * (MONTHS.month.to_numpy()[:, None, None] - 2) / 12)
    fields = {
        "sst": 30.5 - 0.0115 * south**2 - 0.05 * south + summer * south / 12 + 0.7 * _patches(random, shape, 0.85, 3),
        "chl": 0.09 * np.exp((180 - lon) / 60 - 0.2 * summer + 0.45 * _patches(random, shape, 0.85, 2)),
        "ssh": 0.08 * _patches(random, shape, 0.8, 2),
        "sss": 35.2 + 0.5 * np.sin(south / 12) + 0.1 * summer + (lon - 180) / 120,
    }
    return xr.Dataset(
        {name: (("time", "lat", "lon"), values) for name, values in fields.items()},
        {"time": MONTHS, "lat": lat, "lon": lon},
    )


def simulate_catch(ocean: xr.Dataset, random: np.random.Generator) -> pd.DataFrame:
    """Every cell and month, in the columns of WCPFC's public file."""
    grid = Grid(BOX, 5)
    at_centres = ocean.sel(lat=grid.lats, lon=grid.lons)
    sst, chl = at_centres["sst"].values, at_centres["chl"].values
    suitability = np.exp(-(((sst - PREFERRED_SST) / 2.5) ** 2)) * np.where(chl < CLEAR_WATER_CHL, 1, 0.45)
    cpue = (5 + 25 * suitability) * np.exp(0.25 * _patches(random, sst.shape, 0.85, 1))
    popularity = np.exp(0.9 * random.normal(size=grid.shape))
    hooks = np.round(250_000 * popularity * np.exp(0.6 * random.normal(size=sst.shape)))
    hooks[hooks < WITHHELD_BELOW_HOOKS] = 0
    albacore = random.poisson(hooks / 1000 * cpue * np.exp(0.1 * random.normal(size=sst.shape)))
    yellowfin = random.poisson(hooks / 1000 * np.exp((sst - 22) / 4))

    month, south, west = (
        axis.ravel()
        for axis in np.meshgrid(np.arange(len(MONTHS)), grid.lats - 2.5, wrap_longitude(grid.lons - 2.5), indexing="ij")
    )
    return pd.DataFrame(
        {
            "YY": MONTHS.year[month],
            "MM": MONTHS.month[month],
            "LAT5": [f"{abs(edge):02.0f}{'S' if edge < 0 else 'N'}" for edge in south],
            "LON5": [f"{abs(edge):03.0f}{'W' if edge < 0 else 'E'}" for edge in west],
            "HHOOKS": hooks.ravel() / 100,
            "ALB_C": np.round(albacore.ravel() * 0.016, 3),
            "ALB_N": albacore.ravel(),
            "YFT_C": np.round(yellowfin.ravel() * 0.03, 3),
            "YFT_N": yellowfin.ravel(),
        }
    )


def _write_ocean(ocean: xr.Dataset, folder: Path) -> None:
    kelvin = (ocean["sst"] + 273.15).assign_attrs(units="kelvin", standard_name="sea_surface_temperature")
    ghrsst = xr.Dataset({"analysed_sst": kelvin}, attrs=NOTICE).sortby("lat", ascending=False)
    packing = {"dtype": "int16", "scale_factor": 0.01, "add_offset": 273.15, "_FillValue": -32768}
    ghrsst.assign_coords(time=ocean["time"] + pd.Timedelta(days=14)).to_netcdf(
        folder / "sst_ghrsst.nc", encoding={"analysed_sst": packing}
    )

    erddap = (
        ocean["chl"]
        .assign_coords(time=ocean.indexes["time"].strftime("%Y-%m-%dT00:00:00Z"))
        .round(4)
        .to_dataframe()
        .reset_index()
    )
    header = "time,latitude,longitude,chlor_a\nUTC,degrees_north,degrees_east,mg m-3\n"
    (folder / "chl_erddap.csv").write_text(header + erddap.to_csv(index=False, header=False, lineterminator="\n"))

    height = ocean["ssh"].assign_attrs(units="m").assign_coords(lon=wrap_longitude(ocean["lon"])).sortby("lon")
    copernicus = xr.Dataset({"zos": height.rename(lat="latitude", lon="longitude")}, attrs=NOTICE)
    copernicus.to_zarr(folder / "ssh_copernicus.zarr", mode="w", consolidated=False)

    typical = ocean["sss"][:12].rename(time="month").assign_coords(month=np.arange(1, 13))
    xr.Dataset({"salinity": typical.assign_attrs(units="1e-3")}, attrs=NOTICE).to_netcdf(folder / "sss_climatology.nc")


def write_longline(folder: Path, seed: int) -> str:
    """Write the files, and return the project tables that read them."""
    random = np.random.default_rng(seed)
    ocean = simulate_ocean(random)
    catch, now = simulate_catch(ocean, random), date.today()
    _write_ocean(ocean.sel(time=pd.Timestamp(now.replace(day=1)) > MONTHS), folder)
    table = catch[12 * catch["YY"] + catch["MM"] < 12 * now.year + now.month].to_csv(index=False, quoting=csv.QUOTE_ALL)
    with zipfile.ZipFile(folder / "SIMULATED_WCPFC_L_PUBLIC_BY_YY_MM.zip", "w") as archive:
        archive.writestr(zipfile.ZipInfo("WCPFC_L_PUBLIC_BY_YY_MM.csv"), table, zipfile.ZIP_DEFLATED)
    return TABLES.replace("YEAR", str(FIRST_YEAR + 4))
