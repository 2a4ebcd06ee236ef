"""The tables and cubes of the effort forecast."""

import polars as pl

from fish_assets.effort.evening import LAYERS
from fish_assets.effort.ocean import FLAGS
from fish_assets.quality.schema import LAT, LON, MONTH, Column, Schema
from fish_assets.tracks.schemas import DATE, GEAR_NAME
from fish_assets.voyages.schemas import COVERAGE

_GEAR = Column("gear", pl.String, "The gear.")
_LEAD = Column("lead", pl.Int64, "Days ahead; 1 is the day of issue.", 1, 7)
_MODEL = Column("model", pl.String, "The model's name.")
_ISSUE = Column("issue", pl.String, "The day at whose start the forecast was issued.")
_LAYER_MEANINGS = (
    "Boats fishing, as a mean over the day's last 8 hours.",
    "Likewise, over its last 2 hours.",
    "Boats last seen here at sea, in the last hour.",
    "Boats that would be here 2 hours later, on that hour's course.",
    "Boats last seen here in port.",
)
EVENING = Schema(
    (
        _GEAR,
        LAT,
        LON,
        *(Column(*layer, low=0) for layer in zip(LAYERS, [pl.Float64] * 5, _LAYER_MEANINGS, strict=True)),
    ),
    key=("gear", "lat", "lon"),
)
OCEAN = Schema(
    (
        Column("value", pl.Float32, "Each field at the cells' corners; NaN on land and where unknown.", nullable=True),
        Column("flag", pl.Float32, f"Its source, from 0: {', '.join(FLAGS)}. NaN if none.", 0, 2, nullable=True),
        Column("age_days", pl.Float32, "Days since the date that the file gives it.", low=0, nullable=True),
    )
)
_SUMS = (
    _GEAR,
    Column("cells", pl.Int64, "Cells scored: all of the box.", low=1),
    Column("squared", pl.Float64, "The sum of their squared errors, in hours squared.", low=0),
    Column("absolute", pl.Float64, "The sum of their absolute errors, in hours.", low=0),
    Column("hits", pl.Int64, "Of the busiest cells, those among the forecast's own top 5%.", low=0),
    Column("busiest", pl.Int64, "The fished cells among the observed top 5%.", low=0),
    Column("covered", pl.Int64, "Of the bounded cells, those whose interval held the truth.", low=0),
    Column("bounded", pl.Int64, "Cells whose interval reaches above zero.", low=0),
    Column("width", pl.Float64, "The sum of their intervals' widths.", low=0),
    Column("penalised", pl.Float64, "That, and 20 times the hours by which the truth lay outside.", low=0),
    Column("observed", pl.Float64, "The gear's true total.", low=0),
    Column("error", pl.Float64, "Its forecast total, less that."),
    Column("total_covered", pl.Int64, "1 if the interval of the total held it.", 0, 1),
    Column("total_bounded", pl.Int64, "1 if the total had an interval.", 0, 1),
)
ERRORS = Schema(
    (_MODEL, Column("protocol", pl.String, "How it was tested."), _LEAD, DATE, *_SUMS),
    key=("protocol", "lead", "date", "gear"),
)
CURVES = Schema(
    (
        Column("epoch", pl.Int64, "Passes over the training days.", low=1),
        Column("loss", pl.Float64, "Scaled mean squared error on them.", nullable=True),
        Column("val_loss", pl.Float64, "Likewise, on the validation days.", nullable=True),
    ),
    key=("epoch",),
)
VALIDATION = Schema(
    (_MODEL, _LEAD, _GEAR, Column("rmse", pl.Float64, "On the validation days, in hours.", low=0)),
    key=("model", "lead", "gear"),
)
FORECAST = Schema(
    (
        _ISSUE,
        _LEAD,
        DATE,
        _GEAR,
        LAT,
        LON,
        Column("fishing_hours", pl.Float64, "The forecast. A cell without a row has none.", low=0),
        Column("low_hours", pl.Float64, "The low end of its 90% interval.", low=0, nullable=True),
        Column("high_hours", pl.Float64, "The high end.", low=0, nullable=True),
        Column("persistence_hours", pl.Float64, "The hours of the newest complete day that it saw.", low=0),
        _MODEL,
    ),
    key=("lead", "gear", "lat", "lon"),
)
VERIFICATION = Schema(
    (
        _ISSUE,
        _LEAD,
        DATE,
        _GEAR,
        Column("rmse", pl.Float64, "Of the issued forecast, in hours, over all cells.", low=0),
        Column("mae", pl.Float64, "Likewise.", low=0),
        Column("persistence_rmse", pl.Float64, "Of the newest complete day that the forecast saw.", low=0),
        Column("persistence_mae", pl.Float64, "Likewise.", low=0),
    ),
    key=("issue", "date", "gear"),
)
AMOUNTS = (
    Column("fishing_hours", pl.Float64, "Hours spent fishing.", low=0, nullable=True),
    Column("presence_hours", pl.Float64, "Hours spent in the cell, in port too.", low=0, nullable=True),
    Column("vessels", pl.Float64, "Distinct vessel ids.", low=0, nullable=True),
    Column(
        "predicted_gear_hours",
        pl.Float64,
        "Of the fishing hours, those whose gear was predicted.",
        low=0,
        nullable=True,
    ),
    Column(
        "boats_present", pl.Float64, "The most of those ids that were reporting at one moment.", low=0, nullable=True
    ),
    Column("boats_fishing", pl.Float64, "Likewise, of the ids that fished there.", low=0, nullable=True),
)
EFFORT_CELLS = Schema((DATE, GEAR_NAME, LAT, LON, *AMOUNTS), key=("gear", "lat", "lon"))
RASTERS = Schema((*AMOUNTS[:4], COVERAGE))
GEARS = Schema((GEAR_NAME,), key=("gear",))
FEED_DAYS = Schema((DATE, COVERAGE), key=("date",))
CSQUARES = Schema(
    (
        MONTH,
        GEAR_NAME,
        Column("csquare", pl.String, "The 0.05 degree c-square."),
        LAT,
        LON,
        Column("fishing_hours", pl.Float64, "Hours fishing.", low=0),
        Column("vessels", pl.Int64, "Ids that fished there.", low=1),
    ),
    key=("month", "gear", "csquare"),
)
