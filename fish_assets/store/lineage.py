"""All that went into a partition, from the store's records, and the check that it is still as they say."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from fish_assets.errors import UserError
from fish_assets.settings import suggest
from fish_assets.store.hashing import source_sha256
from fish_assets.store.records import UNPARTITIONED, Record
from fish_assets.store.store import Store, object_folder

Name = tuple[str, str]
"""An asset, and one of its objects."""


@dataclass
class Lineage:
    records: dict[Name, Record] = field(default_factory=dict)
    """The one asked for comes first."""
    inputs: dict[Name, list[Name]] = field(default_factory=dict)
    sources: dict[Name, dict[str, str]] = field(default_factory=dict)
    """The SHA-256 of the files that each was read from, by path."""
    unrecorded: set[Name] = field(default_factory=set)
    """Inputs of which the store has no record."""


def find_record(store: Store, asset: str, partition: str | None = None, version: str | None = None) -> Record:
    if asset not in store.assets():
        raise UserError(f"{store} holds no asset '{asset}'. {suggest(asset, store.assets()) if store.assets() else ''}")
    known = (
        {record.partition: record for record in store.versions(asset) if record.version == version}
        if version
        else store.records(asset)
    )
    if found := known.get(partition or max(known, default="")):
        return found
    held = f"It has {min(known)} to {max(known)}." if len(known) > 1 else f"It has {', '.join(known) or 'none'}."
    wanted = f"version {version} of partition" if version else "partition"
    raise UserError(f"{asset} has no {wanted} {partition or 'at all'}. {held}")


def listed_files(record: Record) -> dict[str, str]:
    """All the files that an ingest asset read."""
    tables = (table for table in record.recipe.settings.values() if isinstance(table, dict))
    return (
        {}
        if any(record.recipe.inputs.values())
        else {path: sha256 for table in tables for path, sha256 in table.get("files", ())}
    )


def _inputs_of(record: Record) -> Iterator[tuple[str, str, str]]:
    """Each one's asset, partition or part, and version."""
    for asset, versions in record.recipe.inputs.items():
        yield from ((asset, key, version) for key, version in versions.items())
    if record.carried_from:
        key, version = record.carried_from.split(".")
        yield record.asset, key, version


def trace(store: Store, root: Record) -> Lineage:
    @cache
    def owners(asset: str) -> list[Record]:
        return [record for record in store.versions(asset) if record.parts]

    def owner(asset: str, part: str, version: str, user: Record) -> Record | None:
        """The version of an unpartitioned asset that had this part when `user` was made, or else any that had it."""
        holding = [record for record in owners(asset) if record.parts.get(part) == version]
        return next(
            (record for record in reversed(holding) if record.created <= user.created), next(iter(holding), None)
        )

    lineage, todo = Lineage(), [root]
    lineage.records[root.asset, root.object_name] = root
    stored: dict[Name, Record | None] = {}
    while todo:
        # A generation's inputs are read together.
        unread: dict[str, set[str]] = defaultdict(set)
        for asset, key, version in (wanted for record in todo for wanted in _inputs_of(record)):
            if (asset, f"{key}.{version}") not in stored:
                unread[asset].add(f"{key}.{version}")
        for asset, names in unread.items():
            stored |= {(asset, name): one for name, one in zip(names, store.records_of(asset, names), strict=True)}
        generation, todo = todo, []
        for record in generation:
            name, found = (record.asset, record.object_name), {}
            sources = record.sources | (listed_files(record) if record is root else {})
            for asset, key, version in _inputs_of(record):
                named = asset, f"{key}.{version}"
                if upstream := lineage.records.get(named) or stored[named] or owner(asset, key, version, record):
                    found[asset, upstream.object_name] = upstream
                    sources |= listed_files(upstream) if key == UNPARTITIONED else {}
                else:
                    lineage.unrecorded.add(named)
            lineage.inputs[name], lineage.sources[name] = list(found), sources
            todo += [upstream for key, upstream in found.items() if key not in lineage.records]
            lineage.records |= {key: upstream for key, upstream in found.items() if key not in lineage.records}
    return lineage


def verify(store: Store, lineage: Lineage) -> Iterator[tuple[str, str]]:
    """What is "changed" or "lost", with its path. An object that was swept away is neither."""
    published = cache(lambda asset: {record.object_name for record in store.records(asset, with_lost=True).values()})
    sources = {source for files in lineage.sources.values() for source in files.items()}
    stored: set[tuple[str, str]] = set()
    for place, record in enumerate(lineage.records.values()):
        folder = object_folder(record.asset, record.object_name)
        is_current = record.object_name in published(record.asset)
        if not store.holds(record):
            if is_current:
                yield "lost", store.backend.address(folder)
        else:
            stored |= {(f"{folder}/{name}", sha256) for name, sha256 in record.files.items()}
            if is_current and not place:
                stored |= {(f"results/{export}", record.files[Path(export).name]) for export in record.exports}
    found = [(path, sha256, source_sha256(path)) for path, sha256 in sorted(sources)]
    found += [(store.backend.address(name), sha256, store.backend.sha256(name)) for name, sha256 in sorted(stored)]
    yield from dict.fromkeys(("changed" if now else "lost", path) for path, then, now in found if now != then)
    yield from (("lost", f"the record of {asset} {name}") for asset, name in sorted(lineage.unrecorded))
