"""A formal context, and Burmeister's .cxt files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fish_assets.errors import UserError
from fish_assets.tables.files import refuse_past
from fish_assets.tables.formats.text import encoding_of

MAX_BYTES = 2**28


@dataclass(frozen=True)
class Context:
    objects: Sequence[str]
    attributes: Sequence[str]
    incidence: np.ndarray
    """Which object has which attribute."""

    def as_cxt(self) -> str:
        rows = ("".join(row) for row in np.where(self.incidence, "X", "."))
        sizes = map(str, self.incidence.shape)
        return "\n".join(["B", "", *sizes, "", *self.objects, *self.attributes, *rows, ""])


def read_cxt(path: Path | str) -> Context:
    refuse_past(MAX_BYTES, Path(path).stat().st_size, Path(path).name)
    name, data = Path(path).name, Path(path).read_bytes()
    lines = [line.strip() for line in data.decode(encoding_of(data) or "utf-8", errors="replace").splitlines()]
    # The second line is the context's name, which some programs leave out.
    head = next((line for line in (2, 1) if [text.isdecimal() for text in lines[line : line + 2]] == [True] * 2), 0)
    if lines[:1] != ["B"] or not head:
        raise UserError(f"{name} is not a .cxt file: it must start with B, a name line, and two counts.")
    (objects, attributes), body = map(int, lines[head : head + 2]), [line for line in lines[head + 2 :] if line]
    if len(body) != (expected := objects + attributes + objects * bool(attributes)):
        raise UserError(f"{name} has {len(body)} lines of names and rows, where its counts call for {expected}.")
    rows = [row.upper() for row in body[objects + attributes :]]
    for owner, row in zip(body, rows, strict=False):
        if len(row) != attributes or row.strip("X."):
            raise UserError(f"{name}: the row of '{owner}' is not {attributes} marks, each X or a dot.")
    marks = np.frombuffer("".join(rows).encode(), "S1").reshape(objects, attributes)
    return Context(body[:objects], body[objects : objects + attributes], marks == b"X")
