"""Bring a project up to date, asset by asset: each is planned once its inputs are in place."""

import re
import shutil
import time
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import astuple, dataclass, field
from functools import cache

import dagster as dg
from filelock import FileLock, Timeout

from fish_assets.defs.catalog import QUIET, job_alone
from fish_assets.defs.dispatch import report_dead
from fish_assets.defs.instance import open_instance
from fish_assets.defs.partitions import offer_partitions, range_tags
from fish_assets.defs.steps import reason_for_the_report, request_tag
from fish_assets.defs.terminal import making, say_answer
from fish_assets.engine.asset import Asset
from fish_assets.engine.planner import only_for_comparison, plan, waits_for, withdrawn
from fish_assets.engine.scope import Request, Scope
from fish_assets.errors import NotEnoughData, UserError
from fish_assets.learning.device import activate
from fish_assets.overview.account import account
from fish_assets.progress import console, status
from fish_assets.project import Project
from fish_assets.quality.expectations import expectation_of
from fish_assets.store import Store, attempts
from fish_assets.store.failures import note_failure, note_success
from fish_assets.store.hashing import fingerprint
from fish_assets.systems import REPORT, assets_for, by_system, refuse_missing_extras

RUN_LOCK = "run.lock"
_LEAST_FREE_BYTES = 2**20
_OWNER_TAG = "fish-assets/run-command"


def run(
    project: Project, store: Store, systems: Sequence[str] = (), request: Request | None = None
) -> dict[str, list[str]]:
    """Materialize what is missing or out of date. Returns the partitions made, by asset.

    A fault stops only the assets that need the one that failed. It is raised once all the others are made.
    """
    request = request or Request()
    assets = assets_for(project, systems)
    refuse_missing_extras(project, systems)
    if project.compute.device == "gpu":
        activate(project.compute.device, project.compute.precision)  # refuse now, not after the ingest
    for check in project.checks:
        expectation_of(check)
    store.create()
    with _naming_a_full_disk(store), _one_run_at_a_time(store), ExitStack() as stack:
        instance = cache(lambda: _recovered(stack.enter_context(open_instance(store)), store))
        if dead := attempts.interrupted(store):
            for _, run_id in dead:
                report_dead(instance(), run_id)
            store.clear_drafts()
        for record in withdrawn(assets_for(project), Scope(project, store)):
            store.withdraw(record)
        update = _Update(Scope(project, store, request), instance, dead)
        if put_off := update.answers_first(assets, by_system(project, systems)):
            console.print(f"The answers are in {store.backend.address('results/report.html')}")
            console.print("Now the models for comparison, which then join the scores. Ctrl-C loses nothing else.")
            update.the_rest(assets, put_off)
        attempts.forget(
            store, [attempt for attempt in dead if attempt[0] not in {one.name for one in assets_for(project)}]
        )
        if not (console.quiet or update.faults) and (entries := account(update.scope)):
            console.print("\n".join(["Account", *map(str, entries)]))
        if locked := store.catch_up_exports():
            update.faults["results"] = UserError(
                f"{', '.join(locked)} in {store.results} cannot be replaced, and is out of date. If it is open in "
                "Excel or another program, close it and run again."
            )
        update.raise_faults()
    return update.made


