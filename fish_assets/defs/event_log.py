"""Dagster's SQLite event log, with its connections kept open and a range's events written together.

Dagster's own opens a connection, parses the schema, compiles the statement and commits anew for each event, which is
most of the cost of a backfill.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property, partial
from typing import Any

import dagster as dg
import sqlalchemy
from dagster._core.events import ASSET_CHECK_EVENTS, ASSET_EVENTS
from dagster._core.storage.event_log import ConsolidatedSqliteEventLogStorage, SqlPollingEventWatcher
from dagster._core.storage.event_log.schema import SqlEventLogStorageTable

from fish_assets.defs import check_rows

# A new run announces each of its partitions. With this, Dagster hands those events over in batches.
os.environ.setdefault("DAGSTER_EVENT_BATCH_SIZE", "1000")

BUSY_TIMEOUT_SECONDS = 60
Events = Sequence[dg.EventLogEntry]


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


class _OfOneThread(threading.local):
    connection: sqlalchemy.Connection | None = None
    held: list[dg.EventLogEntry] | None = None


class PooledSqliteEventLog(RemembersSchema, ConsolidatedSqliteEventLogStorage):
    @cached_property
    def _own(self) -> _OfOneThread:
        return _OfOneThread()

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
        self._write_held()
        with self._pooled_engine.begin() if self._own.connection is None else nullcontext(self._own.connection) as one:
            yield one

    @contextmanager
    def together(self) -> Iterator[None]:
        """Holds this thread's events back until its end, or until the thread next uses the database."""
        self._own.held = []
        try:
            yield
        finally:
            self._write_held()
            self._own.held = None

    def _write_held(self) -> None:
        if held := self._own.held:
            self._own.held = []
            self.store_event_batch(held)

    def store_event(self, event: dg.EventLogEntry) -> None:
        if self._own.held is None:
            self.store_event_batch([event])
        else:
            self._own.held.append(event)

    def store_event_batch(self, events: Events) -> None:
        """As `store_event` for each, in one transaction."""
        rows, insert = list(map(self._event_to_row, events)), SqlEventLogStorageTable.insert()
        with self._connect() as connection:
            self._own.connection = connection
            try:
                ids = [connection.execute(insert, row).lastrowid for row in rows]
                self._index_assets(connection, events, ids)
                self._index_checks(connection, events, ids, [row["event"] for row in rows])
            finally:
                self._own.connection = None

    def _index_checks(
        self, connection: sqlalchemy.Connection, events: Events, ids: list[int], serialized: list[str]
    ) -> None:
        rows = []
        for event, number, text in zip(events, ids, serialized, strict=True):
            if event.dagster_event_type not in ASSET_CHECK_EVENTS:
                continue
            if own := check_rows.rows_of(event, number, text):
                rows += own
            else:
                self.store_asset_check_event(event, number)
        if rows:
            check_rows.write_rows(connection, rows)

    def _index_assets(self, connection: sqlalchemy.Connection, events: Events, ids: list[int]) -> None:
        of_assets, newest = {}, {}
        for number, event in zip(ids, events, strict=True):
            if event.dagster_event_type in ASSET_EVENTS and (asset := event.get_dagster_event().asset_key):
                of_assets[number], newest[asset, event.dagster_event_type] = event, number
        self._store_asset_event_tags(connection, list(of_assets.values()), list(of_assets))
        for number in sorted(newest.values()):
            self._store_asset_event(connection, of_assets[number], number)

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


def events_together(instance: dg.DagsterInstance) -> AbstractContextManager[None]:
    log = instance.event_log_storage
    return log.together() if isinstance(log, PooledSqliteEventLog) else nullcontext()
