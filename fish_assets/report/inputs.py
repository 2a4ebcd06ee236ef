"""The overview's account of the inputs. It names no file, since BeiDou's are named after their vessels."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

import polars as pl

from fish_assets.sources.ocean_fields import FIELDS

_TITLES = {"vessels": "vessel register", "effort": "gridded effort", "fish": "fish measurements"}
_TITLES |= {f"ocean.{kind}": field.description for kind, field in FIELDS.items()}


def describe_inputs(manifests: Sequence[tuple[pl.DataFrame, pl.DataFrame]]) -> list[dict[str, Any]]:
    """A row for each source, from the files and the pieces of each ingest asset."""
    rows: dict[str, dict[str, Any]] = {}
    for bundles, pieces in manifests:
        for (source,), own in bundles.group_by("source", maintain_order=True):
            parts = pieces.join(own, "bundle", "semi")["part"]
            periods, reasons = parts.str.extract(r"(\d{4}-\d\d(?:-\d\d)?)$"), Counter[str]()
            for counts in own["reasons"]:
                reasons.update(json.loads(counts))
            described = {
                "title": _TITLES.get(str(source), source),
                "first": periods.min(),
                "last": periods.max(),
                "is_typical": parts.str.contains("typical").any(),
                "reasons": [reason for reason, _ in reasons.most_common(2)],
            }
            # The monthly and the daily systems each cut their own area from an ocean file.
            rows.setdefault(
                str(source), own.select("files", "accepted", "rejected").sum().row(0, named=True) | described
            )
    return list(rows.values())
