"""Make partitions: compute, write aside, validate, and only then publish."""

import time
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from threadpoolctl import threadpool_limits

from fish_assets.engine import helpers
from fish_assets.engine.asset import Asset
from fish_assets.engine.compute import Built, Job, Maker
from fish_assets.engine.ingest import Ingest
from fish_assets.engine.scope import Request, Scope
from fish_assets.progress import track
from fish_assets.quality.expectations import broken_rules
from fish_assets.store import staging
from fish_assets.store.records import Record
from fish_assets.store.store import Store
from fish_assets.threads import THREADS, in_parallel

MOST_PICTURES = 31
MANY_DAYS = 100
"""From this many days on, an asset's small objects share one file."""
PUBLISH_EVERY_SECONDS, LARGEST_BATCH = 3, 80
"""A validation costs as much as a few small partitions, so they are published in batches, while the next are made."""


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
    job = Job(run_id, set(keys[-MOST_PICTURES:]), is_long)
    maker = Maker(asset, scope, job, use_device)
    if catalogue and THREADS > 1 and len(keys) >= helpers.LEAST_KEYS:
        view = scope.project, str(scope.store), scope.request
        prepare = partial(_stager_in_a_helper, catalogue, asset.name, *view, job)
        yield from helpers.with_helpers(maker.in_a_row, prepare, keys)
    else:
        stage = maker.one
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
    catalogue: Catalogue, name: str, project: Any, store: str, request: Request, job: Job
) -> helpers.Work[Built]:
    threadpool_limits(1, "blas")
    [asset] = (one for one in catalogue(project) if one.name == name)
    return Maker(asset, Scope(project, Store(store), request), job, lambda: "cpu").in_a_row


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
