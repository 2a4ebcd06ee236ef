"""The paper's models, by name. They see the month's own ocean, so they are nowcasts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from fish_assets.grounds.cubes import Codes
from fish_assets.grounds.forecasters import as_prediction

# With Adam, F-ACN is at its best within a few epochs and overfits from then on.
ADAM_PATIENCE, PAPER_PATIENCE = 3, 15


@dataclass(frozen=True)
class Task:
    """Samples in both codings. The first `len(labels)` are for training, and the rest are to be predicted."""

    codes: Codes
    scaled: np.ndarray
    labels: np.ndarray
    optimizer: str = "adam"
    max_epochs: int = 500
    seed: int = 0

    @property
    def test_rows(self) -> np.ndarray:
        return np.arange(len(self.labels), len(self.scaled))

    def filled(self) -> tuple[np.ndarray, np.ndarray]:
        """The scaled inputs with gaps at the training mean, for models that cannot take a gap; and those means."""
        means = np.ma.masked_invalid(self.scaled[: len(self.labels)]).mean(axis=0).filled(0.5)
        return np.where(np.isnan(self.scaled), means, self.scaled).astype(np.float32), means


@dataclass(frozen=True)
class Nowcast:
    probabilities: np.ndarray
    files: dict[str, Any]
    details: dict[str, Any] = field(default_factory=dict)

    def as_test_of(self, samples: pl.DataFrame, model: str) -> pl.DataFrame:
        """Rows of `TEST_PREDICTIONS` for the samples that were predicted."""
        test = {"model": pl.lit(model), "kind": pl.lit("nowcast"), "protocol": pl.lit("holdout")}
        tested = samples.with_columns(**test, observed="class", lead=None, expected_cpue=None)
        return tested.hstack(as_prediction(self.probabilities))


def _facn(task: Task, filters: Sequence[int] = (256, 256, 256), kernel: tuple[int, int] = (3, 3)) -> Nowcast:
    from fish_assets.grounds import networks

    networks.keras.utils.set_random_seed(task.seed)
    facn = networks.build_facn(filters, kernel)
    fast = networks.PatchNetwork(facn)

    def inputs(rows: np.ndarray) -> tuple[np.ndarray, ...]:
        return fast.plan(task.codes[rows])

    recipe = networks.Recipe(task.optimizer, task.max_epochs, task.seed)
    patience = ADAM_PATIENCE if task.optimizer == "adam" else PAPER_PATIENCE
    curves = networks.fit_classifier(fast, inputs, task.labels, recipe, "F-ACN", patience)
    return Nowcast(
        networks.class_probabilities(fast, inputs, task.test_rows),
        {"model.keras": facn.save},
        {"curves": curves},
    )


def _dense(task: Task, widths: Sequence[int]) -> Nowcast:
    from fish_assets.grounds import networks

    networks.keras.utils.set_random_seed(task.seed)
    model, (values, means) = networks.build_dense(widths), task.filled()
    recipe = networks.Recipe(task.optimizer, task.max_epochs, task.seed)
    curves = networks.fit_classifier(model, values.__getitem__, task.labels, recipe, "a dense network", PAPER_PATIENCE)
    probabilities = networks.class_probabilities(model, values.__getitem__, task.test_rows)
    return Nowcast(probabilities, {"model.keras": model.save}, {"curves": curves, "fill": means.tolist()})


def _naive_bayes(task: Task) -> Nowcast:
    import skops.io
    from sklearn.decomposition import FastICA
    from sklearn.feature_selection import VarianceThreshold
    from sklearn.naive_bayes import GaussianNB
    from sklearn.pipeline import make_pipeline

    values, means = task.filled()
    model = make_pipeline(VarianceThreshold(1e-9), FastICA(max_iter=2000, random_state=task.seed), GaussianNB())
    model.fit(values[: len(task.labels)].astype(float), task.labels)
    probabilities = np.zeros((len(task.test_rows), 3))
    probabilities[:, model.classes_] = model.predict_proba(values[task.test_rows].astype(float))
    return Nowcast(probabilities, {"model.skops": partial(skops.io.dump, model)}, {"fill": means.tolist()})


NOWCASTS: dict[str, Callable[[Task], Nowcast]] = {
    "facn": _facn,
    "facn_3x1": partial(_facn, kernel=(3, 1)),
    "facn_64_128_256": partial(_facn, filters=(64, 128, 256)),
    "facn_128_256_512": partial(_facn, filters=(128, 256, 512)),
    **{f"facn_{depth}_layers": partial(_facn, filters=(256,) * depth) for depth in (2, 4, 5)},
    "naive_bayes": _naive_bayes,
    "bp": partial(_dense, widths=(512,)),
    "dnn": partial(_dense, widths=(256, 256, 256, 128, 64)),
}
