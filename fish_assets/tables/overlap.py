"""What two tables are to each other when both speak of the same time and place.

They may hold different fishing, the same fishing twice, or different parts of its catch. The verdict is reached
on all that they share, since one slot can agree or differ by chance.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cache

import polars as pl

from fish_assets.tables.reading import Reading
from fish_assets.tables.settings import Overlap

_CORRECTED = r"rev(?:ised|ision)?|corr(?:ected|ections?)?|amended|修订|修正|更正"
_NEWER, _OLDER = rf"{_CORRECTED}|updated?|fixed|final|new", r"old|orig(?:inal)?|draft|backup|旧"
_VERSION = r"v(?:ersion ?)?(\d+)"
MIN_SHARE_COVERED = 0.5
MIN_TO_DOUBT = 3
"""A table that differs from another in this many of a vessel's sets, and agrees in none, may not be its revision."""


def _word(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{pattern})(?![a-z])", re.IGNORECASE)


class Verdict(StrEnum):
    DIFFERENT = "hold different fishing, and are added"
    PARTS = "list different catch of the same sets, whose effort counts once"
    REPEATS = "hold the same fishing, and the second stands"
    CORRECTS = "disagree on the same fishing, and the second stands"


@dataclass(frozen=True)
class Origin:
    """A table, or all the tables of one layout."""

    name: str
    file: int
    subject: str = ""
    """What its name says that it holds, such as a gear. Tables of different subjects never replace each other."""

    @property
    def edition(self) -> tuple[int, int]:
        """Sorts "log_old.csv" before "log.csv", "log_v2.csv", "log_v10.csv" and "log_corrected.csv"."""
        version = _word(_VERSION).search(self.name)
        is_newer, is_older = (bool(_word(words).search(self.name)) for words in (_NEWER, _OLDER))
        return is_newer - is_older, int(version[1]) if version else 0

    def is_edition_of(self, other: "Origin") -> bool:
        """Whether it has the other's name, but for a word that makes it a later edition."""
        marks = _word(f"{_NEWER}|{_OLDER}|{_VERSION}")
        stems = {re.sub(r"\.\w+(?=/|$)|[\W_]", "", marks.sub("", one.name)).casefold() for one in (self, other)}
        return len(stems) == 1 and self.edition > other.edition

    def revises(self, other: "Origin") -> bool:
        says_so, other_says_so = (_word(_CORRECTED).search(one.name) for one in (self, other))
        return self.is_edition_of(other) or bool(says_so and not other_says_so)


def ordered_origins(files: Sequence[pl.DataFrame], subject: Callable[[str], str] = lambda _: "") -> list[Origin]:
    """Each `table` of the files in the order listed, but later editions last."""
    tables = ((name, file) for file, rows in enumerate(files) for name in rows["table"].unique(maintain_order=True))
    return sorted((Origin(name, file, subject(name)) for name, file in tables), key=lambda origin: origin.edition)


def without_old_editions(
    rows: pl.DataFrame, origins: Sequence[Origin], occasions: Sequence[pl.Expr], reading: Reading | None = None
) -> pl.DataFrame:
    """A later edition takes the place of all a table's rows, if it has most of its days or other `occasions`."""

    def covers(later: int, earlier: int, occasion: pl.Expr) -> bool:
        new, old = (set(rows.filter(origin=one).select(occasion.hash()).to_series()) for one in (later, earlier))
        return len(old & new) >= MIN_SHARE_COVERED * len(old)

    marked = [place for place, origin in enumerate(origins) if origin.edition != (0, 0)]
    pairs = {tuple(sorted((place, other))) for place in marked for other in range(len(origins))}
    successors = {
        earlier: later
        for earlier, later in sorted(pairs)
        if origins[later].is_edition_of(origins[earlier]) and any(covers(later, earlier, one) for one in occasions)
    }
    if reading:
        for earlier, later in successors.items():
            reading.note(f"{origins[later].name} is a later edition of {origins[earlier].name}, and takes its place")
    return rows.remove(pl.col("origin").is_in(list(successors))) if successors else rows


def with_origins(files: Sequence[pl.DataFrame], origins: Sequence[Origin]) -> pl.DataFrame:
    """All rows, each with the place of its `file` and of its `origin`."""
    places: dict[int, dict[str, int]] = defaultdict(dict)
    for place, origin in enumerate(origins):
        places[origin.file][origin.name] = place
    return pl.concat(
        rows.with_columns(file=file, origin=pl.col("table").replace_strict(places[file], return_dtype=pl.Int32))
        for file, rows in enumerate(files)
    )


@dataclass(frozen=True)
class Evidence:
    """Counts over the slots that two tables share."""

    shared: int
    telling: int
    """Those with something in them. Two empty sets agree by chance."""
    agreeing: int
    same_effort: int
    same_catch: int
    lines: int
    lines_in_both: int
    identified: bool
    """Whether the slots name who fished, so that they cannot be two vessels'."""
    published: bool

    @property
    def agrees(self) -> bool:
        return 2 * self.agreeing >= self.telling > 0

    @property
    def is_complementary(self) -> bool:
        # Fish of one set can have the same length by chance.
        allowed = self.lines / 2 if self.identified else 1
        return self.lines > 0 and self.lines_in_both < allowed and 2 * self.same_effort > self.shared


