"""Fishing without a licence, and what the register says of each boat."""

import json

import polars as pl

from fish_assets.monitoring.spells import spells_of

MOST_BOATS = 0.5
"""A register that lists less of a day's fleet may just be incomplete, or use other ids."""


def unlicensed_fishing(fixes: pl.DataFrame, register: pl.DataFrame, day: str) -> pl.DataFrame:
    """Spells from a day's `timed` fixes. Their subject is the day on which a licence ended or will begin, if any."""
    date, first, last = pl.lit(day).str.to_date(), pl.col("valid_from"), pl.col("valid_to")
    boats = register.group_by("vessel_id").agg(
        is_licensed=((first <= date).fill_null(True) & (last >= date).fill_null(True)).any(),
        subject=pl.coalesce(last.filter(last < date).max(), first.min()).cast(pl.String),
    )
    fleet = fixes.filter(pl.col("hours") > 0).select("vessel_id").unique().join(boats, "vessel_id", "left")
    is_incomplete = fleet["is_licensed"].count() < MOST_BOATS * fleet.height
    suspects = fleet.remove("is_licensed").with_columns(doubt=pl.col("subject").is_null() & is_incomplete)
    return spells_of(fixes.filter("fishing").join(suspects, "vessel_id"), "unlicensed")


def boats_in(register: pl.DataFrame | None) -> pl.DataFrame:
    """A row for each boat, with the newest value of each of the register's columns that describe it."""
    if register is None:
        return pl.DataFrame(schema={"vessel_id": pl.String, "name": pl.String, "kw": float, "length_m": float})
    rows = register.sort("valid_from", maintain_order=True).cast({"vessel_id": pl.String})
    others = pl.DataFrame([json.loads(text) for text in rows["other"]], infer_schema_length=None)
    rows = rows.select("vessel_id", "name", "kw", "length_m").with_columns(
        column.alias(f"register_{column.name}") for column in others
    )
    return rows.group_by("vessel_id").agg(pl.all().drop_nulls().last()).sort("vessel_id")
