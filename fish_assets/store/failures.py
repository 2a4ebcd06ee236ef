"""The assets whose last run failed. Each has a note, until it is made again."""

import json
from collections.abc import Collection
from typing import NamedTuple

from fish_assets.store.store import Store

_FOLDER = "failures"


class Failure(NamedTuple):
    reason: str
    """What may be said of it in the report."""
    partitions: list[str]
    """Those that Dagster shows as failed, and that are made again even if their last good data is still fresh."""


def failures(store: Store) -> dict[str, Failure]:
    notes = {name: store.read_json(f"{_FOLDER}/{name}") for name in store.backend.names(_FOLDER)}
    return {name.removesuffix(".json"): Failure(**note) for name, note in notes.items() if note and name[0] != "."}


def note_failure(store: Store, asset: str, reason: str, partitions: Collection[str] = ()) -> None:
    earlier = store.read_json(name := f"{_FOLDER}/{asset}.json").get("partitions", ())
    store.backend.write(name, json.dumps({"reason": reason, "partitions": sorted({*earlier, *partitions})}))


def note_success(store: Store, asset: str, partitions: Collection[str] | None = None) -> None:
    """Of these partitions, or of all."""
    if note := store.read_json(name := f"{_FOLDER}/{asset}.json"):
        if partitions is not None and (left := sorted(set(note["partitions"]).difference(partitions))):
            store.backend.write(name, json.dumps(note | {"partitions": left}))
        else:
            store.backend.delete(name)
