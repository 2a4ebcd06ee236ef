"""Runs on Celery workers. Dagster launches them and Celery queues them; this chooses the queue and waits."""

import json
import time
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

import dagster as dg
from dagster._core.launcher import CheckRunHealthResult, WorkerStatus
from dagster_celery.launcher import CeleryRunLauncher
from dagster_celery.tags import DAGSTER_CELERY_QUEUE_TAG, DAGSTER_CELERY_TASK_ID_TAG

from fish_assets.defs.catalog import QUIET, TRAINING_POOL, job_alone
from fish_assets.defs.partitions import partitions_per_run, range_tags
from fish_assets.defs.steps import request_tag
from fish_assets.engine.asset import Asset
from fish_assets.engine.scope import Scope
from fish_assets.errors import NotEnoughData, UserError
from fish_assets.progress import console
from fish_assets.project import Project
from fish_assets.store import Store
from fish_assets.systems import assets_for

TRAINING_QUEUE = "gpu"
ATTEMPTS = 3
HEALTH_SECONDS, ANSWER_SECONDS, SILENCES = 5, 1, 3


def rebuilt_job(project: str, store: str, name: str) -> dg.JobDefinition:
    """One asset's job, as a worker rebuilds it from these arguments alone."""
    scope = Scope(Project.model_validate_json(project), Store(store))
    [asset] = (one for one in assets_for(scope.project) if one.name == name)
    return job_alone(asset, scope)


class ClusterLauncher(CeleryRunLauncher):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._silences: Counter[str] = Counter()

    def _launch_celery_task_run(self, run: dg.DagsterRun, task_signature: Any, routing_key: str) -> None:
        """The queue follows from the run's steps, since tags get lost on some of the ways to launch one."""
        steps = self._instance.get_execution_plan_snapshot(str(run.execution_plan_snapshot_id)).steps
        queue = run.tags.get(DAGSTER_CELERY_QUEUE_TAG, self.default_queue)
        tags = {
            DAGSTER_CELERY_QUEUE_TAG: TRAINING_QUEUE if any(step.pool == TRAINING_POOL for step in steps) else queue
        }
        self._instance.add_run_tags(run.run_id, tags)
        super()._launch_celery_task_run(run.with_tags({**run.tags, **tags}), task_signature, routing_key)

    def check_run_worker_health(self, run: dg.DagsterRun) -> CheckRunHealthResult:
        """Celery leaves the task of a killed worker as started, so that worker is asked for it."""
        if (task_id := run.tags.get(DAGSTER_CELERY_TASK_ID_TAG)) is None:
            return CheckRunHealthResult(WorkerStatus.RUNNING)
        if (task := self.celery.AsyncResult(task_id)).state == "STARTED":
            asking = self.celery.control.inspect([task.info["hostname"]], timeout=ANSWER_SECONDS, limit=1)
            has_it = any(task_id in tasks for tasks in (asking.query_task(task_id) or {}).values())
            self._silences[task_id] = 0 if has_it else self._silences[task_id] + 1
            if self._silences[task_id] >= SILENCES:
                return CheckRunHealthResult(WorkerStatus.FAILED, "Its worker is gone.")
        return super().check_run_worker_health(run)

    def run_ranges(self, asset: Asset, keys: list[str], scope: Scope) -> None:
        """For `fish-assets run`, which needs no daemon: launch a run for every few partitions, and wait.

        One that ends without a reason of its own is tried again.
        """
        unneeded: Any = {
            "catch": {"download"},
            "ocean": {kind: {"download"} for kind, _ in scope.project.ocean},
        }  # may be secret
        project = json.dumps(scope.project.model_dump(mode="json", exclude=unneeded))
        arguments: Any = project, str(scope.store), asset.name
        origin = dg.build_reconstructable_job(__name__, rebuilt_job.__name__, arguments).get_python_origin()
        job = rebuilt_job(*arguments)
        waiting: dict[str, tuple[dict[str, str], int]] = {}

        def launch(some: dict[str, str], attempt: int) -> None:
            tags = request_tag(scope.request) | some
            run = self._instance.create_run_for_job(job, run_config=QUIET, tags=tags, job_code_origin=origin)
            waiting[run.run_id] = some, attempt
            self._instance.launch_run(run.run_id, None)  # type: ignore[arg-type]

        try:
            for some in range_tags(asset, keys, partitions_per_run(scope)):
                launch(some, 1)
            for run in self._as_they_end(waiting):
                some, attempt = waiting.pop(run.run_id)
                if not run.is_success:
                    self._raise_unless_passing(run, attempt)
                    console.print(f"    run {run.run_id} ended early, and is launched again")
                    launch(some, attempt + 1)
        finally:
            for run_id in waiting:  # none outlives the command
                self.terminate(run_id)

    def _as_they_end(self, waiting: Collection[str]) -> Iterator[dg.DagsterRun]:
        checked = time.monotonic()
        while waiting:
            time.sleep(0.25)
            runs = self._instance.get_runs(dg.RunsFilter(list(waiting)))
            if time.monotonic() - checked > HEALTH_SECONDS:
                self._fail_the_dead(runs)
                checked = time.monotonic()
            yield from (run for run in runs if run.is_finished)

    def terminate(self, run_id: str) -> bool:
        """Celery drops a revoked task without a word, and its run would stay open."""
        if (run := self._instance.get_run_by_id(run_id)) is None or run.is_finished:
            return False
        self._instance.report_run_canceling(run)
        if DAGSTER_CELERY_TASK_ID_TAG in run.tags:
            super().terminate(run_id)
        self._instance.report_run_canceled(run)
        return True

    def _fail_the_dead(self, runs: Any) -> None:
        for run in runs:
            health = self.check_run_worker_health(run).status
            if health in (WorkerStatus.FAILED, WorkerStatus.SUCCESS) and not self._is_over(run.run_id):
                self._instance.report_run_failed(run, "Its worker is gone.")
                self._instance.event_log_storage.free_concurrency_slots_for_run(run.run_id)

    def _is_over(self, run_id: str) -> bool:
        run = self._instance.get_run_by_id(run_id)
        return run is None or run.is_finished

    def _raise_unless_passing(self, run: dg.DagsterRun, attempt: int) -> None:
        for entry in self._instance.all_logs(run.run_id, dg.DagsterEventType.STEP_FAILURE):
            error = entry.get_dagster_event().step_failure_data.error
            if error and error.cls_name == "Failure" and error.cause:
                kind = NotEnoughData if error.cause.cls_name == NotEnoughData.__name__ else UserError
                raise kind(error.cause.message.split(": ", 1)[-1].strip())
        if attempt == ATTEMPTS or run.status == dg.DagsterRunStatus.CANCELED:
            raise UserError(f"Run {run.run_id} did not succeed. Dagster's UI has its log.")
