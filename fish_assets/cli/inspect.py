"""`fish-assets inspect`."""

import tomllib
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from fish_assets.api.reading import open_file
from fish_assets.cli.outputs import refuse_overwriting, writing
from fish_assets.errors import UserError
from fish_assets.tables.reading import Reading
from fish_assets.tables.settings import Source

LISTED_REJECTS = 5


def _as_value(typed: str) -> Any:
    """A list or a table as a project file writes it. All else is text, which the setting converts."""
    if typed.startswith(("[", "{")):
        with suppress(tomllib.TOMLDecodeError):
            return tomllib.loads(f"value = {typed}")["value"]
    if typed.startswith("[") and typed.endswith("]"):  # the shell has taken the quotation marks
        return [one.strip() for one in typed[1:-1].split(",")]
    return typed.strip("\"'")


def _as_table(assignments: Iterable[str]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise UserError(f"--set {assignment}: write it as key=value.")
        *outer, name = [part.strip("\"' ") for part in key.split(".")]
        inner = table
        for part in outer:
            if not isinstance(inner.get(part), dict):
                inner[part] = {}
            inner = inner[part]
        inner[name] = _as_value(value.strip())
    return table


def inspect_file(kind: str, path: Path, assignments: list[str], out: Path | None) -> None:
    batches, reading, source = open_file(kind, path, _as_table(assignments))
    if out:
        refuse_overwriting(out, [path])
    rows, extremes = 0, []
    with ExitStack() as stack:
        write = stack.enter_context(writing(out)) if out else None
        for batch in batches:
            if write:
                write(batch)
            rows += batch.height
            texts = batch.with_columns(pl.selectors.categorical().cast(pl.String))
            extremes += [texts.min(), texts.max()]
        _print_account(path, reading, source)
        if not rows:
            raise reading.too_few_rows(path.name)
    print(f"{rows:,} rows{f' written to {out}' if out else ''}:")
    for column in pl.concat(extremes):
        print(
            f"  {column.name}: "
            + ("blank" if column.min() is None else f"{_short(column.min())} to {_short(column.max())}")
        )


def _short(value: object) -> str:
    return f"{value:.7g}" if isinstance(value, float) else str(value)[:60]


def _print_account(path: Path, reading: Reading, source: Source) -> None:
    print(path.name)
    for note in reading.notes:
        print(f"  {note}")
    print(f"{reading.accepted:,} accepted, {reading.rejected.total():,} rejected, {reading.skipped.total():,} left out")
    for reason, count in chain(reading.rejected.most_common(), reading.skipped.most_common()):
        rows = reading.rejects.filter(reason=reason)["row"].unique().sort().head(LISTED_REJECTS)
        where = f" (row {', '.join(map(str, rows))}{', ...' if count > len(rows) else ''})" if len(rows) else ""
        print(f"  {count:,} {'rejected' if reason in reading.rejected else 'left out'}: {reason}{where}")
        if advice := reading.advice.get(reason):
            print(f"    {advice}")
    if reading.accepted and reading.rejected_share > source.max_rejected_share:
        print(f"`run` would stop here: {reading.rejected_share:.0%} rejected is past max_rejected_share.")
