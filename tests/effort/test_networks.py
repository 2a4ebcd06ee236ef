import numpy as np
import pytest

from fish_assets.learning.device import activate
from tests.helpers import effort_history, effort_maps


@pytest.fixture(scope="module")
def networks():
    activate("cpu")
    from fish_assets.effort import networks

    return networks


def test_only_the_multitask_network_lets_one_gear_move_another_and_the_ocean_reaches_both(networks):
    random = np.random.default_rng(0)
    scales = networks.Scales(np.array([5.0, 5.0]), np.array([20.0, 20.0]), (np.zeros(3), np.ones(3)))
    inputs = {f"gear_{gear}": random.random((1, 2, 6, 7, 1), "f4") for gear in range(2)}
    inputs["ocean"] = np.where(random.random((1, 7, 8, 3)) < 0.2, np.nan, 1).astype("f4")
    for merge in (True, False):
        model = networks.build_convlstm((6, 7), scales, 2, 3, merge)
        for variable in model.trainable_variables:
            variable.assign(random.normal(0, 0.3, variable.shape))
        hours = np.asarray(model(inputs))
        assert hours.shape == (1, 6, 7, 2) and (abs(hours) <= 20).all()
        moved = {
            name: (np.asarray(model(inputs | {name: inputs[name] + 3})) != hours).any(axis=(0, 1, 2)).tolist()
            for name in ("gear_1", "ocean")
        }
        assert moved == {"gear_1": [merge, True], "ocean": [True, True]}


def test_interrupted_training_resumes_to_the_same_network(networks, tmp_path, monkeypatch):
    from fish_assets.learning import training

    history, checkpoint = effort_history(effort_maps(12)), tmp_path / "checkpoint.npz"
    options = ("st_resnet", history, 2, 1, 4, 0)
    whole, curves = networks.train_network(*options)

    def two_epochs(*_):
        yield from range(2)
        raise KeyboardInterrupt

    monkeypatch.setattr(training, "track", two_epochs)
    with pytest.raises(KeyboardInterrupt):
        networks.train_network(*options, checkpoint)
    resumed, resumed_curves = networks.train_network(*options, checkpoint)  # in the two epochs that it is allowed
    assert resumed_curves["val_loss"] == pytest.approx(curves["val_loss"], rel=1e-4) and not checkpoint.exists()
    resumed.model.save(tmp_path / "model.keras")
    loaded = networks.Network.load(tmp_path / "model.keras", 2)
    forecasts = [network.forecast(history, "2021-01-11", "2021-01-12") for network in (whole, loaded)]
    assert forecasts[0].any()
    np.testing.assert_allclose(*forecasts, atol=1e-3)
