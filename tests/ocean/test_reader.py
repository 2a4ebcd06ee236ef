import numpy as np
import polars as pl
import pytest
import xarray as xr

from fish_assets.errors import UserError
from fish_assets.geo.box import Box
from fish_assets.ocean.cells import choose_parts, monthly_mean, part_of, point_means
from fish_assets.ocean.reader import is_typical, read_ocean
from fish_assets.ocean.settings import OceanSource
from fish_assets.tables.reading import Reading
from tests.helpers import sst_field, write


def points_of(path, kind="sst", area=None, **settings):
    batches = read_ocean(path, Reading(f"ocean.{kind}"), OceanSource(**settings), kind, area)
    return pl.concat(batches).sort("time", "lat", "lon")


def saved(dataset, path):
    dataset.to_zarr(path, consolidated=False) if path.suffix == ".zarr" else dataset.to_netcdf(path)
    return path


def packed_kelvin(field):
    field["sst"] = (field["sst"] + 273.15).assign_attrs(units="K")
    field["sst"].encoding = {"dtype": "int16", "scale_factor": 0.001, "add_offset": 298, "_FillValue": -32768}
    return field


def with_depths(field):
    deep = field.assign(sst=field["sst"].copy(data=field["sst"].values - 9))
    return xr.concat([deep, field], xr.DataArray([-50.0, -0.5], dims="elevation"))


VARIANTS = {
    "descending latitude": lambda field: field.sortby("lat", ascending=False),
    "-180..180": lambda field: field.assign_coords(lon=(field["lon"] + 180) % 360 - 180).sortby("lon"),
    "past 360": lambda field: field.assign_coords(lon=field["lon"] + 360),
    "other order and names": lambda field: field.transpose("lon", "time", "lat").rename(
        lat="Latitude", lon="Longitude"
    ),
    "depths": with_depths,
    "zlev": lambda field: field.expand_dims(zlev=[0.0]),
    "scalar time": lambda field: field.isel(time=0),
    "time in attributes": lambda field: field.isel(time=0, drop=True).assign_attrs(
        time_coverage_start="2017-12-31T22:00:00Z", time_coverage_end="2018-01-31T23:00:00Z"
    ),
    "stamped on the last day": lambda field: field.assign_coords(time=[np.datetime64("2018-01-31T12:00", "s")]),
    "360-day calendar": lambda field: field.assign_coords(
        time=("time", [29], {"units": "days since 2018-01-01", "calendar": "360_day"})
    ),
    "packed kelvin": packed_kelvin,
    "kelvin without units": lambda field: field.assign(sst=(field["sst"] + 273.15).drop_attrs()),
}


@pytest.mark.parametrize(("name", "suffix"), [*((name, "nc") for name in VARIANTS), ("depths", "zarr")])
def test_variants_give_the_same_field_in_the_same_month(tmp_path, name, suffix):
    clean = points_of(saved(sst_field(last="2018-01"), tmp_path / "clean.nc"))
    found = points_of(saved(VARIANTS[name](sst_field(last="2018-01")), tmp_path / f"variant.{suffix}"))
    assert found.select(part_of("sst", pl.lit(False)).unique()).item() == "sst/2018-01"
    assert found.select("lat", "lon").equals(clean.select("lat", "lon"))
    np.testing.assert_allclose(found["value"], clean["value"], atol=1e-3)


@pytest.mark.parametrize(
    ("axis", "west", "east", "wanted"),
    [
        (np.arange(-180, 180, 10), 170, 200, [-180, -170, -160, -150, 160, 170]),
        (np.arange(0, 361, 10), -5, 5, [-10, 0, 10]),
        (np.arange(335, 373, 5), 0, 5, [-5, 0, 5, 10]),
    ],
)
def test_a_strip_is_cut_across_any_seam_with_one_step_of_margin(tmp_path, axis, west, east, wanted):
    field = sst_field(last="2018-01").isel(lon=0, drop=True).expand_dims(lon=axis)
    found = points_of(saved(field, tmp_path / "sst.nc"), area=Box(west=west, east=east, south=-20, north=-15))
    assert found["lon"].unique().sort().to_list() == wanted
    assert not found.select("lat", "lon").is_duplicated().any()


