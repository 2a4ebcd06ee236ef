"""A declared asset as a Dagster asset, whose events mirror the store's records.

A run over a range of partitions would give them all one data version and leave their checks unreported, so
each partition gets events of its own. That takes two Dagster internals, which are used here alone.
"""

import html
import re
import warnings
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any

import dagster as dg
import polars as pl
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluation,
    AssetCheckEvaluationTargetMaterializationData,
)

from fish_assets.defs.resources import ComputeResource
from fish_assets.engine.asset import Asset, Need
from fish_assets.engine.build import Built, build
from fish_assets.engine.scope import Scope
from fish_assets.errors import UserError
from fish_assets.settings import is_url
from fish_assets.store.attempts import attempting
from fish_assets.store.records import UNPARTITIONED, Record
from fish_assets.store.store import Store, object_folder

TRAINING_POOL, CLUSTER_PARTITIONS = "training", 16
BLOCKING_CHECK, WARNING_CHECK = "valid", "plausible"


def partitions_per_run(scope: Scope) -> int | None:
    return scope.project.compute.partitions_per_run or (CLUSTER_PARTITIONS if is_url(str(scope.store)) else None)


def to_dagster(asset: Asset, scope: Scope, partitions: dg.PartitionsDefinition | None) -> dg.AssetsDefinition:
    project, store = scope.project, scope.store

    def materialize(context: dg.AssetExecutionContext, compute: ComputeResource) -> Iterator[Any]:
        keys = list(context.partition_keys) if partitions else [UNPARTITIONED]
        failed: list[Record] = []
        try:
            with attempting(store, asset.name, context.run.run_id) as note_reported:
                batches = build(asset, Scope(project, store, scope.request), keys, context.run.run_id, compute.activate)
                if len(context.job_def.asset_layer.selected_asset_keys) > 1:  # its result speaks for the whole range
                    batches = iter([[built for batch in batches for built in batch]])
                for batch in batches:
                    yield from _events(context, asset, batch, store)
                    note_reported(built.record.partition for built in batch)
                    failed += [built.record for built in batch if built.record.errors]
            if failed:
                raise UserError(_failure_message(failed))
        except UserError as error:
            raise dg.Failure(str(error), allow_retries=False) from error
        # Dagster wants an output for each check, which an AssetCheckResult would have implied.
        yield from (dg.Output(None, name) for name in context.assets_def.check_specs_by_output_name)

    columns = [dg.TableColumn(one.name, str(one.dtype), one.description) for one in asset.schema.columns]
    needs = [need for need in asset.needs if need.asset.when(project)]
    with warnings.catch_warnings(action="ignore"):  # partitioned checks and backfill policies are previews
        per_run = partitions_per_run(scope)
        policy = dg.BackfillPolicy.multi_run(per_run) if per_run else dg.BackfillPolicy.single_run()
        return dg.asset(
            name=asset.name,
            description=("**Simulated data.** " if project.simulated else "") + asset.description,
            group_name=asset.group,
            deps=[dg.AssetDep(need.asset.name, partition_mapping=_mapping(need, asset)) for need in needs],
            partitions_def=partitions,
            backfill_policy=policy if partitions else None,
            check_specs=[
                dg.AssetCheckSpec(
                    name,
                    asset=asset.name,
                    blocking=name == BLOCKING_CHECK,
                    partitions_def=partitions,
                    description=f"Great Expectations. Fails if: {'; '.join(complaints)}.",
                )
                for name, complaints in _complaints_by_check(asset).items()
            ],
            code_version=str(asset.code_version),
            pool=TRAINING_POOL if asset.trains else None,
            metadata={"dagster/column_schema": dg.TableSchema(columns)},
            output_required=False,
            freshness_policy=_freshness(asset, scope),
        )(materialize)


def _freshness(asset: Asset, scope: Scope) -> dg.FreshnessPolicy | None:
    """An ingest asset is materialized when its files change, so its age is that of the feed."""
    if not scope.project.automation or not (days := scope.project.automation.stalled_days.get(asset.name)):
        return None
    return dg.FreshnessPolicy.time_window(fail_window=timedelta(days))


