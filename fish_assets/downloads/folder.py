"""A source's folder of downloads, which never shows a partial file."""

import filecmp
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from fish_assets.errors import UserError
from fish_assets.geo.netcdf import is_cut_short, opened_netcdf
from fish_assets.store.backends import replacing


class Folder:
    """Its files come in groups, such as a year's. Each group has a note of what was asked for, without the address."""

    def __init__(self, path: Path, again: bool = False) -> None:
        self.path, self._again, self._ledger = path, again, path / ".downloaded.json"
        self._groups: dict[str, Any] = {}
        with suppress(FileNotFoundError, ValueError):  # without a sound ledger, all is downloaded again
            self._groups = json.loads(self._ledger.read_bytes())

    def note_of(self, group: str) -> Any:
        """None if the group is to be downloaded whatever it says."""
        known = self._groups.get(group, {"files": [], "note": None})
        is_complete = all((self.path / name).exists() for name in known["files"])
        return known["note"] if is_complete and not self._again else None

    @contextmanager
    def drafts(self) -> Iterator[Path]:
        """A hidden folder, which no reader looks in."""
        shutil.rmtree(hidden := self.path / ".drafts", ignore_errors=True)
        hidden.mkdir()
        try:
            yield hidden
        finally:
            shutil.rmtree(hidden)

    def publish(self, group: str, drafts: list[Path], note: Any) -> list[Path]:
        """Put a group's files in place of its old ones, and return those that differ."""
        changed = []
        for draft in drafts:
            if not ((target := self.path / draft.name).exists() and filecmp.cmp(draft, target, shallow=False)):
                changed.append(draft.replace(target))
        names = [draft.name for draft in drafts]
        for name in set(self._groups.get(group, {}).get("files", ())).difference(names):
            (self.path / name).unlink(missing_ok=True)
        self._groups[group] = {"files": names, "note": note}
        with replacing(self._ledger) as draft:
            draft.write_text(json.dumps(self._groups))
        return changed


def stamps_in(file: Path) -> list[str]:
    """The days of a downloaded NetCDF file's time axis. Refuses what is not such a file."""
    if is_cut_short(file):
        raise UserError("the reply is a NetCDF file that was cut short. Try again.")
    try:
        with opened_netcdf(file) as dataset:
            return [str(stamp)[:10] for stamp in dataset["time"].values.ravel()]
    except (OSError, ValueError, KeyError):
        raise UserError("the reply is not a NetCDF file with a time axis. A proxy may have answered.") from None
