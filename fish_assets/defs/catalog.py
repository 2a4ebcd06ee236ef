"""A declared asset as a Dagster asset, with its checks and its job."""

import warnings
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import dagster as dg

from fish_assets.defs import events, markdown
from fish_assets.defs.partitions import partitions_of, partitions_per_run
from fish_assets.defs.resources import ComputeResource
from fish_assets.defs.steps import AssetStep
from fish_assets.defs.updates import job_name
from fish_assets.engine.asset import Asset, Need
from fish_assets.engine.scope import Scope
from fish_assets.project import Project

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
TRAINING_POOL = "training"


def dagster_asset(asset: Asset, scope: Scope) -> dg.AssetsDefinition:
    def materialize(context: dg.AssetExecutionContext, compute: ComputeResource) -> Iterator[Any]:
        yield from AssetStep(context, asset, scope, compute.activate).events()

    project, partitions, per_run = scope.project, partitions_of(asset, scope), partitions_per_run(scope)
    columns = [dg.TableColumn(one.name, str(one.dtype), one.description) for one in asset.schema.columns]
    metadata: dict[str, Any] = {"dagster/column_schema": dg.TableSchema(columns)}
    if asset.exports is not None:
        where = f"results/{asset.exports or 'report.html'}"
        metadata["results"] = dg.MetadataValue.path(scope.store.backend.address(where))
    needs = {need.asset: need for need in asset.needs if need.asset.when(project)}
    with warnings.catch_warnings(action="ignore"):  # partitioned checks and backfill policies are previews
        policy = dg.BackfillPolicy.multi_run(per_run) if per_run else dg.BackfillPolicy.single_run()
        return dg.asset(
            name=asset.name,
            description=("**Simulated data.** " if project.simulated else "") + asset.description,
            group_name=asset.group,
            kinds=set(asset.kinds),
            deps=[dg.AssetDep(one.name, partition_mapping=_mapping(need, asset)) for one, need in needs.items()],
            partitions_def=partitions,
            backfill_policy=policy if partitions else None,
            check_specs=[
                dg.AssetCheckSpec(name, asset=asset.name, blocking=blocks, partitions_def=partitions, description=text)
                for name, blocks, text in _checks(asset, scope)
            ],
            code_version=str(asset.code_version),
            pool=TRAINING_POOL if asset.trains else None,
            metadata=metadata,
            output_required=False,
            freshness_policy=_freshness(asset, scope),
        )(materialize)


def _checks(asset: Asset, scope: Scope) -> Iterator[tuple[str, bool, str]]:
    """Each one's name, whether it blocks, and its description."""
    for name, complaints in events.complaints_by_check(asset).items():
        blocks = name == events.BLOCKING_CHECK
        yield name, blocks, f"{'Fails' if blocks else 'Warns'} if:\n\n{markdown.bullets(complaints)}"
    for name, check in zip(events.own_check_names(asset, scope), scope.checks_of(asset), strict=True):
        yield name, check.is_blocking, markdown.escape(check)


def _freshness(asset: Asset, scope: Scope) -> dg.FreshnessPolicy | None:
    """An ingest asset is materialized when its files change, so its age is that of the feed."""
    if not scope.project.automation or not (days := scope.project.automation.stalled_days.get(asset.name)):
        return None
    return dg.FreshnessPolicy.time_window(fail_window=timedelta(days))


def _mapping(need: Need, downstream: Asset) -> dg.PartitionMapping | None:
    if not (need.asset.grain and downstream.grain):
        return None
    return dg.IdentityPartitionMapping() if need.window else dg.AllPartitionMapping()


def asset_job(asset: Asset) -> Any:
    return dg.define_asset_job(job_name(asset), [asset.name], description=f"Makes `{asset.name}`. {asset.description}")


def job_alone(asset: Asset, scope: Scope) -> dg.JobDefinition:
    """The asset's job without the other definitions, but for its inputs, whose partitions Dagster needs."""
    upstream = dict.fromkeys(need.asset for need in asset.needs if need.asset.when(scope.project))
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        return dg.Definitions(
            assets=[dagster_asset(one, scope) for one in (asset, *upstream)],
            jobs=[asset_job(asset)],
            resources=resources(scope.project),
            executor=dg.in_process_executor,
        ).resolve_job_def(job_name(asset))


def resources(project: Project) -> dict[str, Any]:
    return {"compute": ComputeResource(**project.compute.pick("device", "precision"))}