def _complaints_by_check(asset: Asset) -> dict[str, list[str]]:
    checks: dict[str, list[str]] = {}
    for rule in asset.all_rules:
        checks.setdefault(BLOCKING_CHECK if rule.blocking else WARNING_CHECK, []).append(rule.complaint)
    return checks


def _mapping(need: Need, downstream: Asset) -> dg.PartitionMapping | None:
    if not (need.asset.grain and downstream.grain):
        return None
    if need.window is None:
        return dg.AllPartitionMapping()
    start, end = need.window
    return dg.TimeWindowPartitionMapping(start, end, allow_nonexistent_upstream_partitions=True)


def _failure_message(failed: list[Record]) -> str:
    first = failed[0]
    where = "" if first.partition == UNPARTITIONED else f" {first.partition}"
    where += f" and {len(failed) - 1} more" if len(failed) > 1 else ""
    lines = [f"{first.asset}{where} failed its checks: {'; '.join(first.errors)}.", *first.notes]
    return "\n".join([*lines, "Nothing downstream was run, and the last good data stays in place."])


def _events(context: dg.AssetExecutionContext, asset: Asset, built: Sequence[Built], store: Store) -> Iterator[Any]:
    published = [one for one in built if not one.record.errors]
    if published and (not asset.grain or len(context.partition_keys) == 1):
        metadata = _metadata(built[0], asset, store)
        yield dg.MaterializeResult(metadata=metadata, data_version=dg.DataVersion(built[0].record.version))
    else:
        # Later steps of the same run start only after a result, which speaks for the whole range.
        if len(published) == len(built) and len(context.job_def.asset_layer.selected_asset_keys) > 1:
            yield dg.MaterializeResult()
        for one in published:
            tags = {"dagster/data_version": one.record.version}
            metadata = _metadata(one, asset, store)
            yield dg.AssetMaterialization(asset.name, metadata=metadata, partition=one.record.partition, tags=tags)

    targets = {}
    if published:
        newest = context.instance.fetch_materializations(dg.AssetKey(asset.name), limit=len(published))
        targets = {
            event.partition_key or UNPARTITIONED: AssetCheckEvaluationTargetMaterializationData(
                storage_id=event.storage_id, run_id=event.run_id, timestamp=event.timestamp
            )
            for event in newest.records
        }
    checks = _complaints_by_check(asset)
    for record in (one.record for one in built):
        for name in checks:
            blocking = name == BLOCKING_CHECK
            complaints = record.errors if blocking else record.warnings
            yield AssetCheckEvaluation(
                dg.AssetKey(asset.name),
                name,
                passed=not complaints,
                metadata={"expectations": len(checks[name]), "broken": len(complaints)},
                target_materialization_data=targets.get(record.partition),
                severity=dg.AssetCheckSeverity.ERROR if blocking else dg.AssetCheckSeverity.WARN,
                description=_escape("; ".join(complaints + record.notes)) if complaints else None,
                blocking=blocking,
                partition=None if record.partition == UNPARTITIONED else record.partition,
            )


def _escape(text: object) -> str:
    """Text that Markdown shows as it is."""
    return re.sub(r"[\\`*_\[\]|!\n]", lambda mark: f"&#{ord(mark[0])};", html.escape(str(text), quote=False))


def _markdown(table: pl.DataFrame) -> str:
    def cell(value: object) -> str:
        return "" if value is None else f"{value:.6g}" if isinstance(value, float) else _escape(str(value)[:80])

    rows = [
        table.columns,
        ["---"] * table.width,
        *([cell(value) for value in row] for row in table.iter_rows()),
    ]
    return "\n".join("| " + " | ".join(row) + " |" for row in rows)


def _metadata(one: Built, asset: Asset, store: Store) -> dict[str, Any]:
    record = one.record
    routine = {rule.measure for rule in asset.schema.rules} | {"rows"}
    particular = {name: value for name, value in record.measures.items() if name not in routine}
    return {
        "dagster/row_count": int(record.measures["rows"]),
        **{
            name: int(value) if value.is_integer() and name != "seconds" else value
            for name, value in particular.items()
        },
        **({"notes": "\n".join(record.notes)} if record.notes else {}),
        "path": dg.MetadataValue.path(store.backend.address(object_folder(record.asset, record.object_name))),
        "preview": dg.MetadataValue.md(_markdown(one.preview)),
    }
