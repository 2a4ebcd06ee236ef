"""`fish-assets run`."""

from collections.abc import Sequence
from pathlib import Path

from fish_assets import progress
from fish_assets.defs.catalog import with_models
from fish_assets.defs.runner import run
from fish_assets.defs.scope import Request
from fish_assets.errors import UserError
from fish_assets.project import load_project
from fish_assets.project.base import parse_period
from fish_assets.store import store_for


def _period(option: str, text: str | None) -> str | None:
    try:
        return None if text is None else parse_period(text)
    except ValueError as error:
        raise UserError(f"{option}: {error}") from None


def run_project(
    path: Path,
    systems: Sequence[str] = (),
    store_place: Path | str | None = None,
    models: str | None = None,
    first: str | None = None,
    last: str | None = None,
    issue: str | None = None,
) -> None:
    project, store = load_project(path), store_for(path, store_place)
    request = Request(_period("--from", first), _period("--to", last), _period("--issue", issue))
    if request.first and not request.covers(request.first):
        raise UserError(f"--from {first} comes after --to {last}.")
    if models is not None:
        project = with_models(project, [name.strip() for name in models.split(",")])
    progress.console.quiet = False
    progress.console.print(project.name + (" (simulated data)" if project.simulated else ""), style="bold")
    made = run(project, store, systems, request)
    partitions = sum(map(len, made.values()))
    print(f"Materialized {partitions:,} partitions of {len(made)} assets." if made else "Everything is up to date.")
    print(f"Report{' (simulated data)' if project.simulated else ''}: {store.shelf.address('results/report.html')}")
