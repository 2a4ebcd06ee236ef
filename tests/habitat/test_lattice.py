import concepts
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fish_assets.errors import UserError
from fish_assets.habitat import lattice
from fish_assets.habitat.context import Context, read_cxt
from fish_assets.habitat.lattice import build_lattice
from tests.helpers import write


def as_sets(found):
    intents = [frozenset(np.flatnonzero(row).tolist()) for row in found.intents]
    return dict(zip(intents, found.sizes.tolist(), strict=True)), {
        (intents[up], intents[down]) for up, down in found.edges
    }


@given(st.integers(0, 999), st.sampled_from([(1, 1), (9, 7), (14, 10), (70, 5), (6, 70), (64, 4)]), st.floats(0, 1))
def test_concepts_and_edges_equal_the_concepts_package_in_any_order_and_above_any_support(seed, shape, density):
    random = np.random.default_rng(seed)
    incidence = random.random(shape) < density
    theirs = concepts.Context(
        [f"o{row}" for row in range(shape[0])], map(str, range(shape[1])), incidence.tolist()
    ).lattice
    intent = {concept: frozenset(map(int, concept.intent)) for concept in theirs}
    for support in (0, 0.3):
        kept = [concept for concept in theirs if len(concept.extent) >= support * shape[0]]
        edges = {(intent[upper], intent[lower]) for lower in kept for upper in lower.upper_neighbors}
        ours, shuffled = (build_lattice(rows, support) for rows in (incidence, random.permutation(incidence)))
        assert as_sets(ours) == ({intent[concept]: len(concept.extent) for concept in kept}, edges)
        assert len(ours.edges) == len(edges) and np.array_equal(ours.edges, shuffled.edges)
        assert np.array_equal(ours.intents, shuffled.intents)


def test_many_objects_give_the_same_lattice_an_attribute_at_a_time(monkeypatch):
    incidence = np.random.default_rng(0).random((300, 12)) < 0.3
    by_object = as_sets(build_lattice(incidence))
    monkeypatch.setattr(lattice, "MANY_OBJECTS", 0)
    assert as_sets(build_lattice(incidence)) == by_object


@pytest.mark.parametrize(("name", "count"), [("livingbeings_en", 19), ("bob-ross", 3463), ("mushroom", 238_710)])
def test_known_counts(shared, name, count):
    assert len(build_lattice(read_cxt(shared / f"data/contexts/{name}.cxt").incidence).sizes) == count


def test_too_large_a_lattice_is_refused_and_a_higher_support_mends_that():
    every_subset = ~np.eye(40, dtype=bool)
    with pytest.raises(UserError, match=r"over 500,000 concepts\. Raise min_support"):
        build_lattice(every_subset)
    assert len(build_lattice(every_subset, 0.95).sizes) == 1 + 40 + 780


def test_cxt_files_round_trip_with_the_concepts_package_and_as_windows_saves_them(tmp_path):
    text = Context(["鱼", "7"], ["warm", "deep sea", "1"], np.array([[1, 0, 1], [0, 0, 1]], bool)).as_cxt()
    assert concepts.load_cxt(write(tmp_path / "a.cxt", text), "utf-8").bools == [
        (True, False, True),
        (False, False, True),
    ]
    for variant in (text, "\ufeff" + text.replace("\n", "\r\n").replace("X", "x"), text.replace("B\n\n", "B\n")):
        assert read_cxt(write(tmp_path / "b.cxt", variant)).as_cxt() == text
    for broken, cause in (
        (text[:-4], "counts call for 7"),
        (text.replace("..X", ".1X"), "row of '7'"),
        ("a,b", "not a .cxt"),
    ):
        with pytest.raises(UserError, match=cause):
            read_cxt(write(tmp_path / "c.cxt", broken))
