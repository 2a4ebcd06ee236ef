"""The lattice with its edges, against the `concepts` package.

python benchmarks/lattice.py CONTEXT.cxt
"""

import sys
import time

import concepts

from fish_assets.habitat.context import read_cxt
from fish_assets.habitat.lattice import build_lattice


def ours(path: str) -> tuple[int, int]:
    lattice = build_lattice(read_cxt(path).incidence)
    return len(lattice.sizes), len(lattice.edges)


def theirs(path: str) -> tuple[int, int]:
    lattice = concepts.load_cxt(path, "utf-8").lattice
    return len(lattice), sum(len(concept.lower_neighbors) for concept in lattice)


if __name__ == "__main__":
    seconds = []
    for name, build in (("first call, which loads the kernel", ours), ("ours", ours), ("concepts", theirs)):
        started = time.perf_counter()
        counts = build(sys.argv[1])
        seconds.append(time.perf_counter() - started)
        print(f"{name}: {seconds[-1]:.3f} s, {counts[0]:,} concepts and {counts[1]:,} edges")
    print(f"{seconds[2] / seconds[1]:,.0f} times faster, or {seconds[2] / seconds[0]:,.0f} on the first call")