def test_an_undeclared_fill_value_is_missing(tmp_path):
    field = sst_field(last="2018-01")
    field["sst"][0, 0, :2] = [9.96921e36, -999]
    assert points_of(saved(field, tmp_path / "sst.nc"))["value"].null_count() == 2


def test_erddap_csv_takes_units_from_its_second_line_or_its_header(tmp_path):
    rows = "2018-12-31T12:00:00Z,0,19.275,200,300.15\n2018-12-31T12:00:00Z,0,19.275,201,NaN\n"
    for header in (
        "time,altitude,latitude,longitude,sst\nUTC,m,degrees_north,degrees_east,kelvin\n",
        "time (UTC),altitude (m),latitude (degrees_north),longitude (degrees_east),sst (kelvin)\n",
    ):
        found = points_of(write(tmp_path / "sst.csv", header + rows))
        assert found.select("lon", "value").rows() == [(-160, 27), (-159, None)]


def test_refusals_name_their_cause(tmp_path):
    path = saved(sst_field(), tmp_path / "sst.nc")
    with pytest.raises(UserError, match=r"longitude 165 to 195, latitude -30 to -5.*longitude -40 to -20"):
        points_of(path, area=Box(west=-40, east=-20, south=-20, north=0))
    with pytest.raises(UserError, match=r"no variable for chlorophyll-a. It holds: sst. Set variable"):
        points_of(path, "chl")
    with pytest.raises(UserError, match="'degC' is no unit of sea surface height"):
        points_of(path, "ssh", variable="sst")
    with pytest.raises(UserError, match="ERDDAP error, not data: Not Found: no matching results"):
        points_of(write(path, 'Error {\n code=404;\n message="Not Found: no matching results";\n}\n'))


def test_days_are_averaged_once_each_however_files_overlap():
    days = pl.DataFrame({"time": [1, 2, 2, 3], "lat": 0.0, "lon": 0.0, "value": [20, 23, 23, None]})
    assert monthly_mean("2018-01", {"sst/2018-01": point_means(days)}).select("value", "climatology").rows() == [
        (21.5, False)
    ]


def test_a_missing_month_takes_a_climatology_and_never_the_future():
    available = {"sst/2015-03", "sst/2016-03", "sst/2016-04", "sst/2018-03", "chl/typical-03"}
    assert choose_parts(["sst", "chl"], "2016-03", available) == ["sst/2016-03", "chl/typical-03"]
    assert choose_parts(["sst"], "2017-03", available) == ["sst/2016-03", "sst/2015-03"]
    assert choose_parts(["sst"], "2014-03", available) == []


@pytest.mark.parametrize(
    ("pattern", "kind", "variable", "offset", "first_part"),
    [
        ("ersst_v3b*", "sst", "sst", 0, "1960-01"),
        ("godas_ssha_5deg*", "ssh", "ssha", 0, "1980-01"),
        ("occci*", "chl", "chlor_a", 0, "2010-01"),
        ("woa18*", "sss", "salinity_mean", 0, "typical-01"),
        ("formats/S2009*", "chl", "chlor_a", 0, "2009-10"),
        ("formats/cmems_glob*", "chl", "CHL", 0, "2010-01"),
        ("formats/cmems_motu*", "sss", "so", 0, "2020-12"),
        ("formats/erddap_occci*", "chl", "chlor_a", 0, "1998-01"),
        ("formats/ghrsst*", "sst", "analysed_sst", 273.15, "2016-07"),
        ("formats/glorys_packed*", "sst", "thetao", 0, "2012-01"),
        ("formats/glorys_scalar*", "sss", "so", 0, "2021-06"),
        ("formats/oisst*", "sst", "sst", 0, "1981-12"),
        ("formats/smap*", "sst", "anc_sst", 273.15, "2015-05"),
    ],
)
def test_real_files_have_the_mean_that_xarray_gives(shared, pattern, kind, variable, offset, first_part):
    [path] = (shared / "data/ocean").glob(pattern)
    field = xr.open_dataset(path)[variable].isel(depth=0, missing_dims="ignore").astype(float)
    found = points_of(path, kind)
    assert found["value"].mean() == pytest.approx(float(field.where(field < 1e30).mean()) - offset, abs=1e-4)
    assert found.head(1).select(part_of(kind, is_typical(OceanSource()))).item() == f"{kind}/{first_part}"
