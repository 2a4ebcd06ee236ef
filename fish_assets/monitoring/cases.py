"""Every boat with a lead, strongest first."""

import hashlib
import re
from typing import Any

import polars as pl

from fish_assets.gear.traits import reasons
from fish_assets.monitoring.schemas import EVENTS, EVIDENCE, KINDS
from fish_assets.report.names import name_of
from fish_assets.words import _

GEAR = "gear"
DETAILS_OF_A_KIND = 3
"""The list's page holds the sentences of this many of a boat's leads of each kind."""
STRENGTH = pl.col("evidence").cast(pl.Enum(EVIDENCE)).to_physical().cast(pl.Int64)


def gear_leads(judged: pl.DataFrame, typical: pl.DataFrame, runs: pl.DataFrame) -> pl.DataFrame:
    """Each listed mismatch as an event that spans the boat's time at sea under that gear, where it fished longest."""
    listed, doubt = judged.drop_nulls("reasons").cast({"vessel_id": pl.String}), pl.col("declared_probability")
    at_sea = runs.remove("in_port").join(listed, "vessel_id", "semi").sort("fishing_hours", "start")
    spans = at_sea.group_by("vessel_id", declared="gear").agg(
        pl.col("start").min(), pl.col("end").max(), lat=pl.col("end_lat").last(), lon=pl.col("end_lon").last()
    )
    rows = listed.join(spans, ["vessel_id", "declared"])
    usual, words = {row["declared"]: row for row in typical.to_dicts()}, _("Declared {}, but moves like {}: {}.")
    details = [
        words.format(
            name_of(row["declared"]),
            name_of(row["predicted"]),
            reasons(row, usual[row["declared"]], usual.get(row["predicted"], row)),
        )
        for row in rows.iter_rows(named=True)
    ]
    evidence = (
        pl.when(pl.col("unsure") | (doubt > 0.05)).then(0).when((doubt < 0.01) & (pl.col("sea_hours") >= 48)).then(2)
    )
    return EVENTS.conform(
        rows.with_columns(
            kind=pl.lit(GEAR),
            hours="sea_hours",
            subject="declared",
            detail=pl.Series(details, dtype=pl.String),
            evidence=pl.lit(pl.Series(EVIDENCE)).gather(evidence.otherwise(1)),
        )
    )


def strongest_first(leads: pl.DataFrame) -> pl.DataFrame:
    return leads.sort(STRENGTH, "hours", "start", "kind", "detail", descending=True)


def rank_cases(leads: pl.DataFrame, boats: pl.DataFrame) -> pl.DataFrame:
    """By a boat's strongest evidence, then by how many kinds of lead agree, and then by their hours."""
    cases = (
        strongest_first(leads)
        .group_by("vessel_id")
        .agg(
            pl.col("evidence", "detail").first(),
            leads=pl.len(),
            kinds=pl.col("kind").unique(maintain_order=True).str.join(" "),
            latest=pl.col("end").max(),
            agreeing=pl.col("kind").filter(STRENGTH > 0).n_unique(),
            hours=pl.col("hours").filter(STRENGTH.max() == STRENGTH).sum().round(3),
        )
    )
    ranked = cases.sort(STRENGTH, "agreeing", "hours", "vessel_id", descending=[True, True, True, False])
    return ranked.join(boats.select("vessel_id", "name"), "vessel_id", "left", maintain_order="left").with_row_index(
        "rank", 1
    )


def page_name(vessel_id: str) -> str:
    """A file name that is this id's alone, also where letter case does not count.

    >>> page_name("412345678"), page_name("../x")
    ('vessel_412345678.html', 'vessel_x_d6b96a97.html')
    """
    if re.fullmatch(r"[A-Z0-9-]{1,40}", vessel_id):
        return f"vessel_{vessel_id}.html"
    letters = re.sub(r"[^A-Za-z0-9]", "", vessel_id)[:30]
    return f"vessel_{letters}_{hashlib.sha256(vessel_id.encode()).hexdigest()[:8]}.html"


def case_list(cases: pl.DataFrame, leads: pl.DataFrame, pages: int, timezone: str) -> dict[str, Any]:
    """The values of the list's template. A lead is its kind, evidence, first and last day, and sentence."""
    day = pl.col("start", "end").dt.convert_time_zone(timezone).dt.date().cast(pl.String)
    detail = pl.when(pl.int_range(pl.len()).over("vessel_id", "kind") < DETAILS_OF_A_KIND).then("detail")
    by_boat: dict[str, list] = {}
    for vessel_id, *lead in strongest_first(leads).select("vessel_id", "kind", "evidence", day, detail).iter_rows():
        by_boat.setdefault(vessel_id, []).append(lead)
    boats = [
        [vessel_id, name, page_name(vessel_id) if rank <= pages else None, by_boat[vessel_id]]
        for rank, vessel_id, name in cases["rank", "vessel_id", "name"].iter_rows()
    ]
    counts = dict(leads.group_by("kind").agg(pl.col("vessel_id").n_unique()).rows())
    kinds = {kind: counts[kind] for kind in (*KINDS, GEAR) if kind in counts}
    return {
        "boats": boats,
        "kinds": kinds,
        "names": {word: name_of(word) for word in (*kinds, *EVIDENCE)},
        "pages": min(pages, cases.height),
        "timezone": timezone,
    }
