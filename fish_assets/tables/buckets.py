"""S3-compatible buckets. Their address and keys come from the usual AWS_* variables, and are never part of a URL."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import fsspec

from fish_assets.errors import UserError
from fish_assets.settings import is_url
from fish_assets.tables.files import is_data


def bucket_of(url: str) -> Any:
    if "@" in url.split("/")[2] or "?" in url.split("/")[2]:
        raise UserError("A bucket's keys go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and not in its URL.")
    try:
        # Other machines write to it too, so no listing can be kept.
        return fsspec.filesystem("s3", use_listings_cache=False)
    except ImportError:
        raise UserError('A bucket needs the cluster extra. In the clone: pip install ".[cluster]".') from None


@contextmanager
def reporting_bucket_errors(url: str) -> Iterator[None]:
    from botocore.exceptions import BotoCoreError

    try:
        yield
    except (BotoCoreError, OSError) as error:
        reason = f"{url} cannot be used ({type(error).__name__})."
        raise UserError(f"{reason} Check the bucket, AWS_ENDPOINT_URL and the keys in the environment.") from None


def list_urls(pattern: str, suffixes: tuple[str, ...]) -> dict[str, dict[str, Any]]:
    """The files that a URL, a prefix or a glob names, each with its size and ETag."""
    bucket = bucket_of(pattern)
    with reporting_bucket_errors(pattern):
        matches = bucket.glob(pattern, detail=True)
        found = {path: info for path, info in matches.items() if info["type"] == "file"}
        for folder in matches.keys() - found.keys():
            inside = bucket.find(folder, detail=True).items()
            found |= {path: info for path, info in inside if is_data(path, (*suffixes, ".zip"))}
    if not found:
        raise UserError(f"No input file matches {pattern}.")
    return {f"s3://{path}": found[path] for path in sorted(found)}


def url_exists(url: str) -> bool:
    return bucket_of(url).exists(url)


def url_sha256(url: str) -> str | None:
    """None if there is no such file."""
    if not (bucket := bucket_of(url)).exists(url):
        return None
    with bucket.open(url, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@contextmanager
def on_this_machine(files: Sequence[str]) -> Iterator[list[Path]]:
    """The files as paths. One in a bucket is fetched for as long as it is read."""
    with TemporaryDirectory() as scratch:
        paths = []
        for place, file in enumerate(files):
            paths.append(Path(scratch, str(place), *file.split("/")[2:][-3:]) if is_url(file) else Path(file))
            if is_url(file):
                paths[-1].parent.mkdir(parents=True)
                bucket_of(file).get_file(file, str(paths[-1]))
        yield paths
