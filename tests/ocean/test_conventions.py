"""What CF's attributes say of a field, and the grids and packings of real providers."""

import gzip
import shutil
import sys

import numpy as np
import polars as pl
import pytest
import xarray as xr

import fish_assets
from fish_assets.errors import UserError
from fish_assets.geo.box import Box
from fish_assets.geo.grid import Grid
from fish_assets.geo.regrid import sample_centres
from fish_assets.ocean.reader import is_typical, read_ocean
from fish_assets.ocean.settings import OceanSource
from fish_assets.ocean.time_axes import stamps_of
from fish_assets.tables.reading import Reading

MONTH_STARTS = np.cumsum([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])


def year(time=MONTH_STARTS[:-1], units="days since 2010-01-01", **attributes):
    """Month m holds 10 + m."""
    values = np.broadcast_to(11.0 + np.arange(12)[:, None, None], (12, 2, 2)).copy()
    axes = {"time": ("time", time, {"units": units, **attributes}), "lat": [-20.0, -15], "lon": [170.0, 175]}
    return xr.Dataset({"sst": (tuple(axes), values, {"units": "degC"})}, axes)


def saved(dataset, folder, **options):
    dataset.to_netcdf(folder / "f.nc", **options)
    return folder / "f.nc"


def months_of(file, kind="sst", **settings):
    source = OceanSource(**settings)
    points = pl.concat(read_ocean(file, Reading("ocean"), source, kind)).drop_nulls("value")
    month = pl.when(is_typical(source)).then(pl.col("time").dt.to_string("typical-%m"))
    means = points.group_by(month=month.otherwise(pl.col("time").dt.to_string("%Y-%m"))).agg(pl.col("value").mean())
    return {month: round(value, 3) for month, value in means.rows()}


def in_year(name):
    return {f"{name}-{month:02}": 10 + month for month in range(1, 13)}


def with_bounds(dataset, starts, ends):
    return dataset.assign(time_bnds=(("time", "ends"), np.column_stack([starts, ends])))


@pytest.mark.parametrize(
    ("dataset", "name"),
    [
        (with_bounds(year(MONTH_STARTS[1:], calendar="noleap"), MONTH_STARTS[:-1], MONTH_STARTS[1:]), 2010),
        (year(372.5 + np.arange(12), "months since 1955-01-01", climatology="climatology_bounds"), "typical"),
        (year(1 + np.arange(12), "Month"), "typical"),
        (year(MONTH_STARTS[:-1] + 14, "days since 0001-01-01"), "typical"),
        (year(units="days since 1854-01-01"), 1854),
        (year(MONTH_STARTS[:-1] + 14, "days since 1900-01-01"), 1900),
        (xr.concat([year().where(lambda own, late=late: (own.time > 200) == late) for late in (0, 1)], "expver"), 2010),
        (xr.concat([year() - 50, year()], xr.DataArray([10, 1000], dims="level", attrs={"units": "hPa"})), 2010),
    ],
)
def test_each_month_gets_its_own_value(tmp_path, dataset, name):
    dataset["sst"].attrs["units"] = "degC"
    assert months_of(saved(dataset, tmp_path)) == in_year(name)


def test_yearly_means_are_refused_unless_their_bounds_are_ignored(tmp_path):
    file = saved(with_bounds(year(), MONTH_STARTS[:-1] - 180, MONTH_STARTS[:-1] + 185), tmp_path)
    with pytest.raises(UserError, match=r'mean over 365 days.*ignore = \["time_bnds"\]'):
        months_of(file)
    assert months_of(file, ignore=["time_bnds"]) == in_year(2010)


def test_a_climatologys_annual_mean_does_not_pass_for_july(tmp_path):
    july = year(np.arange(12), "months since 1955-01-01", climatology="climatology_bounds").isel(time=[6])
    assert months_of(saved(july.assign_attrs(time_coverage_resolution="P01M"), tmp_path)) == {"typical-07": 17}
    with pytest.raises(UserError, match="mean of all seasons"):
        months_of(saved(july.assign_attrs(time_coverage_resolution="P01Y"), tmp_path))


def test_packed_files_and_a_chinese_folder_on_windows(tmp_path, monkeypatch):
    (folder := tmp_path / "海温").mkdir()
    classic = saved(year(), folder, format="NETCDF3_CLASSIC").read_bytes()
    (tmp_path / "f.nc.gz").write_bytes(gzip.compress(classic))
    shutil.make_archive(tmp_path / "cds", "zip", folder)
    assert months_of(tmp_path / "f.nc.gz") == months_of(tmp_path / "cds.zip") == in_year(2010)

    import netCDF4

    with monkeypatch.context() as windows:
        windows.setattr("fish_assets.geo.netcdf.sys", type(sys)("sys"))
        windows.setattr("fish_assets.geo.netcdf.sys.platform", "win32", raising=False)
        (folder / "cut.nc").write_bytes(classic[:-40])
        year().to_netcdf(folder / "new.nc")
        windows.delattr(netCDF4, "Dataset")
        assert months_of(folder / "f.nc") == months_of(folder / "new.nc") == in_year(2010)
        with pytest.raises(UserError, match="half copied"):
            months_of(folder / "cut.nc")


