import polars as pl

from fish_assets.periods import shift
from fish_assets.tracks.aliases import as_one, companions, find_aliases, names_on
from fish_assets.tracks.cleaning import merge_duplicates
from fish_assets.voyages.coverage import with_fleet_losses
from tests.helpers import OPEN_SEA, fixes, sail

SOUTH, EAST = sail((0, OPEN_SEA), (12, (22.8, 118.5))), sail((0, OPEN_SEA), (12, (23.5, 119.7)))


def aliases_of(*days):
    found = []
    for place, boats in enumerate(days):
        tracks = merge_duplicates(pl.concat(fixes(rows, name) for name, rows in boats.items()))
        found.append(companions(tracks).with_columns(date=pl.lit(shift("2021-03-01", place))))
    return find_aliases(pl.concat(found))


def test_three_ids_of_one_boat_go_by_the_one_with_most_fixes():
    aliases = aliases_of({"a": SOUTH[::6], "b": SOUTH, "c": SOUTH[1::3], "d": EAST})
    assert names_on(aliases, "2021-03-01") == {"a": "b", "c": "b"}


def test_boats_that_lie_side_by_side_or_meet_on_one_day_of_three_are_two():
    moored = sail((0, OPEN_SEA), (12, OPEN_SEA))
    assert aliases_of({"a": moored, "b": moored}).is_empty()
    assert aliases_of({"a": SOUTH, "b": SOUTH}, *[{"a": SOUTH, "b": EAST}] * 2).is_empty()


def test_a_transponder_that_moves_to_another_boat_is_a_boat_again():
    aliases = aliases_of(*[{"a": SOUTH, "b": SOUTH}] * 2, {"a": SOUTH, "b": EAST})
    assert [names_on(aliases, day) for day in ("2021-03-02", "2021-03-03")] == [{"b": "a"}, {}]


def test_a_second_id_fills_the_first_ones_silence():
    both = merge_duplicates(pl.concat([fixes(SOUTH[:13], "ais"), fixes(SOUTH[::6], "vms")]))
    joined, doubles = as_one(both, {"vms": "ais"})
    assert (joined.height, doubles.height, set(joined["vessel_id"])) == (13 + 10, 3, {"ais"})


def test_a_smaller_fleet_becomes_the_usual_one_after_four_weeks():
    vessels = [20] * 5 + [0] + [2] * 30
    days = pl.DataFrame({"date": [shift("2021-03-01", place) for place in range(36)], "vessels": vessels})
    coverage = with_fleet_losses(days.with_columns(coverage=pl.col("vessels").sign() * 1.0))["coverage"].to_list()
    assert coverage == [1] * 5 + [0] + [0.1] * 28 + [1] * 2
