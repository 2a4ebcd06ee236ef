"""The one planner: a partition is stale when the recipe on its record is not the one it would get now."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from fish_assets.engine.asset import Asset, with_upstream
from fish_assets.engine.scope import Scope
from fish_assets.errors import UserError
from fish_assets.periods import is_day, shift
from fish_assets.store.failures import failures
from fish_assets.store.hashing import fingerprint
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
    stale = {key for key in wanted if key not in published or not _is_fresh(asset, scope, published[key])}
    if failure := scope.once("failures", lambda: failures(scope.store)).get(asset.name):
        stale |= wanted.intersection(failure.partitions)
    return Plan(sorted(stale), retired)


def offered(asset: Asset, scope: Scope) -> list[str]:
    """The partitions that can be made, with the issues on record."""
    try:
        wanted = set(asset.keys(scope))
    except UserError:
        return list(scope.records(asset))
    return sorted(wanted | scope.records(asset).keys() if asset.per_issue else wanted)


def work_id(asset: Asset, scope: Scope) -> str:
    """It changes with the asset's inputs and settings, and not with how much of it has been made."""
    try:
        return fingerprint([scope.recipe(asset, key).model_dump() for key in asset.keys(scope)])
    except UserError as error:
        return fingerprint(str(error))


def upstream_of(asset: Asset, keys: Sequence[str], project: object) -> dict[Asset, set[str] | None]:
    """What these partitions rest on, each after its inputs, with the partitions needed, or None for all.

    An optional input counts only if it has partitions, since only those are unknown before a first run.
    """
    ends = [need.asset for need in asset.needs if need.asset.grain or not need.optional]
    order = with_upstream(ends, project)
    needed: dict[Asset, set[str] | None] = {asset: set(keys) if asset.grain else None}
    for one in (asset, *reversed(order)):
        for need in one.needs:
            own, before = needed.get(one), needed.get(need.asset, set())
            if need.window and own is not None and before is not None:
                offsets = range(need.window[0], need.window[1] + 1)
                needed[need.asset] = before | {shift(key, offset) for key in own for offset in offsets}
            else:
                needed[need.asset] = None
    return {one: needed.get(one) for one in order}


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


def only_for_comparison(assets: Sequence[Asset]) -> set[Asset]:
    """Those that compare models, and those that nothing else needs. Each of `assets` comes after its inputs."""
    found: set[Asset] = set()
    for asset in reversed(assets):
        users = [other for other in assets if any(need.asset is asset for need in other.needs)]
        if asset.compares or (users and found.issuperset(users)):
            found.add(asset)
    return found
