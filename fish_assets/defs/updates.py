"""An update: the wish to bring some systems up to date, which stays open until the planner finds no more work."""

import json
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from fish_assets.engine.asset import Asset
from fish_assets.engine.scope import Request
from fish_assets.store import Store

_FOLDER = "updates"
JOB_PREFIX = "make_"


def job_name(asset: Asset) -> str:
    return JOB_PREFIX + asset.name


@dataclass(frozen=True)
class Update:
    id: str
    systems: Sequence[str] = ()
    """Default: all."""
    rescore_every_days: float = 0
    accept_loss: bool = False
    by_sensor: bool = False
    """Then work that failed or was terminated is not tried again until its inputs change."""
    opened: float = 0
    followed: float = 0
    """When the sensor that requests its next runs last looked at it."""

    @property
    def request(self) -> Request:
        return Request(rescore_every_days=self.rescore_every_days, accept_loss=self.accept_loss)


def save_update(store: Store, update: Update) -> None:
    store.backend.write(
        f"{_FOLDER}/{update.id}.json", json.dumps(asdict(replace(update, opened=update.opened or time.time())))
    )


def close_update(store: Store, update: Update) -> None:
    store.backend.delete(f"{_FOLDER}/{update.id}.json")


def open_updates(store: Store) -> list[Update]:
    """Oldest first."""
    notes = [store.read_json(f"{_FOLDER}/{name}") for name in store.backend.names(_FOLDER) if name[0] != "."]
    return sorted((Update(**note) for note in notes if note), key=lambda update: update.opened)
