"""The record that publishes a partition, and says where it came from."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict

UNPARTITIONED = "all"
"""The partition key of an asset that has no partitions."""
ENGINE_VERSION = 3
"""Raised when versions, parts or settings are worked out in another way. Every partition is then remade."""


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class SourceFile(Frozen):
    path: str
    sha256: str
    size: int


class Recipe(Frozen):
    """All that a partition's content depends on. The partition is stale when this changes."""

    engine: int = 1
    code_version: int
    settings: dict[str, Any]
    inputs: dict[str, dict[str, str]]
    """Data versions, by asset and then by partition or part."""

    def has_the_method_of(self, other: "Recipe") -> bool:
        """Whether the two differ in their inputs at most."""
        return (self.engine, self.code_version, self.settings) == (other.engine, other.code_version, other.settings)


class Record(Frozen):
    asset: str
    partition: str
    version: str
    recipe: Recipe
    measures: dict[str, float]
    errors: list[str] = []
    """The blocking rules that it broke. A record with any is never published."""
    warnings: list[str] = []
    notes: list[str] = []
    parts: dict[str, str] = {}
    """Versions of the parts of an unpartitioned asset, so that a partition can depend on its own part."""
    sources: dict[str, str] = {}
    """The SHA-256 of each file that it was read from, by path."""
    files: dict[str, str] = {}
    """The SHA-256 of each file of its object, by name."""
    carried_from: str | None = None
    """The object of the earlier model that it serves on, because a new fit did worse."""
    exports: list[str] = []
    """Its copies under results/."""
    run_id: str
    created: datetime

    @property
    def object_name(self) -> str:
        return f"{self.partition}.{self.version}"
