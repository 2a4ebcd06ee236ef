"""What an asset sees: the project, the store's records, and the inputs that its recipe names."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from threading import RLock
from typing import Any, TypeVar

import pandas as pd
import polars as pl
import xarray as xr

from fish_assets.engine.asset import Asset
from fish_assets.frames import read_table
from fish_assets.project import Project
from fish_assets.store import Store
from fish_assets.store.attempts import interrupted
from fish_assets.store.records import WHOLE, Recipe, Record
from fish_assets.store.store import CUBE, TABLE

T = TypeVar("T")


@dataclass(frozen=True)
class Request:
    """What a command asked for. Its dates are each a month or a day."""

    first: str | None = None
    last: str | None = None
    issue: str | None = None
    unattended: bool = False
    """Asked for by a schedule or the sensor."""
    accept_loss: bool = False
    """Go on even if a source has lost much of its data."""

    def covers(self, key: str) -> bool:
        """Whether a month or day overlaps the window from `first` to `last`."""
        after_first = self.first is None or key >= self.first[: len(key)]
        return after_first and (self.last is None or key[: len(self.last)] <= self.last)


@dataclass(frozen=True)
class Scope:
    """A project and one view of its store. Records are read once, so a step sees its inputs stand still."""

    project: Project
    store: Store
    request: Request = Request()
    _memo: dict[Any, Any] = field(default_factory=dict, init=False)
    _lock: RLock = field(default_factory=RLock, init=False)

    def once(self, key: object, find: Callable[[], T]) -> T:
        with self._lock:
            if key not in self._memo:
                self._memo[key] = find()
            return self._memo[key]

    def after(self, made: Asset) -> "Scope":
        """The view once an asset has changed. The other assets' records need not be read again."""
        scope = Scope(self.project, self.store, self.request)
        scope._memo.update({key: found for key, found in self._memo.items() if isinstance(key, Asset) and key != made})
        return scope

    def records(self, asset: Asset) -> dict[str, Record]:
        return self.once(asset, lambda: self.store.records(asset.name) if asset.when(self.project) else {})

    def interrupted(self, asset: Asset) -> set[str]:
        """The runs that died while they made this asset."""
        return {
            run_id for name, run_id in self.once("interrupted", lambda: interrupted(self.store)) if name == asset.name
        }

    def parts(self, asset: Asset) -> dict[str, str]:
        records = self.records(asset)
        return records[WHOLE].parts if records else {}

    def folder(self, asset: Asset) -> Path:
        """The object of an unpartitioned asset. A step that needs only some of its parts must keep to those."""
        return self.store.path(self.records(asset)[WHOLE])

    def recipe(self, asset: Asset, key: str) -> Recipe:
        """What a partition would be made from now."""
        inputs: dict[str, dict[str, str]] = {}
        for need in asset.needs:
            if need.asset.when(self.project):
                published = self.parts(need.asset) if need.by_part else self._versions(need.asset)
                picked = {name: published[name] for name in need.pick(self, key) if name in published}
                inputs.setdefault(need.asset.name, {}).update(picked)
        settings = self.once((asset, "settings"), lambda: asset.settings(self))
        if asset.min_vessels:
            settings = settings | {"min_vessels": asset.min_vessels(self.project)}
        return Recipe.model_construct(code_version=asset.code_version, settings=settings, inputs=inputs)

    def _versions(self, asset: Asset) -> dict[str, str]:
        records = self.records(asset)
        return self.once((asset, "versions"), lambda: {key: found.version for key, found in records.items()})


@dataclass(frozen=True)
class Step:
    """The making of one partition. It can read only what its recipe lists, so the lineage is complete."""

    scope: Scope
    key: str
    recipe: Recipe
    use_device: Callable[[], str]
    """Sets up the device that networks train on, and names it."""

    @property
    def project(self) -> Project:
        return self.scope.project

    def picked(self, upstream: Asset) -> list[str]:
        """The partitions, or parts, of `upstream` that this step reads."""
        return list(self.recipe.inputs.get(upstream.name, ()))

    def files(self, upstream: Asset, name: str = TABLE) -> dict[str, Path]:
        """One file of each partition that this step reads."""
        records, keys = self.scope.records(upstream), self.picked(upstream)
        return dict(zip(keys, self.scope.store.files([records[key] for key in keys], name), strict=True))

    def folder(self, upstream: Asset) -> Path:
        [key] = self.picked(upstream)
        return self.scope.store.path(self.scope.records(upstream)[key])

    def polars(self, upstream: Asset, name: str = TABLE) -> pl.DataFrame:
        files = list(self.files(upstream, name).values())
        return read_table(files) if files else upstream.schema.dtypes.to_frame()

    def table(self, upstream: Asset, name: str = TABLE) -> pd.DataFrame:
        return self.polars(upstream, name).to_pandas()

    def cubes(self, upstream: Asset) -> list[xr.Dataset]:
        return [xr.open_zarr(cube, consolidated=False, chunks=None) for cube in self.files(upstream, CUBE).values()]
