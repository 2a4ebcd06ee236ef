"""The one planner: a partition is stale when the recipe on its record is not the one it would get now."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from fish_assets.engine.asset import Asset
from fish_assets.engine.scope import Scope
from fish_assets.errors import UserError
from fish_assets.periods import is_day, shift
from fish_assets.store.records import UNPARTITIONED, Recipe, Record

SETTLING_DAYS = 3
"""A new day also completes the legs and voyages of this many days before it."""


@dataclass(frozen=True)
class Plan:
    stale: list[str]
    """Partitions to make, in order."""
    retired: list[str]
    """Published partitions that should not exist, as after a later `start` or when their file is taken away."""


def only_gained_periods(before: Recipe, now: Recipe) -> bool:
    """Whether all that changed is that newer months or days were added."""
    if not before.has_the_method_of(now) or before.inputs.keys() != now.inputs.keys():
        return False
    has_gained = False
    for name, had in before.inputs.items():
        changed = {key for key, _ in had.items() ^ now.inputs[name].items()}
        if not changed:
            continue
        if not had or UNPARTITIONED in changed:
            return False
        newest = max(had)
        settled = shift(newest, -SETTLING_DAYS) if is_day(newest) else newest
        if min(changed) <= settled:
            return False
        has_gained |= max(changed) > newest
    return has_gained


def _is_fresh(asset: Asset, scope: Scope, record: Record) -> bool:
    if scope.is_unreported(record) or not scope.store.has_exports(record):
        return False
    recipe = scope.recipe(asset, record.partition)
    is_recent = datetime.now(UTC) - record.created < timedelta(scope.request.rescore_every_days)
    may_wait = asset.evaluates and is_recent and record.measures["rows"] > 0
    return record.recipe == recipe or (may_wait and only_gained_periods(record.recipe, recipe))


def plan(asset: Asset, scope: Scope) -> Plan:
    """A window limits the new partitions only. Those in the store are kept up to date, since others read them."""
    published, wanted = scope.records(asset), set(asset.keys(scope))
    retired: list[str] = []
    if asset.grain and not asset.per_issue:
        retired = [key for key in published if key not in wanted]
        wanted = {key for key in wanted if key in published or scope.request.covers(key)}
    stale = [key for key in sorted(wanted) if key not in published or not _is_fresh(asset, scope, published[key])]
    return Plan(stale, retired)


def withdrawn(present: Sequence[Asset], scope: Scope) -> list[Record]:
    """The results that must not stay while a run goes on, or if it fails.

    Those are a removed system's, those that show too much, and whatever was made from them, such as the report.
    """
    by_name = {asset.name: asset for asset in present}
    removed = sorted(set(scope.store.assets()) - set(by_name))
    gone: dict[str, Record] = {}
    for name in [*removed, *(asset.name for asset in present if asset.exports is not None)]:
        if (record := scope.store.record(name)) and record.exports:
            is_made_from_them = any(record.recipe.inputs.get(other) for other in gone)
            if name in removed or is_made_from_them or scope.shows_too_much(by_name[name], record):
                gone[name] = record
    return list(gone.values())


def waits_for(asset: Asset, unmade: set[Asset]) -> bool:
    return any(need.asset in unmade and not need.optional for need in asset.needs)


def next_work(assets: Sequence[Asset], scope: Scope) -> dict[str, object]:
    """What a run would start with: the recipes of each stale asset whose inputs are fresh, or why it has no plan."""
    work: dict[str, object] = {}
    unmade: set[Asset] = set()
    for asset in assets:
        if not waits_for(asset, unmade):
            try:
                todo = plan(asset, scope)
                if not (todo.stale or todo.retired):
                    continue
                work[asset.name] = [todo.retired, *(scope.recipe(asset, key).model_dump() for key in todo.stale)]
            except UserError as error:
                work[asset.name] = str(error)
        unmade.add(asset)
    return work