@pytest.mark.parametrize("packing", [{}, {"dtype": "i2", "scale_factor": 0.01, "_FillValue": -32768}])
def test_values_past_the_valid_range_are_missing(tmp_path, packing):
    dataset = year()
    dataset["sst"][:, 0, 0] = 40
    dataset["sst"].attrs["valid_max"] = np.int16(2200) if packing else 22.0
    assert months_of(saved(dataset, tmp_path, encoding={"sst": packing})) == in_year(2010)


@pytest.mark.parametrize(
    ("kind", "units", "value", "right"),
    [
        *(("wind", units, 5, 5) for units in ("meters/second", "m/sec", "m s**-1", "m s-1", "m.s-1", "M/S")),
        ("wind", "knots", 36, 18.52),
        ("wind", "km/h", 36, 10),
        *(("sss", units, 35, 35) for units in (".001", "0.001", "1e-3", "PSU", "g/kg", "PSS-78", "1", "1.e-3")),
        ("sss", "kg/kg", 0.035, 35),
        *(("chl", units, 2, 2) for units in ("mg m^-3", "milligram m-3", "µg/L", "ug l-1", "mg/m³", "mg Chl m-3")),
        ("chl", "kg m-3", 2e-6, 2),
        ("ssh", "centimeters", 20, 0.2),
        ("ssh", "Meters", 0.2, 0.2),
        ("sst", "degrees_F", 68, 20),
        ("sst", "Kelvin", 293.15, 20),
    ],
)
def test_units(tmp_path, kind, units, value, right):
    dataset = xr.full_like(year(), value).rename(sst=kind)
    dataset[kind].attrs["units"] = units
    assert set(months_of(saved(dataset, tmp_path), kind).values()) == {right}


def test_a_rotated_grid_across_the_antimeridian_gives_the_field_at_each_cell(tmp_path):
    row, column = np.indices((120, 160)) / 4
    lat, lon = -35 + 0.94 * row + 0.2 * column, (165 + 0.94 * column - 0.2 * row + 180) % 360 - 180

    def field(lat, lon):
        return 28 + 0.4 * lat + 0.1 * (lon % 360 - 180)

    axes = {
        "TLAT": (("j", "i"), lat, {"units": "degrees_north"}),
        "TLONG": (("j", "i"), lon, {"units": "degrees_east"}),
        "time": np.array(["2015-01-15"], "datetime64[s]"),
    }
    file = saved(xr.Dataset({"tos": (("time", "j", "i"), field(lat, lon)[None], {"units": "degC"})}, axes), tmp_path)
    grid = Grid(Box(west=170, east=-170, south=-25, north=-10), 5)
    points = pl.concat(read_ocean(file, Reading("ocean"), OceanSource(), "sst", grid.box))
    values, filled = sample_centres(*(points[name].to_numpy() for name in ("lat", "lon", "value")), grid)
    assert values == pytest.approx(field(*grid.points()), abs=0.07) and not filled.any()
    assert fish_assets.read("sst", file).rows["value"].mean() == pytest.approx(field(lat, lon).mean(), abs=0.1)


@pytest.mark.parametrize(
    ("first", "last", "month", "is_typical"),
    [
        ("2019-12-31", "2020-02-01", "2020-01", False),
        ("2003-01-01", "2024-01-31", "1900-01", True),
        ("2002-07-04", "2023-07-31", "1900-07", True),
    ],
)
def test_nasas_months_and_monthly_climatologies_are_dated_by_their_coverage(first, last, month, is_typical):
    dataset = xr.Dataset(attrs={"time_coverage_start": first, "time_coverage_end": last})
    [stamp], typical = stamps_of(None, dataset, "modis.nc", Reading("ocean.chl"))
    assert (str(stamp)[:7], typical) == (month, is_typical)


@pytest.mark.parametrize("first", ["2020-01-01", "2003-01-01", "2002-11-04"])
def test_a_composite_of_whole_years_is_refused(first):
    dataset = xr.Dataset(attrs={"time_coverage_start": first, "time_coverage_end": "2021-01-01T02:00"})
    with pytest.raises(UserError, match="not of a month or a day"):
        stamps_of(None, dataset, "modis.nc", Reading("ocean.chl"))
