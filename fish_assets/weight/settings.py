"""Settings of the weight system and its source."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt, PositiveFloat, model_validator

from fish_assets.settings import Month, Names, Settings, suggest
from fish_assets.tables.settings import TableSource

DIMENSIONS = ("length", "width", "height", "girth")
MEASURES = {**{name: f"{name}_cm" for name in DIMENSIONS}, "weight": "weight_g"}
CENTIMETRES = {"cm": 1.0, "mm": 0.1, "m": 100.0, "in": 2.54, "厘米": 1.0, "毫米": 0.1}
GRAMS = {
    "g": 1.0,
    "kg": 1000,
    "mg": 0.001,
    "lb": 453.59237,
    "lbs": 453.59237,
    "oz": 28.349523125,
    "克": 1,
    "千克": 1000,
    "公斤": 1000,
}


Units = dict[str, Annotated[str, BeforeValidator(lambda unit: str(unit).strip().lower())]]


class FishSource(TableSource):
    units: Units = Field({})
    """The unit of each measurement whose header states none. Default: cm and g."""
    units_by_species: dict[str, Units] = Field({})
    """Those of a species that was measured in other units than the rest."""

    @model_validator(mode="after")
    def _check_units(self) -> Self:
        for name, unit in (pair for units in (self.units, *self.units_by_species.values()) for pair in units.items()):
            if name not in (names := [*DIMENSIONS, "weight"]):
                raise ValueError(f"units: unknown key '{name}'. {suggest(name, names)}")
            if unit not in (known := GRAMS if name == "weight" else CENTIMETRES):
                raise ValueError(f"units.{name}: '{unit}' is not one of {', '.join(known)}")
        return self


class Weight(Settings):
    inputs: Annotated[
        tuple[Literal["length", "width", "height", "girth", "species"], ...],
        BeforeValidator(lambda names: [names] if isinstance(names, str) else names),
    ] = ()
    """What weight is predicted from. Default: the dimensions that nine tenths of all fish have."""
    test_from: Month | None = None
    """Also score a holdout of the fish from this month on."""
    models: Names = ("lssa_xgboost",)
    """Models to train beside `auto` and the baselines, or "all"."""
    birds: int = Field(60, ge=5, le=1000)
    rounds: int = Field(10, ge=1, le=1000)
    head_count: NonNegativeInt | dict[str, NonNegativeInt] | None = None
    """The fish in each pen, for files without a head_count column."""

    grades_g: Annotated[tuple[PositiveFloat, ...], AfterValidator(lambda ends: tuple(sorted(set(ends))))] = ()
    """The weights that part the market grades."""
    harvest_weight_g: PositiveFloat | None = None
    """The mean weight at which a pen is harvested."""

    @property
    def pens(self) -> list[str]:
        """Those that `head_count` names."""
        return sorted(self.head_count) if isinstance(self.head_count, dict) else []

    @model_validator(mode="after")
    def _check_inputs(self) -> Self:
        if self.inputs and (not set(self.inputs) & set(DIMENSIONS) or len(set(self.inputs)) < len(self.inputs)):
            raise ValueError(f"inputs must name at least one of {', '.join(DIMENSIONS)}, and nothing twice")
        return self
