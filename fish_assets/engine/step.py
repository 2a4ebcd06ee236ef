"""What an asset sees while one partition is made: its settings and its declared inputs, and nothing else."""

import json
from collections.abc import Callable
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Generic, TypeVar

import polars as pl

from fish_assets.cubes import Cube
from fish_assets.engine.asset import Asset
from fish_assets.engine.manifest import Manifest
from fish_assets.engine.neighbours import Neighbours
from fish_assets.engine.scope import Memo, Scope
from fish_assets.frames import TableFile, read_table
from fish_assets.store.hashing import fingerprint
from fish_assets.store.records import UNPARTITIONED, Record
from fish_assets.store.store import PARTS, SUMMARY, TABLE

S = TypeVar("S")


class Step(Generic[S]):
    """It reads only what its recipe lists, so the recipe is a complete cache key and the lineage is complete."""

    def __init__(self, asset: Asset, key: str, scope: Scope, use_device: Callable[[], str]) -> None:
        self.key, self.recipe = key, scope.recipe(asset, key)
        self.settings: S = scope.settings_of(asset)
        self.use_device = use_device
        """Sets up the device that networks train on, and names it."""
        self.__asset, self.__scope, self.__store = asset, scope, scope.store
        self.__found = Memo()

    def once(self, name: Any, find: Callable[[], Any]) -> Any:
        """Work that the partitions of one run share."""
        return self.__scope.once((self.__asset, "shared", name), find)

    def picked(self, upstream: Asset) -> list[str]:
        """The partitions, or parts, of `upstream` that this step reads."""
        if not any(need.asset is upstream for need in self.__asset.needs):
            raise LookupError(f"{self.__asset.name} reads {upstream.name}, which is not among its needs.")
        return list(self.recipe.inputs.get(upstream.name, ()))

    def has_all(self, upstream: Asset) -> bool:
        return self.__scope.has_all(upstream)

    def __records(self, upstream: Asset) -> dict[str, Record]:
        records = self.__scope.records(upstream)
        return {key: records[key] for key in self.picked(upstream)}

    def measures(self, upstream: Asset, name: str) -> dict[str, float]:
        return {key: record.measures.get(name, 0) for key, record in self.__records(upstream).items()}

    def files(self, upstream: Asset, name: str = TABLE) -> dict[str, TableFile]:
        """One table of each partition that this step reads. They are fetched once, however often it asks."""

        def fetch() -> dict[str, TableFile]:
            records = self.__records(upstream)
            return dict(zip(records, self.__store.tables(records.values(), name), strict=True))

        return self.__found((upstream, name), fetch)

    def folder(self, upstream: Asset) -> Path:
        [record] = self.__records(upstream).values()
        return self.__store.path(record)

    def summary(self, upstream: Asset) -> dict[str, Any]:
        [record] = self.__records(upstream).values()
        return json.loads(self.__store.file(record, SUMMARY).read_bytes())

    def reads(self, upstream: Asset, key: str) -> bool:
        return key in self.recipe.inputs.get(upstream.name, ())

    def partition(self, upstream: Asset, key: str) -> pl.DataFrame:
        """The table of one partition that this step reads."""

        def neighbours() -> Neighbours:
            records = self.__scope.records(upstream).items()
            return Neighbours(self.__store, {key: one for key, one in records if self.__scope.is_usable(upstream, one)})

        if not self.reads(upstream, key):
            raise LookupError(f"{self.__asset.name} reads {key} of {upstream.name}, which it did not pick.")
        return self.once((upstream, "neighbours"), neighbours)[key]

    def table(self, upstream: Asset, name: str = TABLE) -> pl.DataFrame:
        if upstream.grain and name == TABLE and self.picked(upstream) == [self.key]:
            return self.partition(upstream, self.key)
        files = list(self.files(upstream, name).values())
        return read_table(files) if files else upstream.schema.dtypes.to_frame()

    def cubes(self, upstream: Asset) -> dict[str, Cube]:
        records = self.__records(upstream)
        return dict(zip(records, self.__store.cubes(records.values()), strict=True))

    def parts(self, upstream: Asset, only: str | None = None) -> pl.DataFrame | None:
        """The rows of the parts that this step reads, or `only` of one. None if there are none."""

        def split() -> dict[tuple, pl.DataFrame]:
            file = self.__store.file(self.__scope.records(upstream)[UNPARTITIONED], PARTS)
            return read_table(file).partition_by("part", as_dict=True, include_key=False)

        if not (names := [name for name in self.picked(upstream) if only in (None, name)]):
            return None
        by_part = self.once((upstream, PARTS), split)
        return pl.concat(by_part[name,] for name in names)

    def source_rows(self, ingest: Asset, part: str | None = None) -> list[pl.DataFrame]:
        """The rows of one picked part of an ingest asset, or of all of them, file by file in the order listed."""
        pieces = sorted(
            piece for name in ([part] if part else self.picked(ingest)) for piece in self.__pieces(ingest, name)
        )
        by_bundle = groupby(pieces, key=lambda piece: piece.bundle)
        return [self.__store.read_pieces(ingest.name, [piece.file for piece in bundle]) for _, bundle in by_bundle]

    def source_table(self, ingest: Asset, part: str) -> pl.DataFrame:
        """As `source_rows`, in one table."""
        return self.__store.read_pieces(ingest.name, [piece.file for piece in self.__pieces(ingest, part)])

    def source_files(self, ingest: Asset) -> dict[str, str]:
        """The SHA-256 of the files behind the picked parts, by path."""
        bundles = dict.fromkeys(piece.bundle for name in self.picked(ingest) for piece in self.__pieces(ingest, name))
        return {path: sha256 for bundle in bundles for path, sha256 in self.__manifest(ingest).files[bundle].items()}

    def __pieces(self, ingest: Asset, part: str) -> list:
        if part not in self.recipe.inputs[ingest.name]:
            raise LookupError(f"{self.__asset.name} reads {part} of {ingest.name}, which it did not pick.")
        return self.__manifest(ingest).by_part[part]

    def __manifest(self, ingest: Asset) -> Manifest:
        record = self.__scope.records(ingest)[UNPARTITIONED]
        return self.once((ingest, "manifest"), lambda: Manifest.load(self.__store.path(record)))

    def previous(self) -> tuple[Record, Path] | None:
        """This asset's last output before this one, if the same code and settings made it."""
        records = self.__scope.records(self.__asset)
        earlier = [record for key, record in records.items() if key < self.key or key == UNPARTITIONED]
        if earlier and earlier[-1].recipe.has_the_method_of(self.recipe):
            return earlier[-1], self.__store.path(earlier[-1])
        return None

    def scratch(self) -> Path:
        """A folder for files on their way into the output."""
        return Path(self.once("scratch", TemporaryDirectory).name)

    def checkpoint(self) -> Path:
        """Where an unfinished training waits. Only the same asset with the same recipe finds it."""
        return self.__store.root / "cache" / f"{self.__asset.name}.{fingerprint(self.recipe.model_dump())}.npz"
