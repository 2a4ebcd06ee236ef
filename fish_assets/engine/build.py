"""Make partitions: compute, write aside, validate, and only then publish."""

import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import xarray as xr
from threadpoolctl import threadpool_limits

from fish_assets.engine import helpers
from fish_assets.engine.asset import Asset, Output
from fish_assets.engine.ingest import Ingest
from fish_assets.engine.scope import Request, Scope
from fish_assets.engine.step import Step
from fish_assets.errors import UserError
from fish_assets.progress import track
from fish_assets.quality.expectations import Outcome, broken_rules, outcomes_of
from fish_assets.store import staging
from fish_assets.store.formats import Payload
from fish_assets.store.hashing import part_versions
from fish_assets.store.records import Record
from fish_assets.store.store import CUBE, PARTS, SUMMARY, TABLE, Store
from fish_assets.threads import THREADS, in_parallel

PREVIEW_ROWS, MOST_PICTURES = 5, 31
MANY_DAYS = 100
"""From this many days on, an asset's small objects share one file."""
PUBLISH_EVERY_SECONDS, LARGEST_BATCH = 3, 80
"""A validation costs as much as a few small partitions, so they are published in batches, while the next are made."""


@dataclass(frozen=True)
class Built:
    record: Record
    preview: pl.DataFrame
    outcomes: Sequence[Outcome] = ()
    """Of the project's own checks."""
    picture: bytes | None = None
    unwritten: Mapping[str, bytes] = field(default_factory=dict)
    """The files of a small object, which is written together with its batch."""


@dataclass(frozen=True)
class _Job:
    run_id: str
    drawn: set[str]
    """The partitions that get a picture."""
    is_long_history: bool


Catalogue = Callable[[Any], Sequence[Asset]]
"""From a project to its assets."""


def build(
    asset: Asset,
    scope: Scope,
    keys: Sequence[str],
    run_id: str,
    use_device: Callable[[], str],
    catalogue: Catalogue | None = None,
) -> Iterator[list[Built]]:
    """Batches of partitions, each published unless its record has errors, which leaves the last good one in place.

    What was computed before an error or an interrupt is published too. A `catalogue` lets helpers share the work.
    """
    scope.store.create()
    # The models' matrices are small, and BLAS's threads spin for them against any other work on the machine.
    with scope.store.in_use(), threadpool_limits(1, "blas"):
        staged = _all_staged(asset, scope, keys, run_id, use_device, catalogue)
        batch: list[Built] = []
        published_at = time.monotonic()
        try:
            for _, one in zip(track(keys, asset.name) if len(keys) > 1 else keys, staged, strict=True):
                batch.append(one)
                if len(batch) == LARGEST_BATCH or time.monotonic() - published_at > PUBLISH_EVERY_SECONDS:
                    ready, batch, published_at = batch, [], time.monotonic()
                    yield _publish(asset, scope, ready)
        finally:
            staged.close()
            if batch:
                yield _publish(asset, scope, batch)
    scope.store.sweep(asset.name)


def _all_staged(
    asset: Asset,
    scope: Scope,
    keys: Sequence[str],
    run_id: str,
    use_device: Callable[[], str],
    catalogue: Catalogue | None,
) -> Generator[Built, None, None]:
    is_long = (
        asset.grain == "day" and not asset.per_issue and max(len(keys), scope.store.count(asset.name)) >= MANY_DAYS
    )
    job = _Job(run_id, set(keys[-MOST_PICTURES:]), is_long)
    if catalogue and THREADS > 1 and len(keys) >= helpers.LEAST_KEYS:
        view = scope.project, str(scope.store), scope.request
        yield from helpers.in_helpers(partial(_stager_in_a_helper, catalogue, asset.name, *view, job), keys)
    else:
        stage = partial(_stage, asset, scope, job, use_device)
        # The first goes alone, so that imports, compiling and shared look-ups happen once and in one thread.
        first = stage(keys[0])
        if catalogue and THREADS > 1 and _count_new_parts(asset, scope, first.record) >= helpers.LEAST_KEYS:
            helpers.start_early(catalogue.__module__)
        yield first
        yield from in_parallel(stage, keys[1:]) if asset.threaded else map(stage, keys[1:])


def _count_new_parts(asset: Asset, scope: Scope, record: Record) -> int:
    """Each new part of a source is a partition that is about to be made."""
    return len(record.parts.items() - scope.parts(asset).items()) if isinstance(asset, Ingest) else 0


