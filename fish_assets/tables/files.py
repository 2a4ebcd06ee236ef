"""From a project's paths to files, and from a file to the streams packed in it."""

import csv
import glob
import lzma
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO

import fsspec
from fastexcel import FastExcelError
from fsspec.utils import infer_compression
from pyarrow import ArrowInvalid

from fish_assets.errors import UserError
from fish_assets.tables.downloads import DOWNLOADS
from fish_assets.tables.settings import MAX_STREAMED_BYTES

if sys.version_info >= (3, 14):
    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError

MAX_UNPACKED_BYTES = 20 * 2**30
_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    ZstdError,
    EOFError,
    OSError,
    ArrowInvalid,
    FastExcelError,
    csv.Error,
)


@dataclass(frozen=True)
class Member:
    """A file's contents, unpacked. `suffix` is that of the contents: ".csv" for catch.csv.gz."""

    name: str
    suffix: str
    open: Callable[[], AbstractContextManager[IO[bytes]]]
    address: str = ""
    """Where GDAL finds it."""


def content_suffix(name: str) -> str:
    path = PurePosixPath(name.lower())
    return path.with_suffix("").suffix if infer_compression(path.name) not in (None, "zip") else path.suffix


def is_data(name: str, suffixes: tuple[str, ...]) -> bool:
    # Editors' lock files, macOS resource forks and read-me files sit beside real data.
    clutter = PurePosixPath(name.lower()).name.startswith((".", "~$", "readme"))
    return not clutter and content_suffix(name) in suffixes


def _is_unfinished(name: str) -> bool:
    return "~$" in name or name.lower().endswith((".part", ".partial", ".filepart", ".crdownload", ".tmp"))


def is_zarr(path: Path) -> bool:
    return path.is_dir() and any((path / marker).exists() for marker in ("zarr.json", ".zgroup"))


def parts_of(path: Path) -> list[Path]:
    """The files that hold its data: a Zarr store's, a shapefile's, or just itself."""
    if path.is_dir():
        return sorted(file for file in path.rglob("*") if file.is_file())
    if path.suffix.lower() != ".shp":
        return [path]
    beside = (path.with_suffix(end) for suffix in (".dbf", ".prj", ".cpg") for end in (suffix, suffix.upper()))
    return [path, *filter(Path.exists, beside)]


def _files_under(path: Path, suffixes: tuple[str, ...]) -> Iterator[Path]:
    if not path.is_dir() or is_zarr(path):
        yield path
        return
    for child in sorted(path.iterdir()):
        if is_data(child.name, (*suffixes, ".zip")) or (not child.name.startswith(".") and child.is_dir()):
            yield from _files_under(child, suffixes)


def find_files(patterns: Iterable[Path | str], suffixes: tuple[str, ...]) -> list[Path]:
    """The files that the patterns name, each once, in the order listed and then by name."""
    found: list[Path] = []
    for pattern in map(Path, patterns):
        # A project's own folder may have brackets in its name, so only the part that does not exist is a glob.
        root = next(path for path in (pattern, *pattern.parents) if path.exists())
        rest = glob.iglob(str(pattern.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
        matches = [root] if root == pattern else sorted(root / name for name in rest if not _is_unfinished(name))
        files = [file for match in matches for file in _files_under(match, suffixes)]
        if not files:
            hint = (
                "Run `fish-assets fetch`."
                if pattern.parent.name == DOWNLOADS
                else "Paths are relative to the project file."
            )
            raise UserError(f"No input file matches {pattern}. {hint}")
        found += files
    return list(dict.fromkeys(found))


def given_files(given: Path | str | Sequence[Path | str], suffixes: tuple[str, ...]) -> list[Path]:
    """The files, folders or globs of a command or a call."""
    files = []
    for pattern in [given] if isinstance(given, str | Path) else given:
        try:
            files += find_files([Path(pattern).absolute()], suffixes)
        except UserError:
            raise UserError(f"There is no file {pattern}.") from None
    return list(dict.fromkeys(files))


@contextmanager
def reporting_damage(name: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise UserError(f"{name} cannot be read; it may be damaged or half copied ({str(error)[:200]}).") from None


def refuse_past(limit: int, size: int, name: str) -> None:
    if size > limit:
        raise UserError(f"{name} holds more than {limit / 2**30:g} GiB of data, which is the limit. Split it.")


def members(
    path: Path, suffixes: tuple[str, ...], limit: int = MAX_STREAMED_BYTES, required: bool = True
) -> Iterator[Member]:
    """Each data file in a zip, or else the file itself. A member can be opened until the next is taken."""
    if path.suffix.lower() != ".zip":
        local, compression = fsspec.filesystem("file"), infer_compression(path.name.lower())
        opener = partial(fsspec.core.OpenFile, local, str(path), "rb", compression)
        with reporting_damage(path.name):
            refuse_past(limit, path.stat().st_size, path.name)
            # These state no unpacked size. What is read as a stream is not worth unpacking twice to find it.
            if compression and limit < MAX_STREAMED_BYTES:
                with opener() as stream:
                    blocks = islice(iter(partial(stream.read, 2**22), b""), limit // 2**22 + 1)
                    refuse_past(limit, sum(map(len, blocks)), path.name)
        yield Member(path.name, content_suffix(path.name), opener, str(path))
        return
    with reporting_damage(path.name), zipfile.ZipFile(path) as archive:
        packed = [info for info in archive.infolist() if is_data(info.filename, suffixes)]
        if required and not packed:
            raise UserError(f"{path.name} holds no {', '.join(suffixes)} file.")
        if any(info.flag_bits & 1 for info in packed):
            raise UserError(f"{path.name} is protected by a password. Unpack it first.")
        if any(info.compress_type not in _ZIP_METHODS for info in packed):
            raise UserError(f"{path.name} is packed by a method such as Windows' Deflate64. Unpack it first.")
        refuse_past(MAX_STREAMED_BYTES, sum(info.file_size for info in packed), path.name)
        for info in packed:
            refuse_past(limit, info.file_size, name := f"{path.name}/{info.filename}")
            yield Member(name, content_suffix(name), partial(archive.open, info), f"/vsizip/{{{path}}}/{info.filename}")


@contextmanager
def unpacked(member: Member) -> Iterator[Path]:
    """A temporary copy, for a library that needs a file of its own."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / f"unpacked{member.suffix}"
        with reporting_damage(member.name), member.open() as packed, copy.open("wb") as stream:
            while block := packed.read(2**22):
                stream.write(block)
                refuse_past(MAX_UNPACKED_BYTES, stream.tell(), member.name)
        yield copy
