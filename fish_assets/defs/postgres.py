"""Dagster's PostgreSQL storages, with their connections kept open.

Dagster's own connect anew for each statement, which is most of the cost of a backfill.
"""

import os
from functools import cache
from typing import Any, Self

import sqlalchemy
from dagster_postgres import PostgresEventLogStorage, PostgresRunStorage
from dagster_postgres.utils import pg_url_from_config

from fish_assets.defs.event_log import RemembersSchema


@cache
def _engine(url: str, process: int) -> sqlalchemy.Engine:
    """One for each process, since a forked worker must not share its parent's connections."""
    return sqlalchemy.create_engine(url, isolation_level="AUTOCOMMIT", pool_size=2, max_overflow=-1, pool_pre_ping=True)


class _Pooled:
    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> Self:
        storage: Any = cls(pg_url_from_config(config_value), inst_data=inst_data)  # type: ignore[call-arg]
        storage._engine = _engine(storage.postgres_url, os.getpid())
        return storage


class PooledEventLog(_Pooled, RemembersSchema, PostgresEventLogStorage):
    pass


class PooledRuns(_Pooled, PostgresRunStorage):
    pass
