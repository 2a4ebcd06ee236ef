"""A simulated fleet of four gears off Zhejiang, as BeiDou exports it: a file per vessel, newest fix first.

Planted: each gear's way of moving, shared grounds, a day without a feed, duplicates and jumps, and vessels
that declare the wrong gear or none; and an event of each kind.
"""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

START, DAYS, FIXES_PER_HOUR = pd.Timestamp("2023-10-01"), 24, 6
NO_FEED_DAY = "2023-10-09"
VESSELS_PER_GEAR = 12
PORTS = {"Shitang": (28.255, 121.615), "Kanmen": (28.075, 121.27), "Dachen": (28.45, 121.905)}
GEARS = {"trawl": "拖网", "purse_seine": "围网", "gillnet": "刺网", "stow_net": "张网"}
GROUNDS = {
    "trawl": (28.0, 122.75),
    "purse_seine": (27.7, 122.2),
    "gillnet": (28.25, 122.3),
    "stow_net": (27.85, 121.85),
}
STEAMING_KN = 8.5
MISDECLARED = {"SIM002": "gillnet", "SIM015": "trawl", "SIM029": "stow_net"}
UNDECLARED = ("SIM007", "SIM044")
SILENT, FROZEN, EXPIRED, VISITED, VISITOR = "SIM004", "SIM018", "SIM031", "SIM040", "SIM049"
CLOSED = [[122.8, 27.95], [123.1, 27.9], [123.15, 28.2], [122.85, 28.25], [122.8, 27.95]]

TABLES = """\
[tracks]
files = ["simulated/beidou"]
year = 2023

[ports]
files = ["simulated/ports.csv"]

[vessels]
files = ["simulated/register.csv"]

[[closures]]
name = "Spawning ground"
files = ["simulated/closure.geojson"]
gears = ["trawl"]
start = "10-15"
end = "10-20"

[gear]
image_size = 64
max_epochs = 6

[effort]
box = { west = 121, east = 123.5, south = 27.25, north = 28.75 }
filters = 4
max_epochs = 6
"""

# Hours, knots, degrees turned in each hour, and whether that is fishing.
Move = tuple[float, float, float, bool]


def _one_operation(gear: str, random: np.random.Generator) -> Sequence[Move]:
    hours = random.uniform(0.8, 1.25)
    return {
        "trawl": [(3 * hours, 3.4, 4, True), (0.5, 3.0, 330, True), (0.5, 0.3, 0, False)],
        "purse_seine": [(1.2 * hours, 7.5, 140, False), (2 * hours, 0.7, 200, True)],
        "gillnet": [(0.7, 6.5, 0, False), (1.5 * hours, 0.4, 120, True), (3.5 * hours, 1.5, 0, True)],
        "stow_net": [(11 * hours, 0.2, 30, True), (0.3, 6.5, 0, False)],
    }[gear]


def _sail(gear: str, port: complex, random: np.random.Generator) -> Iterator[tuple[complex, float, float, bool, bool]]:
    """Position as lon + lat j, speed, course, fishing and in port, fix after fix, for ever."""
    here = port

    def advance(knots: float, course: float) -> float:
        nonlocal here
        knots = abs(knots + random.normal(0, 0.06 * knots + 0.05))
        step = knots / 60 / FIXES_PER_HOUR
        here += step * complex(np.sin(np.radians(course)) / np.cos(np.radians(here.imag)), np.cos(np.radians(course)))
        return knots

    def course_to(target: complex) -> float:
        return float(np.degrees(np.arctan2((target - here).real * np.cos(np.radians(here.imag)), (target - here).imag)))

    def steam_to(target: complex) -> Iterator[tuple[complex, float, float, bool, bool]]:
        while abs(target - here) > 0.025:
            course = course_to(target) + random.normal(0, 3)
            knots = advance(STEAMING_KN, course)
            yield here, knots, course, False, False

    while True:
        here = port + complex(*random.normal(0, 0.001, 2))
        for _ in range(int(random.uniform(6, 30) * FIXES_PER_HOUR)):
            yield here, 0.0, 0.0, False, True
        ground = complex(*GROUNDS[gear][::-1]) + complex(*random.normal(0, 0.04, 2))
        yield from steam_to(ground)
        fixes_left = random.uniform(24, 60) * FIXES_PER_HOUR
        while fixes_left > 0:
            course = course_to(ground) + random.normal(0, 25)
            for hours, speed, turn, fishing in _one_operation(gear, random):
                for _ in range(round(hours * FIXES_PER_HOUR)):
                    course += turn / FIXES_PER_HOUR + random.normal(0, 3)
                    knots = advance(speed, course)
                    fixes_left -= 1
                    yield here, knots, course, fishing, False
        yield from steam_to(port)


