"""Where a store's files lie: in a folder, or in a bucket with a local cache. Names are relative, with slashes."""

import io
import json
import os
import shutil
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from fish_assets.cubes import Cube
from fish_assets.frames import TableFile
from fish_assets.store.formats import write_files
from fish_assets.store.hashing import file_sha256, fingerprint
from fish_assets.tables.buckets import bucket_of, reporting_bucket_errors

CACHE_VARIABLE, CACHE_SIZE_VARIABLE = "FISH_ASSETS_CACHE", "FISH_ASSETS_CACHE_GB"


def cache_folder() -> Path:
    return Path(os.environ.get(CACHE_VARIABLE) or Path.home() / ".cache" / "fish-assets")


def draft_beside(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{uuid.uuid4().hex}{path.suffix}")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which then takes the place of `path` in one step."""
    draft = draft_beside(path)
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root
        """The local folder, which also holds the locks."""

    def address(self, name: str = "") -> str:
        return str(self.root / name)

    def place_of(self, name: str) -> str:
        """The address at which a user finds it."""
        return self.address(name)

    def names(self, folder: str) -> list[str]:
        return sorted(os.listdir(path)) if (path := self.root / folder).is_dir() else []  # noqa: PTH208

    def exists(self, name: str) -> bool:
        return os.path.exists(f"{self.root}/{name}")  # noqa: PTH110

    def read_all(self, names: Sequence[str]) -> list[bytes | None]:
        def read(name: str) -> bytes | None:
            # A run reads years of records, and making a Path takes longer than reading one.
            with suppress(FileNotFoundError, NotADirectoryError), io.FileIO(f"{self.root}/{name}") as file:
                return file.readall()
            return None

        return list(map(read, names))

    def read_folder(self, folder: str) -> dict[str, bytes | None]:
        """All of its small files, in order, but for drafts."""
        names = [f"{folder}/{name}" for name in self.names(folder) if not name.startswith(".")]
        return dict(zip(names, self.read_all(names), strict=True))

    def write(self, name: str, text: str | bytes) -> None:
        with replacing(self.root / name) as draft:
            draft.write_bytes(text.encode() if isinstance(text, str) else text)

    def write_all(self, texts: Mapping[str, str]) -> None:
        for name, text in texts.items():
            self.write(name, text)

    def copy(self, source: str, target: str) -> None:
        with replacing(self.root / target) as draft:
            shutil.copyfile(self.root / source, draft)

    def adopt(self, draft: Path, name: str, last: str = "") -> None:
        """Take in a local file or folder that never changes after. A folder is complete once it has `last`."""
        try:
            draft.rename(self.root / name)
        except OSError:
            if not (self.root / name).exists():  # otherwise another run has just written the same content
                raise

    def adopt_files(self, files: Mapping[str, bytes], folder: str) -> None:
        draft = draft_beside(self.root / folder)
        try:
            write_files(files, draft)
            self.adopt(draft, folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def local_all(self, names: Sequence[str]) -> list[Path]:
        """Things that were adopted, or files of them, on this machine."""
        return [self.root / name for name in names]

    def local(self, name: str) -> Path:
        return self.local_all([name])[0]

    def tables(self, names: Sequence[str]) -> Sequence[TableFile]:
        return self.local_all(names)

    def cubes(self, names: Sequence[str]) -> Sequence[Cube]:
        return self.local_all(names)

    def sha256(self, name: str) -> str | None:
        return file_sha256(self.root / name) if self.exists(name) else None

    def delete(self, *names: str) -> None:
        for path in (self.root / name for name in names):
            if path.is_dir():  # renamed first, so that a half-deleted object never passes for a complete one
                shutil.rmtree(path.rename(draft_beside(path)))
            else:
                path.unlink(missing_ok=True)

    def is_settled(self, *names: str) -> bool:
        """Whether no step elsewhere can still be using what these replaced. Here, the store's lock sees to that."""
        return True

    def trim(self) -> None:
        """Give back local space that is only borrowed."""


class Bucket(Folder):
    """A file appears in a bucket complete or not at all. Machines share no lock, so nothing is cleared for a day."""

    GRACE_SECONDS = 86_400

    def __init__(self, url: str) -> None:
        self.url = url.rstrip("/")
        super().__init__(cache_folder() / fingerprint([os.environ.get("AWS_ENDPOINT_URL"), self.url]))
        self.bucket = bucket_of(url)

    def address(self, name: str = "") -> str:
        return f"{self.url}/{name}".rstrip("/")

    def names(self, folder: str) -> list[str]:
        with reporting_bucket_errors(self.url), suppress(FileNotFoundError):
            return sorted(path.rstrip("/").rsplit("/", 1)[1] for path in self.bucket.ls(self.address(folder)))
        return []

    def exists(self, name: str) -> bool:
        with reporting_bucket_errors(self.url):
            return self.bucket.exists(self.address(name))

    def read_all(self, names: Sequence[str]) -> list[bytes | None]:
        paths = list(map(self.address, names))
        with reporting_bucket_errors(self.url):
            found = self.bucket.cat_ranges(paths, None, None, on_error="return") if paths else []
            for error in (
                one for one in found if isinstance(one, Exception) and not isinstance(one, FileNotFoundError)
            ):
                raise error
        return [one if isinstance(one, bytes) else None for one in found]

    def read_folder(self, folder: str) -> dict[str, bytes | None]:
        """Years of records would be thousands of requests, so only those with a new ETag are fetched."""
        tags: dict[str, str] = {}
        with reporting_bucket_errors(self.url), suppress(FileNotFoundError):
            listed = self.bucket.ls(self.address(folder), detail=True)
            tags = {f"{folder}/{info['name'].rsplit('/', 1)[1]}": info["ETag"] for info in listed if "ETag" in info}
        copy, held = f"{folder}.json", dict[str, list[str]]()
        with suppress(OSError, ValueError):
            held = json.loads((self.root / copy).read_bytes())
        changed = [name for name, tag in tags.items() if held.get(name, [None])[0] != tag]
        fetched = zip(changed, self.read_all(changed), strict=True)
        held |= {name: [tags[name], (text or b"").decode(errors="replace")] for name, text in fetched}
        if changed:
            super().write(copy, json.dumps({name: held[name] for name in tags}))
        return {name: held[name][1].encode() for name in sorted(tags)}

    def write(self, name: str, text: str | bytes) -> None:
        with reporting_bucket_errors(self.url):
            self.bucket.pipe_file(self.address(name), text.encode() if isinstance(text, str) else text)

    def copy(self, source: str, target: str) -> None:
        self.bucket.put_file(self.local(source), self.address(target))

    def adopt(self, draft: Path, name: str, last: str = "") -> None:
        files = [file for file in (draft, *draft.rglob("*")) if file.is_file()]
        for some in ([file for file in files if file != draft / last], [draft / last]):
            if some:
                targets = [self.address((name / file.relative_to(draft)).as_posix()) for file in some]
                self.bucket.put(list(map(str, some)), targets)
        with suppress(OSError):  # it may be cached already
            draft.rename(self.root / name)

    def local_all(self, names: Sequence[str]) -> list[Path]:
        """What is not cached is fetched side by side."""
        drafts = {name: draft_beside(self.root / name) for name in names if not (self.root / name).exists()}
        files = {self.address(name): str(draft) for name, draft in drafts.items() if draft.suffix != ".zarr"}
        if files:
            self.bucket.get(list(files), list(files.values()))
        for name, draft in drafts.items():
            if draft.suffix == ".zarr":
                self.bucket.get(self.address(name) + "/", str(draft), recursive=True)
            with suppress(OSError):  # another step has just fetched it
                draft.rename(self.root / name)
        for path in (paths := super().local_all(names)):
            os.utime(path)
        return paths

    def sha256(self, name: str) -> str | None:
        """Of what the bucket holds now, and not of the cache."""
        if not self.exists(name):
            return None
        super().delete(name)
        return file_sha256(self.local(name))

    def delete(self, *names: str) -> None:
        if files := [file for name in names for file in self.bucket.find(self.address(name))]:
            self.bucket.rm(files)

    def is_settled(self, *names: str) -> bool:
        files = [info for name in names for info in self.bucket.find(self.address(name), detail=True).values()]
        return all(time.time() - info["LastModified"].timestamp() > self.GRACE_SECONDS for info in files)

    def trim(self) -> None:
        """Drop the least recently used files, until the cache is within its size."""
        room = float(os.environ.get(CACHE_SIZE_VARIABLE, 20)) * 2**30
        cached = [*self.root.glob("assets/*/objects/*/*"), *self.root.glob("assets/*/pieces/*")]
        for path in sorted(cached, key=lambda path: -path.stat().st_mtime):
            room -= sum(file.stat().st_size for file in (path, *path.rglob("*")))
            if room < 0:
                super().delete(path.relative_to(self.root).as_posix())
