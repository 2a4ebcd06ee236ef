"""Make partitions: compute, write aside, validate, and only then publish."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import polars as pl
import xarray as xr

from fish_assets.engine.asset import Asset
from fish_assets.engine.scope import Scope, Step
from fish_assets.errors import UserError
from fish_assets.frames import as_polars
from fish_assets.progress import track
from fish_assets.quality.expectations import broken_rules
from fish_assets.store.records import Record
from fish_assets.store.store import CUBE, TABLE
from fish_assets.threads import in_parallel

PREVIEW_ROWS = 5


@dataclass(frozen=True)
class Built:
    record: Record
    preview: pl.DataFrame


def build(asset: Asset, scope: Scope, keys: Sequence[str], run_id: str, use_device: Callable[[], str]) -> list[Built]:
    """Each partition is published unless its record has errors, which leaves the last good one in place."""
    store = scope.store
    store.create()
    with store.in_use():

        def stage(key: str) -> Built:
            return _stage(asset, Step(scope, key, scope.recipe(asset, key), use_device), run_id)

        todo = track(keys, asset.name) if len(keys) > 1 else iter(keys)
        # The first goes alone, so that imports, compiling and shared look-ups happen once and in one thread.
        staged = [stage(next(todo))]
        staged += in_parallel(stage, todo) if asset.threaded else map(stage, todo)
        built = []
        for one, broken in zip(
            staged, broken_rules(asset.all_rules, [one.record.measures for one in staged]), strict=True
        ):
            complaints = {
                "errors": [rule.complaint for rule in broken if rule.blocking],
                "warnings": [rule.complaint for rule in broken if not rule.blocking],
            }
            record = one.record.model_copy(update=complaints)
            if not record.errors:
                store.publish(record)
                if asset.issued:
                    store.keep(record)
            built.append(Built(record, one.preview))
    store.sweep(asset.name)
    return built


def _refuse_missing_inputs(asset: Asset, step: Step) -> None:
    for need in asset.needs:
        upstream = need.asset
        required = need.window is not None or upstream.grain is None or upstream.per_issue
        if required and not need.optional and upstream.when(step.project):
            present = step.key in step.picked(upstream) if need.window else step.scope.records(upstream)
            if not present or (upstream.per_issue and not step.picked(upstream)):
                raise UserError(f"{asset.name} needs {upstream.name}, which is not materialized. Run that first.")


def _stage(asset: Asset, step: Step, run_id: str) -> Built:
    _refuse_missing_inputs(asset, step)
    started = time.perf_counter()
    output = asset.compute(step)
    data: pl.DataFrame | xr.Dataset
    if isinstance(output.data, xr.Dataset):
        name, data = CUBE, output.data
        shapes = [(str(variable), str(dict(values.sizes))) for variable, values in data.data_vars.items()]
        preview = pl.DataFrame(shapes, ["variable", "shape"], orient="row")
    else:
        name, data = TABLE, asset.schema.conform(as_polars(output.data))
        preview = data[list(range(min(PREVIEW_ROWS, data.height)))]  # a copy: a slice would pin the table
    exported = [file for file in output.files if asset.exports is not None and not file.endswith(".parquet")]
    version, sums = step.scope.store.stage(asset.name, step.key, {name: data, **output.files}, step.recipe)
    record = Record(
        asset=asset.name,
        partition=step.key,
        version=version,
        files=sums,
        carried_from=output.carried_from,
        recipe=step.recipe,
        measures=asset.schema.measure(data) | output.measures | {"seconds": round(time.perf_counter() - started, 3)},
        notes=output.notes,
        parts=output.parts,
        sources=output.sources,
        exports=[f"{asset.exports}/{file}".lstrip("/") for file in exported],
        run_id=run_id,
        created=datetime.now(UTC),
    )
    return Built(record, preview)
