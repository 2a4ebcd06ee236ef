"""A store's records as Dagster's events: a materialization and its checks, for each partition."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from typing import Any

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import AssetCheckEvaluationTargetMaterializationData

from fish_assets.defs import markdown
from fish_assets.engine.asset import Asset
from fish_assets.engine.compute import Built, Preview
from fish_assets.engine.scope import Scope
from fish_assets.quality.checks import names_of
from fish_assets.store.lineage import listed_files, trace
from fish_assets.store.records import UNPARTITIONED, Record
from fish_assets.store.store import object_folder
from fish_assets.systems import assets_for

BLOCKING_CHECK, WARNING_CHECK = "valid", "plausible"
BY_PART = "versioned-by-part"
MOST_FILES_LISTED = 200


def complaints_by_check(asset: Asset) -> dict[str, list[str]]:
    checks: dict[str, list[str]] = {}
    for rule in asset.all_rules:
        checks.setdefault(BLOCKING_CHECK if rule.blocking else WARNING_CHECK, []).append(rule.complaint)
    return checks


def own_check_names(asset: Asset, scope: Scope) -> list[str]:
    return names_of(scope.checks_of(asset), (BLOCKING_CHECK, WARNING_CHECK))


def _is_read_by_part(asset: Asset, scope: Scope) -> bool:
    def find() -> set[str]:
        return {need.asset.name for one in assets_for(scope.project) for need in one.needs if need.by_part}

    return asset.name in scope.once("read by part", find)


def version_tags(record: Record, asset: Asset, scope: Scope) -> dict[str, str]:
    """Dagster marks a partition as unsynced by these tags, and they let it do so only where that is true.

    It cannot know which parts or partitions of an input were read. So an asset that is read by part never changes
    its data version, and no input has an event pointer, without which a partitioned one is never taken for newer.
    """
    tags = {
        "dagster/data_version": BY_PART if _is_read_by_part(asset, scope) else record.version,
        "dagster/code_version": str(asset.code_version),
    }
    for upstream in {need.asset for need in asset.needs if need.asset.when(scope.project)}:
        read = record.recipe.inputs.get(upstream.name, {})
        if _is_read_by_part(upstream, scope):
            version = BY_PART
        elif upstream.grain:
            version = next(iter(read.values())) if len(read) == 1 else f"{len(read)}-partitions"
        else:
            version = next((one.version for one in scope.records(upstream).values()), "NULL")
        tags[f"dagster/input_data_version/{upstream.name}"] = version
        tags[f"dagster/input_event_pointer/{upstream.name}"] = "NULL"
    return tags


def _inputs(record: Record, asset: Asset) -> str:
    """A link to each input, with the versions that `fish-assets lineage` prints."""
    grains, rows = {need.asset.name: need.asset.grain for need in asset.needs}, []
    for name, versions in record.recipe.inputs.items():
        if keys := sorted(versions):
            address = f"/assets/{name}" + (f"?view=partitions&partition={keys[-1]}" if grains[name] else "?view=events")
            extent = keys[0] if len(keys) == 1 else f"{keys[0]} to {keys[-1]} ({len(keys):,})"
            newest = versions[keys[-1]] + (" (the last)" if len(keys) > 1 else "")
            rows.append((f"[{markdown.escape(name)}]({address})", markdown.escape(extent), newest))
    return markdown.table(("asset", "partitions or parts", "version"), rows) if rows else ""


def _source_files(record: Record, asset: Asset, scope: Scope) -> str:
    """The files that it was read from. For an issued forecast, all that went into it."""
    found = trace(scope.store, record).sources.values() if asset.issued else [record.sources, listed_files(record)]
    files = sorted({pair for sources in found for pair in sources.items()})
    rows = [(markdown.escape(path), f"`{sha256}`") for path, sha256 in files[:MOST_FILES_LISTED]]
    more = f"\n\n`fish-assets lineage` lists all {len(files):,}." if len(files) > MOST_FILES_LISTED else ""
    return markdown.table(("file", "SHA-256"), rows) + more if rows else ""


def metadata(one: Built, asset: Asset, scope: Scope) -> dict[str, Any]:
    record, address = one.record, scope.store.backend.address
    routine = {rule.measure for rule in asset.schema.rules} | {"rows"}
    pages = {
        "map": f"![](data:image/png;base64,{b64encode(one.picture).decode()})" if one.picture else "",
        "source files": _source_files(record, asset, scope),
        "inputs": _inputs(record, asset),
        "preview": markdown.preview(*one.preview),
    }
    return {
        **{export: dg.MetadataValue.path(address(f"results/{export}")) for export in record.exports},
        **{name: dg.MetadataValue.md(text) for name, text in pages.items() if text},
        **({"notes": "\n".join(record.notes)} if record.notes else {}),
        "version": record.version,
        "dagster/row_count": int(record.measures["rows"]),
        **{
            name: int(value) if value.is_integer() and not name.startswith(("seconds", "score")) else value
            for name, value in record.measures.items()
            if name not in routine
        },
        "path": dg.MetadataValue.path(scope.store.backend.place_of(object_folder(record.asset, record.object_name))),
    }


def partition_of(record: Record) -> str | None:
    return None if record.partition == UNPARTITIONED else record.partition


def materialization(one: Built, asset: Asset, scope: Scope) -> dg.AssetMaterialization:
    tags = version_tags(one.record, asset, scope)
    return dg.AssetMaterialization(asset.name, None, metadata(one, asset, scope), partition_of(one.record), tags)


def evaluation(asset: Asset, check: str, key: str | None, blocking: bool, **details: Any) -> dg.AssetCheckEvaluation:
    severity = dg.AssetCheckSeverity.ERROR if blocking else dg.AssetCheckSeverity.WARN
    return dg.AssetCheckEvaluation(
        dg.AssetKey(asset.name), check, severity=severity, blocking=blocking, partition=key, **details
    )


def evaluations(
    built: Sequence[Built], asset: Asset, scope: Scope, instance: dg.DagsterInstance
) -> Iterator[dg.AssetCheckEvaluation]:
    """Once the materializations are logged, since the UI shows a check only if it names the one that it judged."""
    count = sum(not one.record.errors for one in built)
    targets = {
        event.partition_key: AssetCheckEvaluationTargetMaterializationData(
            storage_id=event.storage_id, run_id=event.run_id, timestamp=event.timestamp
        )
        for event in (instance.fetch_materializations(dg.AssetKey(asset.name), count).records if count else ())
    }
    checks, own_names = complaints_by_check(asset), own_check_names(asset, scope)
    for one in built:
        record, key = one.record, partition_of(one.record)
        target = {"target_materialization_data": None if record.errors else targets.get(key)}
        for name, possible in checks.items():
            broken = [text for text in (*record.errors, *record.warnings) if text in possible]
            described = markdown.bullets([*broken, *record.notes]) if broken else None
            counts = {"expectations": len(possible), "broken": len(broken)}
            yield evaluation(
                asset,
                name,
                key,
                name == BLOCKING_CHECK,
                passed=not broken,
                description=described,
                metadata=counts,
                **target,
            )
        for name, outcome in zip(own_names, one.outcomes, strict=True):
            details: dict[str, Any] = {"found": outcome.found}
            if outcome.sample.height:
                details["failing rows"] = dg.MetadataValue.md(markdown.preview(*Preview.of(outcome.sample)))
            yield evaluation(
                asset, name, key, outcome.check.is_blocking, passed=outcome.passed, metadata=details, **target
            )
