"""What every format gives."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from fish_assets.errors import UserError
from fish_assets.tables.reading import ROW

HEADER_SEARCH_ROWS = 50
BATCH_ROWS = 2**19
MAX_COLUMNS = 20_000
OVERFLOW = "overflow"
_NUMBER = re.compile(r"\s*-?\d+([.,]\d+)?\s*")

Recogniser = Callable[[str], bool]


@dataclass(frozen=True)
class Sheet:
    """`batches(wanted)` gives ROW, and the columns at the wanted places, named by their place.

    A row with more cells than headers cannot be trusted, and comes with a true OVERFLOW column.
    """

    name: str
    headers: list[str]
    batches: Callable[[list[int]], Iterator[pl.DataFrame]]
    delimiter: str | None = None
    is_small: bool = False
    """Whether it is held in memory, and so can be read after the next sheet is taken."""
    title: str = ""
    """Of a workbook's sheet, a map's layer or a JSON list. It ends the `name` where a file has several."""

    @property
    def file_name(self) -> str:
        return self.name.removesuffix(f"/{self.title}").rsplit("/", 1)[-1]

    def __post_init__(self) -> None:
        if len(self.headers) > MAX_COLUMNS:
            raise UserError(f"{self.name} has {len(self.headers):,} columns, and the limit is {MAX_COLUMNS:,}.")


def header_fit(cells: Sequence[str | None], knows: Recogniser) -> tuple[int, int]:
    """A row of data may hold a known word too, but it is more likely to hold a number."""
    named = [cell for cell in cells if cell]
    known = len(set(filter(knows, named))) - any(_NUMBER.fullmatch(cell) for cell in named)
    return max(known, 0), len(named)


def sheet_of(name: str, cells: pl.DataFrame, title: str = "") -> Sheet:
    """A table that a library has read into memory. Its rows count from 1."""
    by_place = cells.select(pl.nth(place).alias(str(place)) for place in range(cells.width)).with_row_index(ROW, 1)
    return Sheet(name, cells.columns, lambda wanted: iter([by_place.select(ROW, *map(str, wanted))]), title=title)
