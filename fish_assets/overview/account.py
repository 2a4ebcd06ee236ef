"""The account of a run: how much of each source's rows, hooks, fixes, hours or fish reached the results, and where
the rest went. It is made from the records' measures, and names no file and no vessel."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from fish_assets.catch.assets import catch_sets, catch_units, raw_catch
from fish_assets.effort.assets.rasters import effort_cells, effort_maps
from fish_assets.engine.asset import Asset
from fish_assets.engine.scope import Scope
from fish_assets.frames import read_table
from fish_assets.grounds.assets.samples import cpue, cpue_terciles
from fish_assets.habitat.assets import habitat_samples
from fish_assets.overview.inputs import describe_inputs
from fish_assets.tracks.assets import clean_tracks, track_files
from fish_assets.weight.assets.fish import fish_files, raw_fish, undated_fish
from fish_assets.weight.assets.results import weight_results
from fish_assets.words import later

READ, USED = "read", "reached the results"
_NOT_MADE = later("are before the start, or not run yet")


class Entry(NamedTuple):
    source: str
    unit: str
    read: float
    went: dict[str, float]
    """Where the rest went."""

    @property
    def used(self) -> float:
        return self.read - sum(self.went.values())

    @property
    def outcome(self) -> str:
        return "were taken" if self.unit in ("rows", "values") else USED

    def __str__(self) -> str:
        rest = "".join(f"\n    {amount:,.0f} {where}" for where, amount in self.went.items())
        return f"  {self.source}: {self.used:,.0f} of {self.read:,.0f} {self.unit} {self.outcome}{rest}"


def _total(scope: Scope, asset: Asset, measure: str) -> float:
    return sum(scope.measures(asset, measure).values())


def _chain(source: str, unit: str, read: float, left: dict[str, float]) -> Entry:
    """From what is `left` after each step, named by what that step takes away."""
    went, before = {}, read
    for where, amount in left.items():
        went[where], before = before - min(amount, before), min(amount, before)
    return Entry(source, unit, read, went)


def _effort_of_catch(scope: Scope) -> Entry:
    left = {
        later("are the same sets in another table"): _total(scope, catch_sets, "effort_once"),
        later("have a stray date"): _total(scope, catch_sets, "effort_dated"),
        later("are in an unfinished month"): _total(scope, catch_sets, "effort"),
        _NOT_MADE: _total(scope, raw_catch, "effort"),
    }
    if cpue.when(scope.project):
        left[later("are outside the box")] = _total(scope, cpue, "effort")
        left[later("are in cells whose catch is not known")] = _total(scope, cpue, "effort_with_a_rate")
        left[later("are in cells without a class")] = _total(scope, cpue_terciles, "effort")
    else:
        left[later("are outside the box")] = _total(scope, habitat_samples, "effort")
    unit = next(
        (read_table(scope.store.file(one))["effort"][0] for one in scope.records(catch_units).values()), "effort"
    )
    return _chain("catch", unit, _total(scope, catch_sets, "effort_read"), left)


def _fixes(scope: Scope) -> Entry:
    taken = _total(scope, track_files, "accepted_rows")
    words = {
        "duplicate": later("are duplicates"),
        "second_id": later("are of a boat's second id"),
        "conflict": later("are conflicts"),
        "jump": later("are jumps"),
        "other_ship": later("are of ships, buoys or stations that do not fish"),
    }
    went = {_NOT_MADE: max(taken - _total(scope, clean_tracks, "fixes_in"), 0)}
    went |= {word: _total(scope, clean_tracks, rule) for rule, word in words.items()}
    return Entry("tracks", "fixes", taken, went)


def _hours(scope: Scope) -> Entry:
    """Gears of too few boats are left out, or their hours could be had by subtraction."""
    hours, replaced = _total(scope, effort_maps, "hours"), _total(scope, effort_cells, "replaced_hours")
    left = {
        later("are the same fishing in another file"): hours,
        later("are outside the box"): _total(scope, effort_maps, "hours_in_box"),
        later("are hidden, in cells with too few boats"): _total(scope, effort_maps, "hours_shown"),
    }
    source = later("effort, without gears of too few boats") if _total(scope, effort_maps, "hidden_gears") else "effort"
    return _chain(source, "fishing hours", hours + replaced, left)


def _fish(scope: Scope) -> Entry:
    taken = _total(scope, fish_files, "accepted_rows")
    copies = sum(_total(scope, asset, "copied_fish") for asset in (raw_fish, undated_fish))
    once = sum(_total(scope, asset, "rows") for asset in (raw_fish, undated_fish))
    left = {
        later("are copies of a sample in another file"): taken - copies,
        later("are not run yet"): once,
        later("have an impossible size or weight"): once - _total(scope, weight_results, "implausible_fish"),
        later("lack a measurement that the model needs"): _total(scope, weight_results, "fish_in_pens"),
    }
    return _chain(later("fish measurements"), "fish", taken, left)


def _entries(scope: Scope) -> Iterator[Entry]:
    for row in describe_inputs(scope):
        went = {later("were set aside as bad"): row["rejected"], later("hold nothing new"): row["skipped"]}
        yield Entry(row["title"], row["unit"], row["accepted"] + sum(went.values()), went)
    for end, entry in (
        (catch_sets, _effort_of_catch),
        (clean_tracks, _fixes),
        (effort_maps, _hours),
        (weight_results, _fish),
    ):
        if any(scope.is_usable(end, record) for record in scope.records(end).values()):
            yield entry(scope)


def account(scope: Scope) -> list[Entry]:
    entries = (
        entry._replace(
            read=round(entry.read), went={where: round(lost) for where, lost in entry.went.items() if round(lost)}
        )
        for entry in _entries(scope)
    )
    return sorted(entries, key=lambda entry: entry.source)


def as_table(entries: list[Entry]) -> pl.DataFrame:
    rows = [
        (entry.source, entry.unit, *line)
        for entry in entries
        for line in ((READ, entry.read), *entry.went.items(), (entry.outcome, entry.used))
    ]
    return pl.DataFrame(
        rows, {"source": pl.String, "unit": pl.String, "what": pl.String, "amount": pl.Int64}, orient="row"
    )
