"""The job that brings a project up to date, and the schedules and the sensors that keep it so."""

import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import dagster as dg
from filelock import FileLock, Timeout

from fish_assets.defs.dispatch import Dispatch
from fish_assets.defs.partitions import offer_partitions
from fish_assets.defs.runner import RUN_LOCK, run
from fish_assets.defs.updates import Update, close_update, open_updates, save_update
from fish_assets.downloads.fetch import fetch_project
from fish_assets.engine.ingest import Ingest
from fish_assets.engine.manifest import change_times
from fish_assets.engine.scope import Request, Scope
from fish_assets.errors import UserError
from fish_assets.project import Automation, Project, load_project
from fish_assets.settings import is_url
from fish_assets.store import Store
from fish_assets.systems import SYSTEMS, assets_for
from fish_assets.tables.files import find_files

_AUTOMATIC_TAGS = ("dagster/schedule_name", "dagster/sensor_name")
UPDATE_JOB, FOLLOWER = "update", "next_runs"
FOLLOW_SECONDS, HANDOVER_SECONDS = 5, 120
_CLOCK_SKEW_SECONDS = 300
"""A file that is dated later than this was stamped by hand, or in another time zone."""


class UpdateConfig(dg.Config):
    systems: list[str] = []  # noqa: RUF012
    """Default: all."""
    fetch: bool = False
    accept_loss: bool = False
    """Go on even if a source has lost much of its data."""


def scheduled(project: Project) -> Request:
    """What a schedule or the sensor asks for. A person's request lets nothing wait."""
    return Request(rescore_every_days=(project.automation or Automation()).rescore_every_days)


def still_being_written(scope: Scope, systems: Sequence[str] = ()) -> Path | None:
    """An input file that changed too lately to be taken for complete."""
    now, settle_seconds = time.time(), (scope.project.automation or Automation()).settle_seconds
    ingests = [asset for asset in assets_for(scope.project, systems) if isinstance(asset, Ingest)]
    for feed in (feed for ingest in ingests for feed in ingest.feeds(scope)):
        local = [pattern for pattern in feed.source.files if not is_url(pattern)]  # a bucket shows only complete files
        with suppress(UserError, FileNotFoundError):  # the run names a file that is missing
            for path in find_files(local, feed.suffixes):
                if any(now - settle_seconds < changed <= now + _CLOCK_SKEW_SECONDS for changed in change_times(path)):
                    return path
    return None


def _is_running(store: Store) -> bool:
    store.create()
    with suppress(Timeout), FileLock(store.root / RUN_LOCK, blocking=False):
        return False
    return True


def update_job(project: Project, store: Store) -> dg.JobDefinition:
    @dg.op(description="Downloads what is new, if asked to, and opens an update.")
    def bring_up_to_date(context: dg.OpExecutionContext, config: UpdateConfig) -> None:
        is_automatic = any(tag in context.run.tags for tag in _AUTOMATIC_TAGS)
        days = scheduled(project).rescore_every_days if is_automatic else 0
        update, faults = Update(context.run.run_id, config.systems, days, config.accept_loss), []
        try:
            assets_for(project, update.systems)
            try:
                if config.fetch:
                    fetch_project(project)
            except UserError as error:
                faults.append(str(error))
            if context.run.remote_job_origin:
                store.create()
                save_update(store, update)
            else:  # run from Python or by `dagster job execute`, where no daemon can be counted on
                run(project, store, update.systems, update.request)
        except UserError as error:
            faults.append(str(error))
        if faults:
            raise dg.Failure("\n".join(faults), allow_retries=False)

    @dg.job(
        name=UPDATE_JOB,
        description=f"Brings the project up to date. The sensor `{FOLLOWER}` then requests a run for each stale asset.",
    )
    def update() -> None:
        bring_up_to_date()

    return update


