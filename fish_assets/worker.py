"""The Celery application of a worker: `celery -A fish_assets.worker worker -Q dagster`."""

import os

from dagster_celery.make_app import make_app
from dagster_celery.tasks import create_execute_job_task, create_resume_job_task

app = make_app({"broker": os.environ["FISH_ASSETS_BROKER"], "backend": os.environ["FISH_ASSETS_BROKER"]})
# A worker that took runs before it could start them would hold them back from the others, and lose them if killed.
app.conf.update(worker_disable_prefetch=True, worker_prefetch_multiplier=1)
# Celery would forget after a day that a task has started, and Dagster would then fail its run.
app.conf.update(result_expires=30 * 86_400)
create_execute_job_task(app)
create_resume_job_task(app)
# `definitions` reads this, and is not imported here since Polars must not be loaded before Celery forks.
os.environ["FISH_ASSETS_WORKER"] = "1"
