import hashlib

import numpy as np
import polars as pl

from fish_assets.frames import factorize
from fish_assets.store.hashing import content_hash, fingerprint, part_digests, row_digest, row_hashes, table_hashes


def long_track():
    random = np.random.default_rng(0)
    ids = pl.Series(["b", None, "a", "船"]).gather(random.integers(0, 4, 700).repeat(100))
    return pl.DataFrame({"id": ids.cast(pl.Categorical), "n": pl.Series([-1, None, 7]).gather(np.arange(70_000) % 3)})


def test_a_rows_hash_is_splitmix64_of_its_values_wherever_the_row_lies():
    def by_hand(text, number):
        name = 0 if text is None else int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little")
        state = 1
        for value in (name, 2**63 if number is None else number):
            state = (state * 1_000_003 + value) % 2**64
            state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
            state = (state ^ state >> 27) * 0x94D049BB133111EB % 2**64
            state ^= state >> 31
        return state

    table = long_track()
    assert row_hashes(table).tolist() == [by_hand(*row) for row in table.iter_rows()]


def test_a_long_column_of_runs_is_numbered_in_alphabetical_order():
    ids = long_track()["id"]
    names, places = factorize(ids)
    assert names.to_list() == ["a", "b", "船"]
    assert places.tolist() == [{None: -1, "a": 0, "b": 1, "船": 2}[name] for name in ids]


def test_the_digests_of_parts_are_those_of_their_rows():
    table = long_track().drop_nulls("id")
    assert part_digests(table["id"], table) == {name: row_digest(table.filter(id=name)) for name in ("a", "b", "船")}


def test_a_column_of_arrays_is_hashed_by_row_and_by_place():
    tables = [[[1, 2], [3, 4]], [[2, 1], [3, 4]], [[1, 4], [3, 2]], [[3, 4], [1, 2]]]
    *different, reordered = (content_hash(pl.DataFrame({"hours": np.array(rows, np.float32)})) for rows in tables)
    assert len(set(different)) == 3 and reordered == different[0]


def test_tables_that_are_hashed_together_get_the_hashes_that_they_have_alone():
    track = long_track()
    tables = [track[:300], track.clear(), track.select("n"), track[300:301], track.drop_nulls(), track.clear()]
    assert table_hashes(tables) == [fingerprint([one.columns, one.height, row_digest(one)]) for one in tables]


def test_a_short_column_names_only_the_categories_that_it_uses():
    names, places = factorize(pl.Series(["z", "b", "a", "b"], dtype=pl.Categorical)[1:])
    assert (names.to_list(), places.tolist()) == (["a", "b"], [1, 0, 1])
