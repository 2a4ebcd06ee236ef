# The one Dagster instance configuration. Each store gets a copy in STORE/dagster/.
telemetry:
  enabled: false

nux:
  enabled: false

# One model trains at a time, across all runs.
concurrency:
  runs:
    max_concurrent_runs: 3
  pools:
    default_limit: 1
    granularity: op

# Only for runs that ask for it: those of the sensors, if their process dies.
run_retries:
  enabled: true
  max_retries: 0

retention:
  sensor:
    purge_after_days:
      skipped: 1

run_monitoring:
  enabled: true
  free_slots_after_run_end_seconds: 5

# Assets report through metadata and checks. Capturing stdout would start four processes for every run.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager

event_log_storage:
  module: fish_assets.defs.event_log
  class: PooledSqliteEventLog
  config:
    base_dir:
      env: DAGSTER_HOME
