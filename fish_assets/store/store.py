"""The store: immutable objects, each published by replacing one small record.

assets/ASSET/records/KEY.json           the published record of each partition
assets/ASSET/objects/KEY.VERSION/       data.parquet or data.zarr, further files, and a copy of the record
assets/ASSET/history/KEY.VERSION.json   the records of objects that were swept away
assets/ASSET/pieces/                    source files split by period
results/                                copies of what users take away
"""

import json
import shutil
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import polars as pl
import xarray as xr
from filelock import ReadWriteLock, Timeout
from pydantic import ValidationError

from fish_assets.errors import UserError
from fish_assets.frames import read_table
from fish_assets.settings import is_url, project_file
from fish_assets.store.backends import Bucket, Folder, draft_beside
from fish_assets.store.formats import Payload, payload_hash, write_payload
from fish_assets.store.hashing import file_sha256, fingerprint
from fish_assets.store.records import UNPARTITIONED, Recipe, Record

FORMAT_VERSION = 2
TABLE, CUBE, PIECES, RECORD = "data.parquet", "data.zarr", "pieces.parquet", "record.json"
PARTS, SUMMARY = "parts.parquet", "summary.json"
_MARKER, _KEPT, _SUMS, _UNEXPORTED = "store.json", "kept", "sha256.json", "unexported"


def object_folder(asset: str, object_name: str) -> str:
    return f"assets/{asset}/objects/{object_name}"


def _parsed(text: bytes | None) -> Record | None:
    """A damaged record counts as missing, so its partition is made again."""
    with suppress(ValidationError):
        return Record.model_validate_json(text or "")
    return None


