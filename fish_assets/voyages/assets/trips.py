"""Port events and voyages."""

import polars as pl

from fish_assets.engine.asset import Output, asset, every, same
from fish_assets.engine.settings import has
from fish_assets.engine.step import Step
from fish_assets.tracks.assets import PORT_LIST, CleaningSettings, clean_tracks, daily_asset
from fish_assets.voyages import schemas
from fish_assets.voyages.assets.harbours import PortSettings, harbours, with_port_state


class StretchSettings(PortSettings, CleaningSettings):
    pass


@daily_asset("voyages", schemas.STRETCHES, needs=[same(clean_tracks, 1, 1), PORT_LIST])
def port_events(step: Step[StretchSettings]) -> Output:
    """Each vessel's day as stretches in port and at sea. A change between them is a departure or an arrival."""
    from fish_assets.voyages.trips import stretches

    return Output(stretches(with_port_state(step), harbours(step), step.settings.max_speed_kn))


@asset("voyages", schemas.VOYAGES, needs=[every(port_events)], when=has("tracks"), may_be_empty=True)
def voyages(step: Step[CleaningSettings]) -> Output:
    """Every voyage, from its last fix in port to its first one back, across days, months and years."""
    from fish_assets.voyages.trips import assemble_voyages

    table = assemble_voyages(step.table(port_events), step.settings.max_speed_kn)
    day_of = pl.col("departure", "arrival").dt.convert_time_zone(step.settings.timezone).dt.date().cast(pl.String)
    first, last = table.select(day_of)
    by_last_day = schemas.VOYAGES.conform(table).drop("path").with_columns(first_day=first, part=last)
    return Output(
        table, measures={"complete_voyages": table.filter("start_seen", "end_seen").height}, parts=by_last_day
    )


def voyages_ending(step: Step) -> pl.DataFrame:
    """Those that end on the days that a step picked."""
    found = step.parts(voyages)
    return schemas.VOYAGES.dtypes.to_frame() if found is None else found
