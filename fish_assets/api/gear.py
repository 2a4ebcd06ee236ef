"""Tell the gear of the vessels in new files."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from fish_assets.api.models import load_gear_model, model_record
from fish_assets.errors import UserError
from fish_assets.frames import read_table
from fish_assets.progress import console
from fish_assets.project import load_project
from fish_assets.store.records import UNPARTITIONED
from fish_assets.store.store import PIECES, store_for
from fish_assets.tables.files import given_files
from fish_assets.tables.reading import Reading
from fish_assets.tracks.reader import SUFFIXES, read_tracks
from fish_assets.voyages.ports import Harbours


def classify(
    project: Path | str, files: Path | str | Sequence[Path | str], *, store: Path | str | None = None
) -> pl.DataFrame:
    """A row for each vessel in these files, folders or globs, with its gear by the project's served model."""
    settings, stored = load_project(project), store_for(project, store)
    record = model_record(stored, "gear")
    if not settings.tracks:
        raise UserError("The project needs a [tracks] table, which says how the files are read.")
    reading = Reading("tracks")
    batches = list(read_tracks(given_files(files, SUFFIXES), reading, settings.tracks, settings.timezone))
    if not reading.accepted or reading.rejected_share > settings.tracks.max_rejected_share:
        raise reading.too_few_rows("The input")
    if reading.rejected:
        console.print(f"Set aside: {reading.reasons}.")
    with stored.in_use():
        listed = stored.records("port_files").get(UNPARTITIONED) if settings.ports.files else None
        pieces = read_table(stored.file(listed, PIECES))["piece"].to_list() if listed else []
        ports = stored.read_pieces("port_files", pieces) if pieces else None
        served = load_gear_model(stored, record)
    harbours = Harbours(ports, settings.ports.replace, settings.ports.reach_km)
    table = served.classify_fixes(pl.concat(batches), harbours, settings.tracks.max_speed_kn)
    leading = ("vessel_id", "predicted", "probability")
    return settings.labelled(table.select(*leading, pl.exclude(leading)))
