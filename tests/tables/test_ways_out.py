"""Each refusal shows an offending value, and following its message gives the right result."""

import re
import tomllib
from datetime import UTC, date, datetime

import pytest

import fish_assets
from fish_assets.errors import UserError
from tests.helpers import write

SIX = datetime(2023, 3, 14, 6, tzinfo=UTC)
LATS = (56.0, 56.03056, 56.06111, 56.09167, 56.12222)


def track(header, row):
    return (
        header
        + "\n"
        + "".join(row.format(lat=lat, raw=round(lat * 1e6), m=f"{10 * n:02}") + "\n" for n, lat in enumerate(LATS))
    )


def first_suggestion(message):
    """The settings after "Set", up to the first alternative."""
    suggested = re.split(r",? or | if | under ", message.split(" Set ")[-1])[0].rstrip(",")
    return tomllib.loads(suggested.replace(" and ", "\n"))


def refusal(kind, file, **settings):
    with pytest.raises(UserError) as error:
        fish_assets.read(kind, file, **settings)
    return str(error.value)


@pytest.mark.parametrize(
    ("text", "shown", "named", "settings"),
    [
        (
            track("id,time,lat,lon", "B1,073/2023 06-{m},{lat},3"),
            "073/2023 06-",
            "time_format",
            {"time_format": "%j/%Y %H-%M"},
        ),
        (
            track("time,lat,lon", "2023-03-14 06:{m},{lat},3"),
            "time, lat, lon",
            '"{file}"',
            {"constants": {"vessel_id": "{file}"}},
        ),
        (
            track("id,time,lat,lon", "B1,06:{m},{lat},3"),
            "06:00",
            "constants.date",
            {"constants": {"date": "2023-03-14"}},
        ),
        (
            track("id,time,lat,lon", "B1,2023-03-14 06:{m},{raw},3000000"),
            "56000000",
            '"1/1000000" for (56, 3)',
            {"scale": {"lat": "1/1000000", "lon": "1/1000000"}},
        ),
        (track("id,date,klok,lat,lon", "B1,2023-03-14,06:{m},{lat},3"), "2023-03-14", "klok", None),
        (track("id,time,lat,lon,ID", "B1,2023-03-14 06:{m},{lat},3,{m}"), "several columns", '"ID"', None),
        (track("id,time,lat,lon,id", "B1,2023-03-14 06:{m},{lat},3,{m}"), "several columns", '"#5"', None),
    ],
)
def test_tracks(tmp_path, text, shown, named, settings):
    message = refusal("tracks", file := write(tmp_path / "B1.csv", text))
    assert shown in message and named in message
    rows = fish_assets.read("tracks", file, **settings or first_suggestion(message)).rows
    assert rows.select("vessel_id", "time", "lon").row(0) == ("B1", SIX, 3)
    assert rows["lat"].to_list() == pytest.approx(LATS)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("length,weight\n30,270\n40,-99\n50,-99\n", "'weight' is '-99'"),
        ("length,weight\n30,270\n40,n.d.\n50,n.d.\n", "'weight' is 'n.d.'"),
        ("id,tl,w\n1,300,270\n2,400,640\n3,500,1250\n", "'tl' of 400 and 'w' of 640"),
        ("length_cm,weight_g\n300,270\n400,640\n500,1250\n", "'length_cm' of 400"),
        ("id,tl\n1,300\n2,400\n3,500\n", "400"),
        (
            "species,length,weight\ncod,300,270\ncod,400,640\ncod,500,1250\n" + "herring,20,60\n" * 9,
            "cod at 'length' of 400",
        ),
    ],
)
def test_fish(tmp_path, text, shown):
    message = refusal("fish", file := write(tmp_path / "fish.csv", text))
    assert shown in message
    assert fish_assets.read("fish", file, **first_suggestion(message)).rows["length_cm"][:3].to_list() == [30, 40, 50]


def test_a_column_w_that_grows_as_a_width_is_no_weight_and_is_listed_as_unused(tmp_path):
    found = fish_assets.read("fish", write(tmp_path / "fish.csv", "length,w\n20,5\n30,7.5\n40,10\n"))
    assert not found.rows["weight_g"].count() and "not used: w" in found.notes


def test_registers(tmp_path):
    file = write(tmp_path / "r.csv", "mmsi,gear,Gyldig til,built\n1,OTB,2041-12-31,1999-05-01\n")
    assert fish_assets.read("vessels", file, **first_suggestion(refusal("vessels", file))).rows[
        "valid_to"
    ].item() == date(2041, 12, 31)
    assert fish_assets.read("vessels", file, ignore="Gyldig til").rows["valid_to"].item() is None

    file = write(tmp_path / "r.csv", "ship_name,mmsi,loa,type\nA,224000001,58.4,>25m\n")
    assert "no gear column: 'type' holds '>25m'" in refusal("vessels", file)
    rows = fish_assets.read("vessels", file, ignore="type", constants={"gear": "unknown"}).rows
    assert rows.select("gear", "name", "length_m").row(0) == (None, "A", 58.4)


def test_effort(tmp_path):
    file = write(tmp_path / "e.csv", "date,lat,lon,fishing_hours\n2023-01-02,30,123,5\n2023-01-03,30,123,-1\n")
    rows = fish_assets.read("effort", file, max_rejected_share=0.5, **first_suggestion(refusal("effort", file))).rows
    assert rows["fishing_hours"].to_list() == [5]

    file = write(tmp_path / "e.csv", "date,lat,lon,fishing_hours,vessels\n2023-01-02,30,123,600,2\n")
    assert "2 vessels cannot spend 600 hours in a day" in refusal("effort", file)
    assert fish_assets.read("effort", file, scale={"fishing_hours": "1/60"}).rows["fishing_hours"].item() == 10

    months = "".join(f"2023-{month:02}-01,30,123,5\n" for month in (1, 2, 3))
    assert "first of a month" in refusal("effort", write(tmp_path / "e.csv", "date,lat,lon,fishing_hours\n" + months))


def test_a_run_gives_the_way_out_too(small):
    write(small.folder / "catch/new.csv", "date,lat,lon,hooks,catch_n\n2020|11|03,-12,171,2000,5\n")
    with pytest.raises(UserError, match=r"'date' is '2020\|11\|03'. Set time_format"):
        small.run()
