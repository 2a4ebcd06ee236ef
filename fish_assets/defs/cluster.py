"""Runs on Celery workers. Dagster launches them and Celery queues them; this chooses the queue and waits."""

import json
import time
import warnings
from collections import Counter
from dataclasses import asdict
from typing import Any

import dagster as dg
from dagster._core.launcher import CheckRunHealthResult, WorkerStatus
from dagster_celery.launcher import CeleryRunLauncher
from dagster_celery.tags import DAGSTER_CELERY_QUEUE_TAG, DAGSTER_CELERY_TASK_ID_TAG

from fish_assets.defs.catalog import QUIET, range_tags, resources, with_upstream_described
from fish_assets.defs.mirror import TRAINING_POOL, partitions_per_run
from fish_assets.engine.asset import Asset
from fish_assets.engine.scope import Request, Scope
from fish_assets.errors import NotEnoughData, UserError
from fish_assets.periods import consecutive_runs, span
from fish_assets.progress import console
from fish_assets.project import Project
from fish_assets.store import Store
from fish_assets.store.attempts import UPDATE_JOB
from fish_assets.systems import assets_for

TRAINING_QUEUE, CONTROL_QUEUE = "gpu", "control"
ATTEMPTS = 3
HEALTH_SECONDS, ANSWER_SECONDS, SILENCES = 5, 1, 3


def asset_job(project: str, store: str, request: dict[str, Any], name: str) -> dg.JobDefinition:
    """One asset's job, as a worker rebuilds it from these arguments alone."""
    scope = Scope(Project.model_validate_json(project), Store(store), Request(**request))
    [asset] = (one for one in assets_for(scope.project) if one.name == name)
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        definitions = dg.Definitions(
            assets=with_upstream_described(asset, scope),
            jobs=[dg.define_asset_job(f"make_{name}", [name])],
            resources=resources(scope.project),
            executor=dg.in_process_executor,
        )
        return definitions.resolve_job_def(f"make_{name}")


class ClusterLauncher(CeleryRunLauncher):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._silences: Counter[str] = Counter()

    def _launch_celery_task_run(self, run: dg.DagsterRun, task_signature: Any, routing_key: str) -> None:
        """The queue follows from the run's steps, since tags get lost on some of the ways to launch one."""
        steps = self._instance.get_execution_plan_snapshot(str(run.execution_plan_snapshot_id)).steps
        # `update` waits for the runs that it launches, so it must not take their place.
        queue = (
            CONTROL_QUEUE if run.job_name == UPDATE_JOB else run.tags.get(DAGSTER_CELERY_QUEUE_TAG, self.default_queue)
        )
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
        """Launch a run for every few partitions, and wait. One that ends without a reason of its own is tried again."""
        unneeded: Any = {
            "catch": {"download"},
            "ocean": {kind: {"download"} for kind, _ in scope.project.ocean},
        }  # may be secret
        project = json.dumps(scope.project.model_dump(mode="json", exclude=unneeded))
        arguments: Any = project, str(scope.store), asdict(scope.request), asset.name
        rebuilt = dg.build_reconstructable_job(__name__, asset_job.__name__, arguments)
        job, origin = asset_job(*arguments), rebuilt.get_python_origin()
        size = partitions_per_run(scope) or len(keys)
        stretches = [span(*ends) if asset.grain else keys for ends in consecutive_runs(keys)]

        def launch(some: list[str]) -> str:
            tags = range_tags(asset, some[0], some[-1])
            run = self._instance.create_run_for_job(job, run_config=QUIET, tags=tags, job_code_origin=origin)
            return self._instance.launch_run(run.run_id, None).run_id  # type: ignore[arg-type]

        chunks = [stretch[first : first + size] for stretch in stretches for first in range(0, len(stretch), size)]
        waiting, checked = {launch(some): (some, 1) for some in chunks}, time.monotonic()
        while waiting:
            time.sleep(0.25)
            runs = self._instance.get_runs(dg.RunsFilter(list(waiting)))
            if time.monotonic() - checked > HEALTH_SECONDS:
                self._fail_the_dead(runs)
                checked = time.monotonic()
            for run in runs:
                if not run.is_finished:
                    continue
                some, attempt = waiting.pop(run.run_id)
                if not run.is_success:
                    self._raise_unless_passing(run, attempt)
                    console.print(f"    {some[0]}: run {run.run_id} ended early, and is launched again")
                    waiting[launch(some)] = some, attempt + 1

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
