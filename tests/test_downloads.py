import io
import re
import sys
import types
import zipfile
from importlib.resources import files
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import polars as pl
import pytest

from fish_assets import progress
from fish_assets.cli import main as cli
from fish_assets.defs.runner import run
from fish_assets.downloads import copernicus, http
from fish_assets.downloads.fetch import fetch_project
from fish_assets.errors import UserError
from fish_assets.project import load_project
from fish_assets.store import store_for
from tests.helpers import plain_catch, write
from tests.mock_services import erddap_grid, serving

pytestmark = pytest.mark.slow

PROJECT = """
[catch]
download = {{ url = "{0}/data?token=$CATCH_TOKEN", link = "BY_YY_MM" }}
[ocean.sst]
download = {{ server = "{0}/erddap", dataset = "sst_monthly", start = "2018-01" }}
[habitat]
box = {{ west = 170, east = -170, south = -25, north = -10 }}
"""
# As WCPFC's: neither the addresses nor the words name a file.
PAGE = "".join(f'<li><a href="/media/{number}#.zip"><span>CSV</span></a></li>' for number in (818, 819, 820)).encode()


def zipped(table, name="L_BY_YY_MM.csv"):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr(name, table.to_csv(index=False))
    return stream.getvalue()


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(http, "FIRST_WAIT_SECONDS", 0)
    monkeypatch.setenv("CATCH_TOKEN", "s3cret")
    with serving() as server:
        server.grids["sst_monthly"] = erddap_grid("2020-10")
        server.files = {
            "/data": PAGE,
            "/media/819": zipped(plain_catch(seed=1), "L_BY_YY_MM_FLAG.csv"),
            "/media/820": zipped(plain_catch()),
        }
        yield server


@pytest.fixture
def project(server, tmp_path):
    return load_project(write(tmp_path / "fish.toml", PROJECT.format(server.address)))


def visible(folder):
    return {path.name: path.read_bytes() for path in folder.glob("downloads/*/[!.]*")}


def test_fetch_then_run_gives_the_servers_values_and_a_second_fetch_takes_only_what_is_new(server, project, tmp_path):
    with pytest.raises(UserError, match="fish-assets fetch"):
        run(project, store := store_for(tmp_path))
    server.most_steps = 8
    server.mishaps = [(429, b"", {"Retry-After": 0}), (503, b"<html>", {}), (200, b"cut", {"Content-Length": 99})]
    fetch_project(project)
    run(project, store)
    samples = store.table("habitat_samples").filter(pl.col("month") <= "2020-10").collect().to_pandas()
    wanted = {
        "time": pd.to_datetime(samples["month"]) + pd.Timedelta(days=29),
        "latitude": samples["lat"],
        "longitude": samples["lon"],
    }
    truth = server.grids["sst_monthly"]["sst"].sel(
        {axis: own.to_xarray() for axis, own in wanted.items()}, method="nearest"
    )
    assert len(samples) == 34 * 12 and samples["sst"].to_numpy() == pytest.approx(truth.values.ravel(), abs=1e-4)
    assert not any(b"s3cret" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())

    server.asked.clear()
    assert fetch_project(project) == [] and not any("griddap" in asked for asked in server.asked)
    server.grids["sst_monthly"] = erddap_grid("2020-12")
    assert {path.name[:4] for path in fetch_project(project)} == {"2020"}
    assert run(project, store)["habitat_samples"] == ["2020-11", "2020-12"]


@pytest.mark.parametrize(
    ("mishap", "cause"),
    [
        ((200, b"<html>Please log in</html>", {}), "no single link(.|\n)*not a NetCDF file"),
        ((503, b"<html>/data?token=s3cret</html>", {}), "127.0.0.1 answered 503"),
        ((200, b"CDF", {"Content-Length": 999}), "could not be read"),
        ((400, b'Error { code=400; message="Unrecognized variable"; }', {}), "400: Unrecognized variable"),
    ],
)
def test_a_failed_download_names_its_cause_and_no_secret_and_leaves_the_old_files(
    server, project, tmp_path, mishap, cause, monkeypatch
):
    fetch_project(project)
    before, server.mishaps = visible(tmp_path), [mishap] * 20
    monkeypatch.setattr(progress.console, "quiet", False)
    with pytest.raises(UserError, match=cause) as error, progress.console.capture() as log:
        fetch_project(project, again=True)
    assert visible(tmp_path) == before and "s3cret" not in log.get() + str(error.value)


