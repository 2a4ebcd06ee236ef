import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import RegularGridInterpolator

from fish_assets.geo.box import Box, cell_index, wrap_longitude
from fish_assets.geo.coast import is_land, land_in
from fish_assets.geo.distance import is_within, km_between
from fish_assets.geo.grid import Grid
from fish_assets.geo.regrid import sample_centres

PACIFIC = Box(west=110, east=-135, south=-40, north=0)


def test_a_box_runs_eastward_across_the_antimeridian():
    assert PACIFIC.holds_lon(np.array([-177.5, 110, -135, -130, 0])).tolist() == [True, True, True, False, False]
    assert PACIFIC.unwrap(np.array([-177.5, 109])).tolist() == [182.5, 109]
    assert Grid(PACIFIC, 5).shape == (8, 23)


def test_a_cell_owns_its_lower_edge_despite_binary_rounding():
    assert cell_index(np.array([0.3, 0.7, -0.3, 0.2999]), 0.1).tolist() == [3, 7, -3, 2]


@given(st.integers(-180, 179), st.integers(5, 359), st.sampled_from([5, 1, 0.1, 1 / 12]))
def test_every_cell_is_found_at_its_own_centre(west, width, size):
    grid = Grid(Box(west=west, east=west + width - 360 * (west + width > 360), south=-5, north=0), size)
    lat, lon = grid.points()
    assert (grid.locate(lat, lon) == np.arange(len(lat))).all()
    assert ((lon >= -180) & (lon < 180)).all()


def test_sampling_is_bilinear_across_the_antimeridian():
    lats, lons = np.arange(-42, 3, 2.0), np.arange(108, 229, 2.0)
    field = np.random.default_rng(0).normal(size=(len(lats), len(lons)))
    lon, lat = np.meshgrid(wrap_longitude(lons), lats)
    grid = Grid(PACIFIC, 5)
    values, filled = sample_centres(lat.ravel(), lon.ravel(), field.ravel(), grid)
    at_lat, at_lon = grid.points()
    np.testing.assert_allclose(values, RegularGridInterpolator((lats, lons), field)((at_lat, at_lon % 360)))
    assert not filled.any()


def test_a_centre_on_land_takes_the_sea_mean_and_a_cell_of_land_stays_missing():
    lon, lat = np.meshgrid(np.arange(0.5, 10), np.arange(0.5, 5))
    field = np.full(lon.shape, np.nan)
    field[0, :2] = 20, 22
    grid = Grid(Box(west=0, east=10, south=0, north=5), 5)
    values, filled = sample_centres(lat.ravel(), lon.ravel(), field.ravel(), grid)
    assert values == pytest.approx([21, np.nan], nan_ok=True)
    assert filled.tolist() == [True, False]


def test_land_is_where_it_should_be_on_both_sides_of_180():
    alice_springs, taveuni_east, open_sea = (-23.7, 133.9), (-16.8, -179.93), (-30, -150)
    assert is_land(*np.transpose([alice_springs, taveuni_east, open_sea])).tolist() == [True, True, False]
    east_edges = [piece.bounds[2] for piece in land_in(PACIFIC)]
    assert min(east_edges) > 110 and 200 < max(east_edges) <= 225


def test_a_frame_may_pass_greenwich_in_longitudes_to_360():
    frame = Grid(Box(west=300, east=20, south=-30, north=0), 5).frame
    assert (frame.west, frame.width, frame.south, frame.north) == (-60, 80, -30, 0)


@given(
    st.floats(-90, 90), st.floats(-180, 180), st.floats(-1, 1), st.sampled_from([1e-4, 0.01, 1, 100]), st.floats(0, 2)
)
def test_the_quick_test_of_a_distance_agrees_with_the_distance(lat, lon, slope, degrees, share):
    points = lat, lon, float(np.clip(lat + slope * degrees, -90, 90)), float(wrap_longitude(lon + degrees))
    km = km_between(*points)
    for limit in (km, share * km, 0.9999 * km):
        assert is_within(*points, limit) == (km <= limit)
