"""F-ACN's training step against plain dense Keras: same weights, same batches, same optimiser.

python benchmarks/facn_step.py STORE      (a store in which `grounds` has run)
"""

import sys
import time
from collections.abc import Callable
from statistics import median
from typing import Any

import numpy as np

from fish_assets.grounds.classes import class_index
from fish_assets.grounds.cubes import Codes
from fish_assets.learning.device import activate
from fish_assets.store import Store

ROUNDS, STEPS, WARM_UP_STEPS = 5, 24, 4


def seconds_per_step(model: Any, batches: Any) -> float:
    """Inside Keras's own loop, the making of batches included."""
    import keras

    ends: list[float] = []
    clock = keras.callbacks.LambdaCallback(on_train_batch_end=lambda *_, **__: ends.append(time.perf_counter()))
    model.fit(batches, verbose=0, shuffle=False, callbacks=[clock])
    return float(np.diff(ends[WARM_UP_STEPS:]).mean())


def main(store: Store) -> None:
    print(activate())
    from fish_assets.grounds import networks
    from fish_assets.learning.training import Batches

    codes = Codes.from_cubes([store.cube("onehot_cubes")])
    labels = class_index(store.table("ground_samples").collect()["class"].to_pandas())
    dense = networks.build_facn()
    twin = networks.build_facn()
    twin.set_weights(dense.get_weights())
    patches = networks.PatchNetwork(twin)
    some = codes[np.arange(64)]
    gap = np.abs(np.asarray(dense(some.cubes().astype("f4"))) - np.asarray(patches(patches.plan(some)))).max()
    print(f"largest difference in logits: {gap:.1e}")

    contestants: list[tuple[object, Callable]] = [
        (dense, lambda rows: (codes[rows].cubes().astype("f4"), labels[rows])),
        (patches, lambda rows: (patches.plan(codes[rows]), labels[rows])),
    ]
    for model, _ in contestants:
        networks.compile_classifier(model, "adam")
    random = np.random.default_rng(0)
    for size in (networks.BATCH_SIZE, 32):
        seconds: list[list[float]] = [[], []]
        for _ in range(ROUNDS):
            rows = random.choice(len(labels), STEPS * size, replace=False)
            for times, (model, make) in zip(seconds, contestants, strict=True):
                times.append(seconds_per_step(model, Batches(rows, make, size)))
        plain, ours = (median(times) for times in seconds)
        print(f"batch {size}: dense {plain * 1e3:.0f} ms, patches {ours * 1e3:.0f} ms, {plain / ours:.1f} times faster")


if __name__ == "__main__":
    main(Store(sys.argv[1]))
