"""The runs that an update needs next: one for each stale asset whose inputs are up to date."""

import time
from collections.abc import Collection
from dataclasses import dataclass, field, replace

import dagster as dg

from fish_assets.defs.partitions import offer_partitions, partitions_per_run, range_tags
from fish_assets.defs.steps import request_tag
from fish_assets.defs.updates import JOB_PREFIX, Update, job_name
from fish_assets.engine.asset import Asset
from fish_assets.engine.planner import plan, waits_for, withdrawn, work_id
from fish_assets.engine.scope import Memo, Scope
from fish_assets.errors import UserError
from fish_assets.project import Project
from fish_assets.store import Store, attempts
from fish_assets.store.failures import note_success
from fish_assets.systems import assets_for

UPDATE_TAG, WORK_TAG = "fish-assets/update", "fish-assets/work"
RETRY_TAGS = {"dagster/max_retries": "3", "dagster/retry_on_asset_or_op_failure": "false"}
"""Dagster tries a run again if its process died, and not if a step refused its input."""
PLANNING_SECONDS, MOST_BYTES_HASHED = 25, 2**28
UNFINISHED = [
    getattr(dg.DagsterRunStatus, name) for name in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED", "CANCELING")
]


def report_dead(instance: dg.DagsterInstance, run_id: str) -> None:
    """After a restart, Dagster does not notice a killed process, whose run would keep its pool slot."""
    if (dead := instance.get_run_by_id(run_id)) and not dead.is_finished:
        instance.event_log_storage.free_concurrency_slots_for_run(run_id)
        instance.report_run_failed(dead, "The process that ran it ended.")


@dataclass
class Dispatch:
    """One tick of a sensor."""

    project: Project
    store: Store
    instance: dg.DagsterInstance
    jobs: Collection[str]
    """Those that Dagster has loaded."""
    requests: list[dg.RunRequest] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._deadline = time.monotonic() + PLANNING_SECONDS
        self._dead = attempts.interrupted(self.store)
        for _, run_id in self._dead:
            report_dead(self.instance, run_id)
        runs = self.instance.get_runs(dg.RunsFilter(statuses=UNFINISHED))
        self._busy = {key.path[-1] for run in runs for key in run.asset_selection or ()}
        self._busy |= {run.job_name.removeprefix(JOB_PREFIX) for run in runs}

    def advance(self, update: Update) -> bool:
        """Adds to `requests`. Returns whether the update has more to wait for."""
        assets = assets_for(self.project, update.systems)
        scope = Scope(self.project, self.store, replace(update.request, most_bytes_hashed=MOST_BYTES_HASHED))
        for record in withdrawn(assets_for(self.project), scope):
            self.store.withdraw(record)
            scope = replace(scope, once=Memo())
        pending: set[Asset] = set()
        stopped: set[Asset] = set()
        for asset in assets:
            if time.monotonic() > self._deadline:
                self.notes.append("Planning goes on at the next tick.")
                return True
            if waits_for(asset, stopped):
                stopped.add(asset)
            elif asset.name in self._busy or any(need.asset in pending for need in asset.needs):
                pending.add(asset)
            else:
                stale, scope = self._stale(asset, scope)
                if stale != []:
                    (pending if self._request(asset, stale or [], scope, update) else stopped).add(asset)
        self.store.catch_up_exports()
        return bool(pending)

    def _stale(self, asset: Asset, scope: Scope) -> tuple[list[str] | None, Scope]:
        """None if it has no plan. Its run then shows why."""
        try:
            todo = plan(asset, scope)
        except UserError:
            return None, scope
        self.store.retire(asset.name, todo.retired)
        scope = scope.after(asset) if todo.retired else scope
        offer_partitions([asset], scope, self.instance)
        if not todo.stale:
            note_success(self.store, asset.name)
            attempts.forget(self.store, [attempt for attempt in self._dead if attempt[0] == asset.name])
        return todo.stale, scope

    def _request(self, asset: Asset, keys: list[str], scope: Scope, update: Update) -> bool:
        """False if this work must not be asked for again."""
        if job_name(asset) not in self.jobs:
            self.notes.append(f"{asset.name} is new. Reload the definitions.")
            return False
        work = work_id(asset, scope)
        tried = self._last_try(asset, work)
        if any(run.tags.get("dagster/will_retry") == "true" for run in tried):
            return True
        is_again = tried and tried[0].tags[UPDATE_TAG] == update.id
        if is_again or (update.by_sensor and not all(run.is_success for run in tried)):
            self.notes.append(f"The last run of {asset.name} failed or was terminated, and nothing has changed since.")
            return False
        tags = {UPDATE_TAG: update.id, WORK_TAG: work, **request_tag(update.request), **RETRY_TAGS}
        for some in range_tags(asset, keys, partitions_per_run(scope)):
            self.requests.append(dg.RunRequest(job_name=job_name(asset), tags=tags | some))
        self._busy.add(asset.name)
        return True

    def _last_try(self, asset: Asset, work: str) -> list[dg.DagsterRun]:
        """The asset's newest runs, if they had this work, but for those that Dagster has launched again."""
        newest = self.instance.get_runs(dg.RunsFilter(job_name=job_name(asset)), limit=1)
        if not newest or newest[0].tags.get(WORK_TAG) != work:
            return []
        tags = {WORK_TAG: work, UPDATE_TAG: newest[0].tags[UPDATE_TAG]}
        runs = self.instance.get_runs(dg.RunsFilter(job_name=job_name(asset), tags=tags))
        return [run for run in runs if "dagster/auto_retry_run_id" not in run.tags]
