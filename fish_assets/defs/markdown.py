"""Markdown for Dagster's UI, in which users' text stays text."""

import html
import re
from collections.abc import Iterable, Sequence


def escape(text: object) -> str:
    return re.sub(r"[\\`*_\[\]|!\n]", lambda mark: f"&#{ord(mark[0])};", html.escape(str(text), quote=False))


def table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Of cells that are Markdown already."""
    return "\n".join(f"| {' | '.join(row)} |" for row in (headers, ["---"] * len(headers), *rows))


def preview(columns: Sequence[str], rows: Iterable[tuple]) -> str:
    def cell(value: object) -> str:
        return "" if value is None else f"{value:.6g}" if isinstance(value, float) else escape(str(value)[:80])

    return table(columns, ([cell(value) for value in row] for row in rows))


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {escape(line)}" for line in lines)