def simulate_fleet(seed: int = 0) -> pd.DataFrame:
    """Every fix with its truth. Times are local."""
    random, count = np.random.default_rng(seed), DAYS * 24 * FIXES_PER_HOUR
    vessels = []
    for number, gear in enumerate(np.repeat(list(GEARS), VESSELS_PER_GEAR)):
        lat, lon = list(PORTS.values())[number % len(PORTS)]
        fixes = _sail(gear, complex(lon, lat), random)
        track = pd.DataFrame(
            [next(fixes) for _ in range(count)], columns=["at", "speed", "course", "fishing", "in_port"]
        )
        at = track.pop("at").to_numpy()
        seconds = np.arange(count) * 3600 // FIXES_PER_HOUR + random.integers(600)
        time = START + pd.to_timedelta(seconds, "s")
        vessels.append(track.assign(vessel_id=f"SIM{number + 1:03}", gear=gear, time=time, lat=at.imag, lon=at.real))
    return pd.concat(vessels, ignore_index=True)


def _hours_at_work(fleet: pd.DataFrame, vessel: str, hours: float) -> pd.Index:
    """The rows of so many hours, from when a vessel starts to fish on its first voyage after the twelfth day."""
    rows = fleet[(fleet["vessel_id"] == vessel) & (fleet["time"] >= START + pd.Timedelta(days=12))]
    start = (rows["fishing"] & rows["in_port"].cummax()).idxmax()
    return rows.loc[start:].index[: round(hours * FIXES_PER_HOUR)]


def _with_events(fleet: pd.DataFrame) -> pd.DataFrame:
    frozen = _hours_at_work(fleet, FROZEN, 4)
    fleet.loc[frozen, ["lat", "lon", "speed"]] = [*fleet.loc[frozen[0], ["lat", "lon"]], 6.0]
    alongside = fleet.loc[_hours_at_work(fleet, VISITED, 6)]
    steps_away = (abs(np.arange(len(alongside)) - len(alongside) / 2) - 2 * FIXES_PER_HOUR).clip(0)
    visitor = alongside.assign(vessel_id=VISITOR, lat=alongside["lat"] + 0.001 + steps_away * STEAMING_KN / 360)
    visitor["speed"] = visitor["speed"].mask(steps_away > 0, STEAMING_KN)
    return pd.concat([fleet.drop(_hours_at_work(fleet, SILENT, 14)), visitor])


def _write_register(fleet: pd.DataFrame, folder: Path) -> None:
    ids = fleet["vessel_id"].drop_duplicates().sort_values().reset_index(drop=True)
    register = pd.DataFrame({"vessel_id": ids, "name": "Demo boat " + ids.str[-2:], "gear": ""})
    register = register.assign(kw=150 + 20 * (ids.index % 12), home_port=np.resize(list(PORTS), len(ids)))
    register["valid_to"] = np.where(ids == EXPIRED, "2023-10-18", "2025-12-31")
    register.to_csv(folder / "register.csv", index=False)
    (folder / "closure.geojson").write_text(json.dumps({"type": "Polygon", "coordinates": [CLOSED]}))


def write_fleet(folder: Path, seed: int) -> str:
    """Write the files, and return the project tables that read them."""
    fleet = simulate_fleet(seed)
    fleet = fleet[fleet["time"].dt.normalize() != NO_FEED_DAY]
    fleet = fleet.assign(lat=fleet["lat"] + 2.0 * (fleet.index % 4001 == 7))
    fleet = _with_events(fleet).reset_index(drop=True)
    _write_register(fleet, folder)
    fleet = pd.concat([fleet, fleet[fleet.index % 1009 == 3]]).sort_values("time", ascending=False, kind="stable")
    export = pd.DataFrame(
        {
            "渔船ID": fleet["vessel_id"],
            "lat": fleet["lat"].round(3),
            "lon": fleet["lon"].round(3),
            "速度": fleet["speed"].round(2),
            "方向": fleet["course"].round().astype(int) % 360,
            "time": fleet["time"].dt.strftime("%m%d %H:%M:%S"),
            "type": fleet["vessel_id"]
            .map(MISDECLARED)
            .fillna(fleet["gear"])
            .map(GEARS)
            .mask(fleet["vessel_id"].isin(UNDECLARED)),
        }
    )
    (folder / "beidou").mkdir(exist_ok=True)
    for vessel, rows in export.groupby("渔船ID"):
        rows.to_csv(folder / "beidou" / f"{vessel}.csv", index=False)
    pd.DataFrame.from_dict(PORTS, "index", columns=["lat", "lon"]).to_csv(folder / "ports.csv", index_label="name")
    return TABLES