def _stager_in_a_helper(
    catalogue: Catalogue, name: str, project: Any, store: str, request: Request, job: _Job
) -> Callable[[str], Built]:
    threadpool_limits(1, "blas")
    [asset] = (one for one in catalogue(project) if one.name == name)
    return partial(_stage, asset, Scope(project, Store(store), request), job, lambda: "cpu")


def _publish(asset: Asset, scope: Scope, batch: list[Built]) -> list[Built]:
    judged = []
    all_broken = broken_rules(asset.all_rules, [staged.record.measures for staged in batch])
    for staged, broken in zip(batch, all_broken, strict=True):
        errors = [rule.complaint for rule in broken if rule.blocking]
        warnings = [rule.complaint for rule in broken if not rule.blocking]
        for outcome in (outcome for outcome in staged.outcomes if not outcome.passed):
            (errors if outcome.check.is_blocking else warnings).append(outcome.complaint)
        record = staged.record.model_copy(update={"errors": errors, "warnings": warnings})
        if errors and isinstance(asset, Ingest):
            scope.store.export_files(record)  # they say why it failed
        judged.append(replace(staged, record=record))
    sound = staging.archive(scope.store, [(one.record, one.unwritten) for one in judged if not one.record.errors])
    scope.store.publish(*sound)
    if asset.issued:
        scope.store.keep(*sound)
    return judged


def _refuse_missing_inputs(asset: Asset, scope: Scope, step: Step) -> None:
    for need in asset.needs:
        upstream = need.asset
        if need.optional or not upstream.when(scope.project) or upstream.name in scope.request.put_off:
            continue
        if need.window:
            is_present = step.key in step.picked(upstream)
        elif upstream.per_issue:
            is_present = bool(step.picked(upstream))
        else:
            is_present = bool(upstream.grain) or any(
                scope.is_usable(upstream, one) for one in scope.records(upstream).values()
            )
        if not is_present:
            raise UserError(f"{asset.name} needs {upstream.name}, which is not materialized. Run that first.")


def _contents(asset: Asset, step: Step, output: Output) -> tuple[dict[str, Payload], pl.DataFrame]:
    """The files of a partition's object, its data first, and a preview of that."""
    files: dict[str, Payload]
    if isinstance(output.data, xr.Dataset):
        shapes = [(str(name), str(dict(values.sizes))) for name, values in output.data.data_vars.items()]
        files, preview = {CUBE: output.data}, pl.DataFrame(shapes, ["variable", "shape"], orient="row")
    else:
        table = asset.schema.conform(output.data)
        # A copy, since a slice would keep the whole table in memory.
        files, preview = {TABLE: table}, table[np.arange(min(PREVIEW_ROWS, table.height))]
    if isinstance(output.parts, pl.DataFrame):
        files[PARTS] = output.parts
    if output.summary is not None:
        files[SUMMARY] = {**step.recipe.settings, **output.summary}
    return {**files, **output.files}, preview


def _stage(asset: Asset, scope: Scope, job: _Job, use_device: Callable[[], str], key: str) -> Built:
    step: Step = Step(asset, key, scope, use_device)
    _refuse_missing_inputs(asset, scope, step)
    started = time.perf_counter()
    output = asset.compute(step)
    files, preview = _contents(asset, step, output)
    version, sums, unwritten = staging.stage(scope.store, asset.name, step.key, files, step.recipe, job.is_long_history)
    measures = asset.schema.measure(files.get(TABLE, output.data)) | dict(output.measures)  # type: ignore[arg-type]
    exported = [name for name in output.files if asset.exports is not None and not name.endswith(".parquet")]
    ingests = [need.asset for need in asset.needs if need.by_part and isinstance(need.asset, Ingest)]
    record = Record(
        asset=asset.name,
        partition=step.key,
        version=version,
        files=sums,
        carried_from=output.carried_from,
        recipe=step.recipe,
        measures=measures | {"seconds": round(time.perf_counter() - started, 3)},
        notes=list(output.notes),
        parts=part_versions(output.parts) if isinstance(output.parts, pl.DataFrame) else dict(output.parts or {}),
        sources={path: sha256 for ingest in ingests for path, sha256 in step.source_files(ingest).items()},
        exports=[f"{asset.exports}/{name}".lstrip("/") for name in exported],
        run_id=job.run_id,
        created=datetime.now(UTC),
    )
    outcomes = outcomes_of(scope.checks_of(asset), files.get(TABLE, output.data))  # type: ignore[arg-type]
    return Built(
        record, preview, outcomes, output.picture() if key in job.drawn and output.picture else None, unwritten
    )
