"""The tables and cubes of the monthly systems."""

import polars as pl

from fish_assets.catch.schemas import CELL_MONTH, CPUE, PUBLISHED, VESSELS
from fish_assets.ocean.schemas import _OCEAN_COLUMNS
from fish_assets.quality.schema import LAT, LON, MONTH, Column, Schema

CLASSES = ("low", "medium", "high")
PROBABILITIES = [f"p_{name}" for name in CLASSES]

TERCILES = Schema(
    (
        *(column for column in CPUE.columns if column not in (VESSELS, PUBLISHED)),
        Column("rank", pl.Float64, "CPUE rank among the month's cells, from 0 to 1.", 0, 1),
        Column("class", pl.String, "The month's tercile of CPUE.", choices=CLASSES),
    ),
    key=CELL_MONTH,
)
SAMPLES = Schema((*TERCILES.columns, *_OCEAN_COLUMNS), key=CELL_MONTH)

INPUT_RANGES = Schema(
    (
        Column("input", pl.String, "One of F-ACN's five inputs."),
        Column("low", pl.Float64, "Its least value in training; blank if never given.", nullable=True),
        Column("high", pl.Float64, "Its greatest value in training.", nullable=True),
    ),
    key=("input",),
)
CUBES = Schema(
    (Column("onehot", pl.UInt8, "Sample x input x level x calendar month. A missing input has no level.", 0, 1),)
)

_PREDICTION = (
    Column("predicted", pl.String, "The predicted class.", choices=CLASSES),
    *(Column(f"p_{name}", pl.Float64, f"Probability of {name}.", 0, 1) for name in CLASSES),
)
_KIND = Column(
    "kind",
    pl.String,
    "A nowcast knows the month's own ocean; a forecast does not.",
    choices=("forecast", "nowcast"),
)
TEST_PREDICTIONS = Schema(
    (
        Column("model", pl.String, "The model's name."),
        _KIND,
        Column("protocol", pl.String, "The test it belongs to.", choices=("holdout", "backtest")),
        Column("lead", pl.Int64, "Months ahead; blank for a nowcast.", low=1, nullable=True),
        MONTH,
        LAT,
        LON,
        Column("observed", pl.String, "The true class.", choices=CLASSES),
        *_PREDICTION,
        Column("cpue", pl.Float64, "The true CPUE.", low=0),
        Column("expected_cpue", pl.Float64, "The predicted CPUE; blank for a nowcast.", low=0, nullable=True),
    ),
    key=("model", "protocol", "lead", *CELL_MONTH),
)
SKILL = Schema(
    (
        Column("lead", pl.Int64, "Months ahead.", low=1),
        Column("catch_age_months", pl.Int64, "Months from the newest catch seen to the month forecast.", low=1),
        Column("model", pl.String, "A candidate for `auto`."),
        Column("served", pl.Boolean, "Whether it was chosen."),
        Column(
            "accuracy",
            pl.Float64,
            "On rolling validation; blank if the history is too short.",
            0,
            1,
            nullable=True,
        ),
        Column("rps", pl.Float64, "Ranked probability score there; lower is better.", 0, 1, nullable=True),
        Column("n", pl.Int64, "Cell-months scored.", low=0),
    ),
    key=("lead", "model"),
)
FORECAST = Schema(
    (
        Column("issue", pl.String, "The month at whose start the forecast is issued."),
        Column("lead", pl.Int64, "1 is the month of issue.", low=1),
        MONTH,
        LAT,
        LON,
        *_PREDICTION,
        Column("expected_cpue", pl.Float64, "Expected fish per 1,000 hooks.", low=0),
        Column("unverified", pl.Boolean, "The cell is seldom published, so the scores say little about it."),
        _KIND,
        Column("model", pl.String, "The model that `auto` chose."),
        Column("catch_age_months", pl.Int64, "Months from the newest catch seen to this month.", low=1),
        Column(
            "skill_accuracy",
            pl.Float64,
            "The model's past accuracy with catch of that age.",
            0,
            1,
            nullable=True,
        ),
        Column("climatology_accuracy", pl.Float64, "Climatology's, on the same cases.", 0, 1, nullable=True),
    ),
    key=CELL_MONTH,
)
