"""The settings that every source of files has."""

from typing import ClassVar, Literal

from pydantic import Field

from fish_assets.settings import Paths, Settings

MAX_HELD_BYTES, MAX_STREAMED_BYTES = 2 * 2**30, 200 * 2**30
"""The unpacked size of a table that is held in memory, and of one that is read a block at a time."""
Overlap = Literal["add", "replace"]


class Source(Settings):
    files: Paths = ()
    """Files, folders or globs, relative to the project file or in a bucket."""
    max_rejected_share: float = Field(0.1, ge=0, le=1)
    """A file with a larger share of bad rows fails a blocking check."""


class TableSource(Source):
    max_table_bytes: ClassVar[int] = MAX_HELD_BYTES

    columns: dict[str, str] = Field({})
    """The header of each column that is not recognised by name."""
    encoding: str | None = None
    """The text encoding, where it is not UTF-8, UTF-16, GB18030 or Windows-1252."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, for a file whose numbers leave it open."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """The order of day, month and year, for a file whose dates leave it open."""
