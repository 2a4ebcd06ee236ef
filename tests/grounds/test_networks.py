import numpy as np
import polars as pl
import pytest
import skops.io

from fish_assets.errors import UserError
from fish_assets.geo.box import Box
from fish_assets.grounds.cubes import MISSING, Codes, input_ranges
from fish_assets.grounds.nowcasts import NOWCASTS, Task
from fish_assets.learning.device import activate

BOX = Box(west=170, east=-170, south=-25, north=-10)


@pytest.fixture(scope="module")
def networks():
    activate("cpu")
    from fish_assets.grounds import networks

    return networks


def test_a_cube_has_one_level_for_each_known_input_in_the_layer_of_its_month():
    training = pl.DataFrame({"lon": [170, -170], "lat": [-20, -10], "sst": [20, 30], "chl": [0, 1], "ssh": np.nan})
    sample = pl.DataFrame([{"month": "2015-03", "lon": -180, "lat": -20, "sst": 35, "chl": 0.25, "ssh": 0.1}])
    codes = Codes.of(sample, input_ranges(training, BOX), BOX)
    assert codes.cubes().shape == (1, 5, 320, 12)
    assert np.argwhere(codes.cubes()[0]).tolist() == [[0, 160, 2], [1, 0, 2], [2, 319, 2], [3, 80, 2]]
    again = Codes.from_cubes([codes.as_dataset()])
    assert (again.levels.tolist(), again.months.tolist()) == ([[160, 0, 319, 80, MISSING]], [2])


@pytest.mark.parametrize(
    ("filters", "kernel"), [((6, 5, 4), (3, 3)), ((4, 4, 4), (3, 1)), ((4,) * 2, (3, 3)), ((4,) * 5, (3, 3))]
)
def test_patches_give_the_logits_and_gradients_of_plain_keras(networks, filters, kernel):
    import tensorflow as tf

    random = np.random.default_rng(0)
    levels = np.vstack([random.integers(-1, 320, (12, 5)), [[0, 1, 2, 1, 0], [319, 318, 319, 317, 319], [-1] * 5]])
    codes, labels = Codes(levels, random.integers(12, size=15)), random.integers(3, size=15)
    dense = networks.build_facn(filters, kernel)
    dense.set_weights([random.normal(0, 0.3, weights.shape) for weights in dense.get_weights()])
    fast = networks.PatchNetwork(dense)

    def logits_and_gradients(model, inputs):
        with tf.GradientTape() as tape:
            logits = model(inputs)
            loss = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits / 100)
        return [logits, *tape.gradient(loss, dense.trainable_weights)]

    plain = logits_and_gradients(dense, codes.cubes().astype("f4"))
    for ours, theirs in zip(logits_and_gradients(fast, fast.plan(codes)), plain, strict=True):
        assert np.abs(theirs).max() > 0
        np.testing.assert_allclose(ours, theirs, atol=1e-4 * np.abs(theirs).max())


def easy_task(**options):
    """The class is the third of the SST range that a sample lies in."""
    random = np.random.default_rng(0)
    scaled = random.choice([0.1, 0.5, 0.9], (460, 5)) + random.normal(0, 0.001, (460, 5))
    scaled[:, 4] = np.nan
    truth = (scaled[:, 2] * 3).astype(int)
    codes = Codes(np.nan_to_num(scaled * 320, nan=MISSING).astype(int), np.zeros(460, int))
    return Task(codes, scaled, truth[:400], **options), truth[400:]


@pytest.mark.parametrize(("name", "epochs"), [("facn_64_128_256", 6), ("bp", 60), ("dnn", 15), ("naive_bayes", 1)])
def test_models_learn_and_their_saved_files_predict_the_same(networks, tmp_path, name, epochs):
    task, truth = easy_task(max_epochs=epochs)
    made = NOWCASTS[name](task)
    assert (made.probabilities.argmax(axis=1) == truth).mean() > 0.85
    [(file, save)] = made.files.items()
    save(tmp_path / file)
    values = task.filled()[0][400:]
    if name == "naive_bayes":
        again = skops.io.load(tmp_path / file).predict_proba(values.astype(float))
    else:
        inputs = task.codes[task.test_rows].cubes().astype("f4") if "facn" in name else values
        again = networks.ops.softmax(networks.keras.saving.load_model(tmp_path / file)(inputs))
    np.testing.assert_allclose(again, made.probabilities, atol=1e-4)


def test_the_papers_optimiser_has_momentum_and_decay(networks):
    model = networks.build_dense([2])
    networks.compile_classifier(model, "sgd")
    weight = networks.keras.Variable(0.0)
    model.optimizer.build([weight])
    model.optimizer.iterations.assign(1_000_000)
    for _ in range(2):
        model.optimizer.apply([networks.ops.ones(())], [weight])
    assert float(weight.numpy()) == pytest.approx(-0.00025 * (1 + 1.9), rel=1e-4)


def test_an_absent_gpu_is_a_clear_error(networks):
    assert activate("cpu") == "cpu, float32"
    with pytest.raises(UserError, match="no GPU is available"):
        activate("gpu")


def test_the_papers_optimiser_trains_in_the_real_loop(networks):
    task, _ = easy_task(optimizer="sgd", max_epochs=5)
    losses = NOWCASTS["bp"](task).details["curves"]["loss"]
    assert losses[-1] < losses[0]
