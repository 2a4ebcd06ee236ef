"""How an asset is declared: what it needs, which settings it reads, and what it returns."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, get_args

import polars as pl
import xarray as xr
from pydantic import BaseModel

from fish_assets.engine.settings import AssetSettings
from fish_assets.periods import shift, span
from fish_assets.quality.schema import Rule, Schema
from fish_assets.store.formats import Payload
from fish_assets.store.records import UNPARTITIONED

if TYPE_CHECKING:
    from fish_assets.engine.scope import Scope
    from fish_assets.engine.step import Step

Grain = Literal["month", "day"]
CUBE_KINDS = ("xarray", "zarr")
TREE_KINDS = ("polars", "xgboost")
NETWORK_KINDS = ("keras", "tensorflow")
Picker = Callable[["Scope", str], Iterable[str]]
"""From a partition key to the upstream partitions, or parts, that it reads."""


@dataclass(frozen=True)
class Output:
    data: pl.DataFrame | xr.Dataset
    """The table or cube that the asset's schema describes."""
    files: Mapping[str, Payload] = field(default_factory=dict)
    measures: Mapping[str, Any] = field(default_factory=dict)
    """Numbers for the asset's rules, the account and the UI, besides those that the schema takes."""
    notes: Sequence[str] = ()
    parts: pl.DataFrame | Mapping[str, str] | None = None
    """Rows with a column `part`, for assets that depend on one part each. An ingest gives the parts' versions."""
    summary: Mapping[str, Any] | None = None
    """JSON values for the report, which are saved together with the settings."""
    carried_from: str | None = None
    picture: Callable[[], bytes] | None = None
    """Draws a PNG for the UI."""


@dataclass(frozen=True)
class Need:
    asset: "Asset"
    pick: Picker
    window: tuple[int, int] | None = None
    """The offsets of the upstream partitions, where they are a fixed window."""
    by_part: bool = False
    optional: bool = False
    """Read `asset` if it is published, but never run it for this one's sake."""


def same(upstream: "Asset", before: int = 0, after: int = 0) -> Need:
    """The same partition of `upstream`, and its neighbours."""
    return Need(upstream, lambda _, key: span(shift(key, -before), shift(key, after)), (-before, after))


def every(upstream: "Asset", pick: Picker | None = None, optional: bool = False) -> Need:
    """All of `upstream` that is published, or as much of it as `pick` names."""
    return Need(upstream, pick or (lambda scope, _: scope.records(upstream)), optional=optional)


def parts(upstream: "Asset", pick: Picker = lambda _, key: [key], optional: bool = False) -> Need:
    """Parts of an unpartitioned asset. A change to its other parts leaves this partition fresh."""
    return Need(upstream, pick, by_part=True, optional=optional)


def all_parts(upstream: "Asset") -> Need:
    return parts(upstream, lambda scope, _: scope.parts(upstream))


@dataclass(frozen=True, eq=False)
class Asset:
    name: str
    description: str
    compute: Callable[["Step"], Output]
    group: str
    schema: Schema
    settings: Callable[["Scope"], BaseModel]
    needs: Sequence[Need] = ()
    grain: Grain | None = None
    keys: Callable[["Scope"], Iterable[str]] = lambda _: [UNPARTITIONED]
    """The partitions that should exist."""
    rules: Sequence[Rule] = ()
    when: Callable[[Any], bool] = lambda _: True
    """Whether a project has this asset. To its dependants, an absent one is empty."""
    code_version: int = 1
    """Raise it when a change to the code changes the results."""
    kinds: tuple[str, ...] = ("polars", "parquet")
    """The tools that the UI names on it."""
    may_be_empty: bool = False
    trains: bool = False
    evaluates: bool = False
    """It only scores models, at some cost, so a scheduled run lets new days or months wait."""
    compares: bool = False
    """It is of a model that is never served, so a run makes it only after all answers are published."""
    threaded: bool = True
    """Most of its time is outside the interpreter's lock, so partitions gain from being made side by side."""
    per_issue: bool = False
    """Its partitions are dated by issue. Earlier ones stay as they were made."""
    issued: bool = False
    """Every version stays on record, with all that went into it."""
    exports: str | None = None
    """The folder under results/ that gets a copy of its `files`, except for Parquet ones."""
    masked_by: str | None = None
    """The setting that hides more when it is larger. What was made under a smaller value is withdrawn."""

    @property
    def all_rules(self) -> tuple[Rule, ...]:
        if self.may_be_empty or any(rule.measure == "rows" for rule in self.rules):
            return (*self.schema.rules, *self.rules)
        # A month or day can lack data. Anything else that comes out empty is a fault.
        not_empty = Rule("rows", "there are no rows", low=1, blocking=self.grain is None or self.per_issue)
        return (not_empty, *self.schema.rules, *self.rules)


Compute = Callable[["Step[Any]"], Output]


def asset(group: str, schema: Schema, **options: Any) -> Callable[[Compute], Asset]:
    """Declare an asset, named after its function and described by its docstring. See `Asset` for the options.

    The function takes a `Step[ItsSettings]`, or a bare `Step` if it reads no setting.
    """

    def declare(compute: Compute) -> Asset:
        [step] = inspect.signature(compute).parameters.values()
        [settings] = get_args(step.annotation) or [AssetSettings]
        implied: dict[str, Any] = {
            "name": compute.__name__,
            "description": inspect.getdoc(compute),
            "settings": settings.of,
        }
        return Asset(compute=compute, group=group, schema=schema, **implied | options)

    return declare


def with_upstream(wanted: Iterable[Asset], project: Any) -> list[Asset]:
    """Those of `wanted` that the project has, and all that they need, each after its inputs."""

    def in_order(ends: Iterable[Asset], follow: Callable[[Need], bool]) -> list[Asset]:
        ordered: dict[Asset, None] = {}

        def visit(one: Asset) -> None:
            if one not in ordered and one.when(project):
                for need in filter(follow, one.needs):
                    visit(need.asset)
                ordered[one] = None

        for one in ends:
            visit(one)
        return list(ordered)

    needed = in_order(wanted, lambda need: not need.optional)
    return in_order(needed, lambda need: need.asset in needed)
