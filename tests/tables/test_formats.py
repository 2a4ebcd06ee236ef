"""JSON and map layers give the same fixes as a CSV file."""

import json
import shutil

import pyarrow as pa
import pyarrow.parquet
import pyogrio
import pyproj
import pytest
import shapely

import fish_assets
from fish_assets.errors import UserError
from fish_assets.store.hashing import source_sha256
from tests.helpers import write

FIXES = [
    {"mmsi": 219000001, "time": f"2023-03-14T06:{10 * n:02}:00Z", "lat": 56 + n / 100, "lon": 3.0} for n in range(4)
]


def assert_is_the_track(file, vessel="219000001"):
    rows = fish_assets.read("tracks", file).rows
    assert rows["vessel_id"].to_list() == [vessel] * 4
    assert [f"{time:%FT%TZ}" for time in rows["time"]] == [fix["time"] for fix in FIXES]
    assert rows["lat", "lon"].to_numpy().ravel() == pytest.approx(
        [fix[axis] for fix in FIXES for axis in ("lat", "lon")]
    )


def layer(crs="EPSG:4326", mmsi=219000001):
    project = pyproj.Transformer.from_crs("EPSG:4326", crs, always_xy=True).transform
    points = [shapely.Point(project(fix["lon"], fix["lat"])).wkb for fix in FIXES]
    return pa.table({"mmsi": [mmsi] * 4, "time": [fix["time"] for fix in FIXES], "geometry": points})


def write_layer(file, crs="EPSG:4326", **options):
    pyogrio.write_arrow(layer(crs, **options), file, geometry_name="geometry", geometry_type="Point", crs=crs)
    return file


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.json", json.dumps(FIXES)),
        ("reply.json", json.dumps({"status": "ok", "data": {"nodes": [{"position": fix} for fix in FIXES]}})),
        ("lines.jsonl", "\n".join(map(json.dumps, FIXES))),
    ],
)
def test_json(tmp_path, name, text):
    assert_is_the_track(write(tmp_path / name, text))


@pytest.mark.parametrize(
    ("name", "crs"), [("t.geojson", "EPSG:4326"), ("t.gpkg", "EPSG:32631"), ("t.shp", "EPSG:3857")]
)
def test_a_layer_in_any_projection(tmp_path, name, crs):
    assert_is_the_track(write_layer(tmp_path / name, crs))


def test_geoparquet(tmp_path):
    column = {"encoding": "WKB", "crs": pyproj.CRS("EPSG:32631").to_json_dict()}
    geo = json.dumps({"primary_column": "geometry", "columns": {"geometry": column}})
    pyarrow.parquet.write_table(layer("EPSG:32631").replace_schema_metadata({"geo": geo}), tmp_path / "t.parquet")
    assert_is_the_track(tmp_path / "t.parquet")


def test_kml(tmp_path):
    mark = (
        "<Placemark><TimeStamp><when>{time}</when></TimeStamp><ExtendedData><Data name='mmsi'><value>{mmsi}</value>"
        "</Data></ExtendedData><Point><coordinates>{lon},{lat}</coordinates></Point></Placemark>"
    )
    marks = "".join(mark.format(**fix) for fix in FIXES)
    kml = f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{marks}</Document></kml>'
    assert_is_the_track(write(tmp_path / "t.kml", kml))


@pytest.mark.parametrize(
    ("track", "vessel"), [("<name>Anna</name>", "Anna"), ("<name>14-MAR-23</name>", "B7"), ("", "B7")]
)
def test_a_gpx_track_is_named_by_a_person_or_else_after_its_file(tmp_path, track, vessel):
    points = "".join('<trkpt lat="{lat}" lon="{lon}"><time>{time}</time></trkpt>'.format(**fix) for fix in FIXES)
    body = f'<wpt lat="1" lon="1"><name>Home</name></wpt><trk>{track}<trkseg>{points}</trkseg></trk>'
    assert_is_the_track(write(tmp_path / "B7.gpx", f'<?xml version="1.0"?><gpx version="1.1">{body}</gpx>'), vessel)


def test_a_shapefile_may_be_zipped_and_its_checksum_covers_its_attributes(tmp_path):
    (folder := tmp_path / "layer").mkdir()
    before = source_sha256(str(write_layer(folder / "t.shp")))
    assert_is_the_track(shutil.make_archive(tmp_path / "packed", "zip", folder))
    assert source_sha256(str(write_layer(folder / "t.shp", mmsi=219000002))) != before


def test_a_layer_that_only_points_elsewhere_is_refused(tmp_path):
    source = write_layer(tmp_path / "real.geojson")
    pointer = f"<OGRVRTLayer name='real'><SrcDataSource>{source}</SrcDataSource></OGRVRTLayer>"
    pointer = f"<OGRVRTDataSource>{pointer}</OGRVRTDataSource>"
    with pytest.raises(UserError, match=r"t\.gpkg"):
        fish_assets.read("tracks", write(tmp_path / "t.gpkg", pointer))


def test_a_file_about_the_data_does_not_stop_a_run(small):
    before = small.result("forecast.csv")
    write(small.folder / "catch/metadata.json", '{"title": "Logbooks", "authors": [{"name": "x"}]}')
    small.edit("catch/*.csv", "catch")
    small.run()
    assert small.result("forecast.csv").equals(before)
