"""The ingest asset of any source, and the reading of its pieces by the assets after it."""

import json
from collections import defaultdict
from collections.abc import Callable
from itertools import groupby
from pathlib import Path

import polars as pl

from fish_assets.engine.asset import Asset, Output, asset
from fish_assets.engine.losses import losses
from fish_assets.engine.manifest import MEMBERS, REJECTS, Feed, Manifest, hash_files, ingest
from fish_assets.engine.scope import Scope, Step
from fish_assets.project import Project
from fish_assets.quality.schema import Column, Rule, Schema
from fish_assets.store.records import WHOLE, Recipe, SourceFile
from fish_assets.store.store import PIECES

NOT_READ = ("files", "max_rejected_share", "download")
"""The settings of a source that do not change how a file is read."""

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
HOW_TO_CONFIRM = (
    "If a share is not mounted, mount it. If the data is meant to go, run with --accept-loss, "
    "or launch the job `update` with accept_loss: true."
)

FEEDS: dict[Asset, Callable[[Project], list[Feed]]] = {}
"""The feeds of each ingest asset."""


def ingest_asset(name: str, description: str, feeds: Callable[[Project], list[Feed]], code_version: int = 3) -> Asset:
    def found(scope: Scope) -> list[tuple[Feed, list[SourceFile]]]:
        return scope.once(
            (name, "files"), lambda: [(feed, hash_files(feed, scope.store)) for feed in feeds(scope.project)]
        )

    def settings(scope: Scope) -> dict:
        return {
            feed.table: feed.settings
            | feed.source.pick("max_rejected_share")
            | {"files": [[file.path, file.sha256] for file in files]}
            for feed, files in found(scope)
        }

    @asset(
        "sources",
        FILES,
        name=name,
        description=description,
        settings=settings,
        rules=RULES,
        when=lambda project: bool(feeds(project)),
        exports="rejects",
        code_version=code_version,
    )
    def source_files(step: Step) -> Output:
        store, last = step.scope.store, step.scope.records(source_files).get(WHOLE)
        reusable = last and last.recipe.code_version == source_files.code_version
        previous = Manifest.load(store.path(last)) if last else None
        manifest = ingest(found(step.scope), previous if reusable else None, store, name)
        lost = losses(previous, manifest, _read_alike(last.recipe, step.recipe)) if last and previous else []
        limits = {feed.table: feed.source.max_rejected_share for feed in feeds(step.project)}
        rows = pl.col("accepted") + pl.col("rejected") + pl.col("skipped")
        empty = manifest.bundles.filter(rows == 0)
        spoilt = manifest.bundles.filter(
            pl.col("faulty") > rows * pl.col("source").replace_strict(limits, return_dtype=pl.Float64)
        )
        if empty.height or spoilt.height:  # which is then the cause
            lost = []
        is_stopped = any(loss.is_grave for loss in lost) and not step.scope.request.accept_loss
        return Output(
            manifest.bundles,
            files={
                MEMBERS: manifest.members,
                PIECES: manifest.pieces,
                REJECTS: manifest.rejects,
                f"{name}.csv": manifest.rejects.drop("bundle"),
            },
            measures={
                "empty_files": empty.height,
                "unconfirmed_losses": is_stopped,
                "files_past_reject_limit": spoilt.height,
                "accepted_rows": int(manifest.bundles["accepted"].sum()),
                "rejected_rows": int(manifest.bundles["rejected"].sum()),
            },
            notes=[*map(str, lost), *[HOW_TO_CONFIRM] * is_stopped]
            + [f"{Path(path).name} has no rows." for path in empty["path"].head(10)]
            + _reject_notes(spoilt if spoilt.height else manifest.bundles, manifest.rejects),
            parts=manifest.part_versions(any(feed.ordered for feed, _ in found(step.scope))),
        )

    FEEDS[source_files] = feeds
    return source_files


def _read_alike(before: Recipe, now: Recipe) -> list[str]:
    """The sources whose rows can be compared: a smaller box, or another reader, loses no data."""

    def how(recipe: Recipe, table: str) -> tuple[int, dict]:
        return recipe.code_version, {
            key: own for key, own in recipe.settings.get(table, {}).items() if key not in NOT_READ
        }

    return [table for table in now.settings if how(before, table) == how(now, table)]


def _reject_notes(files: pl.DataFrame, rejects: pl.DataFrame) -> list[str]:
    notes = []
    for file in files.filter(pl.col("rejected") > 0).sort("rejected", descending=True).head(5).iter_rows(named=True):
        reasons = ", ".join(f"{reason} ({count:,})" for reason, count in json.loads(file["reasons"]).items())
        first_row = rejects.filter(bundle=file["bundle"])["row"].min()
        total = file["accepted"] + file["rejected"] + file["skipped"]
        notes.append(
            Path(file["path"]).name
            + (f" and {file['files'] - 1} other files" if file["files"] > 1 else "")
            + f": {file['rejected']:,} of {total:,} set aside"
            + (f", the first in row {first_row!s}" if first_row and file["files"] == 1 else "")
            + f": {reasons}."
        )
    return notes


def _manifest(step: Step, upstream: Asset) -> tuple[dict[str, list[tuple[str, str]]], dict[str, dict[str, str]]]:
    """Each part's pieces with their bundles, and each bundle's files."""

    def index() -> tuple[dict, dict]:
        manifest = Manifest.load(step.scope.folder(upstream))
        pieces: dict[str, list] = defaultdict(list)
        files: dict[str, dict] = defaultdict(dict)
        for bundle, part, piece in manifest.pieces.select("bundle", "part", "piece").iter_rows():
            pieces[part].append((piece, bundle))
        for bundle, path, sha256 in manifest.members.select("bundle", "path", "sha256").iter_rows():
            files[bundle][path] = sha256
        return pieces, files

    return step.scope.once((upstream, "manifest"), index)


def read_part(step: Step, upstream: Asset, name: str) -> pl.DataFrame:
    """The rows of one of the parts that a step picked, in the order of their files."""
    store, (pieces, _) = step.scope.store, _manifest(step, upstream)
    return store.read_pieces(upstream.name, [piece for piece, _ in pieces[name]])


def read_bundles(step: Step, upstream: Asset, name: str) -> list[pl.DataFrame]:
    """As `read_part`, with each file's rows apart."""
    store, (pieces, _) = step.scope.store, _manifest(step, upstream)
    by_bundle = groupby(pieces[name], key=lambda listed: listed[1])
    return [store.read_pieces(upstream.name, [piece for piece, _ in own]) for _, own in by_bundle]


def read_files(step: Step, upstream: Asset) -> list[tuple[dict[str, str], pl.DataFrame]]:
    """The rows of all the parts that a step picked, file by file in the order listed, each with its SHA-256 by path."""
    picked = Manifest.load(step.scope.folder(upstream)).pieces.filter(pl.col("part").is_in(step.picked(upstream)))
    _, files = _manifest(step, upstream)
    return [
        (files[bundle], step.scope.store.read_pieces(upstream.name, pieces))
        for bundle, pieces in picked.group_by("bundle", maintain_order=True).agg("piece").iter_rows()
    ]


def source_files_of(step: Step, upstream: Asset) -> dict[str, str]:
    """The files behind all the parts that a step picked."""
    if not step.picked(upstream):
        return {}
    pieces, files = _manifest(step, upstream)
    bundles = dict.fromkeys(bundle for name in step.picked(upstream) for _, bundle in pieces[name])
    return {path: sha256 for bundle in bundles for path, sha256 in files[bundle].items()}
