"""Bring a project up to date, asset by asset: each is planned once its inputs are in place."""

import re
import shutil
import time
import traceback
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache

import dagster as dg
from filelock import FileLock, Timeout

from fish_assets.defs.catalog import QUIET, range_tags, resources, with_upstream_described
from fish_assets.defs.instance import open_instance
from fish_assets.engine.asset import Asset
from fish_assets.engine.planner import plan, withdrawn
from fish_assets.engine.scope import Request, Scope
from fish_assets.errors import NotEnoughData, UserError
from fish_assets.learning.device import activate
from fish_assets.periods import consecutive_runs
from fish_assets.progress import console
from fish_assets.project import Project
from fish_assets.report.account import account
from fish_assets.store import Store, attempts
from fish_assets.store.hashing import fingerprint
from fish_assets.systems import assets_for

RUN_LOCK = "run.lock"
_LEAST_FREE_BYTES = 2**20
_OWNER_TAG = "fish-assets/run-command"


def run(
    project: Project, store: Store, systems: Sequence[str] = (), request: Request | None = None
) -> dict[str, list[str]]:
    """Materialize what is missing or out of date. Returns the partitions made, by asset."""
    request = request or Request()
    assets = assets_for(project, systems)
    if project.compute.device == "gpu":
        activate(project.compute.device, project.compute.precision)  # refuse now, not after the ingest
    store.create()
    made: dict[str, list[str]] = {}
    waiting: set[Asset] = set()
    faults: list[str] = []
    with _naming_a_full_disk(store), _one_run_at_a_time(store), ExitStack() as stack:
        instance = cache(lambda: _recovered(stack.enter_context(open_instance(store)), store))
        if dead := attempts.interrupted(store):
            for _, run_id in dead:
                _report_dead(instance(), run_id)
            store.clear_drafts()
        for record in withdrawn(assets_for(project), Scope(project, store)):
            store.withdraw(record)
        scope = Scope(project, store, request)
        for asset in assets:
            if any(need.asset in waiting and not need.optional for need in asset.needs):
                waiting.add(asset)
                continue
            try:
                todo = plan(asset, scope)
                store.retire(asset.name, todo.retired)
                if todo.stale:
                    materialize(asset, todo.stale, scope, instance())
                    made[asset.name] = todo.stale
            except UserError as error:
                if isinstance(error, NotEnoughData) and (request.first or request.last):
                    console.print(f"  {asset.name}: left for a wider window. {error}")
                elif request.unattended:  # one system's bad file must not stop the others
                    faults.append(f"{asset.name}: {error}")
                else:
                    raise
                waiting.add(asset)
                scope = scope.after(asset)
                continue
            if (own := [attempt for attempt in dead if attempt[0] == asset.name]) and not (
                request.first or request.last
            ):
                store.sweep(asset.name)
                attempts.forget(store, own)
            if todo.stale or todo.retired:
                scope = scope.after(asset)
        attempts.forget(store, [attempt for attempt in dead if attempt[0] == attempts.WHOLE_RUN])
    if not console.quiet and (entries := account(scope)):
        console.print("\n".join(["Account", *map(str, entries)]))
    if faults:
        raise UserError("\n".join(faults))
    return made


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
        _report_dead(instance, dead.run_id)
    return instance


def _report_dead(instance: dg.DagsterInstance, run_id: str) -> None:
    """Dagster does not notice a killed process, whose run would keep its place in the queue and its pool slot."""
    if (dead := instance.get_run_by_id(run_id)) and not dead.is_finished:
        instance.event_log_storage.free_concurrency_slots_for_run(run_id)
        instance.report_run_failed(dead, "The process that ran it ended.")


def _owner(store: Store) -> dict[str, str]:
    return {_OWNER_TAG: fingerprint(str(store.root))}


def _run_here(asset: Asset, keys: list[str], scope: Scope, instance: dg.DagsterInstance) -> None:
    definitions = with_upstream_described(asset, scope)
    for first, last in consecutive_runs(keys):
        try:
            with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
                dg.materialize(
                    definitions,
                    selection=definitions[:1],
                    instance=instance,
                    resources=resources(scope.project),
                    run_config=QUIET,
                    tags=_owner(scope.store) | range_tags(asset, first, last),
                )
        except dg.DagsterExecutionInterruptedError:
            raise KeyboardInterrupt from None
        except dg.Failure as failure:
            if isinstance(failure.__cause__, UserError):
                raise failure.__cause__ from None
            raise


def materialize(asset: Asset, keys: list[str], scope: Scope, instance: dg.DagsterInstance) -> None:
    started = time.perf_counter()
    extent = f" {keys[0]}" if len(keys) == 1 else f" {keys[0]} to {keys[-1]} ({len(keys)} {asset.grain}s)"
    console.print(f"  {asset.name}{extent if asset.grain else ''}")
    if on_workers := getattr(instance.run_launcher, "run_ranges", None):
        on_workers(asset, keys, scope)
    else:
        _run_here(asset, keys, scope, instance)
    records = scope.store.records(asset.name)
    for warning, count in Counter(text for key in keys for text in records[key].warnings).items():
        example = next(records[key] for key in keys if warning in records[key].warnings)
        where = f" in {count} {asset.grain}{'s' * (count > 1)}, first {example.partition}" if asset.grain else ""
        console.print(f"    warning{where}: {warning}", style="yellow")
    if asset.grain is None or asset.per_issue:
        for note in records[keys[-1]].notes[:10]:
            console.print(f"    {note}")
    if (seconds := time.perf_counter() - started) > 10:
        console.print(f"    {seconds:.0f} s")
