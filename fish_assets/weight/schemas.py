"""The tables of the weight system."""

import polars as pl

from fish_assets.quality.schema import Column, Schema
from fish_assets.weight.settings import DIMENSIONS

MONTHS_BACK = 12
"""How far back a pen's last sample may lie, for it to count as stocked and for its growth to be worked out."""

_PEN = Column("pen", pl.String, "The pen, from its column or from the name of its sheet or file.", nullable=True)
_SPECIES = Column("species", pl.String, "The species, in lower case.", nullable=True)
_HEADS = Column("head_count", pl.Float64, "The fish in the pen.", low=0, nullable=True)
PEN_NAMES = Schema(
    (
        Column("as_typed", pl.String, "A pen as some file spells it."),
        Column("pen", pl.String, "Its name in the results."),
        Column("species", pl.String, "Its species, if the files name just one.", nullable=True),
    ),
    key=("as_typed",),
)
FISH = Schema(
    (
        *(Column(f"{name}_cm", pl.Float64, f"The body's {name}.", low=0, nullable=True) for name in DIMENSIONS),
        Column("weight_g", pl.Float64, "Its weight; blank if it was not weighed.", low=0, nullable=True),
        Column("date", pl.String, "The day on which it was measured.", nullable=True),
        _PEN,
        _SPECIES,
        _HEADS,
        Column("file", pl.String, "The file that it came from."),
        Column("row", pl.Int64, "Its row there.", low=1),
    )
)
CLEAN_FISH = Schema((*FISH.columns, Column("outlier_reason", pl.String, "Why no model learns from it.", nullable=True)))
TESTED = Schema(
    (
        Column("model", pl.String, "The model's name."),
        Column("protocol", pl.String, "How it was tested.", choices=("cv", "holdout")),
        *(column for column in FISH.columns if column is not _HEADS),
        Column("predicted_weight_g", pl.Float64, "From a fit that never saw this fish."),
        Column("weight_low_g", pl.Float64, "The low end of its 90% interval.", low=0, nullable=True),
        Column("weight_high_g", pl.Float64, "The high end.", low=0, nullable=True),
    )
)
VALIDATION = Schema(
    (
        Column("model", pl.String, "A mix that `auto` can serve."),
        Column("rmse", pl.Float64, "Cross-validated, in grams, without outliers.", low=0),
        Column("mape", pl.Float64, "Likewise, as a fraction.", low=0),
    ),
    key=("model",),
)
STOCK = Schema(
    (
        Column("month", pl.String, "The month; blank for undated fish.", nullable=True),
        _PEN,
        _SPECIES,
        Column("date", pl.String, "The mean day of its measurements.", nullable=True),
        Column("fish", pl.Int64, "Fish with a weight, or with all that the model needs.", low=0),
        Column("weighed", pl.Int64, "Those with a weight.", low=0),
        Column("extrapolated", pl.Int64, "Those predicted outside the range of the weighed fish.", low=0),
        *(
            Column(name, pl.Float64, meaning, low=0, nullable=True)
            for name, meaning in {
                "mean_weight_g": "Their mean weight.",
                "mean_low_g": "The low end of its 90% interval, which holds sampling and model error.",
                "mean_high_g": "The high end.",
                "cv": "Their standard deviation over their mean, with the model's error.",
                "condition_factor": "The mean of Fulton's 100 x grams / cm^3.",
                "head_count": "The fish in the pen.",
                "biomass_kg": "Mean weight times head count.",
                "biomass_low_kg": "The low end of its interval, which takes the count as exact.",
                "biomass_high_kg": "The high end.",
            }.items()
        ),
        Column(
            "growth_g_per_day",
            pl.Float64,
            "Since the pen's last month, or its sample of three weeks ago or more.",
            nullable=True,
        ),
        Column("specific_growth_per_day", pl.Float64, "The same in log weight: 0.01 is 1% a day.", nullable=True),
    ),
    key=("month", "pen", "species"),
)
_OF_STOCK = {column.name: column for column in STOCK.columns}
SAMPLES = Schema(STOCK.columns, key=("date", "pen", "species"))
GROWTH = Schema(
    tuple(
        column
        for name, column in _OF_STOCK.items()
        if name.startswith(("pen", "species", "date", "mean", "head", "bio"))
    )
)
GRADES = Schema(
    (
        *(_OF_STOCK[name] for name in ("pen", "species", "date")),
        Column("grade", pl.String, "The grade in words."),
        Column("from_g", pl.Float64, "Its least weight.", nullable=True),
        Column("to_g", pl.Float64, "The least of the next.", nullable=True),
        Column("share", pl.Float64, "The share of the pen's fish in it.", 0, 1),
        Column("fish", pl.Float64, "That many fish.", low=0, nullable=True),
        Column("biomass_kg", pl.Float64, "Their weight.", low=0, nullable=True),
    )
)
HARVEST = Schema(
    (
        _PEN,
        _SPECIES,
        Column("date", pl.String, "The day of its newest sample."),
        Column("mean_weight_g", pl.Float64, "The mean of that sample.", low=0),
        Column("harvest_weight_g", pl.Float64, "As the project sets it.", low=0, nullable=True),
        Column("harvest_date", pl.String, "When the mean reaches that; blank if not in three years.", nullable=True),
        Column("harvest_date_low", pl.String, "The early end of its 90% interval.", nullable=True),
        Column("harvest_date_high", pl.String, "The late end.", nullable=True),
        Column("head_count", pl.Float64, "The fish in the pen on the harvest date.", low=0, nullable=True),
        Column("harvest_biomass_kg", pl.Float64, "Their weight then.", low=0, nullable=True),
        Column("curve", pl.String, "The growth curve; blank if there is no growth to go by.", nullable=True),
        Column("weighings", pl.Int64, "Those of this stocking of the pen.", low=1),
    ),
    key=("pen", "species"),
)
