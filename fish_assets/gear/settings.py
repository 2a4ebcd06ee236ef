"""The settings of [gear]."""

from pydantic import Field

from fish_assets.settings import Day, Names, Paths, Settings


class Gear(Settings):
    test_from: Day | None = None
    """The first day of the holdout. Default: the last 30% of the days."""
    retrain_every: int = Field(7, ge=1, le=366)
    """Days between refits of the served model."""
    models: Names = ("cnn",)
    """Image models to train beside `auto` and the baseline, or "all"."""
    image_size: int = Field(224, ge=32, le=512)
    max_epochs: int = Field(80, ge=1)
    vgg_weights: Paths = ()
    """VGG-16's model.safetensors, for a machine that cannot download it."""