class Store:
    def __init__(self, place: Path | str) -> None:
        """`place` is a folder, or a URL such as s3://bucket/store."""
        self.backend = Bucket(str(place)) if is_url(place) else Folder(Path(place).expanduser().absolute())
        self.root = self.backend.root
        self.results = self.root / "results"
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
        """Empty if the file is missing or damaged."""
        with suppress(ValueError):
            return json.loads(self.backend.read_all([name])[0] or "{}")
        return {}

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
                    files = set(self.backend.names(folder)) - {RECORD, _KEPT, _SUMS}
                    sums = {file: self.backend.sha256(f"{folder}/{file}") for file in sorted(files)}
                    self.backend.write(name, record.model_copy(update={"files": sums}).model_dump_json())

    def _names(self, asset: str, kind: str) -> list[str]:
        return [name for name in self.backend.names(f"assets/{asset}/{kind}") if not name.startswith(".")]

    def _read(self, *names: str) -> list[Record | None]:
        return [_parsed(text) for text in self.backend.read_all(names)]

    def assets(self) -> list[str]:
        return self.backend.names("assets")

    def files(self, records: Iterable[Record], name: str = TABLE) -> list[Path]:
        """One file of each record's object, on this machine."""
        return self.backend.local_all([f"{object_folder(one.asset, one.object_name)}/{name}" for one in records])

    def file(self, record: Record, name: str = TABLE) -> Path:
        return self.files([record], name)[0]

    def path(self, record: Record) -> Path:
        """The folder of a record's object, on this machine."""
        for name in record.files:
            self.file(record, name)
        return self.root / object_folder(record.asset, record.object_name)

    def records(self, asset: str, with_lost: bool = False) -> dict[str, Record]:
        """The published partitions of an asset, in order. One whose object was deleted counts only `with_lost`."""
        texts = self.backend.read_folder(f"assets/{asset}/records")
        objects, found = set(self._names(asset, "objects") if texts else ()), {}
        for name, text in texts.items():
            if (record := _parsed(text)) and (with_lost or record.object_name in objects):
                found[record.partition] = record
            elif (newer := self._read(name)[0]) and self.holds(newer):  # published meanwhile
                found[newer.partition] = newer
        return found

    def record(self, asset: str) -> Record | None:
        """The published record of an unpartitioned asset."""
        return self._read(f"assets/{asset}/records/{UNPARTITIONED}.json")[0]

    def holds(self, record: Record) -> bool:
        return self.backend.exists(object_folder(record.asset, record.object_name))

    def record_of(self, asset: str, object_name: str) -> Record | None:
        """The record of any version that was ever published, even if its object is gone."""
        places = f"{object_folder(asset, object_name)}/{RECORD}", f"assets/{asset}/history/{object_name}.json"
        return next(filter(None, self._read(*places)), None)

    def versions(self, asset: str) -> list[Record]:
        """Every version of every partition that was ever published, oldest first."""
        names = {name.removesuffix(".json") for kind in ("objects", "history") for name in self._names(asset, kind)}
        return sorted(filter(None, (self.record_of(asset, name) for name in names)), key=lambda record: record.created)

    def _files(self, asset: str, name: str) -> list[Path]:
        if not (records := self.records(asset)):
            raise UserError(f"{self} holds no {asset}. Run the project first.")
        return self.files(records.values(), name)

    def table(self, asset: str, name: str = TABLE) -> pl.LazyFrame:
        """All partitions of an asset as one lazy table."""
        return pl.scan_parquet(self._files(asset, name), glob=False)

    def cube(self, asset: str) -> xr.Dataset:
        """All partitions of an asset as one lazy cube, joined along their first axis."""
        parts = [xr.open_zarr(path, consolidated=False) for path in self._files(asset, CUBE)]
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

    def stage(self, asset: str, key: str, files: Mapping[str, Payload], recipe: Recipe) -> tuple[str, dict[str, str]]:
        """Write an object, not yet visible to readers, and return its version and its files' SHA-256."""
        # A file that a function writes may hold timestamps, as a model's does. Its recipe stands for it.
        hashes = {name: payload_hash(payload) or recipe.model_dump() for name, payload in files.items()}
        # New code may change only the order of rows, which their hash ignores.
        version = fingerprint([recipe.code_version, hashes])
        target = object_folder(asset, f"{key}.{version}")
        if not (sums := self.read_json(f"{target}/{_SUMS}")):
            if self.backend.exists(f"{target}/{_SUMS}"):
                self.backend.delete(target)
            (draft := draft_beside(self.root / target)).mkdir()
            try:
                for name, payload in files.items():
                    write_payload(payload, draft / name)
                write_payload({name: file_sha256(draft / name) for name in files}, draft / _SUMS)
                self.backend.adopt(draft, target, _SUMS)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
            sums = self.read_json(f"{target}/{_SUMS}")
        return version, sums

    def publish(self, record: Record) -> None:
        folder, text = object_folder(record.asset, record.object_name), record.model_dump_json()
        current = f"assets/{record.asset}/records/{record.partition}.json"
        before, kept = self.backend.read_all([current, f"{folder}/{_KEPT}"])
        for export in record.exports:
            self._export(export, f"{folder}/{Path(export).name}")
        for export in set(earlier.exports if (earlier := _parsed(before)) else ()) - set(record.exports):
            self._export(export, None)
        # A kept object holds on to the record that it was issued with.
        for name in [f"{folder}/{RECORD}", current] if kept is None else [current]:
            self.backend.write(name, text)

    def export_refused(self, record: Record) -> None:
        """The files of a partition that failed its checks, where they say why."""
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

    def keep(self, record: Record) -> None:
        """Exempt an issued forecast, and all that went into it, from sweeping."""
        folders = [
            object_folder(asset, f"{key}.{version}")
            for asset, versions in record.recipe.inputs.items()
            for key, version in versions.items()
        ]
        marks = self.backend.read_all([f"{folder}/{_KEPT}" for folder in folders])
        unkept = [f"{folder}/{RECORD}" for folder, mark in zip(folders, marks, strict=True) if mark is None]
        for upstream in filter(None, self._read(*unkept)):  # a part has no object of its own
            self.keep(upstream)
        self.backend.write(f"{object_folder(record.asset, record.object_name)}/{_KEPT}", "")

    def _kept(self, asset: str, names: Collection[str]) -> list[str]:
        marks = self.backend.read_all([f"{object_folder(asset, name)}/{_KEPT}" for name in names])
        return [name for name, mark in zip(names, marks, strict=True) if mark is not None]

    def issued(self, asset: str) -> list[Record]:
        """Every version of an asset that was issued or went into an issue, oldest first."""
        records = (self.record_of(asset, name) for name in self._kept(asset, self._names(asset, "objects")))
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
            if not pieces and len(objects) == len(self._names(asset, "records")):
                return
            records = self.records(asset)
            surplus = objects - {record.object_name for record in records.values()}
            for name in surplus.difference(self._kept(asset, surplus)):
                folder = object_folder(asset, name)
                if self.backend.is_settled(folder, f"assets/{asset}/records/{name.split('.')[0]}.json"):
                    if not name.startswith(".") and (text := self.backend.read_all([f"{folder}/{RECORD}"])[0]):
                        self.backend.write(f"assets/{asset}/history/{name}.json", text)
                    self.backend.delete(folder)
            listed = read_table(self.file(records[UNPARTITIONED], PIECES))["piece"] if pieces and records else ()
            for piece in (f"assets/{asset}/pieces/{name}" for name in set(pieces).difference(listed)):
                if self.backend.is_settled(piece, f"assets/{asset}/records/{UNPARTITIONED}.json"):
                    self.backend.delete(piece)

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
