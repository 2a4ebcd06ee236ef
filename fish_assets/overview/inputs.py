"""The report's account of the inputs. It names no file, since BeiDou's are named after their vessels."""

from operator import itemgetter
from typing import Any

import polars as pl

from fish_assets.catch.assets import catch_files
from fish_assets.effort.assets.inputs import daily_ocean_files, wind_forecast_files
from fish_assets.engine.manifest import rejected_by_reason
from fish_assets.engine.scope import Scope
from fish_assets.frames import read_table
from fish_assets.monitoring.assets.closures import closure_files
from fish_assets.ocean.assets import climate_files, ocean_files
from fish_assets.ocean.fields import FIELDS
from fish_assets.store.records import UNPARTITIONED
from fish_assets.store.store import PIECES, TABLE
from fish_assets.tracks.assets import effort_files, port_files, track_files, vessel_files
from fish_assets.weight.assets.fish import count_files, fish_files
from fish_assets.words import later

INGESTS = (
    catch_files,
    ocean_files,
    climate_files,
    track_files,
    effort_files,
    port_files,
    vessel_files,
    closure_files,
    daily_ocean_files,
    wind_forecast_files,
    fish_files,
    count_files,
)
_TITLES = {
    "closures": later("closed areas"),
    "climate": later("climate index"),
    "wind_forecast": later("wind forecasts"),
    "counts": later("head counts"),
    "vessels": later("vessel register"),
    "effort": later("gridded effort"),
    "fish": later("fish measurements"),
}
_TITLES |= {f"ocean.{kind}": field.description for kind, field in FIELDS.items()}


def _describe(source: str, bundles: pl.DataFrame, pieces: pl.DataFrame) -> dict[str, Any]:
    parts = pieces.join(bundles, "bundle", "semi")["part"]
    periods, reasons = parts.str.extract(r"(\d{4}-\d\d(?:-\d\d)?)$"), rejected_by_reason(bundles)
    return bundles.select("files", "accepted", "rejected", "skipped").sum().row(0, named=True) | {
        "title": _TITLES.get(source, source),
        "unit": "values" if source.startswith("ocean") else "rows",
        "first": periods.min(),
        "last": periods.max(),
        "is_typical": parts.str.contains("typical").any(),
        "reasons": [reason for reason, _ in reasons.most_common(2)],
    }


def describe_inputs(scope: Scope) -> list[dict[str, Any]]:
    """A row for each source that has been read."""
    rows = []
    for record in filter(None, (scope.records(ingest).get(UNPARTITIONED) for ingest in INGESTS)):
        bundles, pieces = (read_table(scope.store.file(record, name)) for name in (TABLE, PIECES))
        by_source = bundles.group_by(pl.col("source").str.replace(r"\.\d+$", ""))
        rows += [_describe(str(source), files, pieces) for (source,), files in by_source]
    # The monthly and the daily systems each cut their own area from an ocean file. The larger cut stands for it.
    return list({row["title"]: row for row in sorted(rows, key=itemgetter("title", "accepted"))}.values())
