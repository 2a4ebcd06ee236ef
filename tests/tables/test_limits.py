"""Small files that would fill any memory are refused, in a process that has little."""

import subprocess
import sys
import zipfile

import netCDF4
import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest

from tests.helpers import write

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps a process's data")]
HEADER, ROWS = b"month,lat,lon,hooks,catch_n\n", b"2021-03,5,160,1000,3\n" * 2**18
CAPPED = """
import os, resource
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])  # each core's threads reserve memory
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
from fish_assets.cli.main import main
main()
"""


def refusal(*arguments):
    ended = subprocess.run([sys.executable, "-c", CAPPED, *map(str, arguments)], capture_output=True, text=True)
    assert ended.returncode == 1 and "Traceback" not in ended.stderr, ended.stderr
    return ended.stderr


def compressed(folder):
    header, rows = (pa.compress(part, "zstd", asbytes=True) for part in (HEADER, ROWS))
    (path := folder / "a.csv.zst").write_bytes(header + rows * 4000)
    return "catch", path, "more than 2 GiB"


def zipped(folder):
    with zipfile.ZipFile(path := folder / "a.zip", "w") as archive:
        archive.writestr("a.csv", HEADER)
        archive.infolist()[0].file_size = 2**40
    return "tracks", path, "more than 200 GiB"


def large(folder):
    with (path := folder / "a.csv").open("wb") as file:
        file.write(HEADER)
        file.truncate(2**32)
    return "fish", path, "more than 2 GiB"


def wide(folder):
    return "fish", write(folder / "a.csv", "length,weight" + ",x" * 30_000 + "\n30,400\n"), "the limit is 20,000"


def stray_cell(folder):
    book = openpyxl.Workbook()
    book.active.append(["length", "weight"])
    book.active["XFD1048576"] = "x"
    book.save(path := folder / "a.xlsx")
    return "fish", path, "reaches to XFD1048576"


def constant_parquet(folder):
    block = pa.table({name: pa.nulls(2**24, pa.int8()) for name in ("length", "weight")})
    with pyarrow.parquet.ParquetWriter(path := folder / "a.parquet", block.schema) as writer:
        for _ in range(9):
            writer.write_table(block)
    return "fish", path, "more than 2 GiB"


def empty_field(path, lats, lons):
    with netCDF4.Dataset(path, "w") as file:
        for name, size, units in (("time", 1, "days since 2020-01-01"), ("lat", lats, ""), ("lon", lons, "")):
            file.createDimension(name, size)
            (axis := file.createVariable(name, "f8", name, zlib=True)).units = units
            if size < 10**6:
                axis[:] = np.linspace(0, 80, size)
        file.createVariable("sst", "f4", ("time", "lat", "lon"), zlib=True).units = "degC"
    return path


def fine_grid(folder):
    return "sst", empty_field(folder / "a.nc", 100_000, 100_000), "Download it with a stride"


def long_axis(folder):
    return "sst", empty_field(folder / "a.nc", 2, 10**9), "points along 'lon'"


@pytest.mark.parametrize("case", [compressed, zipped, large, wide, stray_cell, constant_parquet, fine_grid, long_axis])
def test_a_file_past_a_limit_is_refused(tmp_path, case):
    kind, path, message = case(tmp_path)
    assert message in refusal("inspect", kind, path)


def test_a_grid_past_the_limit_is_refused(tmp_path):
    write(tmp_path / "a.csv", "vessel_id,time,lat,lon\nA,2021-03-01 00:00,5,160\nA,2021-03-01 01:00,5,160.1\n")
    box = "box = { west = 0, east = 180, south = -80, north = 80 }\ncells_per_degree = 120"
    write(tmp_path / "fish.toml", f'[tracks]\nfiles = "a.csv"\n[effort]\n{box}')
    assert "Change effort.box" in refusal("run", tmp_path, "voyages")


def test_an_ordinary_file_is_read_under_the_same_cap(tmp_path):
    (path := tmp_path / "a.csv").write_bytes(HEADER + ROWS)
    printed = subprocess.check_output([sys.executable, "-c", CAPPED, "inspect", "catch", path], text=True)
    assert "262,144 accepted, 0 rejected, 0 left out" in printed
