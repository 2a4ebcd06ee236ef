"""Ingest once: split each new or changed source file by period, and list the pieces in a manifest."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from fish_assets.progress import track
from fish_assets.project.base import Source
from fish_assets.sources.files import find_files
from fish_assets.sources.reading import REJECTS_SCHEMA, Reading
from fish_assets.store import PIECES, TABLE, Store, replacing
from fish_assets.store.formats import write_payload
from fish_assets.store.hashing import file_sha256, fingerprint, row_digest
from fish_assets.store.records import SourceFile

REJECTS = "rejects.parquet"
_PIECES_SCHEMA = pl.Schema(
    {"content": pl.String, "part": pl.String, "piece": pl.String, "rows": pl.Int64, "digest": pl.UInt64}
)
_REJECTS_SCHEMA = pl.Schema({"content": pl.String, **REJECTS_SCHEMA})


@dataclass(frozen=True)
class Feed:
    """One source of a project: its files, their reader, and the part that each row belongs to."""

    table: str
    source: Source
    suffixes: tuple[str, ...]
    read: Callable[[Path, Reading], Iterator[pl.DataFrame]]
    part: pl.Expr
    settings: dict[str, Any]
    """All that the rows depend on, besides the file."""


class Manifest(NamedTuple):
    """`content` links the tables. It stands for a file's name and bytes, read under given settings."""

    files: pl.DataFrame
    """A row per file, in the order listed."""
    pieces: pl.DataFrame
    rejects: pl.DataFrame

    @classmethod
    def load(cls, folder: Path) -> "Manifest":
        return cls(*(pl.read_parquet(folder / name, glob=False) for name in (TABLE, PIECES, REJECTS)))

    def part_versions(self) -> dict[str, str]:
        """A version per part, which does not depend on the order of a file's rows."""
        totals: dict[str, dict[str, int]] = {}
        for content, part, digest in self.pieces.select("content", "part", "digest").iter_rows():
            by_file = totals.setdefault(part, {})
            by_file[content] = (by_file.get(content, 0) + digest) % 2**64
        return {part: fingerprint(list(by_file.values())) for part, by_file in sorted(totals.items())}


def hash_files(feed: Feed, store: Store) -> list[SourceFile]:
    """The feed's files with their SHA-256. A file that the system says is untouched is not read again."""
    cache_file = store.root / "cache" / f"{feed.table}.json"
    cache = json.loads(cache_file.read_text()) if cache_file.exists() else {}
    hashes = {}
    for path in find_files(feed.source.files, feed.suffixes):
        # Change time too, since copying tools restore the modification time.
        stats = [file.stat() for file in (sorted(path.rglob("*")) if path.is_dir() else [path])]
        stamp = fingerprint([(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats])
        name = str(path.resolve())
        hashes[name] = cache[name] if name in cache and cache[name][0] == stamp else [stamp, file_sha256(path)]
    if hashes != cache:
        with replacing(cache_file) as draft:
            draft.write_text(json.dumps(hashes))
    return [SourceFile(path=path, sha256=sha256) for path, (_, sha256) in hashes.items()]


def ingest(feeds: Sequence[tuple[Feed, list[SourceFile]]], previous: Manifest | None, folder: Path) -> Manifest:
    """The manifest of these files, with their pieces in `folder`. What `previous` lists is not read again."""
    known: dict[str, dict[str, Any]] = {}
    pieces, rejects = [_PIECES_SCHEMA.to_frame()], [_REJECTS_SCHEMA.to_frame()]
    if previous:
        present = [path.name for path in folder.glob("*")]
        lost = set(previous.pieces.remove(pl.col("piece").is_in(present))["content"])
        known = {row["content"]: row for row in previous.files.iter_rows(named=True) if row["content"] not in lost}
        pieces, rejects = ([table.filter(pl.col("content").is_in(list(known)))] for table in previous[1:])

    files = []
    for feed, file in track([(feed, file) for feed, found in feeds for file in found], "reading files"):
        path = Path(file.path)
        content = fingerprint([feed.table, feed.settings, path.name, file.sha256])
        if content not in known:
            reading = Reading(feed.table)
            for rows in feed.read(path, reading):
                pieces.append(_write_pieces(rows, feed.part, content, folder))
            rejects.append(reading.rejects.with_columns(content=pl.lit(content)).select(*_REJECTS_SCHEMA))
            known[content] = {
                "content": content,
                "accepted": reading.accepted,
                "skipped": reading.skipped.total(),
                "rejected": reading.rejected.total(),
                "reasons": json.dumps(dict(reading.rejected.most_common()), ensure_ascii=False),
                "reading": "; ".join(reading.notes),
            }
        files.append(known[content] | {"source": feed.table, "path": file.path, "sha256": file.sha256})

    listed = pl.DataFrame(files)
    order = listed.select("content").unique(maintain_order=True, keep="last")
    return Manifest(
        listed,
        *(order.join(pl.concat(rest), "content", maintain_order="left_right") for rest in (pieces, rejects)),
    )


def _write_pieces(rows: pl.DataFrame, part: pl.Expr, content: str, folder: Path) -> pl.DataFrame:
    listing = []
    parts = rows.with_columns(_part=part).partition_by("_part", as_dict=True, include_key=False)
    for (name,), piece in parts.items():
        digest = row_digest(piece)
        file = f"{fingerprint([piece.columns, piece.height, digest])}.parquet"
        if not (folder / file).exists():
            with replacing(folder / file) as draft:
                write_payload(piece, draft)
        listing.append((content, str(name), file, piece.height, digest))
    return pl.DataFrame(listing, _PIECES_SCHEMA, orient="row")
