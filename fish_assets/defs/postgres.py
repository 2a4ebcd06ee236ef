"""Dagster's PostgreSQL storages, with their connections kept open.

Dagster's own connect anew for each statement, which is most of the cost of a backfill.
"""

import os
from typing import Any, Self

import sqlalchemy
from dagster_postgres import PostgresEventLogStorage, PostgresRunStorage
from dagster_postgres.utils import create_pg_engine, get_token_provider_from_config, pg_url_from_config

from fish_assets.defs.event_log import RemembersSchema

_ENGINES: dict[tuple[str, int], sqlalchemy.Engine] = {}
"""One for each configuration and process, since a forked worker must not share its parent's connections."""


class _Pooled:
    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> Self:
        url, tokens = pg_url_from_config(config_value), get_token_provider_from_config(config_value)
        creates_tables = config_value.get("should_autocreate_tables", True)
        storage: Any = cls(url, creates_tables, inst_data, tokens)  # type: ignore[call-arg]
        if (key := (repr(config_value), os.getpid())) not in _ENGINES:
            pooling = {"pool_size": 2, "max_overflow": -1, "pool_pre_ping": True}
            _ENGINES[key] = create_pg_engine(url, tokens, isolation_level="AUTOCOMMIT", **pooling)
        storage._engine = _ENGINES[key]
        return storage


class PooledEventLog(_Pooled, RemembersSchema, PostgresEventLogStorage):
    pass


class PooledRuns(_Pooled, PostgresRunStorage):
    pass
