"""Dagster resources."""

import dagster as dg
from pydantic import Field

from fish_assets.learning.device import activate


class ComputeResource(dg.ConfigurableResource):
    """The device and number format that networks train with."""

    device: str = Field("auto", description="auto, cpu or gpu")
    precision: str = Field("float32", description="float32, mixed_bfloat16 or mixed_float16")

    def activate(self) -> str:
        return activate(self.device, self.precision)
