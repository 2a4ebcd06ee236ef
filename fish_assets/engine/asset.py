"""How an asset is declared: what it needs, which settings it reads, and what it returns."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd
import polars as pl
import xarray as xr

from fish_assets.periods import shift, span
from fish_assets.project import Project
from fish_assets.quality.schema import Rule, Schema
from fish_assets.store.formats import Payload
from fish_assets.store.records import WHOLE

if TYPE_CHECKING:
    from fish_assets.engine.scope import Scope, Step

Grain = Literal["month", "day"]
Picker = Callable[["Scope", str], Iterable[str]]
"""From a partition key to the upstream partitions, or parts, that it reads."""


@dataclass(frozen=True)
class Output:
    data: pd.DataFrame | pl.DataFrame | xr.Dataset
    """The table or cube that the asset's schema describes."""
    files: dict[str, Payload] = field(default_factory=dict)
    measures: dict[str, float] = field(default_factory=dict)
    """Figures for the asset's own rules and for the UI, besides those that the schema takes."""
    notes: list[str] = field(default_factory=list)
    parts: dict[str, str] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)
    carried_from: str | None = None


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


@dataclass(frozen=True, eq=False)
class Asset:
    name: str
    description: str
    compute: Callable[["Step"], Output]
    group: str
    schema: Schema
    needs: Sequence[Need] = ()
    grain: Grain | None = None
    keys: Callable[["Scope"], Iterable[str]] = lambda _: [WHOLE]
    """The partitions that should exist."""
    settings: Callable[["Scope"], dict[str, Any]] = lambda _: {}
    """All that `compute` reads of the project, as JSON values."""
    rules: Sequence[Rule] = ()
    when: Callable[[Project], bool] = lambda _: True
    """Whether a project has this asset. To its dependants, an absent one is empty."""
    code_version: int = 1
    """Raise it when a change to the code changes the results."""
    may_be_empty: bool = False
    trains: bool = False
    evaluates: bool = False
    """It only scores models, at some cost, so unattended runs remake it now and then and not for every new day."""
    threaded: bool = False
    """Its work runs outside the interpreter's lock, so partitions gain from being made side by side."""
    per_issue: bool = False
    """Its partitions are dated by issue. Earlier ones stay as they were made."""
    issued: bool = False
    """Every version stays on record, with all that went into it."""
    min_vessels: Callable[[Project], int] | None = None
    """For results that are masked for sharing: the setting that masks them. It is part of the recipe."""
    exports: str | None = None
    """The folder under results/ that gets a copy of its `files`, except for Parquet ones."""

    @property
    def all_rules(self) -> tuple[Rule, ...]:
        if self.may_be_empty or any(rule.measure == "rows" for rule in self.rules):
            return (*self.schema.rules, *self.rules)
        # A month or day can lack data. Anything else that comes out empty is a fault.
        not_empty = Rule("rows", "there are no rows", low=1, blocking=self.grain is None or self.per_issue)
        return (not_empty, *self.schema.rules, *self.rules)


def asset(group: str, schema: Schema, **options: Any) -> Callable[[Callable[["Step"], Output]], Asset]:
    """Declare an asset, named after its function and described by its docstring. See `Asset` for options."""

    def declare(compute: Callable[["Step"], Output]) -> Asset:
        name = options.pop("name", compute.__name__)
        description = options.pop("description", None) or inspect.getdoc(compute) or ""
        return Asset(name, description, compute, group, schema, **options)

    return declare


def with_upstream(wanted: Iterable[Asset], project: Project) -> list[Asset]:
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
