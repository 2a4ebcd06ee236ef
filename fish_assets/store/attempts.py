"""Steps that were started and never ended. A living step holds a lock, which the system frees when it is killed."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from fish_assets.errors import UserError
from fish_assets.store import Store


def _marker(store: Store, asset: str, run_id: str) -> Path:
    return store.root / "running" / f"{asset}.{run_id}.started"


@contextmanager
def attempting(store: Store, asset: str, run_id: str) -> Iterator[Callable[[Iterable[str]], None]]:
    """Leaves a marker behind unless the step ends, or is refused for a reason that it can name.

    It gives a function that notes the partitions of which Dagster has been told.
    """

    def note_reported(keys: Iterable[str]) -> None:
        with marker.open("a") as stream:
            stream.writelines(f"{key}\n" for key in keys)

    store.create()
    (marker := _marker(store, asset, run_id)).parent.mkdir(exist_ok=True)
    with FileLock(marker.with_suffix(".lock")):
        marker.touch()
        try:
            yield note_reported
        except UserError:
            forget(store, [(asset, run_id)])
            raise
        forget(store, [(asset, run_id)])


def interrupted(store: Store) -> list[tuple[str, str]]:
    """Each one's asset and run."""
    found = []
    for marker in sorted((store.root / "running").glob("*.started")):
        with suppress(Timeout), FileLock(marker.with_suffix(".lock"), blocking=False):
            if marker.exists():
                asset, run_id = marker.stem.split(".")
                found.append((asset, run_id))
    return found


def unreported(store: Store) -> dict[tuple[str, str], set[str]]:
    """For each interrupted step, the partitions that Dagster did hear of. Its others have to be made again."""
    return {attempt: set(_marker(store, *attempt).read_text().split()) for attempt in interrupted(store)}


def forget(store: Store, attempts: Iterable[tuple[str, str]]) -> None:
    for attempt in attempts:
        (marker := _marker(store, *attempt)).unlink(missing_ok=True)
        with suppress(OSError):  # Windows keeps a held lock's file until its release
            marker.with_suffix(".lock").unlink()
