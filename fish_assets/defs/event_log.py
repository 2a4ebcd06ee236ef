"""Dagster's SQLite event log, with its connections kept open.

Dagster's own opens a connection, parses the schema and compiles the statement anew for each event, which is
most of the cost of a backfill.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Self

import sqlalchemy
from dagster._core.storage.event_log import ConsolidatedSqliteEventLogStorage

BUSY_TIMEOUT_SECONDS = 60


class PooledSqliteEventLog(ConsolidatedSqliteEventLogStorage):
    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> Self:
        return cls(inst_data=inst_data, **config_value)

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

    def dispose(self) -> None:
        super().dispose()
        self._pooled_engine.dispose()
