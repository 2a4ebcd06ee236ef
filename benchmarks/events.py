"""Plant events of each kind in real tracks, and count those that are found and the others that are raised.

python benchmarks/events.py BEIDOU.parquet ZONE.geojson FOLDER [SEED]
"""

import sys
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import shapely

import fish_assets
from fish_assets.voyages.ports import nearest_shore

PLANTED = 60
HOURS = {"silence": 14, "frozen": 4, "encounter": 3, "closure": 3, "unlicensed": 3}
TRACKS = 'timezone = "Asia/Shanghai"\n[tracks]\nfiles = "{}"\nyear = 2019\n'
MORE = """
[vessels]
files = "register.csv"
[[closures]]
name = "planted"
files = "planted.geojson"
[[closures]]
name = "zone"
files = "{}"
gears = ["trawl"]
"""


def run(folder: Path, name: str, text: str) -> tuple[pl.DataFrame, Path]:
    (project := folder / f"{name}.toml").write_text(text)
    fish_assets.run(project, ["voyages"], store=folder / name)
    fixes = fish_assets.store_for(project, folder / name).table("fix_activity").collect()
    return fixes.cast({"vessel_id": str, "gear": str}).sort("vessel_id", "time"), folder / name / "results/voyages"


def chosen_stretches(fixes: pl.DataFrame, seed: int) -> list[tuple[str, pl.DataFrame]]:
    """For each kind, stretches of different boats at sea. Only those that need it are fishing, or under way."""
    random, boats, chosen = np.random.default_rng(seed), fixes.partition_by("vessel_id"), []
    kinds = [kind for kind in HOURS for _ in range(PLANTED)]
    for place in random.permutation(len(boats)):
        kind, track = kinds[len(chosen)], boats[place]
        start = track["time"][int(random.integers(track.height))]
        rows = track.filter(pl.col("time").is_between(start, start + timedelta(hours=HOURS[kind])))
        fits = rows.height > 5 * HOURS[kind] and not rows["in_port"].any() and rows["time"][-1] < track["time"][-1]
        fits &= rows["fishing"].all() or kind not in ("closure", "unlicensed")
        fits &= (rows["speed_kn"] > 2).mean() > 0.7 or kind != "frozen"
        if fits and kind == "encounter":
            lat, lon = rows["lat", "lon"].to_numpy().T
            fits = nearest_shore(lat, lon)[0].min() > 12 and np.hypot(np.diff(lat), np.diff(lon)).max() < 0.004
        if fits:
            chosen.append((kind, rows))
        if len(chosen) == len(kinds):
            break
    return chosen


def plant(fixes: pl.DataFrame, chosen: list[tuple[str, pl.DataFrame]], folder: Path) -> None:
    removed, added, areas, expired = [], [], [], {}
    for kind, rows in chosen:
        if kind in ("silence", "frozen"):
            removed.append(rows[1:-1])
        if kind == "frozen":
            added.append(rows[1:-1].with_columns(lat=rows["lat"][0], lon=rows["lon"][0]))
        elif kind == "encounter":
            later = pl.col("time") + timedelta(minutes=3)
            added.append(
                rows.with_columns(later, vessel_id="visitor " + pl.col("vessel_id"), lat=pl.col("lat") + 0.0027)
            )
        elif kind == "closure":
            areas.append(shapely.Point(rows["lon", "lat"].row(rows.height // 2)).buffer(0.02))
        elif kind == "unlicensed":
            expired[rows["vessel_id"][0]] = "2019-08-31"
    planted = pl.concat([fixes.join(pl.concat(removed), ["vessel_id", "time"], "anti"), *added])
    planted.select("vessel_id", "time", "lat", "lon", "speed_kn", "gear").write_parquet(folder / "planted.parquet")
    (folder / "planted.geojson").write_text(shapely.to_geojson(shapely.union_all(areas)))
    ends = pl.col("vessel_id").replace_strict(expired, default="2025-12-31")
    planted.unique("vessel_id").select("vessel_id", "gear", valid_to=ends).write_csv(folder / "register.csv")


def hours_by_shapely(fixes: pl.DataFrame, zone: shapely.Geometry) -> float:
    """Each half of each leg of up to two hours, cut by the zone. A longer leg counts an hour at each end."""
    total = 0.0
    for step in (1, -1):
        other = pl.col("lon", "lat", "time").shift(step).over("vessel_id").name.prefix("other_")
        legs = fixes.filter(gear="trawl").with_columns(other).filter("fishing").drop_nulls("other_time")
        hours = (legs["time"] - legs["other_time"]).dt.total_seconds().abs().to_numpy() / 3600
        counted = np.where(hours <= 8, np.minimum(hours, 2) / 2, 0)
        start, far = legs["lon", "lat"].to_numpy(), legs["other_lon", "other_lat"].to_numpy()
        lines = shapely.linestrings(
            np.stack([start, start + (far - start) * (counted / hours)[:, None] + 1e-9], axis=1)
        )
        total += (counted * shapely.length(shapely.intersection(lines, zone)) / shapely.length(lines)).sum()
    return total


def main(tracks: str, zone: str, place: str, seed: str = "0") -> None:
    (folder := Path(place)).mkdir(parents=True, exist_ok=True)
    fixes, results = run(folder, "plain", TRACKS.format(Path(tracks).absolute()))
    boat_days = pl.read_csv(results / "vessel_months.csv")["days_at_sea"].sum()
    for kind, count in pl.read_csv(results / "events.csv", columns=["kind"])["kind"].value_counts().rows():
        print(f"{kind}: {1000 * count / boat_days:.1f} rows for each 1,000 of {boat_days:,} boat-days at sea")
    plant(fixes, chosen := chosen_stretches(fixes, int(seed)), folder)
    fixes, results = run(folder, "planted", TRACKS.format("planted.parquet") + MORE.format(Path(zone).absolute()))
    events = pl.read_csv(
        results / "events.csv", try_parse_dates=True, schema_overrides={"vessel_id": str, "subject": str}
    )
    for kind in HOURS:
        own = (
            events.filter(kind=kind)
            .remove(kind="closure", subject="zone")
            .cast({"start": fixes["time"].dtype, "end": fixes["time"].dtype})
        )
        found = [
            own.filter(
                pl.col("start") < rows["time"][-1], pl.col("end") > rows["time"][0], vessel_id=rows["vessel_id"][0]
            ).height
            > 0
            for planted, rows in chosen
            if planted == kind
        ]
        print(f"{kind}: {sum(found)} of {len(found)} planted were found")
    ours = events.filter(kind="closure", subject="zone")["hours"].sum()
    theirs = hours_by_shapely(fixes, shapely.union_all(shapely.from_geojson(Path(zone).read_text())))
    print(f"hours in the zone: {ours:,.1f}, and by Shapely {theirs:,.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
