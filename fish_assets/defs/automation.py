"""The job that brings a project up to date, and the schedules and the sensor that launch it."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import dagster as dg
from filelock import FileLock, Timeout

from fish_assets.defs.runner import RUN_LOCK, run
from fish_assets.engine.ingest import Ingest
from fish_assets.engine.manifest import change_times
from fish_assets.engine.planner import next_work
from fish_assets.engine.scope import Request, Scope
from fish_assets.errors import UserError
from fish_assets.project import Automation, Project, load_project
from fish_assets.settings import is_url
from fish_assets.store import Store, attempts
from fish_assets.store.hashing import fingerprint
from fish_assets.systems import SYSTEMS, assets_for
from fish_assets.tables.files import find_files

_AUTOMATIC_TAGS = ("dagster/schedule_name", "dagster/sensor_name")
MAX_SETTLING_SECONDS = 3600
RETRIES_AFTER_A_CRASH = 3
_CLOCK_SKEW_SECONDS = 300
"""A file that is dated later than this was stamped by hand, or in another time zone."""


class Update(dg.Config):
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


def _bring_up_to_date(project: Project, store: Store, config: Update, request: Request) -> dict[str, list[str]]:
    """A failed download does not keep the files that are here from being used."""
    from fish_assets.downloads.fetch import fetch_project

    faults, made = [], {}
    try:
        if config.fetch:
            fetch_project(project)
    except UserError as error:
        faults.append(str(error))
    deadline = time.monotonic() + MAX_SETTLING_SECONDS
    while growing := still_being_written(Scope(project, store), config.systems):
        if time.monotonic() > deadline:
            raise UserError(f"{growing} has kept changing for an hour. Move files into place once they are complete.")
        time.sleep(1)
    try:
        made = run(project, store, config.systems, replace(request, accept_loss=config.accept_loss))
    except UserError as error:
        faults.append(str(error))
    if faults:
        raise UserError("\n".join(faults))
    return made


def _is_running(store: Store) -> bool:
    store.create()
    with suppress(Timeout), FileLock(store.root / RUN_LOCK, blocking=False):
        return False
    return True


def automation(
    project: Project, store: Store, file: Path | None
) -> tuple[dg.JobDefinition, list[dg.ScheduleDefinition], dg.SensorDefinition]:
    """They start by themselves if the project has an [automation] table, and otherwise from the UI."""
    settings, status = project.automation or Automation(), "RUNNING" if project.automation else "STOPPED"

    @dg.op
    def bring_up_to_date(context: dg.OpExecutionContext, config: Update) -> None:
        """What `fish-assets run` does. Each asset gets a run of its own."""
        try:
            with attempts.attempting(store, attempts.UPDATE_JOB, context.run.run_id):
                is_automatic = any(tag in context.run.tags for tag in _AUTOMATIC_TAGS)
                made = _bring_up_to_date(project, store, config, scheduled(project) if is_automatic else Request())
        except UserError as error:
            raise dg.Failure(str(error), allow_retries=False) from error
        context.add_output_metadata({name: len(keys) for name, keys in made.items()})

    @dg.job(name=attempts.UPDATE_JOB)
    def update() -> None:
        bring_up_to_date()

    schedules = [
        dg.ScheduleDefinition(
            name=name,
            description=f"Downloads what is new, and brings {', '.join(present)} up to date.",
            job=update,
            cron_schedule=getattr(settings, name),
            execution_timezone=project.timezone,
            run_config=dg.RunConfig({"bring_up_to_date": Update(systems=present, fetch=True)}),
            default_status=dg.DefaultScheduleStatus[status],
        )
        for name in ("daily", "monthly")
        if (present := [key for key, system in SYSTEMS.items() if system.schedule == name and system.is_in(project)])
    ]

    @dg.sensor(
        job=update, minimum_interval_seconds=settings.watch_every_seconds, default_status=dg.DefaultSensorStatus[status]
    )
    def new_or_revised_files(context: dg.SensorEvaluationContext) -> dg.SensorResult | dg.SkipReason:
        """Launches `update` when the planner finds work. Work that failed waits for a change, or for a schedule."""
        current = load_project(file) if file else project
        newest = context.instance.get_runs(dg.RunsFilter(job_name=update.name), limit=1)
        # On one machine, a killed run stays "started", and only the lock tells. A cluster's monitoring ends it.
        is_watched = context.instance.run_launcher.supports_check_run_worker_health
        if _is_running(store) or any(
            run.status == dg.DagsterRunStatus.QUEUED or (is_watched and not run.is_finished) for run in newest
        ):
            return dg.SkipReason("A run is at work on the store.")
        if growing := still_being_written(Scope(current, store)):
            return dg.SkipReason(f"{growing} may still be being written.")
        work = next_work(assets_for(current), Scope(current, store, scheduled(current)))
        dead = [run_id for name, run_id in attempts.interrupted(store) if name == attempts.UPDATE_JOB]
        if not work and not dead:
            return dg.SensorResult(skip_reason="Everything is up to date.", cursor="fresh")
        asked, _, tries = (context.cursor or "").partition(" ")
        tried = int(tries) if asked == (wanted := fingerprint(work)) else 0
        has_crashed = bool(newest) and newest[0].run_id in dead
        if tried and not (has_crashed and tried <= RETRIES_AFTER_A_CRASH):
            return dg.SkipReason(f"A run was already launched for {', '.join(work)}.")
        return dg.SensorResult([dg.RunRequest()], cursor=f"{wanted} {tried + 1}")

    return update, schedules, new_or_revised_files
