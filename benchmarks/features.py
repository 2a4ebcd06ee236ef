"""Each feature through each interface that it has, on a small simulated input and on ten times that.

python -m benchmarks.features [FEATURE...]

A setting is turned on in a project that is up to date, and the update is timed. A tool is used on such a project.
The Python call comes after another, with its libraries loaded.
"""

import json
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import polars as pl

import fish_assets
from benchmarks.inputs import write_project
from benchmarks.timing import dagster_run, timed
from fish_assets.periods import shift, span
from fish_assets.tracks.simulate import CLOSED
from fish_assets.weight.simulate import PENS

SIZES = (1, 10)


def _add(folder: Path, tables: str) -> None:
    (file := folder / "fish.toml").write_text(file.read_text() + tables)


def _change(folder: Path, old: str, new: str) -> None:
    (file := folder / "fish.toml").write_text(file.read_text().replace(old, new))


def closures_and_register(folder: Path) -> None:
    boats = pl.read_csv(folder / "input.csv", columns=["vessel_id", "gear"]).unique("vessel_id")
    boats.with_columns(kw=200, valid_to=pl.lit("2023-10-22")).write_csv(folder / "register.csv")
    (folder / "closed.geojson").write_text(json.dumps({"type": "Polygon", "coordinates": [CLOSED]}))
    _add(folder, '[vessels]\nfiles = "register.csv"\n[[closures]]\nname = "Closed"\nfiles = "closed.geojson"\n')


def second_ids(folder: Path) -> None:
    fixes = pl.read_csv(folder / "input.csv").filter(pl.col("vessel_id").str.contains("0-"))
    fixes.gather_every(3).with_columns(vessel_id="VMS" + pl.col("vessel_id")).write_csv(folder / "vms.csv")
    _change(folder, '"input.csv"', '["input.csv", "vms.csv"]')


def own_checks(folder: Path) -> None:
    for column, most in (("speed_kn", 40), ("lat", 60), ("lon", 150)):
        between = f'expectation = "expect_column_values_to_be_between"\ncolumn = "{column}"\nmax_value = {most}'
        _add(folder, f'[[checks]]\nasset = "clean_tracks"\n{between}\n')


def chinese(folder: Path) -> None:
    _change(folder, "simulated = true", 'simulated = true\nlanguage = "zh"')


def second_species(folder: Path) -> None:
    cells = pl.read_csv(folder / "input.csv").with_columns(species=pl.lit("ALB"))
    others = cells.with_columns(pl.col("catch_n").reverse(), species=pl.lit("YFT"))
    pl.concat([cells, others]).write_csv(folder / "input.csv")
    _change(folder, "[catch]", '[catch]\nspecies = ["ALB", "YFT"]')


def climate_index(folder: Path) -> None:
    months = span("2000-01", "2023-12")
    pl.DataFrame({"month": months, "value": np.sin(np.arange(len(months)) / 7)}).write_csv(folder / "oni.csv")
    _add(folder, '[climate]\nfiles = "oni.csv"\n')


def wind_forecasts(folder: Path) -> None:
    random, days = np.random.default_rng(0), pl.read_csv(folder / "input.csv")["date"].unique().sort()
    rows = [(day, shift(day, lead), random.gamma(4, 2)) for day in days for lead in range(1, 8)]
    pl.DataFrame(rows, ["issued", "date", "wind"], orient="row").write_csv(folder / "wind.csv")
    _add(folder, '[wind_forecast]\nfiles = "wind.csv"\n')


def harvest_plan(folder: Path) -> None:
    deaths = [(day, pen, 3) for day in span("2023-09-01", "2023-12-24") for pen in PENS]
    pl.DataFrame(deaths, ["date", "pen", "deaths"], orient="row").write_csv(folder / "counts.csv")
    plan = "head_count = 9000\ngrades_g = [400, 500, 600]\nharvest_weight_g = 1000\n"
    _add(folder, plan + '[counts]\nfiles = "counts.csv"\n')


SETTINGS: dict[Callable[[Path], None], str] = {
    closures_and_register: "voyages",
    second_ids: "voyages",
    own_checks: "voyages",
    chinese: "voyages",
    second_species: "grounds",
    climate_index: "grounds",
    wind_forecasts: "effort",
    harvest_plan: "weight",
}


