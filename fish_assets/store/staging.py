"""Write an object aside, where no reader sees it until its record is published."""

import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from fish_assets.store.archives import ArchivingFolder, sha256_of
from fish_assets.store.backends import draft_beside
from fish_assets.store.formats import Payload, encoded, json_in, payload_hashes, size_in_memory, write_payload
from fish_assets.store.hashing import file_sha256, fingerprint
from fish_assets.store.records import Recipe, Record
from fish_assets.store.store import SUMS, Store, names_of, object_folder

MOST_ARCHIVED_BYTES = 2**20
"""An object that takes more memory than this gets a folder of its own."""


class Draft(NamedTuple):
    key: str
    files: Mapping[str, Payload]
    recipe: Recipe

    @property
    def size(self) -> float:
        return sum(size_in_memory(name, payload) for name, payload in self.files.items())


class Staged(NamedTuple):
    version: str
    sums: dict[str, str]
    """The SHA-256 of its files."""
    unwritten: dict[str, bytes]
    """The files of an object that waits for `archive`, by their names in the store."""


def stage(store: Store, asset: str, drafts: Sequence[Draft], of_many: bool = False) -> Iterator[Staged]:
    """Small objects `of_many` partitions are left for `archive`."""
    versions = _versions(drafts)
    targets = [object_folder(asset, f"{draft.key}.{version}") for draft, version in zip(drafts, versions, strict=True)]
    stored = store.backend.read_all([f"{target}/{SUMS}" for target in targets])
    may_archive = of_many and isinstance(store.backend, ArchivingFolder)
    for draft, version, target, text in zip(drafts, versions, targets, stored, strict=True):
        if sums := json_in(text):
            yield Staged(version, sums, {})
            continue
        if text is not None:
            store.backend.delete(target)
        if may_archive and draft.size < MOST_ARCHIVED_BYTES:
            yield Staged(version, *_in_memory(target, draft.files))
        else:
            yield Staged(version, _written(store, target, draft.files), {})


def _versions(drafts: Sequence[Draft]) -> list[str]:
    found, versions = payload_hashes([payload for draft in drafts for payload in draft.files.values()]), []
    for _, files, recipe in drafts:
        # A file that a function writes may hold timestamps, as a model's does. Its recipe stands for it.
        hashes = {name: next(found) or recipe.model_dump() for name in files}
        # New code may change only the order of rows, which their hash ignores.
        versions.append(fingerprint([recipe.code_version, hashes]))
    return versions


def _written(store: Store, target: str, files: Mapping[str, Payload]) -> dict[str, str]:
    """The SHA-256 sums of the object that the store then holds."""
    (draft := draft_beside(store.root / target)).mkdir()
    try:
        for name, payload in files.items():
            write_payload(payload, draft / name)
        write_payload({name: file_sha256(draft / name) for name in files}, draft / SUMS)
        store.backend.adopt(draft, target, SUMS)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return store.read_json(f"{target}/{SUMS}")


def archive(store: Store, objects: Sequence[tuple[Record, Mapping[str, bytes]]]) -> list[Record]:
    """Write what `stage` left, and return the records with the sums of the files that the store now holds.

    Another run may have been first, with the same rows in another order.
    """
    records = [record for record, _ in objects]
    unwritten = {name: content for _, files in objects for name, content in files.items()}
    if not (unwritten and isinstance(store.backend, ArchivingFolder)):
        return records
    store.backend.archive(unwritten)
    sums = map(json_in, store.backend.read_all(names_of(records, SUMS)))
    return [record.model_copy(update={"files": own}) for record, own in zip(records, sums, strict=True)]


def _in_memory(folder: str, payloads: Mapping[str, Payload]) -> tuple[dict[str, str], dict[str, bytes]]:
    """An object's SHA-256 sums and its files."""
    contents = {name: encoded(payload) for name, payload in payloads.items()}
    sums = {name: sha256_of(content) for name, content in contents.items()}
    files = {f"{folder}/{SUMS}": json.dumps(sums).encode()}
    for name, content in contents.items():
        if isinstance(content, bytes):
            files[f"{folder}/{name}"] = content
        else:
            files |= {f"{folder}/{name}/{inner}": own for inner, own in content.items()}
    return sums, files
