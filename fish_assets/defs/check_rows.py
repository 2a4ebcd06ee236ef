"""The rows behind the statuses of partitioned checks, written many at once to Dagster's SQLite event log.

Dagster's own code compiles a statement for each partition, and copies the whole planned range into each row.
"""

from datetime import UTC, datetime
from typing import Any

import dagster as dg
import sqlalchemy
from dagster._core.definitions.asset_checks.asset_check_evaluation import AssetCheckEvaluationPlanned
from dagster._core.storage.event_log.schema import AssetCheckExecutionsTable
from sqlalchemy.dialects.sqlite import insert

Row = dict[str, Any]
_IDENTITY = ("asset_key", "check_name", "run_id", "partition")


def _without_its_range(event: dg.EventLogEntry) -> str:
    happened: Any = event.get_dagster_event()
    planned = AssetCheckEvaluationPlanned(
        asset_key=happened.event_specific_data.asset_key, check_name=happened.event_specific_data.check_name
    )
    return dg.serialize_value(event._replace(dagster_event=happened._replace(event_specific_data=planned)))


def rows_of(event: dg.EventLogEntry, storage_id: int, serialized: str) -> list[Row]:
    """None for a check without a partition or a run, since the table's unique index does not cover those."""
    check: Any = event.get_dagster_event().event_specific_data
    if isinstance(check, AssetCheckEvaluationPlanned):
        partitions = check.partitions_subset.get_partition_keys() if check.partitions_subset else []
        status, target, serialized = "PLANNED", None, _without_its_range(event)
    else:
        partitions = [check.partition] if check.partition and event.run_id else []
        status, target = "SUCCEEDED" if check.passed else "FAILED", check.target_materialization_data
    row = {
        "asset_key": check.asset_key.to_string(),
        "check_name": check.check_name,
        "run_id": event.run_id,
        "execution_status": status,
        "evaluation_event": serialized,
        "evaluation_event_timestamp": datetime.fromtimestamp(event.timestamp, UTC).replace(tzinfo=None),
        "evaluation_event_storage_id": storage_id,
        "materialization_event_storage_id": target.storage_id if target else None,
    }
    return [row | {"partition": partition} for partition in partitions]


def write_rows(connection: sqlalchemy.Connection, rows: list[Row]) -> None:
    """A result takes the place of the row that planned it."""
    statement = insert(AssetCheckExecutionsTable)
    news = {name: statement.excluded[name] for name in rows[0] if name not in _IDENTITY}
    connection.execute(statement.on_conflict_do_update(_IDENTITY, set_=news), rows)