def _write_nmea(folder: Path) -> None:
    import pyais

    with (folder / "ais.nmea").open("w") as log:
        fixes = pl.read_csv(folder / "input.csv", try_parse_dates=True).gather_every(8)
        rows = fixes.select(pl.col("vessel_id").rank("dense"), pl.col("time").dt.epoch("s"), "lat", "lon", "speed")
        for boat, second, lat, lon, speed in rows.iter_rows():
            [sentence] = pyais.encode_dict(
                {"mmsi": 412_000_000 + boat, "type": 1, "lat": lat, "lon": lon, "speed": speed}
            )
            log.write(f"{sentence},{second}\n")


def _write_workbook(folder: Path) -> None:
    pl.read_csv(folder / "input.csv").write_excel(folder / "fish.xlsx")


class Tool(NamedTuple):
    system: str
    command: str
    """With {} for the project's folder."""
    call: Callable[[Path], object] | None = None
    prepare: Callable[[Path], None] = lambda _: None


TOOLS = {
    "vessel": Tool(
        "voyages", "vessel {} SIM001-0 --out {}/boat.html", lambda at: fish_assets.vessel_page(at, "SIM001-0")
    ),
    "lineage": Tool("voyages", "lineage {} vessel_cases --verify"),
    "nmea": Tool(
        "voyages", "inspect tracks {}/ais.nmea", lambda at: fish_assets.read("tracks", at / "ais.nmea"), _write_nmea
    ),
    "classify": Tool(
        "gear", "classify {} {}/input.csv --out {}/gear.csv", lambda at: fish_assets.classify(at, at / "input.csv")
    ),
    "weigh": Tool(
        "weight", "weigh {} {}/input.csv --out {}/fish.csv", lambda at: fish_assets.weigh(at, at / "input.csv")
    ),
    "workbook": Tool(
        "weight", "inspect fish {}/fish.xlsx", lambda at: fish_assets.read("fish", at / "fish.xlsx"), _write_workbook
    ),
}


def _seconds(call: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - started


def _copy_of_project(system: str, size: int, scratch: Path) -> Path:
    """With its store, which is up to date. This process makes it, and so has its libraries loaded."""
    if not (original := scratch / f"{system}{size}").exists():
        write_project(system, size, original)
        fish_assets.run(original, system)
    shutil.rmtree(scratch / "copy", ignore_errors=True)
    folder = Path(shutil.copytree(original, scratch / "copy"))
    fish_assets.run(folder, system)  # its files have moved
    return folder


def time_setting(turn_on: Callable[[Path], None], system: str, folder: Path) -> list[float | None]:
    turn_on(folder)
    by_command, launched = (Path(shutil.copytree(folder / "store", folder / name)) for name in ("command", "launched"))
    command = timed("-m", "fish_assets", "run", folder, system, "--store", by_command).seconds
    return [command, dagster_run(system, folder, launched), _seconds(fish_assets.run, folder, system)]


def time_tool(tool: Tool, folder: Path) -> list[float | None]:
    tool.prepare(folder)
    command = timed("-m", "fish_assets", *(word.format(folder) for word in tool.command.split())).seconds
    return [command, None, min(_seconds(tool.call, folder) for _ in range(2)) if tool.call else None]


def main(names: list[str], scratch: Path) -> None:
    settings = {turn_on.__name__: turn_on for turn_on in SETTINGS}
    if set(names) - {*settings, *TOOLS}:
        sys.exit(f"The features are: {', '.join([*settings, *TOOLS])}.")
    print("| feature | command | Dagster run | Python call |\n|---|---|---|---|")
    for name in names or [*settings, *TOOLS]:
        system = TOOLS[name].system if name in TOOLS else SETTINGS[settings[name]]
        by_size = []
        for size in SIZES:
            folder = _copy_of_project(system, size, scratch)
            by_size.append(
                time_tool(TOOLS[name], folder) if name in TOOLS else time_setting(settings[name], system, folder)
            )
        cells = [
            "" if small is None else f"{small:.1f} s; {large:.1f} s" for small, large in zip(*by_size, strict=True)
        ]
        print("|", " | ".join([f"`{name}`", *cells]), "|", flush=True)


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(sys.argv[1:], Path(temporary))
