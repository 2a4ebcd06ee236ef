"""The tables and cubes of the monthly systems."""

from dataclasses import replace

import polars as pl

from fish_assets.catch.schemas import CELL_MONTH, CPUE, PUBLISHED, SPECIES, VESSELS
from fish_assets.ocean.schemas import _OCEAN_COLUMNS
from fish_assets.quality.schema import LAT, LON, MONTH, SCORES, Column, Schema

CLASSES = ("low", "medium", "high")
PROBABILITIES = [f"p_{name}" for name in CLASSES]

TERCILES = Schema(
    (
        *(column for column in CPUE.columns if column not in (VESSELS, PUBLISHED)),
        Column("rank", pl.Float64, "CPUE rank among the month's cells, from 0 to 1.", 0, 1),
        Column("class", pl.String, "The month's tercile of CPUE.", choices=CLASSES),
    ),
    key=CPUE.key,
)
SAMPLES = Schema((*TERCILES.columns, *_OCEAN_COLUMNS), key=CPUE.key)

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
_INTERVAL = (
    Column("cpue_low", pl.Float64, "The low end of its 90% interval.", low=0),
    Column("cpue_high", pl.Float64, "The high end.", low=0),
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
        *(replace(end, nullable=True) for end in _INTERVAL),
        SPECIES,
    ),
    key=("species", "model", "protocol", "lead", *CELL_MONTH),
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
        SPECIES,
    ),
    key=("species", "lead", "model"),
)
FORECAST = Schema(
    (
        Column("issue", pl.String, "The month at whose start the forecast is issued."),
        Column("lead", pl.Int64, "1 is the month of issue.", low=1),
        MONTH,
        LAT,
        LON,
        *_PREDICTION,
        Column("expected_cpue", pl.Float64, "The expected catch rate.", low=0),
        Column("unverified", pl.Boolean, "The cell seldom has a catch rate, so the scores say little about it."),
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
        Column("has_skill", pl.Boolean, "Whether the model was the more accurate of the two."),
        SPECIES,
        Column("cpue_unit", pl.String, "That of all rates."),
        *_INTERVAL,
        Column("usual_cpue", pl.Float64, "The cell's usual rate at that time of year.", low=0),
        Column("part_usual", pl.Float64, "The cell's long-run rate. The four parts add up to expected_cpue."),
        Column("part_season", pl.Float64, "What the time of year adds."),
        Column("part_trend", pl.Float64, "What the drift of the last years adds."),
        Column("part_anomaly", pl.Float64, "What the last months, and all else, add."),
    ),
    key=CPUE.key,
)
SPECIES_SCORES = Schema((*SCORES.columns, SPECIES), key=(*SCORES.key, "species"))
VERIFICATION = Schema(
    (
        SPECIES,
        Column("issue", pl.String, "The month in which the forecast was issued."),
        Column("lead", pl.Int64, "1 is the month of issue.", low=1),
        MONTH,
        Column("model", pl.String, "`auto` or a baseline."),
        Column("n", pl.Int64, "Cells that were forecast and then had a catch rate.", low=1),
        Column("accuracy", pl.Float64, "The share of those with the right class.", 0, 1),
        Column("rps", pl.Float64, "Ranked probability score; lower is better.", 0, 1),
        Column("mae", pl.Float64, "Mean absolute error of the catch rate.", low=0),
        Column("interval_coverage", pl.Float64, "The share inside the 90% interval.", 0, 1),
        Column("top_lift", pl.Float64, "The best fifth's catch rate over the month's mean.", low=0, nullable=True),
    ),
    key=("species", "issue", "lead", "model"),
)
INDEX = Schema(
    (
        SPECIES,
        Column("year", pl.Int64, "The year."),
        Column("nominal", pl.Float64, "Catch over effort, as a multiple of its mean over the years.", low=0),
        Column("index", pl.Float64, "Likewise, allowing for place, season, fleet and vessel.", low=0),
        Column("low", pl.Float64, "The low end of its 95% interval.", low=0, nullable=True),
        Column("high", pl.Float64, "The high end.", low=0, nullable=True),
        Column("cpue", pl.Float64, "Catch over effort, in the unit of the catch rate.", low=0),
        Column("months", pl.Int64, "The year's months that have catch.", 1, 12),
        VESSELS,
        PUBLISHED,
    ),
    key=("species", "year"),
)
