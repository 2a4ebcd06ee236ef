"""A project's Dagster instance: under its store, unless the user has set DAGSTER_HOME."""

import glob
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import dagster as dg

from fish_assets.errors import UserError
from fish_assets.store import Store
from fish_assets.store.backends import CACHE_VARIABLE, cache_folder, replacing
from fish_assets.store.hashing import fingerprint

_PACKAGE = Path(__file__).parents[1]


def instance_config() -> str:
    # The wheel carries the file inside the package; a checkout has it at the top.
    places = (root / "dagster_home" / "dagster.yaml" for root in (_PACKAGE, _PACKAGE.parent))
    return next(place for place in places if place.exists()).read_text(encoding="utf-8")


def dagster_home(store: Store) -> Path:
    """The instance's folder, with our configuration, unless it is the user's own and already in use."""
    chosen = os.environ.get("DAGSTER_HOME")
    home = Path(chosen).expanduser() if chosen else store.root / "dagster"
    if chosen and not (home.is_absolute() and home.is_dir()):
        raise UserError(f"DAGSTER_HOME is {chosen}, which is not the absolute path of a folder. Create or unset it.")
    config = home / "dagster.yaml"
    # Our configuration keeps events elsewhere, so it would hide the history of an instance that ran without one.
    if chosen and (config.exists() or (home / "history").exists()):
        return _without_wildcards(home)
    if not config.exists() or config.read_text(encoding="utf-8") != instance_config():
        with replacing(config) as draft:
            draft.write_text(instance_config(), encoding="utf-8")
    return _without_wildcards(home)


def _without_wildcards(home: Path) -> Path:
    """Dagster looks for its configuration by glob, so under "[2024]" it finds none, and turns its telemetry on."""
    if glob.escape(str(home)) == str(home):
        return home
    link = cache_folder() / "dagster" / fingerprint(str(home))
    if glob.escape(str(link)) != str(link):
        raise UserError(f"Dagster cannot work in a path with brackets. Set {CACHE_VARIABLE} to a folder without any.")
    link.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        if sys.platform == "win32":  # where a symbolic link needs a privilege
            import _winapi

            _winapi.CreateJunction(str(home), str(link))
        else:
            link.symlink_to(home)
    return link


@contextmanager
def open_instance(store: Store) -> Iterator[dg.DagsterInstance]:
    store.create()
    before = os.environ.get("DAGSTER_HOME")
    os.environ["DAGSTER_HOME"] = str(dagster_home(store))
    try:
        with dg.DagsterInstance.get() as instance:
            yield instance
    finally:
        if before is None:
            del os.environ["DAGSTER_HOME"]
        else:
            os.environ["DAGSTER_HOME"] = before
