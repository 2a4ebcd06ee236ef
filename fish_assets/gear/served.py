"""`auto`: the choice among the candidates, and their use on samples or on new fixes."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fish_assets.errors import UserError
from fish_assets.gear import habits, places
from fish_assets.gear.classifier import GearModel, View, fit, fit_calibrated, labels_of, learnable_gears, verdicts
from fish_assets.gear.novelty import Familiar
from fish_assets.gear.samples import Samples, make_samples
from fish_assets.gear.scoring import gear_shares, overall_scores
from fish_assets.learning.selection import best_candidate
from fish_assets.learning.served import Saved
from fish_assets.tracks import cleaning
from fish_assets.tracks.gears import UNKNOWN
from fish_assets.tracks.ships import OTHER_SHIP
from fish_assets.voyages import ports
from fish_assets.voyages.schemas import VOYAGES

CANDIDATES: tuple[View, ...] = ("no_position", "with_position")
SURE_AWAY = 0.95


@dataclass(frozen=True)
class ServedGear(Saved):
    auto: str
    gears: list[str]
    shares: list[float]
    """Each gear's share of the training vessels: all that the baseline, `majority`, knows."""
    models: dict[str, GearModel]
    familiar: Familiar | None = None

    def classify(self, samples: Samples, model: str | None = None) -> pl.DataFrame:
        """Each model hands over to a plainer one where it would only mislead."""
        model = model or self.auto
        if model == "majority":
            is_served = np.full(samples.heads.height, self.auto == "majority")
            doubts = {"no model did better than naming the most common gear": is_served}
            return verdicts(samples.heads, np.tile(self.shares, (samples.heads.height, 1)), self.gears, doubts)
        probabilities = self.models["no_position"].probabilities(samples)
        if model == "with_position" and (known := self.models[model].known_places) is not None:
            visited = places.is_familiar(samples, known)
            probabilities[visited] = self.models[model].probabilities(samples[visited])
        if self.familiar is None:
            return verdicts(samples.heads, probabilities, self.gears)
        away = self.familiar.is_away(samples)
        probabilities[away] = self.models["speeds"].probabilities(samples[away])
        doubts = {"it is in another sea than the training tracks": away & (probabilities.max(axis=1) < SURE_AWAY)}
        return verdicts(samples.heads, probabilities, self.gears, doubts | self.familiar.doubts(samples))

    def log_losses(self, samples: Samples) -> np.ndarray:
        """The log loss of each vessel that declared one of the gears."""
        known = samples[(labels_of(samples.heads, self.gears) >= 0) & samples.heads["voyage_id"].is_null().to_numpy()]
        probabilities = self.classify(known).select(f"p_{gear}" for gear in self.gears).to_numpy()
        return -np.log(probabilities[np.arange(known.heads.height), labels_of(known.heads, self.gears)].clip(1e-4))

    def against_a_new_fit(self, earlier: Samples, later: Samples, seed: int) -> tuple[np.ndarray, np.ndarray] | None:
        """The log losses on `later` of this model and of one fitted on `earlier`. None if the gears have changed."""
        if self.gears != learnable_gears(earlier.heads):
            return None
        return self.log_losses(later), choose(earlier, self.gears, seed)[0].log_losses(later)

    def no_verdicts(self) -> pl.DataFrame:
        heads = VOYAGES.dtypes.to_frame().with_columns(sea_hours=pl.lit(0.0))
        return verdicts(heads, np.zeros((0, len(self.gears))), self.gears)

    def classify_fixes(self, fixes: pl.DataFrame, harbours: ports.Harbours, max_speed_kn: float = 30) -> pl.DataFrame:
        """A verdict for each vessel in fixes as read. Whatever gear they declare is ignored."""
        clean = cleaning.with_gear(cleaning.clean(cleaning.merge_duplicates(fixes), max_speed_kn)[0]).remove(
            gear=OTHER_SHIP
        )
        if clean.is_empty():
            raise UserError("By their AIS ship types, the files hold no fishing boat.")
        clean = clean.with_columns(
            gear=pl.lit(UNKNOWN, pl.Categorical), in_port=ports.find_in_port(clean, harbours, by_gear=False)
        )
        described = habits.describe_stretches(clean, np.ones(clean.height, bool))
        return self.classify(make_samples(*described, VOYAGES.dtypes.to_frame())).drop("voyage_id", "declared")


def choose(samples: Samples, gears: list[str], seed: int = 0) -> tuple[ServedGear, pl.DataFrame]:
    """The best probabilities on the newest fifth of the vessels win, unless the baseline is more often right."""
    models, checked, shares = {}, {}, gear_shares(samples.heads, gears)
    for model, validation in fit_calibrated(CANDIDATES, samples, gears, seed):
        models[str(model.view)], checked[str(model.view)] = model, validation.filter(pl.col("voyage_id").is_null())
    heads = checked["no_position"].rename({"declared": "gear"})
    checked["majority"] = verdicts(heads, np.tile(shares, (heads.height, 1)), gears)
    table = pl.DataFrame([{"model": name, **overall_scores(rows, gears)} for name, rows in checked.items()])
    errors = dict(table.select("model", 1 - pl.col("accuracy")).rows())
    best = best_candidate(dict(table["model", "log_loss"].rows()), ["majority"], errors)
    models["speeds"] = fit("speeds", samples, gears, seed)
    return ServedGear(best, gears, shares.tolist(), models, Familiar.of(samples)), table.with_columns(
        served=pl.col("model") == best
    )