def test_copernicus_never_prompts_and_asks_again_only_for_unfinished_years(tmp_path, monkeypatch):
    errors = "CoordinatesOutOfDatasetBounds InvalidUsernameOrPassword CredentialsCannotBeNone DatasetNotFound"
    toolbox, asked = types.ModuleType("copernicusmarine"), []
    for name in [*errors.split(), "VariableDoesNotExistInTheDataset"]:
        setattr(toolbox, name, type(name, (Exception,), {}))

    def subset(start_datetime, end_datetime, output_directory, output_filename, overwrite, **request):
        assert overwrite and (request["minimum_longitude"], request["maximum_longitude"]) == (167.5, 192.5)
        if request["maximum_depth"] < 1.018:
            raise toolbox.CoordinatesOutOfDatasetBounds(
                "Some of your subset selection [0, 1] for the depth dimension exceed the dataset coordinates "
                "[1.0182366371154785, 5754.0439453125]"
            )
        asked.append(start_datetime[:4])
        if not (year := erddap_grid("2019-06", "thetao").sel(time=slice(start_datetime, end_datetime))).sizes["time"]:
            raise toolbox.CoordinatesOutOfDatasetBounds
        year.to_netcdf(output_directory / output_filename)

    toolbox.subset = subset
    monkeypatch.setitem(sys.modules, "copernicusmarine", toolbox)
    monkeypatch.setenv("COPERNICUSMARINE_CREDENTIALS_DIRECTORY", str(tmp_path))
    ocean = (
        '[ocean.sst]\nvariable = "thetao"\ndownload = { server = "copernicus", dataset = "phy", start = "2018-01" }\n'
    )
    project = load_project(
        write(tmp_path / "fish.toml", f'[catch]\nfiles = "x"\n{ocean}{PROJECT[PROJECT.index("[hab") :].format()}')
    )
    monkeypatch.delenv(copernicus.LOGIN[0], raising=False)
    with pytest.raises(UserError, match="needs a login"):
        fetch_project(project)
    for name in copernicus.LOGIN:
        monkeypatch.setenv(name, "x")
    assert [path.name for path in fetch_project(project)] == ["2018.nc", "2019.nc"]
    fetch_project(project)
    assert (asked.count("2018"), asked.count("2019")) == (1, 2)


@pytest.mark.parametrize("template", [*(files("fish_assets.cli") / "templates").iterdir()], ids=lambda path: path.name)
def test_every_template_is_a_project(template):
    project = load_project(template)
    assert project.grounds or project.habitat or project.gear or project.effort or project.weight


def test_the_albacore_template_leads_from_nothing_to_a_forecast(server, tmp_path):
    cli.init(tmp_path, "albacore")
    text = (file := tmp_path / "fish.toml").read_text().replace("2000-01", "2012-01")
    file.write_text(re.sub(r"https://[^/]+", server.address, text))
    page = urlsplit(load_project(file).catch.download.url).path
    catch = zipped(plain_catch("2012-01", "2016-06"))
    server.files = {page: b'<a href="/file/9">WCPFC_L_PUBLIC_BY_YY_MM.zip</a>', "/file/9": catch}
    fine = {"lon": np.arange(0, 360, 0.5), "lat": np.arange(20, -60, -0.5), "first": "2012-01"}
    server.grids["nceiErsstv5"] = erddap_grid("2016-06", first="2012-01")
    server.grids["esa-cci-chla-monthly-v6-0"] = erddap_grid("2016-06", "chlor_a", **fine) / 100
    cli.fetch(tmp_path)
    cli.run(tmp_path, models="auto")
    forecast = pd.read_csv(tmp_path / "store/results/grounds/forecast.csv")
    assert forecast["month"].min() == f"{pd.Timestamp.now('UTC'):%Y-%m}"
    assert store_for(tmp_path).table("ground_samples").collect()["chl"].null_count() == 0


def test_a_catch_file_is_known_by_what_its_zip_holds_or_by_its_link(server, project, tmp_path):
    fetch_project(project)
    assert zipfile.ZipFile(tmp_path / "downloads/catch/catch.zip").namelist() == ["L_BY_YY_MM.csv"]
    server.asked.clear()
    assert fetch_project(project) == [] and [asked for asked in server.asked if "media" in asked] == ["/media/820"]

    server.files["/data"] = b'<a href="/file/6?a=1&amp;b=2">L_BY_YY_MM.zip</a> <a href="/7">L_BY_YY_MM_FLAG.zip</a>'
    server.files["/file/6"] = zipped(plain_catch(seed=2), "catch.csv")
    assert [path.name for path in fetch_project(project)] == ["catch.zip"]


def test_another_query_is_another_file(server, tmp_path):
    server.files["/export"] = zipped(plain_catch())
    for query in ("id=1", "id=1", "id=2"):
        text = f'[catch]\ndownload = {{ url = "{server.address}/export?{query}" }}\n'
        text += "[grounds]\nbox = { west = 170, east = -170, south = -25, north = -10 }\n"
        fetch_project(load_project(write(tmp_path / "fish.toml", text)))
    assert server.unchanged == ["/export?id=1"]
