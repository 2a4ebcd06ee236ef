"""The settings of [grounds]."""

from typing import Literal, Self

from pydantic import Field, model_validator

from fish_assets.geo.box import Box
from fish_assets.settings import Month, Names, Settings


class Grounds(Settings):
    box: Box = Box(west=110, east=-135, south=-40, north=0)
    """The area. A cell belongs to it when its centre does."""
    start: Month | None = None
    """The first month to use. Default: the first with catch."""
    test_from: Month | None = None
    """The first month of the holdout. Default: 11 months before the newest catch."""
    test_to: Month | None = None
    """The last month of the holdout; the backtest covers what follows. Default: a holdout of 12 months."""
    zero_catch: Literal["keep", "drop"] = "keep"
    """Whether fished cells that caught none of the species get a class."""
    leads: int = Field(6, ge=1, le=12)
    """The months that a forecast covers."""
    catch_delay_months: int = Field(1, ge=1, le=60)
    """A forecast issued in month M sees catch up to M minus this."""
    retrain_every: int = Field(1, ge=1, le=120)
    """Months between refits of the served model."""
    models: Names = ("facn",)
    """Nowcast models to train beside `auto` and the baselines, or "all"."""
    optimizer: Literal["adam", "sgd"] = "adam"
    """"sgd" is the paper's recipe; "adam" gets there in far fewer epochs."""
    max_epochs: int = Field(500, ge=1)
    """The most epochs that a network trains for."""

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.start and self.test_from and self.test_from <= self.start:
            raise ValueError("test_from must come after start, to leave months to train on")
        if self.test_to and self.test_from and self.test_to < self.test_from:
            raise ValueError("test_to must not come before test_from")
        return self
