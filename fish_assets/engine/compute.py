"""Compute partitions, and write them aside with their records. Nothing here is published."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

import polars as pl
import xarray as xr

from fish_assets.engine.asset import Asset, Output
from fish_assets.engine.ingest import Ingest
from fish_assets.engine.scope import Scope
from fish_assets.engine.step import Step
from fish_assets.errors import UserError
from fish_assets.quality.expectations import Outcome, outcomes_of
from fish_assets.store import staging
from fish_assets.store.formats import Payload
from fish_assets.store.hashing import part_versions
from fish_assets.store.records import Record
from fish_assets.store.store import CUBE, PARTS, SUMMARY, TABLE

PREVIEW_ROWS = 5
MOST_WAITING_BYTES = 2**22
"""Small partitions are written aside together, until they take this much memory."""


class Preview(NamedTuple):
    """Plain values, since a slice would keep its whole table in memory."""

    columns: Sequence[str]
    rows: Sequence[tuple]

    @classmethod
    def of(cls, table: pl.DataFrame) -> "Preview":
        return cls(table.columns, table.rows())


@dataclass(frozen=True)
class Built:
    record: Record
    preview: Preview
    outcomes: Sequence[Outcome] = ()
    """Of the project's own checks."""
    picture: bytes | None = None
    unwritten: Mapping[str, bytes] = field(default_factory=dict)
    """The files of a small object, which is written together with its batch."""


@dataclass(frozen=True)
class Job:
    run_id: str
    drawn: set[str]
    """The partitions that get a picture."""
    is_long_history: bool


class _Computed(NamedTuple):
    step: Step
    output: Output
    draft: staging.Draft
    preview: Preview
    seconds: float


@dataclass(frozen=True)
class Maker:
    asset: Asset
    scope: Scope
    job: Job
    use_device: Callable[[], str]

    def one(self, key: str) -> Built:
        return next(self._staged([self._computed(key)]))

    def in_a_row(self, keys: Sequence[str]) -> Iterator[Built]:
        """Those before a fault come out before it is raised."""
        waiting: list[_Computed] = []
        size = 0.0
        for key in keys:
            try:
                waiting.append(self._computed(key))
            except Exception:
                yield from self._staged(waiting)
                raise
            size += waiting[-1].draft.size
            if size > MOST_WAITING_BYTES or key == keys[-1]:
                yield from self._staged(waiting)
                waiting, size = [], 0

    def _computed(self, key: str) -> _Computed:
        step: Step = Step(self.asset, key, self.scope, self.use_device)
        _refuse_missing_inputs(self.asset, self.scope, step)
        started = time.perf_counter()
        output = self.asset.compute(step)
        files, preview = _contents(self.asset, step, output)
        return _Computed(step, output, staging.Draft(key, files, step.recipe), preview, time.perf_counter() - started)

    def _staged(self, computed: Sequence[_Computed]) -> Iterator[Built]:
        drafts = [one.draft for one in computed]
        staged = staging.stage(self.scope.store, self.asset.name, drafts, self.job.is_long_history)
        for one in computed:
            started = time.perf_counter()
            yield self._built(one, next(staged), time.perf_counter() - started)

    def _built(self, computed: _Computed, staged: staging.Staged, staging_seconds: float) -> Built:
        asset, (step, output, draft, preview, seconds) = self.asset, computed
        data = output.data if isinstance(output.data, xr.Dataset) else draft.files[TABLE]
        assert isinstance(data, pl.DataFrame | xr.Dataset)
        exported = [name for name in output.files if asset.exports is not None and not name.endswith(".parquet")]
        ingests = [need.asset for need in asset.needs if need.by_part and isinstance(need.asset, Ingest)]
        record = Record(
            asset=asset.name,
            partition=step.key,
            version=staged.version,
            files=staged.sums,
            carried_from=output.carried_from,
            recipe=step.recipe,
            measures={**asset.schema.measure(data), **output.measures, "seconds": round(seconds + staging_seconds, 3)},
            notes=list(output.notes),
            parts=part_versions(output.parts) if isinstance(output.parts, pl.DataFrame) else dict(output.parts or {}),
            sources={path: sha256 for ingest in ingests for path, sha256 in step.source_files(ingest).items()},
            exports=[f"{asset.exports}/{name}".lstrip("/") for name in exported],
            run_id=self.job.run_id,
            created=datetime.now(UTC),
        )
        picture = output.picture() if step.key in self.job.drawn and output.picture else None
        return Built(record, preview, outcomes_of(self.scope.checks_of(asset), data), picture, staged.unwritten)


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


def _contents(asset: Asset, step: Step, output: Output) -> tuple[dict[str, Payload], Preview]:
    """The files of a partition's object, its data first, and a preview of that."""
    files: dict[str, Payload]
    if isinstance(output.data, xr.Dataset):
        shapes = [(str(name), str(dict(values.sizes))) for name, values in output.data.data_vars.items()]
        files, preview = {CUBE: output.data}, Preview(["variable", "shape"], shapes)
    else:
        table = asset.schema.conform(output.data)
        files, preview = {TABLE: table}, Preview.of(table.head(PREVIEW_ROWS))
    if isinstance(output.parts, pl.DataFrame):
        files[PARTS] = output.parts
    if output.summary is not None:
        files[SUMMARY] = {**step.recipe.settings, **output.summary}
    return {**files, **output.files}, preview
