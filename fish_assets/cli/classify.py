"""`fish-assets classify`."""

from pathlib import Path

import polars as pl

from fish_assets.cli.inspect import refuse_overwriting
from fish_assets.errors import UserError
from fish_assets.gear.served import Served
from fish_assets.project import load_project
from fish_assets.sources.files import find_files
from fish_assets.sources.reading import Reading
from fish_assets.sources.tracks import SUFFIXES, read_tracks
from fish_assets.store import PIECES, replacing, store_for
from fish_assets.store.formats import write_csv
from fish_assets.store.records import WHOLE
from fish_assets.voyages.ports import Harbours


def classify_files(path: Path, patterns: list[Path], out: Path, store_place: Path | str | None) -> None:
    project, store = load_project(path), store_for(path, store_place)
    if not project.tracks or not (record := store.records("gear_model").get(WHOLE)):
        raise UserError(f"{store} holds no gear model. Run the project's gear system first.")
    files, reading = find_files([pattern.absolute() for pattern in patterns], SUFFIXES), Reading("tracks")
    refuse_overwriting(out, files)
    batches = list(read_tracks(files, reading, project.tracks, project.timezone))
    reasons = ", ".join(f"{reason} ({count:,})" for reason, count in reading.rejected.most_common())
    if not reading.accepted or reading.rejected_share > project.tracks.max_rejected_share:
        raise UserError(f"Too few usable fixes: {reading.accepted:,} accepted; rejected: {reasons or 'none'}.")
    listed = store.records("port_files").get(WHOLE) if project.ports.files else None
    pieces = pl.read_parquet(store.file(listed, PIECES), glob=False)["piece"].to_list() if listed else []
    ports = store.read_pieces("port_files", pieces) if pieces else None
    harbours = Harbours(ports, project.ports.replace, project.ports.reach_km)
    with store.in_use():
        served = Served.load(store.path(record))
    table = served.classify_fixes(pl.concat(batches), harbours, project.tracks.max_speed_kn)
    table = table.select("vessel_id", "predicted", "probability", pl.exclude("vessel_id", "predicted", "probability"))
    with replacing(out) as draft:
        write_csv(table.with_columns(simulated=True) if project.simulated else table, draft)
    print(
        f"{table.height:,} vessels written to {out}; {table['unsure'].sum()} are unsure."
        + (f" Set aside: {reasons}." if reasons else "")
    )
