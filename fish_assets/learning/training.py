"""The one training loop: Keras's, with early stopping, a learning rate that halves, and progress."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from fish_assets.errors import UserError
from fish_assets.progress import track


@dataclass(frozen=True)
class Schedule:
    """Counts are epochs without a gain in validation loss."""

    halve_after: int
    stop_after: int
    max_epochs: int


class Batches(keras.utils.PyDataset):
    """`make(rows)` for each batch of `rows`, which are shuffled every epoch if a seed is given."""

    def __init__(self, rows: np.ndarray, make: Callable[[np.ndarray], Any], size: int, seed: int | None = None) -> None:
        super().__init__()
        self.rows, self.make, self.size = rows, make, size
        self.random = None if seed is None else np.random.default_rng(seed)
        self.on_epoch_end()

    def __len__(self) -> int:
        return -(-len(self.rows) // self.size)

    def __getitem__(self, index: int) -> Any:
        return self.make(self.rows[index * self.size : (index + 1) * self.size])

    def on_epoch_end(self) -> None:
        if self.random is not None:
            self.rows = self.random.permutation(self.rows)


def train(
    model: keras.Model, training: Batches, validation: Batches, schedule: Schedule, name: str
) -> dict[str, list[float]]:
    """Fit a compiled model, leave it with the weights of its best epoch, and return its learning curves."""
    epochs = track(itertools.count(), f"training {name}, epochs")
    history = model.fit(
        training,
        validation_data=validation,
        epochs=schedule.max_epochs,
        shuffle=False,
        verbose=0,
        callbacks=[
            keras.callbacks.ReduceLROnPlateau(factor=0.5, patience=schedule.halve_after),
            keras.callbacks.EarlyStopping(patience=schedule.stop_after, restore_best_weights=True),
            keras.callbacks.LambdaCallback(on_epoch_begin=lambda *_, **__: next(epochs)),
        ],
    ).history
    epochs.close()
    if not np.isfinite(history["val_loss"]).any():
        raise UserError(f'Training {name} diverged. Try compute.precision = "float32".')
    return {curve: [float(value) for value in values] for curve, values in history.items()}
