"""The ingest asset of any source, and the reading of its pieces by the assets after it."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path

import polars as pl

from fish_assets.defs.declare import Asset, Output, asset
from fish_assets.defs.scope import Scope, Step
from fish_assets.project import Project
from fish_assets.quality.schema import Column, Rule, Schema
from fish_assets.store import PIECES
from fish_assets.store.ingest import REJECTS, Feed, Manifest, hash_files, ingest
from fish_assets.store.records import WHOLE, SourceFile

FILES = Schema(
    (
        Column("source", pl.String, "The project table that lists the file."),
        Column("path", pl.String, "Where the file was read from."),
        Column("accepted", pl.Int64, "Rows or values taken.", low=0),
        Column("rejected", pl.Int64, "Rows set aside as bad.", low=0),
        Column("skipped", pl.Int64, "Sound rows that carry nothing, such as withheld cells.", low=0),
        Column("reasons", pl.String, "Rejected rows by reason, as JSON."),
        Column("reading", pl.String, "What each column, unit and convention was taken to be."),
        Column("sha256", pl.String, "The file's SHA-256."),
        Column("content", pl.String, "Stands for the file's name and bytes, read under these settings."),
    ),
    key=("source", "path"),
)
RULES = (
    Rule("empty_files", "a file has no rows", high=0),
    Rule("files_past_reject_limit", "a file has a larger share of bad rows than max_rejected_share", high=0),
    Rule("rejected_rows", "some rows were set aside", high=0, blocking=False),
)


def ingest_asset(name: str, description: str, feeds: Callable[[Project], list[Feed]]) -> Asset:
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
    )
    def source_files(step: Step) -> Output:
        store, last = step.scope.store, step.scope.records(source_files).get(WHOLE)
        reusable = last and last.recipe.code_version == source_files.code_version
        previous = Manifest.load(store.path(last)) if last and reusable else None
        manifest = ingest(found(step.scope), previous, store.pieces(name))
        limits = {feed.table: feed.source.max_rejected_share for feed in feeds(step.project)}
        rows = pl.col("accepted") + pl.col("rejected") + pl.col("skipped")
        empty = manifest.files.filter(rows == 0)
        spoilt = manifest.files.filter(
            pl.col("rejected") > rows * pl.col("source").replace_strict(limits, return_dtype=pl.Float64)
        )
        return Output(
            manifest.files,
            files={
                PIECES: manifest.pieces,
                REJECTS: manifest.rejects,
                f"{name}.csv": manifest.rejects.drop("content"),
            },
            measures={
                "empty_files": empty.height,
                "files_past_reject_limit": spoilt.height,
                "accepted_rows": int(manifest.files["accepted"].sum()),
                "rejected_rows": int(manifest.files["rejected"].sum()),
            },
            notes=[f"{Path(path).name} has no rows." for path in empty["path"].head(10)]
            + _reject_notes(spoilt if spoilt.height else manifest.files, manifest.rejects),
            parts=manifest.part_versions(),
        )

    return source_files


def _reject_notes(files: pl.DataFrame, rejects: pl.DataFrame) -> list[str]:
    notes = []
    for file in files.filter(pl.col("rejected") > 0).top_k(5, by="rejected").iter_rows(named=True):
        reasons = ", ".join(f"{reason} ({count:,})" for reason, count in json.loads(file["reasons"]).items())
        first_row = rejects.filter(content=file["content"])["row"].min()
        total = file["accepted"] + file["rejected"] + file["skipped"]
        notes.append(
            f"{Path(file['path']).name}: {file['rejected']:,} of {total:,} set aside"
            + (f", the first in row {first_row!s}" if first_row else "")
            + f": {reasons}."
        )
    return notes


def _pieces_by_part(scope: Scope, upstream: Asset) -> dict[str, list[tuple[str, SourceFile]]]:
    manifest = Manifest.load(scope.store.path(scope.records(upstream)[WHOLE]))
    files = {
        content: SourceFile(path=path, sha256=sha256)
        for content, path, sha256 in manifest.files.select("content", "path", "sha256").iter_rows()
    }
    by_part: dict[str, list[tuple[str, SourceFile]]] = {}
    for content, part, piece in manifest.pieces.select("content", "part", "piece").iter_rows():
        by_part.setdefault(part, []).append((piece, files[content]))
    return by_part


def _pieces(step: Step, upstream: Asset, names: Iterable[str]) -> list[tuple[str, SourceFile]]:
    by_part = step.scope.once((upstream, "pieces"), lambda: _pieces_by_part(step.scope, upstream))
    return [piece for name in names for piece in by_part[name]]


def read_part(step: Step, upstream: Asset, name: str) -> pl.DataFrame:
    """The rows of one of the parts that a step picked, in the order of their files."""
    folder = step.scope.store.pieces(upstream.name)
    return pl.read_parquet([folder / piece for piece, _ in _pieces(step, upstream, [name])], glob=False)


def source_files_of(step: Step, upstream: Asset) -> list[SourceFile]:
    """The files behind all the parts that a step picked."""
    return list(dict.fromkeys(file for _, file in _pieces(step, upstream, step.picked(upstream))))
