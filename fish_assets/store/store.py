"""The store: immutable objects, each published by replacing one small record.

assets/ASSET/records/KEY.json           the published record of each partition
assets/ASSET/objects/KEY.VERSION/       data.parquet or data.zarr, further files, and a copy of the record
assets/ASSET/objects.sqlar              the small objects of a long daily history, in one file
assets/ASSET/history/KEY.VERSION.json   the records of objects that were swept away
assets/ASSET/pieces/                    source files split by period
results/                                copies of what users take away
"""

import json
import shutil
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import polars as pl
import xarray as xr
from filelock import ReadWriteLock, Timeout
from pydantic import ValidationError

from fish_assets.cubes import Cube, open_cube
from fish_assets.errors import UserError
from fish_assets.frames import TableFile, read_table, scan_table
from fish_assets.settings import is_url, project_file
from fish_assets.store.archives import ArchivingFolder
from fish_assets.store.backends import Bucket, draft_beside
from fish_assets.store.formats import json_in, write_payload
from fish_assets.store.hashing import fingerprint
from fish_assets.store.records import UNPARTITIONED, Record

FORMAT_VERSION = 2
TABLE, CUBE, PIECES, RECORD = "data.parquet", "data.zarr", "pieces.parquet", "record.json"
PARTS, SUMMARY = "parts.parquet", "summary.json"
_MARKER, _KEPT, SUMS, _UNEXPORTED = "store.json", "kept", "sha256.json", "unexported"
_SWEPT_AT_ONCE = 16


def object_folder(asset: str, object_name: str) -> str:
    return f"assets/{asset}/objects/{object_name}"


def names_of(records: Iterable[Record], file: str) -> list[str]:
    return [f"{object_folder(record.asset, record.object_name)}/{file}" for record in records]


def _parsed(text: bytes | None) -> Record | None:
    """A damaged record counts as missing, so its partition is made again."""
    with suppress(ValidationError):
        return Record.model_validate_json(text or "")
    return None


