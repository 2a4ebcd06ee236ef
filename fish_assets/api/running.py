"""Run a project."""

from collections.abc import Sequence
from pathlib import Path

from fish_assets import progress
from fish_assets.defs import runner
from fish_assets.engine.scope import Request
from fish_assets.errors import UserError
from fish_assets.project import load_project
from fish_assets.settings import parse_period
from fish_assets.store import store_for
from fish_assets.systems import with_models


def _period(option: str, text: str | None) -> str | None:
    try:
        return None if text is None else parse_period(text)
    except ValueError as error:
        raise UserError(f"{option}: {error}") from None


def _names(given: str | Sequence[str]) -> list[str]:
    return [name.strip() for name in given.split(",")] if isinstance(given, str) else list(given)


def run(
    project: Path | str,
    systems: str | Sequence[str] = (),
    *,
    store: Path | str | None = None,
    models: str | Sequence[str] | None = None,
    first: str | None = None,
    last: str | None = None,
    issue: str | None = None,
    accept_loss: bool = False,
) -> dict[str, list[str]]:
    """Materialize what is missing or out of date, and return the partitions that were made, by asset."""
    settings = load_project(project)
    request = Request(
        _period("--from", first), _period("--to", last), _period("--issue", issue), accept_loss=accept_loss
    )
    if request.first and not request.covers(request.first):
        raise UserError(f"--from {first} comes after --to {last}.")
    if models is not None:
        settings = with_models(settings, _names(models))
    progress.console.print(settings.name + (" (simulated data)" if settings.simulated else ""), style="bold")
    return runner.run(settings, store_for(project, store), _names(systems), request)
