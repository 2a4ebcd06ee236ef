"""What the planner sees: the project, the request, and one view of the store's records."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from threading import RLock
from typing import Any, TypeVar

from fish_assets.engine.asset import Asset
from fish_assets.engine.settings import AssetSettings
from fish_assets.quality.checks import Check
from fish_assets.store import Store
from fish_assets.store.attempts import unreported
from fish_assets.store.records import ENGINE_VERSION, UNPARTITIONED, Recipe, Record

T = TypeVar("T")
S = TypeVar("S", bound=AssetSettings)


@dataclass(frozen=True)
class Request:
    """What a command asked for. Its dates are each a month or a day."""

    first: str | None = None
    last: str | None = None
    issue: str | None = None
    rescore_every_days: float = 0
    """How long new periods may wait for an evaluation. Only a schedule or the sensor sets it."""
    accept_loss: bool = False
    """Go on even if a source has lost much of its data."""
    most_bytes_hashed: int | None = None
    """A sensor has seconds to plan in, and leaves larger files to the run."""
    put_off: Sequence[str] = ()
    """Assets that are out of date and will be made later. Until then, their dependants go without them."""

    @property
    def has_window(self) -> bool:
        return bool(self.first or self.last)

    def covers(self, key: str) -> bool:
        """Whether a month or day overlaps the window from `first` to `last`."""
        after_first = self.first is None or key >= self.first[: len(key)]
        return after_first and (self.last is None or key[: len(self.last)] <= self.last)


@dataclass(frozen=True)
class Memo:
    """Work that is done once, whichever thread asks first."""

    found: dict[Any, Any] = field(default_factory=dict)
    lock: RLock = field(default_factory=RLock)

    def __call__(self, key: Hashable, find: Callable[[], T]) -> T:
        with self.lock:
            if key not in self.found:
                self.found[key] = find()
            return self.found[key]


@dataclass(frozen=True)
class Scope:
    """Records are read once, so a step sees its inputs stand still."""

    project: Any
    store: Store
    request: Request = Request()
    once: Memo = field(default_factory=Memo)

    def after(self, made: Asset) -> "Scope":
        """The view once an asset has changed. The other assets' records need not be read again."""
        records = {key: found for key, found in self.once.found.items() if isinstance(key, Asset) and key != made}
        return Scope(self.project, self.store, self.request, Memo(records))

    def putting_off(self, names: Sequence[str]) -> "Scope":
        records = {key: found for key, found in self.once.found.items() if isinstance(key, Asset)}
        return Scope(self.project, self.store, replace(self.request, put_off=tuple(names)), Memo(records))

    def settings(self, kind: type[S]) -> S:
        return self.once(kind, lambda: kind.of(self))

    def records(self, asset: Asset) -> dict[str, Record]:
        if asset.name in self.request.put_off:
            return {}
        return self.once(asset, lambda: self.store.records(asset.name) if asset.when(self.project) else {})

    def measures(self, asset: Asset, name: str) -> dict[str, float]:
        """One measure of each published partition."""
        return {key: record.measures.get(name, 0) for key, record in self.records(asset).items()}

    def parts(self, asset: Asset) -> dict[str, str]:
        records = self.records(asset)
        return records[UNPARTITIONED].parts if records else {}

    def has_all(self, asset: Asset) -> bool:
        """Whether every partition is published, as it may not be after a run with a window."""
        return self.records(asset).keys() >= set(asset.keys(self))

    def is_unreported(self, record: Record) -> bool:
        """Whether the run that made it died before Dagster had heard of it."""
        dead = self.once("unreported", lambda: unreported(self.store))
        # A run that died may have replaced only some of the exports of the record before it.
        if record.exports and any(asset == record.asset for asset, _ in dead):
            return True
        attempt = record.asset, record.run_id
        return attempt in dead and record.partition not in dead[attempt]

    def is_usable(self, asset: Asset, record: Record) -> bool:
        """Not if earlier code made it, unless it is an issue on record, and not if it shows too much."""
        made_by = record.recipe.engine, record.recipe.code_version
        return (asset.issued or made_by == (ENGINE_VERSION, asset.code_version)) and not self.shows_too_much(
            asset, record
        )

    def shows_too_much(self, asset: Asset, record: Record) -> bool:
        if asset.masked_by not in record.recipe.settings:
            return False
        return record.recipe.settings[asset.masked_by] < self._key_of(asset)[asset.masked_by]

    def settings_of(self, asset: Asset) -> Any:
        return self.once((asset, "settings"), lambda: asset.settings(self))

    def recipe(self, asset: Asset, key: str) -> Recipe:
        """What a partition would be made from now."""
        inputs: dict[str, dict[str, str]] = {}
        for need in asset.needs:
            if need.asset.when(self.project):
                published = self._versions(need.asset)
                if need.by_part and published:
                    published = self.parts(need.asset)
                picked = {name: published[name] for name in need.pick(self, key) if name in published}
                inputs.setdefault(need.asset.name, {}).update(picked)
        return Recipe.model_construct(
            engine=ENGINE_VERSION, code_version=asset.code_version, settings=self._key_of(asset), inputs=inputs
        )

    def checks_of(self, asset: Asset) -> list[Check]:
        return [check for check in self.project.checks if check.asset == asset.name]

    def _key_of(self, asset: Asset) -> dict[str, Any]:
        def describe() -> dict[str, Any]:
            checks = [check.model_dump(mode="json") for check in self.checks_of(asset)]
            return self.settings_of(asset).model_dump(mode="json") | ({"checks": checks} if checks else {})

        return self.once((asset, "key"), describe)

    def _versions(self, asset: Asset) -> dict[str, str]:
        def usable() -> dict[str, str]:
            return {key: record.version for key, record in self.records(asset).items() if self.is_usable(asset, record)}

        return self.once((asset, "versions"), usable)
