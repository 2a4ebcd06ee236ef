"""An asset's settings: the one object through which it sees the project, and so also its cache key."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel, ConfigDict

if TYPE_CHECKING:
    from fish_assets.engine.scope import Scope


@dataclass(frozen=True)
class In:
    """Names the project table that holds a setting, as in `species: Annotated[str, In("catch")]`."""

    table: str
    """Empty for the top level."""
    key: str | None = None
    """Its name there, if that is not the field's."""


class AssetSettings(BaseModel):
    """Each field is the project's setting of the same name, at its top level or `In` a table."""

    model_config = ConfigDict(frozen=True)

    @classmethod
    def of(cls, scope: "Scope") -> Self:
        values = {}
        for name, field in cls.model_fields.items():
            paths = (f"{mark.table}.{mark.key or name}".lstrip(".") for mark in field.metadata if isinstance(mark, In))
            values[name] = look_up(scope.project, next(paths, name))
        return cls(**values)


def look_up(project: Any, path: str) -> Any:
    """The value at a dotted path, or None where the project lacks a table on the way."""
    value = project
    for name in path.split("."):
        value = None if value is None else getattr(value, name)
    return value


def has(*paths: str) -> Callable[[Any], bool]:
    """For an asset's `when`: the project has all these tables or settings."""
    return lambda project: all(look_up(project, path) for path in paths)
