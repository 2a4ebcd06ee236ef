"""What one asset's step does in a run, whoever launched it."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Any

import dagster as dg
from filelock import FileLock

from fish_assets.defs import events, markdown
from fish_assets.defs.event_log import events_together
from fish_assets.defs.partitions import has_partitions, offer_partitions
from fish_assets.defs.updates import Update, save_update
from fish_assets.engine.asset import Asset
from fish_assets.engine.build import build
from fish_assets.engine.compute import Built
from fish_assets.engine.ingest import Ingest
from fish_assets.engine.planner import plan, upstream_of, withdrawn
from fish_assets.engine.scope import Request, Scope
from fish_assets.errors import NotEnoughData, UserError
from fish_assets.store import attempts
from fish_assets.store.failures import note_failure, note_success
from fish_assets.store.records import UNPARTITIONED, Record
from fish_assets.systems import REPORT, assets_for

REQUEST_TAG = "fish-assets/request"
"""A run that the planner asked for has it. Its inputs are known to be up to date."""


def request_tag(request: Request) -> dict[str, str]:
    return {REQUEST_TAG: json.dumps({key: value for key, value in asdict(request).items() if value})}


def reason_for_the_report(error: BaseException) -> str:
    """Other messages name files, and those may be named after vessels."""
    return str(error) if isinstance(error, NotEnoughData) else ""


@dataclass
class AssetStep:
    context: dg.AssetExecutionContext
    asset: Asset
    scope: Scope
    use_device: Callable[[], str]

    def __post_init__(self) -> None:
        asked = self.context.run.tags.get(REQUEST_TAG)
        self.is_planned = asked is not None
        self.request = Request(**json.loads(asked)) if asked else Request()

    def now(self) -> Scope:
        return Scope(self.scope.project, self.scope.store, self.request)

    def events(self) -> Iterator[Any]:
        run, asset = self.context.run, self.asset
        self.scope.store.create()
        try:
            if self.is_planned:
                yield from self._make(asset, self._keys())
                dead = attempts.interrupted(self.scope.store)
                attempts.forget(self.scope.store, [attempt for attempt in dead if attempt[0] == asset.name])
            else:
                yield from self._by_hand()
        except UserError as error:
            raise dg.Failure(str(error), allow_retries=False) from error
        # Dagster wants an output for each check, which an AssetCheckResult would have implied.
        yield from (dg.Output(None, name) for name in self.context.assets_def.check_specs_by_output_name)
        # A backfill holds the partitions that there were at its start, and its ingests may have found more.
        backfill = run.tags.get("dagster/backfill")
        if asset is REPORT and backfill and self._targets_everything(backfill):
            save_update(self.scope.store, Update(backfill))

    def _targets_everything(self, backfill_id: str) -> bool:
        backfill = self.context.instance.get_backfill(backfill_id)
        return backfill is not None and len(backfill.asset_selection or ()) == len(assets_for(self.scope.project))

    def _keys(self) -> list[str]:
        """A run that names no partition makes the stale ones."""
        if not self.asset.grain:
            return [UNPARTITIONED]
        if has_partitions(self.context.run):
            return list(self.context.partition_keys)
        try:
            scope = self.now()
            offer_partitions([self.asset], scope, self.context.instance)
            return plan(self.asset, scope).stale
        except UserError as error:
            note_failure(self.scope.store, self.asset.name, reason_for_the_report(error))
            raise

    def _by_hand(self) -> Iterator[Any]:
        """First whatever the asset rests on that is missing or out of date. New files wait for their own asset."""
        project, store, instance = self.scope.project, self.scope.store, self.context.instance
        for record in withdrawn(assets_for(project), self.now()):
            store.withdraw(record)
        named = self._keys() if has_partitions(self.context.run) else []
        try:
            for upstream, needed in upstream_of(self.asset, named, project).items():
                with self._lock(upstream):
                    scope = self.now()
                    records = scope.records(upstream).values()
                    if isinstance(upstream, Ingest) and any(scope.is_usable(upstream, one) for one in records):
                        continue
                    todo = plan(upstream, scope)
                    store.retire(upstream.name, todo.retired)
                    offer_partitions([upstream], scope, instance)
                    if keys := [key for key in todo.stale if needed is None or not named or key in needed]:
                        self.context.log.info(f"{self.asset.name} needs {upstream.name}, which is made first.")
                        yield from self._make(upstream, keys)
            with self._lock(self.asset):
                yield from self._make(self.asset, self._keys())
        finally:
            offer_partitions(assets_for(project), self.now(), instance)

    def _lock(self, asset: Asset) -> FileLock:
        return FileLock(self.scope.store.root / "running" / f"{asset.name}.lock")

    def _make(self, asset: Asset, keys: list[str]) -> Iterator[Any]:
        if not keys:
            return
        scope, run_id, store = self.now(), self.context.run.run_id, self.scope.store
        failed: list[Record] = []
        left = set(keys)
        try:
            with attempts.attempting(store, asset.name, run_id) as note_reported:
                for batch in self._batched(asset, build(asset, scope, keys, run_id, self.use_device, assets_for)):
                    with events_together(self.context.instance):
                        yield from self._report(asset, batch, scope)
                    note_reported(built.record.partition for built in batch)
                    failed += [built.record for built in batch if built.record.errors]
                    left -= {built.record.partition for built in batch if not built.record.errors}
                if failed:
                    raise UserError(_failure_message(failed))
        except Exception as error:
            if not (isinstance(error, NotEnoughData) and self.request.has_window):
                note_failure(store, asset.name, reason_for_the_report(error), left)
            if isinstance(error, UserError) and not failed and left:
                key, why = min(left) if asset.grain else None, markdown.escape(error)
                yield events.evaluation(asset, events.BLOCKING_CHECK, key, True, passed=False, description=why)
            raise
        note_success(store, asset.name, keys)

    @property
    def _has_later_steps(self) -> bool:
        return len(self.context.job_def.asset_layer.selected_asset_keys) > 1

    def _batched(self, asset: Asset, batches: Iterable[list[Built]]) -> Iterable[list[Built]]:
        """Later steps of the same run start only after a result, which speaks for the whole range."""
        is_one = asset is self.asset and self._has_later_steps
        return [[built for batch in batches for built in batch]] if is_one else batches

    def _report(self, asset: Asset, batch: list[Built], scope: Scope) -> Iterator[Any]:
        published = [one for one in batch if not one.record.errors]
        told = [events.materialization(one, asset, scope) for one in published]
        if asset is self.asset and self._has_later_steps and len(published) == len(batch):
            is_named = len(told) == 1 and (not asset.grain or has_partitions(self.context.run))
            only = told.pop() if is_named else None
            yield dg.MaterializeResult(metadata=only.metadata, tags=only.tags) if only else dg.MaterializeResult()
        yield from told
        yield from events.evaluations(batch, asset, scope, self.context.instance)


def _failure_message(failed: list[Record]) -> str:
    first = failed[0]
    where = "" if first.partition == UNPARTITIONED else f" {first.partition}"
    where += f" and {len(failed) - 1} more" if len(failed) > 1 else ""
    lines = [f"{first.asset}{where} failed its checks: {'; '.join(first.errors)}.", *first.notes]
    return "\n".join([*lines, "Nothing downstream was run, and the last good data stays in place."])
