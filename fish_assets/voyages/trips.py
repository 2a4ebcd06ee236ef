"""Each day as a few stretches in port or at sea for each vessel, and the voyages that they join up to."""

import hashlib
import json
from pathlib import Path

import numpy as np
import polars as pl
import shapely

from fish_assets.geo.box import split_at_antimeridian, wrap_longitude
from fish_assets.geo.distance import KM_PER_NAUTICAL_MILE, distances_km
from fish_assets.sharing import Masking
from fish_assets.tracks.cleaning import POSITION_ERROR_KM
from fish_assets.tracks.fixes import BREAK_HOURS, HOUR, Track, speeds_of, track_of, vessel_and_time
from fish_assets.voyages.ports import HARBOUR_RADIUS_KM, Harbours
from fish_assets.voyages.schemas import STRETCHES, VOYAGES

MAX_SILENCE_HOURS = 72
"""A longer silence ends a voyage, since the vessel may have been in port."""
MIN_VOYAGE_MINUTES, MIN_VOYAGE_NM = 60, 2
"""Less is a move within a harbour. The miles are asked only of a voyage whose ends are both seen."""
AT_REST_KN = 1
PATH_TOLERANCE_DEGREES, PATH_STEP = 0.01, HOUR // 2


def _sound_miles(km: np.ndarray, milliseconds: np.ndarray, max_speed_kn: float) -> np.ndarray:
    """A jump that cleaning could not settle adds no distance."""
    limit = POSITION_ERROR_KM + max_speed_kn * KM_PER_NAUTICAL_MILE * milliseconds / HOUR
    return np.where(km <= limit, km / KM_PER_NAUTICAL_MILE, 0)


def stretch_starts(fixes: pl.DataFrame) -> np.ndarray:
    """Which fixes start a new vessel, a new state in port or at sea, or the track after a long silence."""
    vessel, in_port = pl.col("vessel_id").to_physical(), pl.col("in_port")
    silence = pl.col("time").to_physical().diff() > BREAK_HOURS * HOUR
    return (
        fixes.select(((vessel != vessel.shift()) | (in_port != in_port.shift()) | silence).fill_null(True))
        .to_series()
        .to_numpy()
    )