class Store:
    def __init__(self, place: Path | str) -> None:
        """`place` is a folder, or a URL such as s3://bucket/store."""
        self.backend = Bucket(str(place)) if is_url(place) else ArchivingFolder(Path(place).expanduser().absolute())
        self.root = self.backend.root
        self.results = self.root / "results"
        self._last_read: dict[str, dict[bytes | None, Record | None]] = {}
        """Each asset's records by their text, since every step of a run reads years of them."""
        if (found := self._format()) and found > FORMAT_VERSION:
            raise UserError(f"{self} is a store of format {found}, from a newer fish-assets. Upgrade.")

    def __str__(self) -> str:
        return self.backend.address()

    def _format(self) -> int | None:
        """None if there is no store yet."""
        if not self.backend.exists(_MARKER):
            return None
        if "format" not in (marker := self.read_json(_MARKER)):
            raise UserError(f'{self.backend.address(_MARKER)} is damaged. Restore it, or write {{"format": 1}} in it.')
        return marker["format"]

    def read_json(self, name: str) -> dict[str, Any]:
        return json_in(self.backend.read_all([name])[0])

    def create(self) -> None:
        """Make the store ready for writing: a new one, or one of an earlier format."""
        self.root.mkdir(parents=True, exist_ok=True)
        if (found := self._format()) == FORMAT_VERSION:
            return
        if found:
            self._add_missing_hashes()
        elif taken := {"assets", "results"} & set(self.backend.names("")):
            raise UserError(f"{self} is not a store, and has its own {taken.pop()} folder. Choose another.")
        self.backend.write(_MARKER, json.dumps({"format": FORMAT_VERSION}))

    def _add_missing_hashes(self) -> None:
        """From format 1 to 2, in which every object's record has the SHA-256 of its files."""
        for asset in self.assets():
            copies = [f"{object_folder(asset, name)}/{RECORD}" for name in self._names(asset, "objects")]
            names = [*copies, *(f"assets/{asset}/records/{name}" for name in self._names(asset, "records"))]
            for name, record in zip(names, self._read(*names), strict=True):
                if record and not record.files:
                    folder = object_folder(asset, record.object_name)
                    files = set(self.backend.names(folder)) - {RECORD, _KEPT, SUMS}
                    sums = {file: self.backend.sha256(f"{folder}/{file}") for file in sorted(files)}
                    self.backend.write(name, record.model_copy(update={"files": sums}).model_dump_json())

    def _names(self, asset: str, kind: str) -> list[str]:
        return [name for name in self.backend.names(f"assets/{asset}/{kind}") if not name.startswith(".")]

    def _read(self, *names: str) -> list[Record | None]:
        return [_parsed(text) for text in self.backend.read_all(names)]

    def assets(self) -> list[str]:
        return self.backend.names("assets")

    def tables(self, records: Iterable[Record], name: str = TABLE) -> Sequence[TableFile]:
        """One table of each record's object, for `read_table`."""
        return self.backend.tables(names_of(records, name))

    def cubes(self, records: Iterable[Record]) -> Sequence[Cube]:
        return self.backend.cubes(names_of(records, CUBE))

    def file(self, record: Record, name: str = TABLE) -> Path:
        """One file of a record's object, on this machine."""
        return self.backend.local(*names_of([record], name))

    def path(self, record: Record) -> Path:
        """The folder of a record's object, on this machine."""
        for name in record.files:
            self.file(record, name)
        return self.root / object_folder(record.asset, record.object_name)

    def records(self, asset: str, with_lost: bool = False) -> dict[str, Record]:
        """The published partitions of an asset, in order. One whose object was deleted counts only `with_lost`."""
        texts = self.backend.read_folder(f"assets/{asset}/records")
        objects, found = set(self._names(asset, "objects") if texts else ()), {}
        known = self._last_read.get(asset, {})
        parsed = self._last_read[asset] = {text: known.get(text) or _parsed(text) for text in texts.values()}
        for name, text in texts.items():
            if (record := parsed[text]) and (with_lost or record.object_name in objects):
                found[record.partition] = record
            elif (newer := self._read(name)[0]) and self.holds(newer):  # published meanwhile
                found[newer.partition] = newer
        return found

    def count(self, asset: str) -> int:
        return len(self._names(asset, "records"))

    def record(self, asset: str) -> Record | None:
        """The published record of an unpartitioned asset."""
        return self._read(f"assets/{asset}/records/{UNPARTITIONED}.json")[0]

    def holds(self, record: Record) -> bool:
        return self.backend.exists(object_folder(record.asset, record.object_name))

    def records_of(self, asset: str, objects: Collection[str]) -> list[Record | None]:
        """The records of any versions that were ever published, even if their objects are gone."""
        copies = self._read(*(f"{object_folder(asset, name)}/{RECORD}" for name in objects))
        return [
            copy or self._read(f"assets/{asset}/history/{name}.json")[0]
            for name, copy in zip(objects, copies, strict=True)
        ]

    def versions(self, asset: str) -> list[Record]:
        """Every version of every partition that was ever published, oldest first."""
        names = {name.removesuffix(".json") for kind in ("objects", "history") for name in self._names(asset, kind)}
        return sorted(filter(None, self.records_of(asset, names)), key=lambda record: record.created)

    def _published(self, asset: str) -> Iterable[Record]:
        if not (records := self.records(asset)):
            raise UserError(f"{self} holds no {asset}. Run the project first.")
        return records.values()

    def table(self, asset: str, name: str = TABLE) -> pl.LazyFrame:
        """All partitions of an asset as one lazy table."""
        return scan_table(self.tables(self._published(asset), name))

    def cube(self, asset: str) -> xr.Dataset:
        """All partitions of an asset as one lazy cube, joined along their first axis."""
        parts = [open_cube(cube, "auto") for cube in self.cubes(self._published(asset))]
        axis = max(parts[0].data_vars.values(), key=lambda variable: variable.ndim).dims[0]
        return xr.concat(parts, axis, data_vars="minimal", coords="minimal", compat="override", join="outer")

    def pieces(self, asset: str) -> list[str]:
        return self._names(asset, "pieces")

    def read_pieces(self, asset: str, names: Iterable[str]) -> pl.DataFrame:
        return read_table(self.backend.local_all([f"assets/{asset}/pieces/{name}" for name in names]))

    def add_piece(self, asset: str, name: str, rows: pl.DataFrame) -> None:
        draft = draft_beside(self.root / (piece := f"assets/{asset}/pieces/{name}"))
        try:
            write_payload(rows, draft)
            self.backend.adopt(draft, piece)
        finally:
            draft.unlink(missing_ok=True)

    def publish(self, *records: Record) -> None:
        texts = [record.model_dump_json() for record in records]
        current = [f"assets/{record.asset}/records/{record.partition}.json" for record in records]
        for record, earlier in zip(records, self._read(*current), strict=True):
            self.export_files(record)
            for export in set(earlier.exports if earlier else ()) - set(record.exports):
                self._export(export, None)
        # A kept object holds on to the record that it was issued with.
        copies = zip(names_of(records, RECORD), texts, self.backend.read_all(names_of(records, _KEPT)), strict=True)
        self.backend.write_all({name: text for name, text, kept in copies if kept is None})
        self.backend.write_all(dict(zip(current, texts, strict=True)))

    def export_files(self, record: Record) -> None:
        for export in record.exports:
            self._export(export, f"{object_folder(record.asset, record.object_name)}/{Path(export).name}")

    def _export(self, export: str, source: str | None) -> bool:
        """Without a source, the copy goes. Windows changes no file that Excel has open, so that is left for later."""
        note = f"{_UNEXPORTED}/{fingerprint(export)}.json"
        try:
            if source:
                self.backend.copy(source, f"results/{export}")
            else:
                self.backend.delete(f"results/{export}")
        except PermissionError:
            self.backend.write(note, json.dumps({"export": export, "source": source}))
            return False
        if self.backend.exists(note):
            self.backend.delete(note)
        return True

    def catch_up_exports(self) -> list[str]:
        """Make the copies that were left for later, and return those that still cannot be made."""
        notes = [self.read_json(f"{_UNEXPORTED}/{name}") for name in self.backend.names(_UNEXPORTED)]
        return [note["export"] for note in filter(None, notes) if not self._export(**note)]

    def has_exports(self, record: Record) -> bool:
        return all(self.backend.exists(f"results/{export}") for export in record.exports)

    def retire(self, asset: str, keys: Iterable[str]) -> None:
        for key in keys:
            self.backend.delete(f"assets/{asset}/records/{key}.json")

    def withdraw(self, record: Record) -> None:
        """Take a partition's copies out of results/, and then retire it."""
        for export in record.exports:
            self._export(export, None)
        self.retire(record.asset, [record.partition])

    def keep(self, *records: Record) -> None:
        """Exempt an issued forecast, and all that went into it, from sweeping."""
        inputs: dict[str, set[str]] = defaultdict(set)
        for record in records:
            for asset, versions in record.recipe.inputs.items():
                inputs[asset].update(f"{key}.{version}" for key, version in versions.items())
        for asset, names in inputs.items():
            unkept = [f"{object_folder(asset, name)}/{RECORD}" for name in names.difference(self._kept(asset, names))]
            self.keep(*filter(None, self._read(*unkept)))  # a part has no object of its own
        self.backend.write_all(dict.fromkeys(names_of(records, _KEPT), ""))

    def _kept(self, asset: str, names: Collection[str]) -> list[str]:
        marks = self.backend.read_all([f"{object_folder(asset, name)}/{_KEPT}" for name in names])
        return [name for name, mark in zip(names, marks, strict=True) if mark is not None]

    def issued(self, asset: str) -> list[Record]:
        """Every version of an asset that was issued or went into an issue, oldest first."""
        records = self.records_of(asset, self._kept(asset, self._names(asset, "objects")))
        return sorted(filter(None, records), key=lambda record: record.created)

    def _lock(self) -> ReadWriteLock:
        self.root.mkdir(parents=True, exist_ok=True)
        return ReadWriteLock(self.root / "sweep.lock", is_singleton=False)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Holds off sweeping, while a step reads objects that another run may supersede."""
        with ExitStack() as stack:
            with suppress(OSError, sqlite3.OperationalError):  # a read-only store has no lock to take
                stack.enter_context(self._lock().read_lock())
            yield

    def sweep(self, asset: str) -> None:
        """Delete an asset's superseded objects and pieces, unless some step is at work in the store."""
        with suppress(Timeout), self._lock().write_lock(blocking=False):
            self.backend.trim()
            objects, pieces = set(self.backend.names(f"assets/{asset}/objects")), self.pieces(asset)
            if not pieces and len(objects) == self.count(asset):
                return
            records = self.records(asset)
            surplus = objects - {record.object_name for record in records.values()}
            unkept = sorted(surplus.difference(self._kept(asset, surplus)))
            # A few at a time, since in a bucket another machine may publish one of them again meanwhile.
            for first in range(0, len(unkept), _SWEPT_AT_ONCE):
                self._move_to_history(asset, unkept[first : first + _SWEPT_AT_ONCE])
            listed = read_table(self.file(records[UNPARTITIONED], PIECES))["piece"] if pieces and records else ()
            for piece in (f"assets/{asset}/pieces/{name}" for name in set(pieces).difference(listed)):
                if self.backend.is_settled(piece, f"assets/{asset}/records/{UNPARTITIONED}.json"):
                    self.backend.delete(piece)

    def _move_to_history(self, asset: str, objects: Sequence[str]) -> None:
        """The objects that nothing can be using go, and their records stay."""
        objects = [
            name
            for name in objects
            if self.backend.is_settled(object_folder(asset, name), f"assets/{asset}/records/{name.split('.')[0]}.json")
        ]
        folders = [object_folder(asset, name) for name in objects]
        for name, text in zip(objects, self.backend.read_all([f"{one}/{RECORD}" for one in folders]), strict=True):
            if text and not name.startswith("."):
                self.backend.write(f"assets/{asset}/history/{name}.json", text)
        self.backend.delete(*folders)

    def clear_drafts(self) -> None:
        """Delete what killed runs left half written, unless some step is at work in the store."""
        with suppress(Timeout), self._lock().write_lock(blocking=False):
            draft = "." + "[0-9a-f]" * 32 + "*"
            for folder in ("results", "results/*", "assets/*/*", "assets/*/objects/*"):
                for path in self.root.glob(f"{folder}/{draft}"):
                    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def store_for(project_path: Path | str, place: Path | str | None = None) -> Store:
    """The store at `place`, or else beside the project file."""
    return Store(place or project_file(Path(project_path)).parent / "store")
