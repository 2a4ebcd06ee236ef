"""A folder in which the small objects of an asset share one file, so that years of days are not years of files.

The file is an SQLite Archive: `sqlite3 objects.sqlar -Ax` unpacks it. Its objects keep the names that they would have
as folders, so the store treats both kinds alike.
"""

import re
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from hashlib import sha256
from pathlib import Path

from fish_assets.cubes import Cube
from fish_assets.errors import UserError
from fish_assets.frames import Archived, TableFile
from fish_assets.store.backends import Folder
from fish_assets.store.hashing import listing_sha256

ARCHIVE = "objects.sqlar"
_BUSY_SECONDS, _FILE_MODE = 120, 0o100644
_UNDER_OBJECTS = re.compile(r"(assets/[^/]+)/objects/(.+)")
_TABLE = "CREATE TABLE IF NOT EXISTS sqlar(name TEXT PRIMARY KEY, mode INT, mtime INT, sz INT, data BLOB)"
# "0" follows "/", so this is a file or all that a folder holds, and the index finds it.
_AT_OR_UNDER = "name = ?1 OR (name > ?1 || '/' AND name < ?1 || '0')"


def sha256_of(content: bytes | Mapping[str, bytes]) -> str:
    """As `file_sha256` would give for the file, or for the folder of these files."""
    if isinstance(content, bytes):
        return sha256(content).hexdigest()
    return listing_sha256({name: sha256_of(own) for name, own in content.items()})


class ArchivingFolder(Folder):
    @contextmanager
    def _transaction(self, asset_folder: str) -> Iterator[sqlite3.Connection]:
        """No connection outlasts its call, since users may delete an asset's folder while Dagster runs."""
        path = self.root / asset_folder / ARCHIVE
        try:
            with closing(sqlite3.connect(path, _BUSY_SECONDS)) as archive, archive:
                archive.execute(_TABLE)  # a killed run may have left an empty file
                yield archive
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise UserError(f"{path} is damaged. Delete the folder of its asset, and run again.") from error
            raise

    def _archives(self, names: Iterable[str], new: bool = False) -> Iterator[tuple[str, dict[str, str]]]:
        """For each asset that has an archive: its folder, and what these names are called there."""
        by_asset: dict[str, dict[str, str]] = defaultdict(dict)
        for match in filter(None, map(_UNDER_OBJECTS.fullmatch, names)):
            by_asset[match[1]][match[0]] = match[2]
        return ((folder, own) for folder, own in by_asset.items() if new or Folder.exists(self, f"{folder}/{ARCHIVE}"))

    def _archived(self, names: Iterable[str]) -> dict[str, bytes | dict[str, bytes]]:
        """The content of those that are in an archive. A folder's is its files by name."""
        found: dict[str, bytes | dict[str, bytes]] = {}
        for folder, members in self._archives(names):
            with self._transaction(folder) as archive:
                archive.execute("BEGIN")  # or each query would take the lock anew
                for name, member in members.items():
                    rows = archive.execute(f"SELECT name, data FROM sqlar WHERE {_AT_OR_UNDER}", [member])
                    if files := {own[len(member) + 1 :]: content for own, content in rows}:
                        found[name] = files.get("", files)
        return found

    def _holds(self, names: Iterable[str]) -> set[str]:
        held: set[str] = set()
        for folder, members in self._archives(names):
            with self._transaction(folder) as archive:
                query = f"SELECT 1 FROM sqlar WHERE {_AT_OR_UNDER} LIMIT 1"
                held |= {name for name, member in members.items() if archive.execute(query, [member]).fetchone()}
        return held

    def archive(self, files: Mapping[str, bytes], replace: bool = False) -> None:
        """Add the files of objects, all of an asset or none."""
        now, verb = int(time.time()), "REPLACE" if replace else "INSERT OR IGNORE"
        for folder, members in self._archives(files, new=True):
            (self.root / folder).mkdir(parents=True, exist_ok=True)
            rows = ((member, _FILE_MODE, now, len(files[name]), files[name]) for name, member in members.items())
            with self._transaction(folder) as archive:
                archive.executemany(f"{verb} INTO sqlar VALUES (?, ?, ?, ?, ?)", rows)

    def place_of(self, name: str) -> str:
        folders = [] if super().exists(name) else [folder for folder, _ in self._archives([name])]
        return self.address(f"{folders[0]}/{ARCHIVE}" if folders else name)

    def names(self, folder: str) -> list[str]:
        names = super().names(folder)
        for asset_folder, _ in self._archives([f"{folder}/*"] if folder.endswith("/objects") else []):
            with self._transaction(asset_folder) as archive:
                objects = archive.execute("SELECT DISTINCT substr(name, 1, instr(name, '/') - 1) FROM sqlar")
                names = sorted({*names, *(name for (name,) in objects)})
        return names

    def exists(self, name: str) -> bool:
        return super().exists(name) or bool(self._holds([name]))

    def read_all(self, names: Sequence[str]) -> list[bytes | None]:
        texts = dict(zip(names, super().read_all(names), strict=True))
        archived = self._archived(name for name, text in texts.items() if text is None)
        texts |= {name: content for name, content in archived.items() if isinstance(content, bytes)}
        return [texts[name] for name in names]

    def write_all(self, texts: Mapping[str, str]) -> None:
        """Each goes where the rest of its folder is."""
        folders = {name: name.rpartition("/")[0] for name in texts}
        held = self._holds(folders.values())
        self.archive({name: text.encode() for name, text in texts.items() if folders[name] in held}, replace=True)
        super().write_all({name: text for name, text in texts.items() if folders[name] not in held})

    def tables(self, names: Sequence[str]) -> list[TableFile]:
        found = self._archived(names)
        return [
            Archived(self.address(name), content) if isinstance(content := found.get(name), bytes) else self.root / name
            for name in names
        ]

    def cubes(self, names: Sequence[str]) -> list[Cube]:
        found = self._archived(names)
        return [files if isinstance(files := found.get(name), dict) else self.root / name for name in names]

    def local_all(self, names: Sequence[str]) -> list[Path]:
        """Whoever needs a real path gets the whole object as a folder, which it then stays."""
        folders = {"/".join(name.split("/")[:4]) for name in names if not Folder.exists(self, name)}
        for folder, files in self._archived(folders).items():
            assert isinstance(files, dict)
            self.adopt_files(files, folder)
            self._drop([folder])
        return super().local_all(names)

    def sha256(self, name: str) -> str | None:
        content = self._archived([name]).get(name)
        return super().sha256(name) if content is None else sha256_of(content)

    def _drop(self, names: Iterable[str]) -> None:
        for folder, members in self._archives(names):
            with self._transaction(folder) as archive:
                archive.execute("PRAGMA secure_delete = ON")  # the space is used again, and must not keep old tracks
                archive.executemany(f"DELETE FROM sqlar WHERE {_AT_OR_UNDER}", ([one] for one in members.values()))

    def delete(self, *names: str) -> None:
        self._drop(names)
        super().delete(*names)
