"""F-ACN's three-dimensional one-hot code: five inputs, 320 levels each, in the layer of the calendar month."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
import xarray as xr

from fish_assets.geo.box import Box

INPUTS = ("lon", "lat", "sst", "chl", "ssh")
LEVELS, MONTHS = 320, 12
MISSING = -1


def _inputs(samples: pl.DataFrame, box: Box) -> np.ndarray:
    values = samples.select(pl.col(INPUTS).cast(pl.Float64)).to_numpy(writable=True)
    values[:, 0] = box.unwrap(values[:, 0])
    return values


def input_ranges(training: pl.DataFrame, box: Box) -> pl.DataFrame:
    """Each input's least and greatest value, blank for one that is always missing."""
    values = _inputs(training, box)
    return pl.DataFrame({"input": INPUTS, "low": np.fmin.reduce(values), "high": np.fmax.reduce(values)}).fill_nan(None)


def scaled_inputs(samples: pl.DataFrame, ranges: pl.DataFrame, box: Box) -> np.ndarray:
    """(sample, input) in 0..1, or NaN. Values beyond the training range sit at its ends."""
    low, high = ranges["low"].to_numpy(), ranges["high"].to_numpy()
    return np.clip((_inputs(samples, box) - low) / np.where(high > low, high - low, 1), 0, 1)


@dataclass(frozen=True)
class Codes:
    """Where the ones of the cubes are."""

    levels: np.ndarray
    """(sample, input), or MISSING."""
    months: np.ndarray
    """(sample,), with January as 0."""

    @classmethod
    def of(cls, samples: pl.DataFrame, ranges: pl.DataFrame, box: Box) -> Self:
        levels = np.minimum(scaled_inputs(samples, ranges, box) * LEVELS // 1, LEVELS - 1)
        months = np.array([int(month[5:]) - 1 for month in samples["month"]], int)
        return cls(np.nan_to_num(levels, nan=MISSING).astype(int), months)

    @classmethod
    def from_cubes(cls, batches: list[xr.Dataset]) -> Self:
        levels, months = [], []
        for batch in batches:
            sample, row, level, month = np.nonzero(batch["onehot"].values)
            levels.append(np.full((batch.sizes["sample"], len(INPUTS)), MISSING))
            months.append(np.zeros(batch.sizes["sample"], int))
            levels[-1][sample, row], months[-1][sample] = level, month
        return cls(np.concatenate(levels), np.concatenate(months))

    def __getitem__(self, rows: np.ndarray) -> "Codes":
        return Codes(self.levels[rows], self.months[rows])

    def planes(self) -> np.ndarray:
        """(sample, input, level): the month, counted from 1, at each input's level, and 0 elsewhere."""
        planes = np.zeros((len(self.levels), len(INPUTS), LEVELS), np.int64)
        sample, row = np.nonzero(self.levels != MISSING)
        planes[sample, row, self.levels[sample, row]] = self.months[sample] + 1
        return planes

    def cubes(self) -> np.ndarray:
        """(sample, input, level, calendar month)."""
        return np.eye(MONTHS + 1, MONTHS, -1, np.uint8)[self.planes()]

    def as_dataset(self) -> xr.Dataset:
        """Samples are in the order of the table that was coded."""
        cubes = self.cubes()
        encoding = {"chunks": (min(max(len(cubes), 1), 256), *cubes.shape[1:])}
        onehot = xr.Variable(("sample", "input", "level", "calendar_month"), cubes, {"inputs": list(INPUTS)}, encoding)
        return xr.Dataset({"onehot": onehot})
