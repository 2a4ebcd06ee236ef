"""The settings that every source of files has."""

from fractions import Fraction
from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, Field

from fish_assets.settings import Paths, Settings

MAX_HELD_BYTES, MAX_STREAMED_BYTES = 2 * 2**30, 200 * 2**30
"""The unpacked size of a table that is held in memory, and of one that is read a block at a time."""
Overlap = Literal["add", "replace"]


def _factor(value: object) -> float:
    try:
        return float(Fraction(str(value).replace(" ", "")))
    except (ValueError, ZeroDivisionError):
        raise ValueError(f"'{value}' is not a number such as 0.1, or a fraction such as \"1/600000\"") from None


def _texts(value: object) -> list[str]:
    return [str(one) for one in (value if isinstance(value, list | tuple) else [value])]


Factor = Annotated[float, BeforeValidator(_factor)]
Texts = Annotated[tuple[str, ...], BeforeValidator(_texts)]


class Source(Settings):
    files: Paths = ()
    """Files, folders or globs, relative to the project file or in a bucket."""
    max_rejected_share: float = Field(0.1, ge=0, le=1)
    """A file with a larger share of bad rows fails a blocking check."""


class TableSource(Source):
    max_table_bytes: ClassVar[int] = MAX_HELD_BYTES

    columns: dict[str, str] = Field({})
    """The header of each column that is not recognised by name, or its place, as in "#3"."""
    constants: dict[str, Annotated[str, BeforeValidator(str)]] = Field({})
    """The value of each column that a file lacks. "{file}" is the file's name."""
    scale: dict[str, Factor] = Field({})
    """What to multiply a column by, in place of the unit that it seems to have."""
    missing: Texts = ()
    """Marks that stand for no value, such as -9."""
    ignore: Texts = ()
    """The headers of columns that are not what they seem."""
    time_format: str | None = None
    """How times are written, in strptime's codes, where they are not recognised."""
    encoding: str | None = None
    """The text encoding, where it is not UTF-8, UTF-16, GB18030 or Windows-1252."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, for a file whose numbers leave it open."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """The order of day, month and year, for a file whose dates leave it open."""
