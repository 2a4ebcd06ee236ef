"""Ingest once: split each new or changed source file by period, and list the pieces in a manifest."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from os import stat_result
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
from pydantic_core import to_jsonable_python

from fish_assets.frames import read_table
from fish_assets.progress import track
from fish_assets.settings import is_url
from fish_assets.store.hashing import fingerprint, part_digests, source_sha256
from fish_assets.store.records import SourceFile
from fish_assets.store.store import PIECES, TABLE, Store
from fish_assets.tables.buckets import list_urls, on_this_machine, url_exists
from fish_assets.tables.files import find_files, parts_of
from fish_assets.tables.reading import REJECTS_SCHEMA, Reading
from fish_assets.tables.settings import Source
from fish_assets.threads import in_parallel, read_ahead

MEMBERS, REJECTS = "members.parquet", "rejects.parquet"
# Fewer small files than this are read one by one, so that each is judged and traced on its own.
MIN_BUNDLE_FILES = 100
SMALL_FILE_BYTES, BUNDLE_BYTES = 2**20, 2**25
ROWS_PER_SPLIT = 2_000_000
_PIECES_SCHEMA = pl.Schema(
    {"bundle": pl.String, "part": pl.String, "piece": pl.String, "rows": pl.Int64, "digest": pl.UInt64}
)
_REJECTS_SCHEMA = pl.Schema([("bundle", pl.String), *REJECTS_SCHEMA.items()])

NOT_READ = ("files", "max_rejected_share", "download")
"""The settings of a source that do not change how a file is read."""


@dataclass(frozen=True)
class Feed:
    """One source of a project: its files, their reader, and the part that each row belongs to."""

    table: str
    source: Source
    suffixes: tuple[str, ...]
    read: Callable[..., Iterator[pl.DataFrame]]
    part: pl.Expr
    options: dict[str, Any] = field(default_factory=dict)
    """What `read` takes besides its source."""
    unread: Collection[str] = ()
    """The source's settings that only later assets use. The reader gets their defaults."""
    ordered: bool = True
    """Whether a later file overrules an earlier one. If not, `read` takes many small files at once."""
    reads_folder: bool = False
    """Whether the names of a file's folder and of that one's folder can change its rows."""

    @cached_property
    def _reading_source(self) -> Source:
        fields = type(self.source).model_fields
        defaults = {
            name: fields[name].get_default(call_default_factory=True)
            for name in (*NOT_READ, *self.unread)
            if name in fields
        }
        return self.source.model_copy(update=defaults)

    @cached_property
    def settings(self) -> dict[str, Any]:
        """All that the rows depend on, besides the files."""
        return self._reading_source.but(*NOT_READ, *self.unread) | {"options": to_jsonable_python(self.options)}

    def rows(self, paths: Sequence[Path], reading: Reading) -> Iterator[pl.DataFrame]:
        if not self.ordered:
            return self.read(paths, reading, source=self._reading_source, **self.options)
        return (
            rows for path in paths for rows in self.read(path, reading, source=self._reading_source, **self.options)
        )

    def name_of(self, file: SourceFile) -> str:
        return "/".join(Path(file.path).parts[-3 if self.reads_folder else -1 :])


class Piece(NamedTuple):
    place: int
    bundle: str
    file: str


@dataclass(frozen=True)
class Manifest:
    """A bundle is the files that were read together, which is mostly one. Bundles are in the order listed."""

    bundles: pl.DataFrame
    members: pl.DataFrame
    pieces: pl.DataFrame
    rejects: pl.DataFrame

    @classmethod
    def load(cls, folder: Path) -> "Manifest":
        return cls(*(read_table(folder / name) for name in (TABLE, MEMBERS, PIECES, REJECTS)))

    @cached_property
    def by_part(self) -> dict[str, list[Piece]]:
        pieces = defaultdict(list)
        for place, (bundle, part, file) in enumerate(self.pieces.select("bundle", "part", "piece").iter_rows()):
            pieces[part].append(Piece(place, bundle, file))
        return pieces

    @cached_property
    def files(self) -> dict[str, dict[str, str]]:
        """Each bundle's files with their SHA-256."""
        files: dict[str, dict[str, str]] = defaultdict(dict)
        for bundle, path, sha256 in self.members.select("bundle", "path", "sha256").iter_rows():
            files[bundle][path] = sha256
        return files

    def part_versions(self, ordered: bool) -> dict[str, str]:
        """A version per part, which does not depend on the order of a file's rows."""
        totals: dict[str, dict[str, int]] = {}
        for bundle, part, digest in self.pieces.select("bundle", "part", "digest").iter_rows():
            sums, group = totals.setdefault(part, {}), bundle if ordered else ""
            sums[group] = (sums.get(group, 0) + digest) % 2**64
        return {part: fingerprint(list(sums.values())) for part, sums in sorted(totals.items())}


