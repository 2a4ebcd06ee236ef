# Dagster's instance on a cluster. Every machine gets this in its DAGSTER_HOME. Secrets come from the environment.
telemetry:
  enabled: false

nux:
  enabled: false

run_storage:
  module: fish_assets.defs.postgres
  class: PooledRuns
  config: &database
    postgres_url:
      env: FISH_ASSETS_DATABASE

event_log_storage:
  module: fish_assets.defs.postgres
  class: PooledEventLog
  config: *database

schedule_storage:
  module: dagster_postgres
  class: PostgresScheduleStorage
  config: *database

run_launcher:
  module: fish_assets.defs.cluster
  class: ClusterLauncher
  config:
    broker:
      env: FISH_ASSETS_BROKER
    backend:
      env: FISH_ASSETS_BROKER

concurrency:
  runs:
    max_concurrent_runs: 100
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
  # A run counts as starting for as long as it waits in Celery's queue.
  start_timeout_seconds: 2592000
  poll_interval_seconds: 20
  free_slots_after_run_end_seconds: 5

compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
