"""The one planner: a partition is stale when the recipe on its record is not the one it would get now."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from fish_assets.engine.asset import Asset
from fish_assets.engine.scope import Scope
from fish_assets.errors import UserError
from fish_assets.project import Automation, Project
from fish_assets.store.records import Recipe, Record


@dataclass(frozen=True)
class Plan:
    stale: list[str]
    """Partitions to make, in order."""
    retired: list[str]
    """Published partitions that should not exist, as after a later `start` or when their file is taken away."""


def _can_wait(asset: Asset, scope: Scope, record: Record, recipe: Recipe) -> bool:
    """Whether this is a recent evaluation that only new days or months have outdated."""
    days = (scope.project.automation or Automation()).rescore_every_days
    if not (asset.evaluates and scope.request.unattended and record.measures["rows"]):
        return False

    def lasting(own: Recipe) -> list[object]:
        whole = [own.inputs.get(need.asset.name) for need in asset.needs if not (need.asset.grain or need.by_part)]
        # A default test period moves with the data.
        return [
            own.code_version,
            {key: value for key, value in own.settings.items() if not key.startswith("test_")},
            whole,
        ]

    return datetime.now(UTC) - record.created < timedelta(days) and lasting(record.recipe) == lasting(recipe)


def plan(asset: Asset, scope: Scope) -> Plan:
    published, wanted = scope.records(asset), set(asset.keys(scope))
    retired: list[str] = []
    dead = scope.interrupted(asset)
    if asset.grain and not asset.per_issue:
        retired = [key for key in published if key not in wanted]
        wanted = set(filter(scope.request.covers, wanted))

    def is_fresh(key: str) -> bool:
        # A run that died may have published without telling Dagster, or have replaced only some exports.
        if (record := published.get(key)) is None or record.run_id in dead or (dead and record.exports):
            return False
        recipe = scope.recipe(asset, key)
        return (record.recipe == recipe or _can_wait(asset, scope, record, recipe)) and scope.store.has_exports(record)

    return Plan([key for key in sorted(wanted) if not is_fresh(key)], retired)


def shows_too_much(asset: Asset, record: Record, project: Project) -> bool:
    """Whether a result was masked for fewer boats than the project now asks for."""
    return bool(asset.min_vessels and record.recipe.settings.get("min_vessels", math.inf) < asset.min_vessels(project))


def withdrawn(present: Sequence[Asset], scope: Scope) -> list[Record]:
    """The results that must not stay while a run goes on, or fails: those of a removed system, and those that show
    too much. The ones that were made from them, such as the report, go with them."""
    by_name = {asset.name: asset for asset in present}
    gone: dict[str, Record] = {}
    for name in [*sorted(set(scope.store.assets()) - set(by_name)), *by_name]:
        asset = by_name.get(name)
        record = scope.store.record(name) if asset is None or asset.exports is not None else None
        if not (record and record.exports):
            continue
        if not asset or shows_too_much(asset, record, scope.project) or any(map(record.recipe.inputs.get, gone)):
            gone[name] = record
    return list(gone.values())


def next_work(assets: Sequence[Asset], scope: Scope) -> dict[str, object]:
    """What a run would start with: the recipes of each stale asset whose inputs are fresh, or why it has no plan."""
    work: dict[str, object] = {}
    waiting: set[Asset] = set()
    for asset in assets:
        if not any(need.asset in waiting and not need.optional for need in asset.needs):
            try:
                todo = plan(asset, scope)
                if not (todo.stale or todo.retired):
                    continue
                work[asset.name] = [todo.retired, *(scope.recipe(asset, key).model_dump() for key in todo.stale)]
            except UserError as error:
                work[asset.name] = str(error)
        waiting.add(asset)
    return work
