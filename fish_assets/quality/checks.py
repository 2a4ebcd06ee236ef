"""The settings of [[checks]]: a project's own expectations."""

import re
from typing import Any

from pydantic import BaseModel, ConfigDict, Field


class Check(BaseModel):
    """Any further key is an argument of the expectation."""

    model_config = ConfigDict(frozen=True, extra="allow", use_attribute_docstrings=True)

    asset: str
    expectation: str = Field(pattern=r"^expect_\w+$")
    blocking: bool | None = None
    """Whether a partition that fails is held back. Default: yes, unless its `severity` is "warning" or "info"."""
    name: str | None = Field(None, pattern=r"^[A-Za-z0-9_]+$")
    """As the UI shows it."""

    @property
    def arguments(self) -> dict[str, Any]:
        return dict(self.model_extra or {})

    @property
    def is_blocking(self) -> bool:
        return self.arguments.get("severity", "critical") == "critical" if self.blocking is None else self.blocking

    def __str__(self) -> str:
        return f"{self.expectation}({', '.join(f'{key} = {value}' for key, value in self.arguments.items())})"


def names_of(checks: list[Check], taken: tuple[str, ...] = ()) -> list[str]:
    """A distinct name for each of an asset's checks."""
    names: list[str] = []
    for check in checks:
        words = f"{check.arguments.get('column', '')}_{check.expectation.removeprefix('expect_')}"
        name = check.name or re.sub(r"\W", "_", words, flags=re.ASCII).strip("_")
        names.append(f"{name}_{len(names) + 1}" if name in (*names, *taken) else name)
    return names
