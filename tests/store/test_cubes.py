"""What is written as Zarr here is read back by the zarr library."""

import numpy as np
import pytest
import xarray as xr

from fish_assets.cubes import open_cube, values_of, zarr_files
from fish_assets.store.formats import write_payload


def raster():
    hours = np.random.default_rng(0).random((1, 2, 3, 4), np.float32)
    hours[0, 1, 2] = np.nan
    axes = {
        "time": np.array(["2021-03-04"], "datetime64[s]"),
        "gear": np.array(["trawl", "拖网"], object),
        "lat": ("lat", [1.5, 2.5, 3.5], {"units": "degrees_north"}),
    }
    # Transposed, so that its memory is not in the order of its axes.
    turned = (("time", "lon", "lat"), hours[:, 0].transpose(0, 2, 1))
    return xr.Dataset({"hours": (("time", "gear", "lat", "lon"), hours), "turned": turned}, axes, {"title": "a day"})


def images(count):
    pictures = np.random.default_rng(0).integers(0, 256, (count, 5, 5), np.uint8)
    return xr.Dataset({"image": xr.Variable(("voyage", "y", "x"), pictures, encoding={"chunks": (16, 5, 5)})})


@pytest.mark.parametrize("cube", [raster(), *map(images, (0, 1, 16, 35))])
def test_xarray_reads_the_same_cube_from_a_folder_and_from_memory(cube, tmp_path):
    write_payload(cube, folder := tmp_path / "data.zarr")
    for read in (xr.open_zarr(folder, consolidated=False), open_cube(zarr_files(cube))):
        xr.testing.assert_identical(read.load(), cube)
        assert [one.dtype for one in read.data_vars.values()] == [cube[name].dtype for name in read.data_vars]


def test_one_variable_is_read_as_xarray_reads_it(tmp_path):
    write_payload(cube := raster(), folder := tmp_path / "data.zarr")
    for place in (folder, zarr_files(cube)):
        np.testing.assert_array_equal(values_of(place, "hours"), cube["hours"].values, strict=True)
