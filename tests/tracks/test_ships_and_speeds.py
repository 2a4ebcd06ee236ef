import pandas as pd
import polars as pl
import pyais
import pytest

import fish_assets
from fish_assets.store import store_for
from fish_assets.tracks import aliases, cleaning
from tests.helpers import fixes, sail, write

TOWING = [(*row, 3.6) for row in sail((0, (0, -30)), (10, (0, -29.4)))]


def ais(mmsi, **columns):
    table = fixes(TOWING, str(mmsi)).select(
        "time", "lon", pl.col("lat") + int(mmsi) % 10 / 10, mmsi="vessel_id", sog="speed_kn"
    )
    return table.with_columns(**{name: pl.lit(value) for name, value in columns.items()})


@pytest.mark.parametrize("factor", [1.852, 1852 / 3600, 10])
def test_each_vessels_speed_is_read_in_the_unit_that_its_positions_show(tmp_path, factor):
    pl.concat([ais(412000001), ais(412000002).with_columns(pl.col("sog") * factor)]).write_csv(tmp_path / "ais.csv")
    found = fish_assets.read("tracks", tmp_path / "ais.csv")
    assert found.rows["speed_kn"].to_numpy() == pytest.approx(3.6, abs=1e-3) and "converted" in found.notes[-1]
    as_stated = fish_assets.read("tracks", tmp_path / "ais.csv", speed_unit="kn").rows["speed_kn"][-1]
    assert as_stated == pytest.approx(3.6 * factor)


def test_a_log_gives_each_ships_type_wherever_its_static_report_lies(tmp_path):
    lines = []
    for mmsi, kind, report in ((257000001, 30, 5), (257000002, 52, 5), (257000003, 70, 24), (257000004, 0, 24)):
        lines += pyais.encode_dict({"type": 1, "mmsi": mmsi, "lat": 60, "lon": 4}, sentence_type="VDM")
        lines += pyais.encode_dict({"type": report, "mmsi": mmsi, "ship_type": kind, "partno": 1}, sentence_type="VDM")
    write(tmp_path / "ais.nmea", "".join(f"{line},1600000000\n" for line in lines))
    assert fish_assets.read("tracks", tmp_path / "ais.nmea").rows["gear"].to_list() == [
        "unknown",
        "other_ship",
        "other_ship",
        "unknown",
    ]


def test_a_coast_station_is_told_from_a_boat_whose_id_is_padded(tmp_path):
    pl.concat([ais("002241139"), ais("002241130").with_columns(lon=-30.0)]).write_csv(tmp_path / "ais.csv")
    gears = fish_assets.read("tracks", tmp_path / "ais.csv").rows["vessel_id", "gear"].unique()
    assert dict(gears.rows()) == {"002241139": "unknown", "002241130": "other_ship"}


@pytest.mark.slow
def test_other_ships_and_buoys_do_not_fish_unless_they_hold_a_licence_and_the_ledger_counts_them(tmp_path):
    kinds = {
        412000001: "Fishing",
        412000002: "Tug",
        412000003: "60",
        994120004: "",
        412000005: "Sailing",
        412000006: "0",
    }
    pl.concat(ais(mmsi, ship_type=kind) for mmsi, kind in kinds.items()).write_csv(tmp_path / "ais.csv")
    write(tmp_path / "register.csv", "mmsi,gear\n412000005,trawl\n")
    fish_assets.run(
        file := write(tmp_path / "fish.toml", '[tracks]\nfiles = "ais.csv"\n[vessels]\nfiles = "register.csv"')
    )
    hours = (
        store_for(file).table("vessel_cell_hours").group_by("vessel_id").agg(pl.col("fishing_hours").sum()).collect()
    )
    assert dict(hours.rows()) == pytest.approx(dict.fromkeys(["412000001", "412000005", "412000006"], 10), abs=1e-3)
    assert pd.read_csv(store_for(file).results / "voyages/ledger.csv")["other_ship"].item() == 3 * len(TOWING)

    pl.concat([ais(412000002, ship_type="Tug")]).write_csv(tmp_path / "ais.csv")
    fish_assets.run(file, accept_loss=True)
    assert pd.read_csv(store_for(file).results / "voyages/voyages.csv").empty


def test_a_column_named_type_tells_other_ships_by_its_words_and_not_by_its_numbers(tmp_path):
    kinds = {412000001: "Cargo", 412000002: "Trawler", 412000003: "Fishing"}
    pl.concat(ais(mmsi, type=kind) for mmsi, kind in kinds.items()).write_csv(tmp_path / "words.csv")
    gears = fish_assets.read("tracks", tmp_path / "words.csv").rows["gear"].unique(maintain_order=True)
    assert gears.to_list() == ["other_ship", "trawl", "unknown"]
    ais(412000001, type=27).write_csv(tmp_path / "messages.csv")
    ais(412000001, type="Towing").rename({"mmsi": "vessel"}).write_csv(tmp_path / "states.csv")
    for name in ("messages.csv", "states.csv"):
        assert set(fish_assets.read("tracks", tmp_path / name).rows["gear"]) == {"unknown"}


def test_a_mistyped_boat_is_kept_by_its_second_ids_gear_and_by_any_licence():
    tug = fixes(TOWING, "AIS", gear="other_ship")
    joined, _ = aliases.as_one(cleaning.merge_duplicates(pl.concat([tug, fixes(TOWING[::2], "VMS")])), {"VMS": "AIS"})
    assert set(joined["gear"]) == {"trawl"}
    licences = pl.DataFrame({"vessel_id": "AIS", "gear": ["trawl", "gillnet"]}).cast(pl.Categorical)
    licences = licences.with_columns(valid_from=pl.lit(None, pl.Date), valid_to=pl.date(2021, 3, 1))
    gears = [set(cleaning.with_gear(tug, licences, day)["gear"]) for day in ("2021-03-01", "2021-03-02")]
    assert gears == [{"unknown"}, {"other_ship"}]


def test_zeros_of_a_boat_that_makes_way_are_no_speeds():
    unreported = fixes(TOWING, "A").with_columns(speed_kn=pl.lit(0, pl.Float32))
    moored = unreported.with_columns(vessel_id=pl.lit("B", pl.Categorical), lon=-30 + pl.int_range(pl.len()) % 2 / 1e4)
    moored = moored.with_columns(time=pl.col("time").first() + pl.duration(seconds=5 * pl.int_range(pl.len())))
    clean, _ = cleaning.clean(cleaning.merge_duplicates(pl.concat([unreported, moored])))
    assert clean.filter(vessel_id="A")["speed_kn"].to_numpy() == pytest.approx(3.6, abs=0.01)
    assert clean.filter(vessel_id="B")["speed_kn"].max() == 0
