"""The paper's multi-task ConvLSTM, its single-task twin, and ST-ResNet. Each forecasts the next day, in hours."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np
from keras import layers, ops

from fish_assets.effort.history import History
from fish_assets.learning.training import Batches, Schedule, train
from fish_assets.periods import shift

BATCH_SIZE, RESIDUAL_UNITS = 2, 4


@dataclass(frozen=True)
class Scales:
    """Taken from the training days, and built into the network."""

    busy: np.ndarray
    """Each gear's hours in a busy cell, which become 1 on the way in."""
    top: np.ndarray
    """Each gear's hours at which the output's tanh ends."""
    ocean: tuple[np.ndarray, np.ndarray] | None
    """Each field's mean and variance."""


def scales_of(history: History) -> Scales:
    days = history.days[:: len(history.days) // 200 + 1]
    peaks = np.array([history.hours(day).max(axis=(1, 2)) for day in days]) + 1
    ocean = None
    if history.ocean:
        values = np.ma.masked_invalid([history.ocean(day) for day in days[:: len(days) // 20 + 1]])
        ocean = values.mean(axis=(0, 1, 2)).filled(0), values.var(axis=(0, 1, 2)).filled(1) + 1e-6
    return Scales(peaks.mean(axis=0) / 2, peaks.max(axis=0) * 1.5, ocean)


def _conv_lstm(filters: int, size: int, name: str, sequences: bool = False) -> layers.Layer:
    return layers.ConvLSTM2D(filters, size, padding="same", return_sequences=sequences, name=name)


def _in_hours(features: Any, busy: np.ndarray, top: np.ndarray) -> Any:
    """The tanh output. Its slope is set so that features of about 1 mean a busy cell."""
    linear = layers.Conv2D(len(top), 1, kernel_initializer="zeros", dtype="float32")(features)
    squashed = layers.Activation("tanh", dtype="float32")(
        layers.Rescaling((busy / top).tolist(), dtype="float32")(linear)
    )
    return layers.Rescaling(top.tolist(), dtype="float32")(squashed)


def _merged(shallow: Sequence[Any], filters: int) -> list[Any]:
    """For each gear, a learned mix of all gears' features, which starts as its own."""
    together, mixes = layers.Concatenate()(list(shallow)), []
    for gear in range(len(shallow)):
        mixes.append((merge := layers.Dense(filters, use_bias=False, name=f"merge_{gear}"))(together))
        merge.set_weights([np.eye(len(shallow) * filters, filters, -gear * filters)])
    return mixes


def _ocean_branch(corners: Any, scales: tuple[np.ndarray, np.ndarray], filters: int) -> Any:
    standard = layers.Normalization(mean=scales[0].tolist(), variance=scales[1].tolist(), dtype="float32")(corners)
    features = layers.AveragePooling2D(2, strides=1)(ops.nan_to_num(standard))
    for _ in range(2):
        features = layers.Conv2D(filters, 3, padding="same", activation="relu")(features)
    return features


def build_convlstm(
    shape: tuple[int, int], scales: Scales, days: int = 5, filters: int = 8, merge: bool = True
) -> keras.Model:
    """Without `merge`, the gears share no weight, and each is a single-task network."""
    gears = range(len(scales.top))
    inputs = {f"gear_{gear}": keras.Input((days, *shape, 1), name=f"gear_{gear}") for gear in gears}
    shallow = [
        _conv_lstm(filters, 3, f"shallow_{gear}", sequences=True)(layers.Rescaling(float(1 / scales.busy[gear]))(hours))
        for gear, hours in enumerate(inputs.values())
    ]
    oceans: list[list[Any]] = [[] for _ in gears]
    if scales.ocean:
        inputs["ocean"] = keras.Input((shape[0] + 1, shape[1] + 1, len(scales.ocean[0])), name="ocean")
        branches = [[_ocean_branch(inputs["ocean"], scales.ocean, filters)] for _ in (gears[:1] if merge else gears)]
        oceans = branches * len(gears) if merge else branches
    outputs = []
    for gear, mixed in enumerate(_merged(shallow, filters) if merge and len(gears) > 1 else shallow):
        block = [mixed[:, -1], *(_conv_lstm(filters, size, f"block_{gear}_{size}x{size}")(mixed) for size in (3, 5))]
        outputs.append(_in_hours(layers.Concatenate()(block + oceans[gear]), scales.busy[[gear]], scales.top[[gear]]))
    return keras.Model(inputs, ops.concatenate(outputs, axis=-1))


def build_st_resnet(shape: tuple[int, int], scales: Scales, days: int = 5, filters: int = 8) -> keras.Model:
    """Zhang, Zheng and Qi's network, with a branch for the last days, one for a week ago, and the calendar."""
    gears, width = len(scales.top), 4 * filters
    inputs = {
        name: keras.Input((*shape, gears * count), name=name) for name, count in (("recent", days), ("week_ago", 1))
    }
    branches = []
    for hours in inputs.values():
        scaled = layers.Rescaling(np.resize(1 / scales.busy, hours.shape[-1]).tolist())(hours)
        features = layers.Conv2D(width, 3, padding="same")(scaled)
        for _ in range(RESIDUAL_UNITS):
            change = features
            for _ in range(2):
                change = layers.Conv2D(width, 3, padding="same")(layers.ReLU()(change))
            features = layers.Add()([features, change])
        # Its fusion: a learned weight for each cell and gear.
        fusion = layers.EinsumDense("bhwg,hwg->bhwg", (*shape, gears), kernel_initializer="ones")
        branches.append(fusion(layers.Conv2D(gears, 3, padding="same")(layers.ReLU()(features))))
    inputs["calendar"] = keras.Input((9,), name="calendar")
    outside = layers.Dense(shape[0] * shape[1] * gears, kernel_initializer="zeros")(
        layers.Dense(10, "relu")(inputs["calendar"])
    )
    fused = layers.Add()([*branches, layers.Reshape((*shape, gears))(outside)])
    return keras.Model(inputs, _in_hours(fused, scales.busy, scales.top))


@dataclass(frozen=True)
class Network:
    model: keras.Model
    days: int

    def inputs(self, history: History, anchors: Sequence[str]) -> dict[str, np.ndarray]:
        """Whichever inputs the model has. Days that are not complete are skipped."""
        past = np.array([[history.hours(day) for day in history.recent(anchor, self.days)] for anchor in anchors])

        def one(name: str, row: int, anchor: str) -> Any:
            target = shift(anchor, 1)
            if name == "ocean" and history.ocean:
                return history.ocean(anchor)
            if name == "calendar":
                return np.append(history.calendar.describe(target), history.calendar.is_closed(target))
            if name == "week_ago":
                return np.moveaxis(history.hours(history.recent(shift(target, -7), 1)[0]), 0, -1)
            if name == "recent":
                return np.moveaxis(np.concatenate(past[row]), 0, -1)
            return past[row, :, int(name.removeprefix("gear_")), :, :, None]

        return {
            name: np.array([one(name, *case) for case in enumerate(anchors)], np.float32) for name in self.model.input
        }

    def forecast(self, history: History, anchor: str, target: str) -> np.ndarray:
        hours = np.asarray(self.model.predict_on_batch(self.inputs(history, [anchor])))[0]
        return np.moveaxis(hours, -1, 0).clip(0) * history.sea

    @classmethod
    def load(cls, file: Path, days: int) -> Self:
        return cls(keras.models.load_model(file, compile=False), days)


def train_network(
    name: str, history: History, days: int, filters: int, max_epochs: int, seed: int, checkpoint: Path | None = None
) -> tuple[Network, dict[str, list[float]]]:
    """With its learning curves. It stops early on the newest fifth of the days that follow a complete day."""
    keras.utils.set_random_seed(seed)
    anchors = np.array([anchor for anchor, _, _ in history.pairs(leads=[1])])
    training, validation = np.split(anchors, [len(anchors) - max(len(anchors) // 5, 1)])
    scales = scales_of(history)
    build = build_st_resnet if name == "st_resnet" else partial(build_convlstm, merge=name.startswith("multitask"))
    network = Network(build(history.sea.shape, scales, days, filters), days)
    unit = (scales.busy / 10).astype(np.float32)  # so that each gear counts alike

    def make(some: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray]:
        observed = np.array([history.hours(shift(day, 1)) for day in some])
        return network.inputs(history, some.tolist()), np.moveaxis(observed, 1, -1)

    def loss(observed: Any, forecast: Any) -> Any:
        return ops.mean(ops.square((forecast - observed) / unit), axis=-1)

    network.model.compile(keras.optimizers.Adam(4e-3, clipnorm=1), loss)
    batches = Batches(training, make, BATCH_SIZE, seed), Batches(validation, make, BATCH_SIZE)
    return network, train(network.model, *batches, Schedule(3, 7, max_epochs), name, checkpoint)
