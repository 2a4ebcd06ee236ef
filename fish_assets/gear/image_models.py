"""The image models, by name. Each turns the images into its inputs, and gives an untrained network for those."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fish_assets.gear.settings import Gear


class Learner(NamedTuple):
    inputs: np.ndarray
    network: Any
    learning_rate: float


def cnn(images: np.ndarray, gears: int, settings: Gear) -> Learner:
    from fish_assets.gear import networks

    return Learner(images, networks.build_cnn(images.shape[1], gears), 3e-4)


def vgg16(images: np.ndarray, gears: int, settings: Gear) -> Learner:
    from fish_assets.gear import networks

    stack = networks.build_vgg(images.shape[1], networks.vgg_weights(next(iter(settings.vgg_weights), None)))
    features = networks.vgg_features(stack, images)
    return Learner(features, networks.build_vgg_head(features.shape[1], gears), 3e-5)


IMAGE_MODELS: dict[str, Callable[[np.ndarray, int, Gear], Learner]] = {"cnn": cnn, "vgg16": vgg16}
