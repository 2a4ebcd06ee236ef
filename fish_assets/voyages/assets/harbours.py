"""Clean fixes with their state in port or at sea, for the assets that start from it."""

from typing import TYPE_CHECKING, Annotated

import polars as pl

from fish_assets.engine.settings import In
from fish_assets.engine.step import Step
from fish_assets.tracks.assets import DaySettings, around, bounds_of, clean_tracks, listed_in, port_files

if TYPE_CHECKING:
    from fish_assets.voyages.ports import Harbours


class PortSettings(DaySettings):
    only_listed_ports: Annotated[bool, In("ports", "replace")]
    reach_km: Annotated[float, In("ports")]


def harbours(step: Step) -> "Harbours":
    from fish_assets.voyages.ports import Harbours

    settings: PortSettings = step.settings
    return step.once(
        "harbours", lambda: Harbours(listed_in(step, port_files), settings.only_listed_ports, settings.reach_km)
    )


def with_port_state(step: Step, margin_hours: float = 0, by_gear: bool = True) -> pl.DataFrame:
    """The day's clean fixes, and those within a margin of it, with `in_port`."""
    from fish_assets.tracks.fixes import during
    from fish_assets.voyages import ports

    fixes = around(step, clean_tracks, max(ports.MARGIN_HOURS, margin_hours))
    fixes = fixes.with_columns(in_port=ports.find_in_port(fixes, harbours(step), by_gear))
    return fixes.filter(during(bounds_of(step), margin_hours))