def stats_of(path: Path) -> list[stat_result]:
    return [file.stat() for file in parts_of(path)]


def change_times(path: Path) -> list[float]:
    """On Windows, st_ctime is when a file was created. Elsewhere, copying tools restore st_mtime."""
    return [seconds for stat in stats_of(path) for seconds in (stat.st_mtime, stat.st_ctime)]


def stamp_of(path: Path) -> str:
    # Change time too, since copying tools restore the modification time.
    return fingerprint([(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats_of(path)])


def _stamps(feed: Feed) -> dict[str, tuple[str, int]]:
    """Each file's stamp, which changes when it does, and its size."""
    found: dict[str, tuple[str, int]] = {}
    for pattern in feed.source.files:
        if is_url(pattern):
            found |= {url: (info["ETag"], info["size"]) for url, info in list_urls(str(pattern), feed.suffixes).items()}
        else:
            found |= {
                str(path.resolve()): (stamp_of(path), path.stat().st_size)
                for path in find_files([pattern], feed.suffixes)
            }
    return found


def source_exists(file: str) -> bool:
    return url_exists(file) if is_url(file) else Path(file).exists()


def hash_files(feed: Feed, store: Store, most_bytes: int | None = None) -> list[SourceFile]:
    """The feed's files with their SHA-256. A file that the system says is untouched is not read again.

    If the others hold over `most_bytes`, their stamps stand in, and so they count as changed.
    """
    cache_file, stamps = f"cache/{feed.table}.json", _stamps(feed)
    cache = store.read_json(cache_file)
    hashes = {name: cache[name] for name, (stamp, _) in stamps.items() if name in cache and cache[name][0] == stamp}
    touched = {name: found for name, found in stamps.items() if name not in hashes}
    if most_bytes is not None and sum(size + SMALL_FILE_BYTES for _, size in touched.values()) > most_bytes:
        hashes |= {name: [stamp, stamp] for name, (stamp, _) in touched.items()}
    else:
        hashes |= {name: [stamp, source_sha256(name)] for name, (stamp, _) in touched.items()}
        if hashes != cache:
            store.backend.write(cache_file, json.dumps(hashes))
    return [SourceFile(path=path, sha256=hashes[path][1], size=size) for path, (_, size) in stamps.items()]


def ingest(
    feeds: Sequence[tuple[Feed, list[SourceFile]]], previous: Manifest | None, store: Store, asset: str
) -> Manifest:
    """The manifest of these files, with their pieces in the store. What `previous` lists is not read again."""
    members = [
        # A member is a file's name and bytes under given settings, wherever the file now lies.
        {"member": fingerprint([feed.table, feed.settings, feed.name_of(file), file.sha256]), "source": feed.table}
        | file.model_dump()
        for feed, files in feeds
        for file in files
    ]
    paths, sizes = {row["member"]: row["path"] for row in members}, {row["member"]: int(row["size"]) for row in members}
    present = set(store.pieces(asset))
    bundle_of = _reusable(previous, set(paths), present) if previous else {}
    kept = pl.col("bundle").is_in(list(set(bundle_of.values())))
    accounts = previous.bundles.filter(kept).drop("source", "path", "files").to_dicts() if previous else []
    pieces = [previous.pieces.filter(kept) if previous else _PIECES_SCHEMA.to_frame()]
    rejects = [previous.rejects.filter(kept) if previous else _REJECTS_SCHEMA.to_frame()]

    work = []
    for feed, _ in feeds:
        new = dict.fromkeys(row["member"] for row in members if row["source"] == feed.table)
        work += [(feed, group) for group in _bundles({one: sizes[one] for one in new if one not in bundle_of}, feed)]
    for feed, group in track(work, "reading files"):
        bundle, reading = fingerprint(group), Reading(feed.table)
        bundle_of |= dict.fromkeys(group, bundle)
        with on_this_machine([paths[member] for member in group]) as local:
            for rows in track(read_ahead(_gathered(feed.rows(local, reading))), f"{local[0].name}, batches"):
                pieces.append(_write_pieces(rows, feed.part, bundle, present, partial(store.add_piece, asset)))
        rejects.append(reading.rejects.with_columns(bundle=pl.lit(bundle)).select(*_REJECTS_SCHEMA))
        accounts.append(
            {
                "accepted": reading.accepted,
                "rejected": reading.rejected.total(),
                "faulty": reading.faulty,
                "skipped": reading.skipped.total(),
                "reasons": json.dumps(dict(reading.rejected.most_common()), ensure_ascii=False),
                "reading": "; ".join(reading.notes[:50]),
                "way_out": reading.way_out,
                "bundle": bundle,
            }
        )

    listed = pl.DataFrame(members).drop("size").with_columns(bundle=pl.col("member").replace_strict(bundle_of))
    order = listed.unique("bundle", maintain_order=True, keep="last").select("bundle", "source", "path")

    def in_order(table: pl.DataFrame) -> pl.DataFrame:
        return order.select("bundle").join(table, "bundle", maintain_order="left_right")

    counts = listed.group_by("bundle").len("files")
    bundles = order.join(counts, "bundle").join(pl.DataFrame(accounts), "bundle")
    return Manifest(in_order(bundles), listed, in_order(pl.concat(pieces)), in_order(pl.concat(rejects)))


def _reusable(previous: Manifest, listed: set[str], present: set[str]) -> dict[str, str]:
    """The bundle of each member, for bundles whose members are all still listed and whose pieces all exist."""
    broken = set(previous.pieces.remove(pl.col("piece").is_in(list(present)))["bundle"])
    pairs = previous.members.select("member", "bundle").rows()
    broken |= {bundle for member, bundle in pairs if member not in listed}
    return {member: bundle for member, bundle in pairs if bundle not in broken}


def _bundles(sizes: dict[str, int], feed: Feed) -> Iterator[list[str]]:
    small = {member: size for member, size in sizes.items() if size < SMALL_FILE_BYTES}
    if feed.ordered or len(small) < MIN_BUNDLE_FILES:
        small = {}
    yield from ([member] for member in sizes if member not in small)
    count = sum(small.values()) // BUNDLE_BYTES + 1
    names = list(small)
    yield from filter(None, (names[n * len(names) // count : (n + 1) * len(names) // count] for n in range(count)))


def _gathered(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Larger batches, since a file that is not sorted by time puts a piece of each batch in every period."""
    held: list[pl.DataFrame] = []
    for batch in batches:
        held.append(batch)
        if sum(one.height for one in held) >= ROWS_PER_SPLIT:
            yield pl.concat(held)
            held = []
    if held:
        yield pl.concat(held)


def _write_pieces(
    rows: pl.DataFrame, part: pl.Expr, bundle: str, present: set[str], add: Callable[[str, pl.DataFrame], None]
) -> pl.DataFrame:
    labelled = rows.with_columns(_part=part)
    digests = part_digests(labelled["_part"], rows)
    listed, new = [], {}
    for (name,), piece in labelled.partition_by("_part", as_dict=True, include_key=False).items():
        file = f"{fingerprint([piece.columns, piece.height, digests[name]])}.parquet"
        listed.append((bundle, name, file, piece.height, digests[name]))
        if file not in present:
            new[file] = piece
    list(in_parallel(lambda file: add(file, new[file]), new))
    present.update(new)
    return pl.DataFrame(listed, _PIECES_SCHEMA, orient="row")


def rejected_by_reason(bundles: pl.DataFrame) -> Counter[str]:
    return sum((Counter(json.loads(reasons)) for reasons in bundles["reasons"]), Counter())
