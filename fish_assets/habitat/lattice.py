"""The concept lattice and its cover relation, built incrementally after Godin, Missaoui and Alaoui (1995)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from fish_assets.errors import UserError
from fish_assets.habitat.context import Context
from fish_assets.kernels import inner, kernel

MAX_CONCEPTS, MAX_BYTES = 500_000, 2**30
MANY_OBJECTS = 2000
AND = " & "


@dataclass(frozen=True)
class Lattice:
    """Concepts come largest first, so the top is number 0, whatever the order of the objects."""

    intents: np.ndarray
    """Concept x attribute."""
    sizes: np.ndarray
    """The objects in each extent."""
    edges: np.ndarray
    """Pairs of a concept and one directly below it."""

    def table(self, context: Context) -> pl.DataFrame:
        names = (
            pl.when(pl.Series(has)).then(pl.lit(name))
            for name, has in zip(context.attributes, self.intents.T, strict=True)
        )
        table = pl.DataFrame({"concept": np.arange(len(self.sizes)), "records": self.sizes})
        return table.with_columns(
            intent=pl.concat_str(pl.lit(None, pl.String), *names, separator=AND, ignore_nulls=True)
        )

    @classmethod
    def from_tables(cls, concepts: pl.DataFrame, edges: pl.DataFrame, attributes: Sequence[str]) -> Self:
        intents = concepts["intent"].str.split(AND)
        flags = np.column_stack([intents.list.contains(attribute) for attribute in attributes])
        return cls(flags, concepts["records"].to_numpy(), edges.to_numpy())


@inner
def _within(sets: np.ndarray, small: int, large: int) -> bool:
    for word in range(sets.shape[1]):  # noqa: SIM110
        if sets[small, word] & ~sets[large, word]:
            return False
    return True


@inner
def _has_members(sets: np.ndarray, concept: int, least: int) -> bool:
    for word in range(sets.shape[1]):
        bits = sets[concept, word]
        while bits and least:
            bits, least = bits & (bits - np.uint64(1)), least - 1
        if not least:
            break
    return not least


@kernel
def _insert_rows(
    rows: np.ndarray, weights: np.ndarray, full: np.ndarray, least: int, limit: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every intersection of rows with at least `least` members, the weight of the rows that hold it, and its covers.

    For each new row, every known set is of one of Godin's three kinds. It is modified if the row holds it, a
    generator if its intersection with the row is new, and otherwise old. Sets are visited after their subsets, so
    an intersection that is not new is that of a direct subset. It stops as soon as there are over `limit`.
    """
    sets, weight = np.empty((limit + 1, len(full)), np.uint64), np.zeros(limit + 1, np.int64)
    image, next_order = np.empty(limit + 1, np.int32), np.empty(limit + 1, np.int32)
    order = np.zeros(limit + 1, np.int32)
    # The direct subsets of a set are links[first : first + degree].
    first, degree, links = np.zeros(limit + 1, np.int64), np.zeros(limit + 1, np.int32), np.empty(1024, np.int32)
    sets[0], count, used = full, 1, 0
    for row in range(len(rows)):
        placed = 0
        for concept in order[:count]:
            if count > limit:
                return sets, weight, np.empty((0, 2), np.int32)
            for word in range(len(full)):
                sets[count, word] = sets[concept, word] & rows[row, word]
            found, start, end = -1, first[concept], first[concept] + degree[concept]
            if _within(sets, concept, count):
                found = concept
                weight[concept] += weights[row]
            else:
                for link in range(start, end):
                    if image[links[link]] >= 0 and _within(sets, count, image[links[link]]):
                        found = image[links[link]]
                        break
            if found < 0 and _has_members(sets, count, least):
                found, count = count, count + 1
                weight[found], next_order[placed], placed = weight[concept] + weights[row], found, placed + 1
                while used + 2 * degree[concept] + 1 > len(links):
                    links = np.concatenate((links, links))
                first[found] = used
                for link in range(start, end):  # under the new set go the largest of its subsets' images
                    below = image[links[link]]
                    largest = below >= 0
                    for other in range(start, end):
                        rival = image[links[other]]
                        if largest and rival >= 0 and (other < link if rival == below else _within(sets, below, rival)):
                            largest = False
                    if largest:
                        links[used], used = below, used + 1
                degree[found], first[concept] = used - first[found], used
                for link in range(start, end):  # and it takes the place of the generator's modified subsets
                    if image[links[link]] != links[link]:
                        links[used], used = links[link], used + 1
                links[used], used = found, used + 1
                degree[concept] = used - first[concept]
            image[concept], next_order[placed], placed = found, concept, placed + 1
        order, next_order = next_order, order
    covers, used = np.empty((degree.sum(), 2), np.int32), 0
    for concept in range(count):
        for link in range(first[concept], first[concept] + degree[concept]):
            covers[used, 0], covers[used, 1], used = links[link], concept, used + 1
    return sets[:count], weight[:count], covers


@kernel
def _held_by(sets: np.ndarray, rows: np.ndarray) -> np.ndarray:
    held = np.ones((len(sets), len(rows)), np.bool_)
    for concept in range(len(sets)):
        for row in range(len(rows)):
            for word in range(sets.shape[1]):
                if sets[concept, word] & ~rows[row, word]:
                    held[concept, row] = False
                    break
    return held


def _packed(flags: np.ndarray) -> np.ndarray:
    padded = np.pad(flags, ((0, 0), (0, 64 - flags.shape[1] % 64)))
    return np.ascontiguousarray(np.packbits(padded, axis=1)).view(np.uint64)


def build_lattice(incidence: np.ndarray, min_support: float = 0, max_concepts: int = MAX_CONCEPTS) -> Lattice:
    """The full lattice, an object at a time. With `min_support`, only the concepts with that share of the objects.

    Those are found by the same steps an attribute at a time, since an extent then only shrinks. So is the lattice
    of very many different objects, since each step visits every concept.
    """
    least = int(np.ceil(min_support * len(incidence) - 1e-9))
    by_attribute = least or len(np.unique(_packed(incidence), axis=0)) > max(MANY_OBJECTS, incidence.shape[1])
    table = incidence.T if by_attribute else incidence
    rows, weights = np.unique(_packed(table), axis=0, return_counts=True)
    full = _packed(np.ones((1, table.shape[1]), bool))[0]
    limit = min(max_concepts, MAX_BYTES // max(full.nbytes, incidence.shape[1]))
    sets, sizes, edges = _insert_rows(rows, weights, full, least, limit)
    if len(sets) > limit:
        raise UserError(f"The lattice has over {limit:,} concepts. Raise min_support, which is {min_support:g}.")
    if by_attribute:
        intents = _held_by(sets, _packed(table))
        sizes, edges = np.bitwise_count(sets).sum(axis=1, dtype=np.int64), edges[:, ::-1]
    else:
        intents = np.unpackbits(sets.view(np.uint8), axis=1, count=table.shape[1]).view(bool)
    order = np.lexsort([*_packed(intents).T, -sizes])
    edges = np.argsort(order)[edges]
    return Lattice(intents[order], sizes[order], edges[np.lexsort(edges.T[::-1])])
