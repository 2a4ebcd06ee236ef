"""The one training loop: Keras's, with early stopping, a learning rate that halves, and a checkpoint."""

import json
import math
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import keras
import numpy as np

from fish_assets.errors import UserError
from fish_assets.memory import keep_freed_memory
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
        return math.ceil(len(self.rows) / self.size)

    def __getitem__(self, index: int) -> Any:
        return self.make(self.rows[index * self.size : (index + 1) * self.size])

    def on_epoch_end(self) -> None:
        if self.random is not None:
            self.rows = self.random.permutation(self.rows)


class _Resume(keras.callbacks.Callback):
    """Saves all that training depends on after each epoch, and starts from it if the file is there."""

    def __init__(self, file: Path | None, halver: Any, stopper: Any) -> None:
        super().__init__()
        self.file, self.halver, self.stopper = file, halver, stopper
        self.saved: dict[str, np.ndarray] = {}
        if file:
            with suppress(OSError, EOFError, ValueError, BadZipFile):  # a missing or damaged file means a new start
                self.saved = dict(np.load(file))
        self.state = json.loads(self.saved.pop("state").item()) if self.saved else {"curves": {}}

    def _variables(self) -> list[Any]:
        return [*self.model.variables, *self.model.optimizer.variables]

    def on_train_begin(self, logs: Any = None) -> None:
        if self.saved:
            if not self.model.optimizer.built:
                self.model.optimizer.build(self.model.trainable_variables)
            arrays, variables = list(self.saved.values()), self._variables()
            for variable, array in zip(variables, arrays, strict=False):
                variable.assign(array)
            self.stopper.best_weights = arrays[len(variables) :]
            for watcher, (best, wait) in zip((self.halver, self.stopper), self.state["watchers"], strict=True):
                watcher.best, watcher.wait = best, wait

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        for curve, value in logs.items():
            self.state["curves"].setdefault(curve, []).append(float(value))
        if self.file and not self.model.stop_training:
            self.state["watchers"] = [(float(one.best), one.wait) for one in (self.halver, self.stopper)]
            self.file.parent.mkdir(parents=True, exist_ok=True)
            draft = self.file.with_suffix(f".{os.getpid()}.npz")
            arrays = [variable.numpy() for variable in self._variables()]
            np.savez(draft, *arrays, *self.stopper.best_weights, state=json.dumps(self.state))
            draft.replace(self.file)


class _KeepFreedMemory(keras.callbacks.Callback):
    """On reading its first batch, TensorFlow tells glibc to hand all freed memory back."""

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if batch == 0:
            keep_freed_memory()


def train(
    model: keras.Model,
    training: Batches,
    validation: Batches,
    schedule: Schedule,
    name: str,
    checkpoint: Path | None = None,
) -> dict[str, list[float]]:
    """Fit a compiled model, leave it with the weights of its best epoch, and return its learning curves.

    If it is interrupted, the same call goes on from `checkpoint`.
    """
    halver = keras.callbacks.ReduceLROnPlateau(factor=0.5, patience=schedule.halve_after)
    stopper = keras.callbacks.EarlyStopping(patience=schedule.stop_after, restore_best_weights=True)
    resume = _Resume(checkpoint, halver, stopper)
    curves = resume.state["curves"]
    for _ in range(done := len(curves.get("loss", ()))):
        training.on_epoch_end()  # the shuffles that those epochs made
    epochs = track(range(done, schedule.max_epochs), f"training {name}, epochs")
    progress = keras.callbacks.LambdaCallback(on_epoch_begin=lambda *_, **__: next(epochs))
    model.fit(
        training,
        validation_data=validation,
        epochs=schedule.max_epochs,
        initial_epoch=done,
        shuffle=False,
        verbose=0,
        callbacks=[halver, stopper, resume, progress, _KeepFreedMemory()],
    )
    epochs.close()
    if checkpoint:
        checkpoint.unlink(missing_ok=True)
    if not np.isfinite(curves["val_loss"]).any():
        raise UserError(f'Training {name} diverged. Try compute.precision = "float32".')
    return curves
