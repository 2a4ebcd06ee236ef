"""F-ACN (Yuan et al. 2020), the dense networks that it was compared with, and their training."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from fish_assets.grounds.cubes import INPUTS, LEVELS, MONTHS, Codes
from fish_assets.grounds.patches import plan_patches
from fish_assets.grounds.schemas import CLASSES
from fish_assets.learning.training import Batches, Schedule, train

DENSE_WIDTHS = (128, 64)
BATCH_SIZE = 64
LEARNING_RATE = 0.0005
VALIDATION_SHARE = 0.15


def _head(widths: Sequence[int]) -> list[layers.Layer]:
    return [*(layers.Dense(width, "relu") for width in widths), layers.Dense(len(CLASSES), dtype="float32")]


def build_facn(filters: Sequence[int] = (256, 256, 256), kernel: tuple[int, int] = (3, 3)) -> keras.Sequential:
    """Cubes in, logits out, in plain Keras layers. Strides run along the level axis: 2, 2, then 3."""
    strides = [2] * (len(filters) - 1) + [3]
    convolutions = [
        layers.Conv2D(count, kernel, (1, stride), "same", activation="relu")
        for count, stride in zip(filters, strides, strict=True)
    ]
    cube = keras.Input((len(INPUTS), LEVELS, MONTHS))
    return keras.Sequential([cube, *convolutions, layers.Flatten(), *_head(DENSE_WIDTHS)], name="facn")


def build_dense(widths: Sequence[int]) -> keras.Sequential:
    return keras.Sequential([keras.Input((len(INPUTS),)), *_head(widths)], name="dense")


class PatchNetwork(keras.Model):
    """The same function as `facn`, on the same weights, computing each distinct patch of a batch once."""

    def __init__(self, facn: keras.Sequential) -> None:
        super().__init__()
        self.convolutions = [layer for layer in facn.layers if isinstance(layer, layers.Conv2D)]
        self.head = [layer for layer in facn.layers if isinstance(layer, layers.Dense)]
        self.built = True

    def plan(self, codes: Codes) -> tuple[np.ndarray, ...]:
        strides = [layer.strides[1] for layer in self.convolutions]
        compiled = keras.backend.backend() == "jax"
        return plan_patches(codes.planes(), self.convolutions[0].kernel_size, strides, few_shapes=compiled)

    def call(self, plan: Sequence[Any]) -> Any:
        table = ops.eye(MONTHS, dtype=self.compute_dtype)
        for layer, strips, patches in zip(self.convolutions, plan[1::2], plan[2::2], strict=True):
            rows, columns, channels, filters = layer.kernel.shape
            kernel = ops.reshape(ops.cast(layer.kernel, self.compute_dtype), (rows, columns * channels, filters))
            gathered = ops.reshape(_look_up(table, strips), (-1, columns * channels))
            total = ops.cast(layer.bias, self.compute_dtype)
            for row in range(rows):
                total = total + ops.take(ops.matmul(gathered, kernel[row]), patches[:, row], axis=0)
            table = layer.activation(total)
        features = ops.reshape(_look_up(table, plan[0]), (-1, self.head[0].kernel.shape[0]))
        for layer in self.head:
            features = layer(features)
        return features


def _look_up(table: Any, ids: Any) -> Any:
    return ops.take(ops.pad(table, ((1, 0), (0, 0))), ids, axis=0)


@dataclass(frozen=True)
class Recipe:
    optimizer: str = "adam"
    max_epochs: int = 500
    seed: int = 0


def compile_classifier(model: keras.Model, optimizer: str) -> None:
    model.compile(
        keras.optimizers.Adam(LEARNING_RATE) if optimizer == "adam" else DecayingSGD(LEARNING_RATE, momentum=0.9),
        keras.losses.SparseCategoricalCrossentropy(from_logits=True),
        metrics=["accuracy"],
        jit_compile=keras.backend.backend() == "jax",  # plans differ in shape, and XLA would compile each
    )


class DecayingSGD(keras.optimizers.SGD):
    """Keras 2's `decay`, which the paper used. A schedule in its place could not be halved on a plateau."""

    DECAY = 1e-6

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        steps = ops.cast(self.iterations, "float32")
        super().update_step(gradient, variable, learning_rate / (1 + self.DECAY * steps))


def fit_classifier(
    model: keras.Model,
    inputs: Callable[[np.ndarray], Any],
    labels: np.ndarray,
    recipe: Recipe,
    name: str,
    patience: int = 15,
) -> dict[str, list[float]]:
    """Train on a random 85% of the labelled rows, and stop by the rest. `inputs` makes a batch from rows."""
    order = np.random.default_rng(recipe.seed).permutation(len(labels))
    held_out = max(round(VALIDATION_SHARE * len(order)), 1)

    def batch(rows: np.ndarray) -> tuple[Any, np.ndarray]:
        return inputs(rows), labels[rows]

    compile_classifier(model, recipe.optimizer)
    schedule = Schedule(patience * 2 // 3, patience, recipe.max_epochs)
    training = Batches(order[held_out:], batch, BATCH_SIZE, recipe.seed)
    return train(model, training, Batches(order[:held_out], batch, 4 * BATCH_SIZE), schedule, name)


def class_probabilities(model: keras.Model, inputs: Callable[[np.ndarray], Any], rows: np.ndarray) -> np.ndarray:
    logits = model.predict(Batches(rows, lambda some: (inputs(some),), 4 * BATCH_SIZE), verbose=0)
    return ops.convert_to_numpy(ops.softmax(logits))
