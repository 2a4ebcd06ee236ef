"""The store: immutable objects, each published by replacing one small record.

assets/ASSET/records/KEY.json           the published record of each partition
assets/ASSET/objects/KEY.VERSION/       data.parquet or data.zarr, further files, and a copy of the record
assets/ASSET/history/KEY.VERSION.json   the records of objects that were swept away
assets/ASSET/pieces/                    source files split by period
results/                                copies of what users take away
"""

import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl
import xarray as xr
from filelock import ReadWriteLock, Timeout

from fish_assets.errors import UserError
from fish_assets.project import project_file
from fish_assets.store.formats import Payload, payload_hash, write_payload
from fish_assets.store.hashing import file_sha256, fingerprint
from fish_assets.store.records import WHOLE, Recipe, Record

FORMAT_VERSION = 1
TABLE, CUBE, PIECES, RECORD = "data.parquet", "data.zarr", "pieces.parquet", "record.json"
_KEPT, _SUMS = "kept", "sha256.json"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which then takes the place of `path` in one step."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _names_in(folder: Path) -> list[str]:
    return sorted(os.listdir(folder)) if folder.is_dir() else []  # noqa: PTH208


def _read_record(path: Path) -> Record | None:
    try:
        return Record.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return None


class Store:
    def __init__(self, root: Path | str) -> None:
        self.root = Path(root).expanduser().absolute()
        self.results = self.root / "results"
        self._marker = self.root / "store.json"
        if self._marker.is_file() and (found := json.loads(self._marker.read_text())["format"]) > FORMAT_VERSION:
            raise UserError(f"{self.root} is a store of format {found}, from a newer fish-assets. Upgrade.")

    def create(self) -> None:
        if self._marker.exists():
            return
        if taken := {"assets", "results"} & set(_names_in(self.root)):
            raise UserError(f"{self.root} is not a store, and has its own {taken.pop()} folder. Choose another.")
        with replacing(self._marker) as draft:
            draft.write_text(json.dumps({"format": FORMAT_VERSION}))

    def _folder(self, asset: str, kind: str) -> Path:
        return self.root / "assets" / asset / kind

    def pieces(self, asset: str) -> Path:
        return self._folder(asset, "pieces")

    def path(self, record: Record) -> Path:
        """The folder of a record's object."""
        return self._folder(record.asset, "objects") / record.object_name

    def records(self, asset: str, with_lost: bool = False) -> dict[str, Record]:
        """The published partitions of an asset, in order. One whose object was deleted counts only `with_lost`."""
        folder = self._folder(asset, "records")
        names = [name for name in _names_in(folder) if not name.startswith(".")]
        records = [_read_record(folder / name) for name in names]
        objects = set(_names_in(self._folder(asset, "objects")))
        found = {}
        for name, record in zip(names, records, strict=True):
            if record and (with_lost or record.object_name in objects):
                found[record.partition] = record
            elif (newer := _read_record(folder / name)) and self.path(newer).exists():  # published meanwhile
                found[newer.partition] = newer
        return found

    def record_of(self, asset: str, object_name: str) -> Record | None:
        """The record of any version that was ever published, even if its object is gone."""
        history = self._folder(asset, "history") / f"{object_name}.json"
        return _read_record(self._folder(asset, "objects") / object_name / RECORD) or _read_record(history)

    def versions(self, asset: str) -> list[Record]:
        """Every version of every partition that was ever published, oldest first."""
        names = {
            name.removesuffix(".json")
            for kind in ("objects", "history")
            for name in _names_in(self._folder(asset, kind))
        }
        records = (self.record_of(asset, name) for name in names if not name.startswith("."))
        return sorted(filter(None, records), key=lambda record: record.created)

    def assets(self) -> list[str]:
        return _names_in(self.root / "assets")

    def _files(self, asset: str, name: str) -> list[Path]:
        if not (records := self.records(asset)):
            raise UserError(f"{self.root} holds no {asset}. Run the project first.")
        return [self.path(record) / name for record in records.values()]

    def table(self, asset: str, name: str = TABLE) -> pl.LazyFrame:
        """A whole asset as one lazy table."""
        return pl.scan_parquet(self._files(asset, name), glob=False)

    def cube(self, asset: str) -> xr.Dataset:
        """A whole asset as one lazy cube, its partitions joined along their first axis."""
        parts = [xr.open_zarr(path, consolidated=False) for path in self._files(asset, CUBE)]
        axis = max(parts[0].data_vars.values(), key=lambda variable: variable.ndim).dims[0]
        return xr.concat(parts, axis, data_vars="minimal", coords="minimal", compat="override", join="outer")

    def stage(self, asset: str, key: str, files: Mapping[str, Payload], recipe: Recipe) -> tuple[str, dict[str, str]]:
        """Write an object, not yet visible to readers, and return its version and its files' SHA-256."""
        # A file that a function writes may hold timestamps, as a model's does. Its recipe stands for it.
        version = fingerprint({name: payload_hash(payload) or recipe.model_dump() for name, payload in files.items()})
        target = self._folder(asset, "objects") / f"{key}.{version}"
        if not target.exists():
            draft = target.with_name(f".{uuid.uuid4().hex}")
            draft.mkdir(parents=True)
            try:
                for name, payload in files.items():
                    write_payload(payload, draft / name)
                write_payload({name: file_sha256(draft / name) for name in files}, draft / _SUMS)
                draft.rename(target)
            except OSError:
                if not target.exists():  # otherwise another run has just written the same content
                    raise
            finally:
                shutil.rmtree(draft, ignore_errors=True)
        return version, json.loads((target / _SUMS).read_bytes()) if (target / _SUMS).exists() else {}

    def publish(self, record: Record) -> None:
        folder, text = self.path(record), record.model_dump_json()
        previous = self._folder(record.asset, "records") / f"{record.partition}.json"
        outdated = set(Record.model_validate_json(previous.read_bytes()).exports if previous.exists() else ())
        for export in record.exports:
            with replacing(self.results / export) as draft:
                shutil.copyfile(folder / Path(export).name, draft)
        for export in outdated - set(record.exports):
            (self.results / export).unlink(missing_ok=True)
        # A kept object holds on to the record that it was issued with.
        for path in [previous] if (folder / _KEPT).exists() else [folder / RECORD, previous]:
            with replacing(path) as draft:
                draft.write_text(text, encoding="utf-8")

    def retire(self, asset: str, keys: Iterable[str]) -> None:
        for key in keys:
            (self._folder(asset, "records") / f"{key}.json").unlink(missing_ok=True)

    def keep(self, record: Record) -> None:
        """Exempt an issued forecast, and all that went into it, from sweeping."""
        if self.is_kept(record):
            return
        for asset, versions in record.recipe.inputs.items():
            for key, version in versions.items():
                folder = self._folder(asset, "objects") / f"{key}.{version}"
                if folder.exists() and not (folder / _KEPT).exists():  # a part has no object of its own
                    self.keep(Record.model_validate_json((folder / RECORD).read_bytes()))
        (self.path(record) / _KEPT).touch()

    def is_kept(self, record: Record) -> bool:
        return (self.path(record) / _KEPT).exists()

    def issued(self, asset: str) -> list[Record]:
        """Every version of an asset that was issued or went into an issue, oldest first."""
        kept = self._folder(asset, "objects").glob(f"*/{_KEPT}")
        records = [Record.model_validate_json(marker.with_name(RECORD).read_bytes()) for marker in kept]
        return sorted(records, key=lambda record: record.created)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Holds off sweeping, while a step reads objects that another run may supersede."""
        with ReadWriteLock(self.root / "sweep.lock", is_singleton=False).read_lock():
            yield

    def sweep(self, asset: str) -> None:
        """Delete an asset's superseded objects and pieces, unless some step is at work in the store."""
        lock = ReadWriteLock(self.root / "sweep.lock", is_singleton=False)
        with suppress(Timeout), lock.write_lock(blocking=False):
            records, objects = self.records(asset), self._folder(asset, "objects")
            for name in set(_names_in(objects)) - {record.object_name for record in records.values()}:
                if not (objects / name / _KEPT).exists():
                    if not name.startswith(".") and (objects / name / RECORD).exists():
                        with replacing(self._folder(asset, "history") / f"{name}.json") as draft:
                            shutil.copyfile(objects / name / RECORD, draft)
                    # Renamed first, so that a half-deleted object never passes for a whole one.
                    shutil.rmtree((objects / name).rename(objects / f".{uuid.uuid4().hex}"))
            if pieces := set(_names_in(self.pieces(asset))):
                listing = pl.read_parquet(self.path(records[WHOLE]) / PIECES, glob=False) if records else None
                for name in pieces - set(() if listing is None else listing["piece"]):
                    (self.pieces(asset) / name).unlink()

    def clear_drafts(self) -> None:
        """Delete what killed runs left half written, unless some step is at work in the store."""
        with suppress(Timeout), ReadWriteLock(self.root / "sweep.lock", is_singleton=False).write_lock(blocking=False):
            draft = "." + "[0-9a-f]" * 32 + "*"
            for folder in ("results", "results/*", "assets/*/*", "assets/*/objects/*"):
                for path in self.root.glob(f"{folder}/{draft}"):
                    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def store_for(project_path: Path, folder: Path | str | None = None) -> Store:
    """The store in `folder`, or else beside the project file."""
    return Store(folder or project_file(project_path).parent / "store")
