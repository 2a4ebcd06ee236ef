"""Which spells and silences are events, how strong each is, and each in a sentence."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
import shapely

from fish_assets.geo.distance import KM_PER_NAUTICAL_MILE
from fish_assets.geo.zones import km_to_edge
from fish_assets.monitoring.closures import ClosedArea
from fish_assets.monitoring.schemas import EVENTS
from fish_assets.monitoring.spells import joined
from fish_assets.periods import span
from fish_assets.tracks.schemas import UTC_TIME
from fish_assets.words import _

Row = dict[str, Any]
Verdict = tuple[str, list[str]]
"""The evidence, and the sentences."""
STEAMING_KN = 9
LEAST_ENCOUNTER_HOURS, MOST_CROWD, MOST_HOURS_AS_A_PAIR = 2, 4, 2
TOWING_KN, ALONGSIDE_KM = 1.3, 0.15
LEAST_FROZEN_HOURS, LEAST_FROZEN_MILES = 1.5, 3


def _evidence(is_strong: bool, is_weak: bool) -> str:
    return "weak" if is_weak else "strong" if is_strong else "fair"


def _closure(row: Row) -> Verdict:
    km = row["km_inside"]
    texts = [_("Fished for {hours:.1f} hours in the closure '{subject}'.")]
    texts += [_("That was about {km_inside:.1f} km inside its edge.")] * (km is not None)
    texts += [_("Its gear is predicted, and not declared.")] * (row["doubt"] > 0.5)
    is_weak = row["hours"] < 1 or row["fixes"] < 2 or (km is not None and km < 0.5)
    return _evidence(row["hours"] >= 3 and not row["doubt"] and (km is None or km >= 2), is_weak), texts


def _unlicensed(row: Row) -> Verdict:
    if row["subject"] is None:
        texts = [_("Fished for {hours:.1f} hours, and is not in the register.")]
        texts += [_("Neither are most boats, so the register may be incomplete.")] * (row["doubt"] > 0.5)
    elif row["subject"] < row["first_day"]:
        texts = [_("Fished for {hours:.1f} hours after its licence ended on {subject}.")]
    else:
        texts = [_("Fished for {hours:.1f} hours before its licence began on {subject}.")]
    return _evidence(row["hours"] >= 3, row["hours"] < 1 or row["doubt"] > 0.5), texts


def _frozen(row: Row) -> Verdict:
    text = _("Reported {knots:.1f} knots for {hours:.1f} hours, while its position did not change.")
    return _evidence(row["hours"] >= 12, row["hours"] < 3), [text]


def _encounter(row: Row) -> Verdict:
    is_crowded, is_habit = row["crowd"] >= 1, row["meetings"] > 2
    texts = [_("Stayed about {metres:.0f} m from {subject} at sea for {hours:.1f} hours, at {knots:.1f} knots.")]
    texts += [_("Other boats lay nearby.")] * is_crowded
    texts += [_("The two met {meetings} times, so they may work together.")] * is_habit
    return _evidence(False, is_crowded or is_habit or row["km_apart"] > ALONGSIDE_KM), texts


def _silence(row: Row) -> Verdict:
    texts = [
        _("Went quiet at sea, and was not heard in the {hours:.0f} hours that followed.")
        if row["is_open"]
        else _("Was quiet at sea for {hours:.1f} hours, and came back {miles:.0f} miles away."),
        _("It usually reports within {usual_hours:.1f} hours.")
        if row["usual_hours"] >= 1
        else _("It usually reports within the hour."),
    ]
    texts += [_("The closure '{subject}' was within reach.")] * (row["subject"] is not None)
    has_moved = not row["is_open"] and row["miles"] >= 2
    return _evidence(row["subject"] is not None and row["hours"] >= 12, not has_moved), texts


_VERDICTS = {
    "closure": _closure,
    "unlicensed": _unlicensed,
    "frozen": _frozen,
    "encounter": _encounter,
    "silence": _silence,
}


def _with_depth(spells: pl.DataFrame, closures: Sequence[ClosedArea]) -> pl.DataFrame:
    km, (lat, lon) = np.full(spells.height, np.nan), spells["lat", "lon"].to_numpy().T
    for terms, area in closures:
        if area is not None and (own := (spells["subject"] == terms.name).to_numpy()).any():
            km[own] = np.fmin(km[own], km_to_edge(area, lat[own], lon[own]))
    return spells.with_columns(km_inside=pl.Series(km, nan_to_null=True))


def _frozen_for_long(spells: pl.DataFrame) -> pl.DataFrame:
    """A moored boat's receiver shows some speed now and then, but not for most of the time."""
    hours, lasted = pl.col("hours"), (pl.col("end") - pl.col("start")).dt.total_seconds() / 3600
    is_long = (hours >= LEAST_FROZEN_HOURS) & (hours * pl.col("knots") >= LEAST_FROZEN_MILES) & (pl.col("fixes") > 2)
    return spells.filter(is_long, hours >= lasted / 2).with_columns(subject=None)


