"""Clean fixes with their state in port or at sea, for the assets that start from it."""

from typing import TYPE_CHECKING

import polars as pl

from fish_assets.engine.scope import Step
from fish_assets.periods import day_bounds
from fish_assets.tracks.assets import (
    around,
    clean_tracks,
    port_files,
    whole_list,
)

if TYPE_CHECKING:
    from fish_assets.voyages.ports import Harbours


def harbours(step: Step) -> "Harbours":
    from fish_assets.voyages.ports import Harbours

    ports = step.project.ports
    return step.scope.once("harbours", lambda: Harbours(whole_list(step, port_files), ports.replace, ports.reach_km))


def with_port_state(step: Step, margin_hours: float = 0, day: str | None = None) -> pl.DataFrame:
    """A day's clean fixes, and those within a margin of it, with `in_port`."""
    from fish_assets.tracks.fixes import during
    from fish_assets.voyages import ports

    fixes = around(step, clean_tracks, ports.MARGIN_HOURS, day=day)
    fixes = fixes.with_columns(in_port=ports.find_in_port(fixes, harbours(step)))
    return fixes.filter(during(day_bounds(day or step.key, step.project.timezone), margin_hours))
