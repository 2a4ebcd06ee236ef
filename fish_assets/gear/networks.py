"""The paper's two image classifiers: its ten-layer CNN, and a new head on a frozen ImageNet VGG-16."""

from pathlib import Path

import keras
import numpy as np
from keras import layers

from fish_assets.errors import UserError
from fish_assets.gear.image_models import IMAGE_MODELS
from fish_assets.gear.settings import Gear
from fish_assets.learning.training import Batches, Schedule, train
from fish_assets.progress import track

BATCH_SIZE = 32
VGG_REPOSITORY = "timm/vgg16.tv_in1k"
_VGG_BLOCKS = ((64, 64), (128, 128), (256, 256, 256), (512, 512, 512), (512, 512, 512))
_IMAGENET_MEAN, _IMAGENET_SPREAD = np.array([0.485, 0.456, 0.406], "f4"), np.array([0.229, 0.224, 0.225], "f4")


def build_cnn(size: int, gears: int) -> keras.Sequential:
    """Images of 0 to 255 in, probabilities out. The augmentation acts only in training."""
    return keras.Sequential(
        [
            keras.Input((size, size, 1)),
            layers.Rescaling(1 / 255),
            layers.RandomShear(0.2, fill_mode="constant"),
            layers.RandomZoom(0.2, 0.2, fill_mode="constant"),
            layers.Conv2D(32, 3, activation="relu"),
            layers.MaxPooling2D(),
            layers.Conv2D(32, 3, activation="relu"),
            layers.MaxPooling2D(),
            layers.Conv2D(64, 3, activation="relu"),
            layers.Dropout(0.5),
            layers.Flatten(),
            layers.Dense(64, "relu"),
            layers.Dropout(0.5),
            layers.Dense(gears, "softmax", dtype="float32"),
        ],
        name="track_cnn",
    )


def vgg_weights(file: Path | str | None = None) -> dict[str, np.ndarray]:
    """The convolutions' weights, in PyTorch's layout, from `file` or else from Hugging Face."""
    from safetensors import SafetensorError, safe_open

    try:
        if file is None:
            from huggingface_hub import hf_hub_download

            file = Path(hf_hub_download(VGG_REPOSITORY, "model.safetensors"))
        with safe_open(file, "np") as stored:
            return {name: stored.get_tensor(name) for name in list(stored.keys()) if name.startswith("features.")}
    except (OSError, SafetensorError) as error:
        raise UserError(
            f"VGG-16's ImageNet weights could not be had ({str(error)[:200]}). Download model.safetensors from "
            f"huggingface.co/{VGG_REPOSITORY}, and set gear.vgg_weights to its path."
        ) from None


def build_vgg(size: int, weights: dict[str, np.ndarray]) -> keras.Sequential:
    """The frozen convolutions. PyTorch numbers its layers with the activations and pools counted."""
    stack, number = keras.Sequential([keras.Input((size, size, 3))], trainable=False), 0
    for block in _VGG_BLOCKS:
        for filters in block:
            stack.add(convolution := layers.Conv2D(filters, 3, padding="same", activation="relu"))
            if f"features.{number}.weight" not in weights:
                raise UserError(f"gear.vgg_weights does not hold the weights of {VGG_REPOSITORY}.")
            kernel, bias = (weights[f"features.{number}.{part}"] for part in ("weight", "bias"))
            convolution.set_weights([kernel.transpose(2, 3, 1, 0), bias])
            number += 2
        stack.add(layers.MaxPooling2D())
        number += 1
    return stack


def vgg_features(stack: keras.Sequential, images: np.ndarray) -> np.ndarray:
    """Computed once, since the layers are frozen. The images go in as dark dots on white."""
    features = np.zeros((len(images), int(np.prod(stack.output_shape[1:]))), np.float16)
    for first in track(range(0, len(images), BATCH_SIZE), "VGG-16 features, batches"):
        light = 1 - images[first : first + BATCH_SIZE, :, :, None].astype("f4") / 255
        features[first : first + BATCH_SIZE] = stack.predict_on_batch(
            (light - _IMAGENET_MEAN) / _IMAGENET_SPREAD
        ).reshape(len(light), -1)
    return features


def build_vgg_head(features: int, gears: int) -> keras.Sequential:
    outputs = layers.Dense(gears, "softplus", dtype="float32")
    return keras.Sequential(
        [keras.Input((features,)), layers.Dense(256, "relu"), layers.Dropout(0.5), outputs], name="vgg_head"
    )


def train_on_images(
    name: str,
    images: np.ndarray,
    labels: np.ndarray,
    roles: np.ndarray,
    gears: int,
    settings: Gear,
    seed: int,
    checkpoint: Path | None = None,
) -> tuple[keras.Model, np.ndarray, dict[str, list[float]]]:
    """The trained network, its probabilities for the "test" rows, and its learning curves."""
    keras.utils.set_random_seed(seed)
    inputs, model, learning_rate = IMAGE_MODELS[name](images, gears, settings)
    targets = np.eye(model.output_shape[1], dtype="f4")[labels]

    def make(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return inputs[rows].reshape(-1, *model.input_shape[1:]).astype("f4"), targets[rows]

    def batches(role: str, shuffle: int | None = None) -> Batches:
        return Batches(np.flatnonzero(roles == role), make, BATCH_SIZE, shuffle)

    # Keras scales outputs to sum to one before this loss, which the Softplus head relies on.
    model.compile(keras.optimizers.Adam(learning_rate), keras.losses.CategoricalCrossentropy(), metrics=["accuracy"])
    curves = train(
        model, batches("train", seed), batches("validate"), Schedule(3, 5, settings.max_epochs), model.name, checkpoint
    )
    outputs = model.predict(batches("test"), verbose=0).astype(float) + 1e-9
    return model, outputs / outputs.sum(axis=1, keepdims=True), curves
