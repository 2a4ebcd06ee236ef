"""Gridded effort on the project's cells."""

import polars as pl
import pytest

from fish_assets.effort import rasters
from fish_assets.effort.reader import merge_effort, read_effort
from fish_assets.effort.settings import Effort
from fish_assets.sharing import Masking
from fish_assets.tables.reading import Reading
from tests.helpers import write


def cells_of(folder, header, rows, source_degrees=0.01):
    path = write(folder / "effort.csv", "\n".join([f"date,{header}", *(f"2020-03-02,{row}" for row in rows)]))
    read = pl.concat(read_effort(path, Reading("effort"), Effort(), source_degrees))
    return rasters.effort_from_grid(merge_effort([read]), 1 / 12)


@pytest.mark.parametrize("degrees", [0.1, 0.5, 1, 5])
def test_a_large_cells_hours_are_shared_out_whole(tmp_path, degrees):
    cells = cells_of(tmp_path, "cell_ll_lat,cell_ll_lon,fishing_hours", ["30,120,1000"], degrees)
    assert cells["fishing_hours"].sum() == pytest.approx(1000, abs=0.01)


@pytest.mark.parametrize("place", ["30.015,123.015", "30.055,123.065"])
def test_boats_that_only_pass_do_not_hide_the_one_that_fishes(tmp_path, place):
    rows = [f"{place},CHN,0.8,0,4", "30.055,123.065,KOR,7.5,7.25,1"]
    cells = cells_of(tmp_path, "lat,lon,flag,hours,fishing_hours,mmsi_present", rows)
    assert rasters.for_sharing(cells, Masking(3))["presence_hours", "fishing_hours"].rows() == [(8.3, None)]


@pytest.mark.parametrize(
    ("rows", "hours"),
    [(["3.025,2", "3.075,4"] * 2, 6), (["3.025,2", "3.025,2", "3.025,1"], 5), (["3.025,2"] * 5 + ["3.075,4"], 14)],
    ids=["pasted twice", "hauls", "polls"],
)
def test_equal_rows_count_only_where_a_cell_has_many(tmp_path, rows, hours):
    cells = cells_of(tmp_path, "lat,lon,fishing_hours", [f"55.025,{row}" for row in rows])
    assert cells["fishing_hours"].sum() == hours
