import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image
from safetensors.numpy import save_file
from scipy.signal import correlate2d

from fish_assets.errors import UserError
from fish_assets.gear import images
from fish_assets.gear.settings import Gear
from fish_assets.learning.device import activate
from tests.helpers import fixes


@pytest.fixture(scope="module")
def networks():
    activate("cpu")
    from fish_assets.gear import networks

    return networks


@pytest.mark.parametrize("size", [150, 224])
def test_an_image_is_matplotlibs_scatter_plot_even_across_the_antimeridian(size):
    lat, lon = np.cumsum(np.random.default_rng(0).normal(0, 0.02, (2, 200)), axis=1) + np.array([[20], [180]])
    canvas = FigureCanvasAgg(Figure((6, 4), 72))
    axes = canvas.figure.add_subplot()
    axes.set_axis_off()
    axes.scatter(lon, lat, color="black")
    canvas.draw()
    theirs = 255 - np.asarray(Image.fromarray(np.asarray(canvas.buffer_rgba())[:, :, 0]).resize((size, size)))
    ours = images.draw(lat, (lon + 180) % 360 - 180, size)
    assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.95  # Matplotlib snaps each dot to a pixel


def test_weeding_rules():
    def track(count=60, step=0.01, knots=3, pause=0):
        return fixes([(n / 6 + pause * (n > 30), 5, step * n, knots) for n in range(count)])

    cases = [track(), track(count=29), track(pause=20), track(step=0.0001), track(knots=9)]
    assert [images.weeded_out(case) for case in cases] == [None, "sparse", "broken", "featureless", "featureless"]


def test_the_cnn_has_the_papers_layers_and_learns_any_number_of_gears(networks):
    kinds = [type(layer).__name__ for layer in networks.build_cnn(32, 5).layers[3:]]
    assert (len(kinds), kinds.count("Conv2D"), kinds.count("MaxPooling2D"), kinds.count("Dropout")) == (10, 3, 2, 2)
    random, labels = np.random.default_rng(0), np.arange(320) % 4
    along = np.linspace(0, 1, 40)
    shapes = [
        (along, along),
        (along, -along),
        (np.sin(7 * along), np.cos(7 * along)),
        (along.round(), (3 * along).round() % 2),
    ]
    pictures = np.array(
        [images.draw(*(axis + random.normal(0, 0.01, 40) for axis in shapes[label]), 32) for label in labels]
    )
    roles = np.repeat(["train", "validate", "test"], [240, 40, 40])
    _, probabilities, curves = networks.train_on_images("cnn", pictures, labels, roles, 4, Gear(max_epochs=12), 0)
    assert (probabilities.argmax(axis=1) == labels[-40:]).mean() > 0.9 and curves["val_loss"][-1] < curves["val_loss"][
        0
    ]


def test_vgg_takes_pytorchs_layout_and_stays_frozen(networks, tmp_path, monkeypatch):
    monkeypatch.setattr(networks, "_VGG_BLOCKS", ((2,), (2,)))
    random = np.random.default_rng(0)
    shapes = {"0.weight": (2, 3, 3, 3), "0.bias": 2, "3.weight": (2, 2, 3, 3), "3.bias": 2}
    stored = {f"features.{name}": random.normal(size=shape).astype("f4") for name, shape in shapes.items()}
    save_file(stored, tmp_path / "vgg.safetensors")
    stack = networks.build_vgg(8, networks.vgg_weights(tmp_path / "vgg.safetensors"))
    picture = random.normal(size=(1, 8, 8, 3)).astype("f4")
    by_hand = sum(
        correlate2d(picture[0, :, :, channel], stored["features.0.weight"][1, channel], "same") for channel in range(3)
    )
    np.testing.assert_allclose(
        stack.layers[0](picture)[0, :, :, 1], np.maximum(by_hand + stored["features.0.bias"][1], 0), atol=1e-4
    )
    assert not stack.trainable_weights

    pictures, roles = random.integers(256, size=(30, 8, 8), dtype="u1"), np.repeat(["train", "validate", "test"], 10)
    settings = Gear(max_epochs=1, vgg_weights=tmp_path / "vgg.safetensors")
    _, probabilities, _ = networks.train_on_images("vgg16", pictures, np.arange(30) % 3, roles, 3, settings, 0)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    with pytest.raises(UserError, match=r"could not be had.*gear\.vgg_weights"):
        networks.vgg_weights(tmp_path / "absent.safetensors")