def _encounters(spells: pl.DataFrame) -> pl.DataFrame:
    """A row for each of the two boats."""
    is_pair_trawl = (pl.col("partners").max().over("vessel_id", "subject") >= MOST_HOURS_AS_A_PAIR) | (
        (pl.col("knots") > TOWING_KN) & (pl.col("km_apart") > ALONGSIDE_KM)
    )
    met = spells.filter(pl.col("hours") >= LEAST_ENCOUNTER_HOURS - 1e-3, pl.col("crowd") < MOST_CROWD, ~is_pair_trawl)
    met = met.with_columns(
        metres=(1000 * pl.col("km_apart")).round_sig_figs(1), meetings=pl.len().over("vessel_id", "subject")
    )
    return pl.concat([met, met.with_columns(vessel_id="subject", subject="vessel_id")])


def _with_closure_in_reach(silences: pl.DataFrame, closures: Sequence[ClosedArea]) -> pl.DataFrame:
    """Its subject is the nearest closure that held for its gear, and that it could have steamed to and back from."""
    nearest, names = silences["hours"].to_numpy() * STEAMING_KN * KM_PER_NAUTICAL_MILE, np.full(silences.height, None)
    back = silences.select(pl.coalesce("end_lat", "lat"), pl.coalesce("end_lon", "lon"))
    for terms, area in closures:
        detour = np.zeros(silences.height)
        for lat, lon in (ends.to_numpy().T for ends in (silences["lat", "lon"], back)):
            if area is not None:
                detour += km_to_edge(area, lat, lon) * ~shapely.intersects_xy(area, lon, lat)
        holds = [
            (not terms.gears or gear in terms.gears) and any(map(terms.holds_on, span(first, last)))
            for gear, first, last in silences["gear", "first_day", "last_day"].iter_rows()
        ]
        is_nearer = np.array(holds, bool) & (detour < nearest)
        nearest, names = np.where(is_nearer, detour, nearest), np.where(is_nearer, terms.name, names)
    return silences.with_columns(subject=pl.Series(names.tolist(), dtype=pl.String))


def _described(rows: pl.DataFrame, kind: str) -> pl.DataFrame:
    verdicts = []
    for row in rows.iter_rows(named=True):
        evidence, texts = _VERDICTS[kind](row)
        verdicts.append((evidence, " ".join(texts).format_map(row)))
    said = pl.DataFrame(verdicts, {"evidence": pl.String, "detail": pl.String}, orient="row")
    return EVENTS.conform(rows.hstack(said).with_columns(pl.col("hours").round(3), kind=pl.lit(kind)))


def find_events(
    spells: pl.DataFrame, silences: pl.DataFrame, closures: Sequence[ClosedArea], timezone: str
) -> pl.DataFrame:
    """From the spells of all days, and `find_silences`."""
    day = pl.col("start", "end").cast(UTC_TIME).dt.convert_time_zone(timezone).dt.date().cast(pl.String)
    days = day.name.map({"start": "first_day", "end": "last_day"}.__getitem__)
    spells = joined(spells).with_columns(days)
    by_kind = {
        "closure": _with_depth(spells.filter(kind="closure"), closures),
        "unlicensed": spells.filter(kind="unlicensed"),
        "silence": _with_closure_in_reach(silences.with_columns(days), closures),
        "frozen": _frozen_for_long(spells.filter(kind="frozen")),
        "encounter": _encounters(spells.filter(kind="encounter")),
    }
    return pl.concat(_described(rows, kind) for kind, rows in by_kind.items()).sort(
        "start", "vessel_id", "kind", "subject"
    )