def stretches(fixes: pl.DataFrame, harbours: Harbours, max_speed_kn: float = 30) -> pl.DataFrame:
    """A row for each run of a vessel's fixes with one value of `in_port`, and without a long silence."""
    if fixes.is_empty():
        return STRETCHES.dtypes.to_frame()
    track, in_port = track_of(fixes), fixes["in_port"].to_numpy()
    gap = np.diff(track.time)
    starts = stretch_starts(fixes)
    first = np.flatnonzero(starts)
    last = np.append(first[1:], len(starts)) - 1
    miles = _sound_miles(distances_km(track.lat[:-1], track.lon[:-1], track.lat[1:], track.lon[1:]), gap, max_speed_kn)
    ends = np.concatenate([first, last])
    # A stay is named by its middle, which is the berth and not the harbour mouth.
    is_stay = np.tile(in_port[first], 2)
    named = np.where(is_stay, np.tile((first + last) // 2, 2), ends)
    lat, lon = track.lat[named], track.lon[named]
    ports = harbours.names(lat, lon).scatter(np.flatnonzero(~is_stay & ~harbours.holds(lat, lon)), None)
    columns = {
        "in_port": in_port[first],
        "fixes": last - first + 1,
        "distance_nm": np.add.reduceat(np.append(0, miles) * ~starts, first),
        "path": _paths(track, starts, ~in_port),
    }
    speed = speeds_of(fixes)
    for end, rows, port in (("start", first, ports[: len(first)]), ("end", last, ports[len(first) :])):
        columns[end] = fixes["time"][rows]
        columns |= {f"{end}_lat": track.lat[rows], f"{end}_lon": track.lon[rows], f"{end}_port": port}
        columns[f"{end}_at_rest"] = speed[rows] < AT_REST_KN
    return fixes["vessel_id", "gear"][last].hstack(pl.DataFrame(columns))


def _position(lon: str, lat: str) -> pl.Expr:
    return pl.format("[{},{}]", pl.col(lon).round(4), pl.col(lat).round(4))


def _paths(track: Track, starts: np.ndarray, at_sea: np.ndarray) -> pl.Series:
    """Each stretch at sea as simplified GeoJSON positions, so that an export only has to join texts."""
    stretch = np.cumsum(starts) - 1
    is_last = np.append(starts[1:], True)
    repeats = at_sea * ((starts | (np.diff(track.time // PATH_STEP, prepend=0) != 0)).astype(int) + is_last)
    rows = np.repeat(np.arange(len(starts)), repeats)
    owners, line = np.unique(stretch[rows], return_inverse=True)
    paths = pl.Series([None] * (stretch[-1] + 1), dtype=pl.String)
    if not len(rows):
        return paths
    origin = track.lon[starts][stretch[rows]]
    lines = shapely.linestrings(origin + wrap_longitude(track.lon[rows] - origin), track.lat[rows], indices=line)
    points, line = shapely.get_coordinates(
        shapely.simplify(lines, PATH_TOLERANCE_DEGREES, preserve_topology=False), return_index=True
    )
    texts = (
        pl.DataFrame({"owner": owners[line], "lon": wrap_longitude(points[:, 0]), "lat": points[:, 1]})
        .select("owner", text=_position("lon", "lat"))
        .group_by("owner", maintain_order=True)
        .agg(pl.col("text").str.join(","))
    )
    return paths.scatter(texts["owner"], texts["text"])


def assemble_voyages(days: pl.DataFrame, max_speed_kn: float = 30) -> pl.DataFrame:
    """Voyages from the stretches of any number of days: from the last fix in port to the first one back."""
    rows = days.rechunk()[np.argsort(vessel_and_time(days.select("vessel_id", time="start")))]
    before = rows.select("vessel_id", pl.selectors.starts_with("end")).shift(1)
    km = distances_km(
        *(
            part.to_numpy(writable=True)
            for part in (before["end_lat"], before["end_lon"], rows["start_lat"], rows["start_lon"])
        )
    )
    silence = (rows["start"] - before["end"]).dt.total_milliseconds().fill_null(0).to_numpy()
    same_vessel = rows["vessel_id"].eq_missing(before["vessel_id"]).to_numpy()
    # Crews switch the transponder off in port, so a silence that starts and ends at one shore is a call.
    ashore = (before["end_port"].is_not_null() & rows["start_port"].is_not_null()).to_numpy()
    silent_call = same_vessel & ashore & (silence > BREAK_HOURS * HOUR) & (km <= HARBOUR_RADIUS_KM)
    rows = rows.with_columns(
        joined=same_vessel & (silence <= MAX_SILENCE_HOURS * HOUR) & ~silent_call,
        watched=same_vessel & (silence <= BREAK_HOURS * HOUR),
        silent_call=silent_call,
        link_nm=_sound_miles(km, silence, max_speed_kn),
    )

    def terminal(end: str, other: str, step: int) -> dict[str, pl.Expr]:
        """How a stretch's voyage would start (step 1) or end (step -1), were this its first or last stretch."""

        def link(name: str) -> pl.Expr:
            return pl.col(name).shift(min(step, 0), fill_value=False)

        def beyond(name: str) -> pl.Expr:
            return pl.col(name).shift(step)

        from_stay = link("joined") & beyond("in_port")
        seen_at_stay = from_stay & link("watched")
        seen_at_shore = pl.col(f"{end}_port").is_not_null() & (link("silent_call") | pl.col(f"{end}_at_rest"))
        return {
            f"{end}_time": pl.when(seen_at_stay).then(beyond(other)).otherwise(end),
            f"{end}_name": pl.when(from_stay).then(beyond(f"{other}_port")).when(seen_at_shore).then(f"{end}_port"),
            f"{end}_seen": seen_at_stay | seen_at_shore,
            f"{end}_nm": pl.when(seen_at_stay).then(pl.col("link_nm").shift(min(step, 0))).otherwise(0),
            **{f"{end}_{axis}": pl.when(seen_at_stay).then(beyond(f"{other}_{axis}")) for axis in ("lon", "lat")},
        }

    continues = pl.col("joined") & ~pl.col("in_port").shift(1, fill_value=True)
    voyages = (
        rows.with_columns(**terminal("start", "end", 1), **terminal("end", "start", -1), voyage=(~continues).cum_sum())
        .with_columns(distance_nm=pl.col("distance_nm") + pl.col("link_nm") * continues)
        .remove("in_port")
        .group_by("voyage", maintain_order=True)
        .agg(
            pl.col("vessel_id", "start_time", "start_name", "start_seen", "start_nm", "start_lon", "start_lat").first(),
            pl.col("gear", "end_time", "end_name", "end_seen", "end_nm", "end_lon", "end_lat").last(),
            pl.col("fixes", "distance_nm").sum(),
            pl.col("path").str.join(","),
        )
        .filter((pl.col("end_time") - pl.col("start_time")).dt.total_minutes() >= MIN_VOYAGE_MINUTES)
        .rename({"start_time": "departure", "end_time": "arrival", "start_name": "from_port", "end_name": "to_port"})
        .with_columns(
            hours=((pl.col("arrival") - pl.col("departure")).dt.total_milliseconds() / HOUR).round(3),
            distance_nm=pl.sum_horizontal("distance_nm", "start_nm", "end_nm").round(2),
            path=pl.concat_str(
                _position("start_lon", "start_lat"),
                "path",
                _position("end_lon", "end_lat"),
                separator=",",
                ignore_nulls=True,
            ),
        )
    )
    voyages = voyages.remove("start_seen", "end_seen", pl.col("distance_nm") < MIN_VOYAGE_NM)
    names = voyages.select(pl.format("{} {}", "vessel_id", pl.col("departure").to_physical())).to_series()
    ids = [hashlib.sha256(name.encode()).hexdigest()[:16] for name in names]
    # The letter keeps a spreadsheet from reading an id such as 123e45 as a number.
    return VOYAGES.conform(voyages.with_columns(voyage_id="v" + pl.Series(ids, dtype=pl.String)))


def summarise(voyages: pl.DataFrame, masking: Masking) -> pl.DataFrame:
    """By gear, with the medians of the voyages that were seen from port to port. Few boats' medians are blank."""
    complete = pl.col("start_seen") & pl.col("end_seen")
    medians = pl.col("hours", "distance_nm").filter(complete).median()
    by_gear = voyages.group_by(pl.col("gear").cast(pl.String))
    ids = pl.col("vessel_id")
    summary = by_gear.agg(
        medians,
        vessels=ids.n_unique(),
        voyages=pl.len(),
        complete=complete.sum(),
        timed=ids.filter(complete).n_unique(),
    )
    return summary.with_columns(pl.when(masking.allows("timed")).then(pl.col("hours", "distance_nm"))).sort("gear")


def _geometries(paths: pl.Series) -> pl.Series:
    geometries = '{"type":"LineString","coordinates":[' + paths + "]}"
    crossing = (paths.str.contains(r"\[1[6-8]\d") & paths.str.contains(r"\[-1[6-8]\d")).arg_true()
    split = [
        {"type": "MultiLineString", "coordinates": split_at_antimeridian(json.loads(f"[{path}]"))}
        for path in paths.gather(crossing)
    ]
    return geometries.scatter(crossing, pl.Series([json.dumps(one) for one in split], dtype=pl.String))


def write_geojson(voyages: pl.DataFrame, path: Path) -> None:
    timed = pl.col("departure", "arrival").dt.to_string("%Y-%m-%dT%H:%M:%SZ")
    feature = pl.concat_str(
        pl.lit('{"type":"Feature","properties":'),
        pl.struct(pl.exclude("path", "end")).struct.json_encode(),
        pl.lit(',"geometry":'),
        pl.col("path").map_batches(_geometries, pl.String, is_elementwise=True),
        "end",
    )
    end = pl.when(pl.int_range(pl.len()) < pl.len() - 1).then(pl.lit("},")).otherwise(pl.lit("}"))
    with path.open("wb", buffering=0) as stream:
        stream.write(b'{"type":"FeatureCollection","features":[\n')
        lines = voyages.with_columns(timed, end=end).lazy().select(feature)
        lines.sink_csv(stream, include_header=False, quote_style="never")
        stream.write(b"]}\n")
