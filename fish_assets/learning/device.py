"""Choose the device and number format that networks train with."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from fish_assets.errors import UserError


def activate(device: str = "auto", precision: str = "float32") -> str:
    """Set Keras up, and return a description of what it will use, such as "cpu, float32"."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    with _native_logs_hidden():
        import keras

        gpu = _prepare_jax(device) if keras.backend.backend() == "jax" else _prepare_tensorflow(device)
    if device == "gpu" and gpu is None:
        raise UserError(
            'compute.device is "gpu", but no GPU is available. Set it to "auto" or "cpu", '
            "or install the gpu extra on a machine with an NVIDIA driver."
        )
    keras.config.set_dtype_policy(precision)
    return f"{'cpu' if gpu is None else f'gpu ({gpu})'}, {precision}"


@contextmanager
def _native_logs_hidden() -> Iterator[None]:
    """TensorFlow's libraries log as they load, before they read TF_CPP_MIN_LOG_LEVEL."""
    stderr, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 2)
    try:
        yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
        os.close(nowhere)


def _prepare_tensorflow(device: str) -> str | None:
    import tensorflow as tf

    tf.get_logger().setLevel("ERROR")
    # Devices are fixed once the process has used one. What is reported below is then still the truth.
    with suppress(RuntimeError):
        if device == "cpu":
            tf.config.set_visible_devices([], "GPU")
        for gpu in tf.config.get_visible_devices("GPU"):
            tf.config.experimental.set_memory_growth(gpu, True)
    gpus = tf.config.get_visible_devices("GPU")
    return tf.config.experimental.get_device_details(gpus[0]).get("device_name", "GPU") if gpus else None


def _prepare_jax(device: str) -> str | None:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax

    if device == "cpu":
        jax.config.update("jax_platforms", "cpu")
    first = jax.devices()[0]
    return first.device_kind if first.platform == "gpu" else None