def schedules(project: Project, update: dg.JobDefinition) -> list[dg.ScheduleDefinition]:
    def schedule(name: str, systems: list[str]) -> dg.ScheduleDefinition:
        cron = getattr(project.automation or Automation(), name)
        try:
            return dg.ScheduleDefinition(
                name=name,
                description=f"Downloads what is new, and brings {', '.join(systems)} up to date.",
                job=update,
                cron_schedule=cron,
                execution_timezone=project.timezone,
                run_config=dg.RunConfig({"bring_up_to_date": UpdateConfig(systems=systems, fetch=True)}),
                default_status=dg.DefaultScheduleStatus["RUNNING" if project.automation else "STOPPED"],
            )
        except dg.DagsterInvalidDefinitionError:
            raise UserError(f"automation.{name}: '{cron}' is not a cron line such as \"0 5 * * *\".") from None

    return [
        schedule(name, present)
        for name in ("daily", "monthly")
        if (present := [key for key, system in SYSTEMS.items() if system.schedule == name and system.is_in(project)])
    ]


def sensors(project: Project, store: Store, file: Path | None, jobs: Sequence[Any]) -> list[dg.SensorDefinition]:
    """Given the project's `file`, they follow edits to it."""

    def tick(context: dg.SensorEvaluationContext, advance: Callable[[Dispatch], str]) -> dg.SensorResult:
        current = load_project(file) if file else project
        if _is_running(store):
            return dg.SensorResult(skip_reason="`fish-assets run` is at work on the store.")
        if any(one.status.value == "REQUESTED" for one in context.instance.get_backfills(limit=20)):
            return dg.SensorResult(skip_reason="A backfill is at work.")
        dispatch = Dispatch(current, store, context.instance, {job.name for job in jobs})
        state = advance(dispatch)
        if dispatch.requests:
            return dg.SensorResult(dispatch.requests)
        return dg.SensorResult(skip_reason=" ".join(dispatch.notes) or state)

    def watch(dispatch: Dispatch) -> str:
        updates = open_updates(store)
        if any(time.time() - one.followed < HANDOVER_SECONDS for one in updates):
            return "An update is under way."
        if growing := still_being_written(Scope(dispatch.project, store)):
            return f"{growing} may still be being written."
        days = scheduled(dispatch.project).rescore_every_days
        own = (one for one in updates if one.by_sensor)
        update = next(own, Update(uuid.uuid4().hex[:8], rescore_every_days=days, by_sensor=True))
        if dispatch.advance(update):
            if dispatch.requests:
                save_update(store, replace(update, opened=time.time()))
            return "Runs are at work."
        close_update(store, update)
        return "Everything is up to date."

    def follow(dispatch: Dispatch) -> str:
        for update in open_updates(store):
            # The other sensor's runs exist only once its tick has ended.
            if update.by_sensor and time.time() - update.opened < FOLLOW_SECONDS:
                continue
            save_update(store, replace(update, followed=time.time()))
            try:
                if growing := still_being_written(Scope(dispatch.project, store), update.systems):
                    dispatch.notes.append(f"{growing} may still be being written.")
                elif not dispatch.advance(update):
                    close_update(store, update)
            except UserError as error:  # its systems have left the project
                close_update(store, update)
                dispatch.notes.append(str(error))
        return "Runs are at work." if open_updates(store) else "The update is complete."

    @dg.sensor(
        jobs=jobs,
        minimum_interval_seconds=(project.automation or Automation()).watch_every_seconds,
        default_status=dg.DefaultSensorStatus["RUNNING" if project.automation else "STOPPED"],
    )
    def new_or_revised_files(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Opens an update when the planner finds work. Work that failed waits for a change, or for a schedule."""
        return tick(context, watch)

    @dg.sensor(
        name=FOLLOWER, jobs=jobs, minimum_interval_seconds=FOLLOW_SECONDS, default_status=dg.DefaultSensorStatus.RUNNING
    )
    def next_runs(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """While an update is open, requests a run for each stale asset whose inputs are up to date. Leave it on."""
        if not context.cursor:  # this instance may be newer than the store
            offer_partitions(assets_for(project), Scope(project, store), context.instance)
            context.update_cursor("partitions offered")
        return tick(context, follow) if open_updates(store) else dg.SensorResult(skip_reason="No update is open.")

    return [new_or_revised_files, next_runs]
