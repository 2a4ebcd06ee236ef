"""`fish-assets lineage`."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from rich.console import Console
from rich.text import Text
from rich.tree import Tree

from fish_assets.project import load_project
from fish_assets.store import store_for
from fish_assets.store.lineage import Lineage, find_record, trace, verify
from fish_assets.store.records import UNPARTITIONED, Record

LISTED = 12


def _some(items: Iterable[object], most: int = 3) -> str:
    distinct = list(dict.fromkeys(map(str, items)))
    return ", ".join(distinct[:most]) + (f" and {len(distinct) - most:,} more" if len(distinct) > most else "")


def _describe(records: list[Record]) -> list[str]:
    """One asset's part in a lineage."""
    first, keys = records[0], sorted({record.partition for record in records})
    extent = (
        ""
        if keys == [UNPARTITIONED]
        else f" {keys[0]}"
        if len(keys) == 1
        else f" {keys[0]} to {keys[-1]} ({len(keys):,})"
    )
    warnings = Counter(warning for record in records for warning in record.warnings)
    settings = {
        key: {name: setting for name, setting in value.items() if name != "files" and setting}
        if isinstance(value, dict) and "files" in value
        else value
        for key, value in max(records, key=lambda record: record.created).recipe.settings.items()
    }
    codes, runs = _some(one.recipe.code_version for one in records), _some((one.run_id for one in records), 1)
    return [
        f"{first.asset}{extent}, version {_some((record.version for record in records), 1)}",
        f"  code {codes}; run {runs}; made {max(record.created for record in records):%Y-%m-%dT%H:%M:%SZ}",
        "  checks passed" + "".join(f"; warned {count:,} times that {text}" for text, count in warnings.items()),
        *([f"  settings {json.dumps(settings, ensure_ascii=False)}"] if settings else []),
        *(f"  serves on the model of {record.carried_from}" for record in records if record.carried_from),
    ]


def _as_tree(lineage: Lineage) -> Tree:
    """Each asset stands once, for all of its partitions that went in."""
    records, inputs, sources = defaultdict(list), defaultdict(dict), defaultdict(dict)  # type: ignore[var-annotated]
    for name, record in lineage.records.items():
        records[record.asset].append(record)
        inputs[record.asset] |= dict.fromkeys(asset for asset, _ in lineage.inputs[name] if asset != record.asset)
        sources[record.asset] |= dict.fromkeys(lineage.sources[name].items())

    def branch(asset: str) -> Tree:
        if asset not in records:
            return Tree(Text(f"{asset}, as above"))
        tree = Tree(Text("\n".join(_describe(records.pop(asset)))))
        for path, sha256 in list(sources[asset])[:LISTED]:
            tree.add(Text(f"{path}\n  SHA-256 {sha256}"))
        if len(sources[asset]) > LISTED:
            tree.add(f"and {len(sources[asset]) - LISTED:,} more files, which --json lists")
        tree.children += map(branch, inputs[asset])
        return tree

    return branch(next(iter(records)))


def show_lineage(
    path: Path,
    asset: str,
    partition: str | None,
    store_place: Path | str | None,
    version: str | None,
    as_json: bool,
    check: bool,
) -> bool:
    """Whether all was found as recorded."""
    load_project(path)
    store = store_for(path, store_place)
    if check and store.assets():
        store.create()  # brings an earlier format up to date
    root = find_record(store, asset, partition, version)
    with store.in_use():
        lineage = trace(store, root)
        findings = list(verify(store, lineage)) if check else []
    others = [one for one in store.issued(asset) if one.partition == root.partition and one.version != root.version]
    if as_json:
        records = [
            record.model_dump(mode="json", exclude={"parts"})
            | {"inputs": ["/".join(upstream) for upstream in lineage.inputs[name]], "sources": lineage.sources[name]}
            | {"id": "/".join(name), "object_present": store.holds(record)}
            for name, record in lineage.records.items()
        ]
        document = {
            "root": records[0]["id"],
            "records": records,
            "other_issued_versions": [one.version for one in others],
        }
        document["unrecorded"] = ["/".join(name) for name in sorted(lineage.unrecorded)]
        print(
            json.dumps(
                document
                | ({"findings": [{"state": state, "what": what} for state, what in findings]} if check else {}),
                indent=1,
            )
        )
    else:
        Console(width=10_000, highlight=False).print(_as_tree(lineage))
        for other in others:
            print(f"Also on record: --version {other.version}, made {other.created:%Y-%m-%dT%H:%M:%SZ}")
        if lineage.unrecorded and not check:
            print(f"No record is left of: {_some(' '.join(name) for name in sorted(lineage.unrecorded))}")
        for state, what in findings:
            print(f"{state}: {what}")
        if check and not findings:
            files = len({file for sources in lineage.sources.values() for file in sources})
            print(f"Verified: {len(lineage.records):,} records and {files:,} source files are as they were.")
    return not findings
