"""Dagster's SQLite event log, with its connections kept open.

Dagster's own opens a connection, parses the schema and compiles the statement anew for each event, which is
most of the cost of a backfill.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

import sqlalchemy
from dagster._core.storage.event_log import ConsolidatedSqliteEventLogStorage, SqlPollingEventWatcher

BUSY_TIMEOUT_SECONDS = 60


class RemembersSchema:
    """For an event log. Dagster asks the database about its tables at every event, and they are never dropped."""

    @cached_property
    def _found(self) -> set[str]:
        return set()

    def _has(self, name: str, ask: Callable[[], bool]) -> bool:
        if name not in self._found and ask():
            self._found.add(name)
        return name in self._found

    def has_table(self, table_name: str) -> bool:
        return self._has(table_name, partial(super().has_table, table_name))  # type: ignore[misc]

    def _has_asset_key_col_on_connection(self, conn: Any, column_name: str) -> bool:
        ask = partial(super()._has_asset_key_col_on_connection, conn, column_name)  # type: ignore[misc]
        return self._has(f"asset_keys.{column_name}", ask)


class PooledSqliteEventLog(RemembersSchema, ConsolidatedSqliteEventLogStorage):
    @cached_property
    def _pooled_engine(self) -> sqlalchemy.Engine:
        engine = sqlalchemy.create_engine(
            self._conn_string, max_overflow=-1, connect_args={"timeout": BUSY_TIMEOUT_SECONDS}
        )

        @sqlalchemy.event.listens_for(engine, "connect")
        def relax_syncing(connection: Any, _: Any) -> None:
            # Safe under a write-ahead log: a power cut can lose the last events, and cannot corrupt the file.
            connection.execute("PRAGMA synchronous=NORMAL")

        return engine

    @contextmanager
    def _connect(self) -> Iterator[sqlalchemy.Connection]:
        with self._pooled_engine.begin() as connection:
            yield connection

    # The base class watches the database file, which changes only at a checkpoint while a connection is open.
    @cached_property
    def _watcher(self) -> SqlPollingEventWatcher:
        return SqlPollingEventWatcher(self)

    def watch(self, run_id: str, cursor: str | None, callback: Any) -> None:
        self._watcher.watch_run(run_id, cursor, callback)

    def end_watch(self, run_id: str, handler: Any) -> None:
        self._watcher.unwatch_run(run_id, handler)

    def dispose(self) -> None:
        self._watcher.close()
        self._pooled_engine.dispose()