def _verdict(
    found: Evidence, earlier: Origin, later: Origin, could_share: int, by_set: bool, overlap: Overlap | None
) -> Verdict | None:
    """None where the tables cannot tell."""
    same_file = earlier.file == later.file
    if found.published:
        return Verdict.CORRECTS
    if earlier.subject and later.subject and earlier.subject != later.subject:
        return Verdict.DIFFERENT
    if later.revises(earlier) and not found.is_complementary:
        return Verdict.REPEATS if found.agrees else Verdict.CORRECTS
    if found.identified:
        if found.is_complementary:
            return Verdict.PARTS
        if found.agrees or not found.telling:
            return Verdict.REPEATS
        if (not same_file and (found.agreeing or found.telling < MIN_TO_DOUBT)) or overlap == "replace":
            return Verdict.CORRECTS
        return Verdict.PARTS if overlap else None
    if found.is_complementary and 2 * found.shared >= could_share:
        return Verdict.PARTS
    if overlap:
        return Verdict.DIFFERENT if overlap == "add" else Verdict.REPEATS
    if by_set and 2 * found.shared < could_share:
        return Verdict.DIFFERENT
    if found.agrees:
        return Verdict.REPEATS
    if same_file or (by_set and 2 * max(found.same_effort, found.same_catch) < found.shared):
        return Verdict.DIFFERENT
    return None


def _evidence(earlier: pl.DataFrame, later: pl.DataFrame) -> dict[int, Evidence]:
    def common(name: str) -> pl.Expr:
        return pl.col(name).list.set_intersection(f"{name}_right").list.len()

    def fewer(name: str) -> pl.Expr:
        return pl.min_horizontal(pl.col(name, f"{name}_right").list.len())

    by_fish = (fewer("fish") > 0) & (common("kinds") > 0)
    same_effort = pl.col("effort").is_close(pl.col("effort_right"), rel_tol=1e-3)
    same_catch = (common("totals") == fewer("totals")) & ((fewer("totals") > 0) | ~pl.col("has_catch"))
    same_catch &= ~by_fish | (2 * common("fish") > fewer("fish"))
    telling = pl.col("telling") | pl.col("telling_right")
    pairs = earlier.join(later, "slot").with_columns(has_catch=pl.col("kinds", "kinds_right").list.len().pipe(_any))
    counts = pairs.group_by("origin").agg(
        shared=pl.len(),
        telling=telling.sum(),
        agreeing=(telling & same_effort & same_catch).sum(),
        same_effort=same_effort.sum(),
        same_catch=same_catch.sum(),
        lines=pl.when(by_fish).then(fewer("fish")).otherwise(fewer("kinds")).sum(),
        lines_in_both=pl.when(by_fish).then(common("fish")).otherwise(common("kinds")).sum(),
        identified=pl.col("identified").mean() > 0.5,
        published=(pl.col("published") | pl.col("published_right")).any(),
    )
    return {row.pop("origin"): Evidence(**row) for row in counts.sort("origin").to_dicts()}


def _any(lengths: pl.Expr) -> pl.Expr:
    return pl.any_horizontal(lengths > 0)


def settle(
    slots: pl.DataFrame,
    on_days: pl.DataFrame | None,
    origins: Sequence[Origin],
    overlap: Overlap | None,
    reading: Reading,
) -> pl.DataFrame:
    """`slots` with their `verdict` against a later table, and the `owner` whose effort they share.

    A slot is a time, place and whoever is named. `slots` has a row for each `origin` and contested `slot`:

    unit                  what a corrected slot may have moved within, such as its vessel's day
    effort, telling       its hooks or hours, and whether it holds anything
    kinds, totals, fish   hashes of what was caught, of that with its amount, and of single fish
    identified, published see `Evidence`

    `on_days` has the `slots` of each `origin` on each `day`, for tables that list single sets.
    """

    @cache
    def days_of(origin: int) -> dict[object, int]:
        return {} if on_days is None else dict(on_days.filter(origin=origin).select("day", "slots").iter_rows())

    slots = slots.with_columns(owner="origin", verdict=pl.lit(None, pl.String))
    standing, fallen = slots.clear(), []
    for (place,), later in sorted(slots.partition_by("origin", as_dict=True).items()):
        for before, found in _evidence(standing, later).items():
            first, second = days_of(before), days_of(place)
            could_share = sum(min(first[day], second[day]) for day in first.keys() & second.keys())
            verdict = _verdict(found, origins[before], origins[place], could_share, could_share > 0, overlap)
            pair = f"{origins[before].name} and {origins[place].name}"
            if verdict is None:
                raise reading.ask_for(
                    'overlap = "add" if they hold different fishing, or "replace" if the second is a revision,',
                    f"{pair} give different figures for the same time and place ({found.shared:,} in all)",
                )
            if verdict != Verdict.DIFFERENT and not found.published:
                reading.note(f"{pair} {verdict} ({found.shared:,} shared)")
            if verdict == Verdict.PARTS:
                owners = standing.filter(origin=before).select("slot", "owner")
                later = later.update(owners, on="slot")
            elif verdict != Verdict.DIFFERENT:
                gone = (pl.col("origin") == before) & _covered_by(later, standing.filter(origin=before))
                fallen.append(standing.filter(gone).with_columns(verdict=pl.lit(verdict.name)))
                standing = standing.remove(gone)
        standing = pl.concat([standing, later])
    return pl.concat([standing, *fallen]).select("origin", "slot", "owner", "verdict")


def _covered_by(later: pl.DataFrame, earlier: pl.DataFrame) -> pl.Expr:
    """The same slot, or a unit that `later` has with as many slots: a set whose position or hour was corrected."""
    counts = earlier.group_by("unit").len().join(later.group_by("unit").len(), "unit")
    covered = counts.filter(pl.col("len_right") >= pl.col("len"))["unit"]
    return pl.col("slot").is_in(later["slot"].implode()) | pl.col("unit").is_in(covered.implode())