@dataclass
class _Update:
    scope: Scope
    instance: Callable[[], dg.DagsterInstance]
    dead: list[tuple[str, str]]
    """The asset and run of each step that was interrupted."""
    made: dict[str, list[str]] = field(default_factory=dict)
    unmade: set[Asset] = field(default_factory=set)
    faults: dict[str, Exception] = field(default_factory=dict)

    def answers_first(self, assets: list[Asset], systems: dict[str, list[Asset]]) -> list[str]:
        """Makes all but what only compares models, and returns those of them that are out of date."""
        can_wait = only_for_comparison(assets)
        put_off: list[str] = []

        def make(asset: Asset) -> None:
            if asset in can_wait and self._is_out_of_date(asset, put_off):
                put_off.append(asset.name)
                self.scope = self.scope.putting_off(put_off)
            else:
                self.bring_up_to_date(asset)

        owed, is_first_run = dict(systems), not self.scope.records(REPORT)
        started = time.perf_counter()
        for asset in assets:
            with status(next((name for name, own in systems.items() if asset in own), "")):
                make(asset)
            for name in [name for name, own in owed.items() if asset is own[-1]]:
                if any(one.name in self.made for one in owed.pop(name)) and asset not in self.unmade:
                    say_answer(name, self.scope, time.perf_counter() - started)
                    if is_first_run and owed:  # something to read while the other systems run
                        self.bring_up_to_date(REPORT)
                started = time.perf_counter()
        return put_off

    def _is_out_of_date(self, asset: Asset, put_off: list[str]) -> bool:
        if waits_for(asset, self.unmade):
            return False
        with suppress(UserError):  # which making it will report
            return any(need.asset.name in put_off for need in asset.needs) or any(astuple(plan(asset, self.scope)))
        return True

    def the_rest(self, assets: list[Asset], put_off: list[str]) -> None:
        self.scope, touched = self.scope.putting_off([]), set(put_off)
        for asset in assets:
            if asset.name in touched or any(need.asset.name in touched for need in asset.needs):
                touched.add(asset.name)
                if asset not in self.unmade:
                    self.bring_up_to_date(asset)

    def bring_up_to_date(self, asset: Asset) -> None:
        if waits_for(asset, self.unmade):
            self.unmade.add(asset)
            return
        store = self.scope.store
        try:
            self._make(asset)
            note_success(store, asset.name)
        except Exception as error:
            self.unmade.add(asset)
            self.scope = self.scope.after(asset)
            if isinstance(error, NotEnoughData) and self.scope.request.has_window:
                console.print(f"  {asset.name}: left for a wider window. {error}")
                note_success(store, asset.name)
            else:
                self.faults[asset.name] = error
                note_failure(store, asset.name, reason_for_the_report(error))

    def _make(self, asset: Asset) -> None:
        store, todo = self.scope.store, plan(asset, self.scope)
        store.retire(asset.name, todo.retired)
        if todo.stale:
            materialize(asset, todo.stale, self.scope, self.instance())
            self.made[asset.name] = todo.stale
        elif todo.retired:
            offer_partitions([asset], self.scope, self.instance())
        if interrupted := [attempt for attempt in self.dead if attempt[0] == asset.name]:
            store.sweep(asset.name)
            attempts.forget(store, interrupted)
        if todo.stale or todo.retired:
            self.scope = self.scope.after(asset)

    def raise_faults(self) -> None:
        unexpected = [error for error in self.faults.values() if not isinstance(error, UserError)]
        if unexpected or len(self.faults) == 1:
            raise next(iter(unexpected or self.faults.values()))
        if self.faults:
            raise UserError("\n".join(dict.fromkeys(map(str, self.faults.values()))))


@contextmanager
def _naming_a_full_disk(store: Store) -> Iterator[None]:
    """Polars, SQLite, HDF5 and Dagster each have their own words for it."""
    try:
        yield
    except Exception as error:
        said = "".join(traceback.format_exception_only(error)) + repr(error.__cause__)
        if shutil.disk_usage(store.root).free < _LEAST_FREE_BYTES or re.search("No space left|disk is full", said):
            raise UserError(
                f"The disk of {store.root} is full. The last good data stays. Free some space, and run again."
            ) from error
        raise


@contextmanager
def _one_run_at_a_time(store: Store) -> Iterator[None]:
    lock = FileLock(store.root / RUN_LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        console.print("Waiting for another run on this store to end.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _recovered(instance: dg.DagsterInstance, store: Store) -> dg.DagsterInstance:
    """We hold the store's lock, so an unfinished run of this command was killed."""
    unfinished = [dg.DagsterRunStatus.NOT_STARTED, dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED]
    for dead in instance.get_runs(dg.RunsFilter(statuses=unfinished, tags=_owner(store))):
        report_dead(instance, dead.run_id)
    return instance


def _owner(store: Store) -> dict[str, str]:
    return {_OWNER_TAG: fingerprint(str(store.root))}


def _run_here(asset: Asset, keys: list[str], scope: Scope, instance: dg.DagsterInstance) -> None:
    job, tags = job_alone(asset, scope), _owner(scope.store) | request_tag(scope.request)
    for some in range_tags(asset, keys):
        try:
            with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
                job.execute_in_process(QUIET, instance, tags=tags | some)
        except dg.DagsterExecutionInterruptedError:
            raise KeyboardInterrupt from None
        except dg.Failure as failure:
            if isinstance(failure.__cause__, UserError):
                raise failure.__cause__ from None
            raise


def materialize(asset: Asset, keys: list[str], scope: Scope, instance: dg.DagsterInstance) -> None:
    with making(asset, keys, scope):
        offer_partitions([asset], scope, instance)
        if on_workers := getattr(instance.run_launcher, "run_ranges", None):
            on_workers(asset, keys, scope)
        else:
            _run_here(asset, keys, scope, instance)
