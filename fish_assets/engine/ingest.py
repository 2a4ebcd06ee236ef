"""The ingest asset of any source."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import BaseModel, ConfigDict, PrivateAttr

from fish_assets.engine.asset import Asset, Output, parts
from fish_assets.engine.losses import losses
from fish_assets.engine.manifest import MEMBERS, NOT_READ, REJECTS, Feed, Manifest, hash_files, ingest
from fish_assets.engine.scope import Scope
from fish_assets.quality.schema import Column, Rule, Schema
from fish_assets.store.records import UNPARTITIONED, Recipe, SourceFile
from fish_assets.store.store import PIECES

FILES = Schema(
    (
        Column("source", pl.String, "The project table that lists the file."),
        Column("path", pl.String, "The file, or the last of many small ones that were read together."),
        Column("files", pl.Int64, "How many files were read together.", low=1),
        Column("accepted", pl.Int64, "Rows or values taken.", low=0),
        Column("rejected", pl.Int64, "Rows set aside as bad.", low=0),
        Column("faulty", pl.Int64, "Of those, the ones that count toward max_rejected_share.", low=0),
        Column("skipped", pl.Int64, "Sound rows that carry nothing, such as withheld cells.", low=0),
        Column("reasons", pl.String, "Rejected rows by reason, as JSON."),
        Column("reading", pl.String, "What each column, unit and convention was taken to be."),
        Column("way_out", pl.String, "An example of the commonest fault, and the setting that mends it."),
        Column("bundle", pl.String, "Links to members.parquet, which has each file's SHA-256."),
    ),
    key=("bundle",),
)
RULES = (
    Rule("empty_files", "a file has no rows", high=0),
    Rule("files_past_reject_limit", "a file has a larger share of bad rows than max_rejected_share", high=0),
    Rule("unconfirmed_losses", "a source has lost much of what it had", high=0),
    Rule("rejected_rows", "some rows were set aside", high=0, blocking=False),
)
NAMED_FILES = 5
HOW_TO_CONFIRM = (
    "If a share is not mounted, mount it. If the data is meant to go, run with --accept-loss, "
    "or launch the job `update` with accept_loss: true."
)


@dataclass(frozen=True, eq=False)
class Ingest(Asset):
    feeds: Callable[[Scope], list[Feed]] = lambda _: []


class Listing(BaseModel):
    """An ingest's settings: for each source table, how it is read and the SHA-256 of its files."""

    model_config = ConfigDict(extra="allow")
    _read: Callable[[Recipe], Output] = PrivateAttr()


def ingest_asset(
    name: str,
    description: str,
    feeds: Callable[[Scope], list[Feed]],
    when: Callable[[Any], bool],
    code_version: int = 1,
    after: Sequence[Asset] = (),
) -> Ingest:
    """The only assets that see files, and so the only ones that the engine makes itself.

    The files are not read unless the assets that it comes `after` are sound.
    """

    def listing(scope: Scope) -> Listing:
        found = [(feed, hash_files(feed, scope.store, scope.request.most_bytes_hashed)) for feed in feeds(scope)]
        tables = {
            feed.table: feed.settings
            | feed.source.pick("max_rejected_share")
            | {"files": [[file.path, file.sha256] for file in files]}
            for feed, files in found
        }
        listed = Listing(**tables)
        listed._read = partial(_read_files, made, scope, found)
        return listed

    made = Ingest(
        name,
        description,
        lambda step: step.settings._read(step.recipe),
        "sources",
        FILES,
        listing,
        [parts(earlier, lambda *_: []) for earlier in after],
        rules=RULES,
        when=when,
        exports="rejects",
        code_version=code_version,
        feeds=feeds,
    )
    return made


def _read_files(asset: Asset, scope: Scope, found: list[tuple[Feed, list[SourceFile]]], recipe: Recipe) -> Output:
    last = scope.records(asset).get(UNPARTITIONED)
    previous = Manifest.load(scope.store.path(last)) if last else None
    manifest = ingest(found, previous if last and scope.is_usable(asset, last) else None, scope.store, asset.name)
    bundles = manifest.bundles

    rows = pl.col("accepted") + pl.col("rejected") + pl.col("skipped")
    limits = {feed.table: feed.source.max_rejected_share for feed, _ in found}
    empty = bundles.filter(rows == 0)
    spoilt = bundles.filter(pl.col("faulty") > rows * pl.col("source").replace_strict(limits, return_dtype=pl.Float64))
    notes = [f"{Path(path).name} has no rows." for path in empty["path"].head(NAMED_FILES)]
    notes += bundles.filter(pl.col("way_out") != "", rejected=0)["way_out"].head(NAMED_FILES).to_list()
    notes += _reject_notes(spoilt if spoilt.height else bundles, manifest.rejects)

    is_stopped = False
    if last and previous and empty.is_empty() and spoilt.is_empty():
        lost = losses(previous, manifest, _read_alike(last.recipe, recipe))
        is_stopped = any(loss.is_grave for loss in lost) and not scope.request.accept_loss
        notes = [*map(str, lost), *([HOW_TO_CONFIRM] if is_stopped else []), *notes]
    measures = {
        "empty_files": empty.height,
        "files_past_reject_limit": spoilt.height,
        "unconfirmed_losses": is_stopped,
        "accepted_rows": bundles["accepted"].sum(),
        "rejected_rows": bundles["rejected"].sum(),
    }
    files = {MEMBERS: manifest.members, PIECES: manifest.pieces, REJECTS: manifest.rejects}
    files[f"{asset.name}.csv"] = manifest.rejects.drop("bundle")
    return Output(bundles, files, measures, notes, manifest.part_versions(any(feed.ordered for feed, _ in found)))


def _read_alike(before: Recipe, now: Recipe) -> list[str]:
    """The sources whose rows can be compared: a smaller box, or another reader, loses no data."""

    def method(recipe: Recipe, table: str) -> tuple[int, int, dict]:
        settings = {key: value for key, value in recipe.settings.get(table, {}).items() if key not in NOT_READ}
        return recipe.engine, recipe.code_version, settings

    return [table for table in now.settings if method(before, table) == method(now, table)]


def _reject_notes(files: pl.DataFrame, rejects: pl.DataFrame) -> list[str]:
    notes = []
    for file in (
        files.filter(pl.col("rejected") > 0).sort("rejected", descending=True).head(NAMED_FILES).iter_rows(named=True)
    ):
        reasons = ", ".join(f"{reason} ({count:,})" for reason, count in json.loads(file["reasons"]).items())
        first_row = rejects.filter(bundle=file["bundle"])["row"].min()
        total = file["accepted"] + file["rejected"] + file["skipped"]
        notes.append(
            Path(file["path"]).name
            + (f" and {file['files'] - 1} other files" if file["files"] > 1 else "")
            + f": {file['rejected']:,} of {total:,} set aside"
            + (f", the first in row {first_row!s}" if first_row and file["files"] == 1 else "")
            + f": {reasons}. {file['way_out']}".rstrip()
        )
    return notes
