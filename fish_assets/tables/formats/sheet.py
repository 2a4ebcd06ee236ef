"""What every format gives."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from fish_assets.errors import UserError

HEADER_SEARCH_ROWS = 50
BATCH_ROWS = 2**19
MAX_COLUMNS = 20_000
OVERFLOW = "overflow"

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

    def __post_init__(self) -> None:
        if len(self.headers) > MAX_COLUMNS:
            raise UserError(f"{self.name} has {len(self.headers):,} columns, and the limit is {MAX_COLUMNS:,}.")


def header_fit(cells: Sequence[str | None], knows: Recogniser) -> tuple[int, int]:
    named = [cell for cell in cells if cell]
    return sum(map(knows, named)), len(named)
