"""What a run says in the terminal: a line for each system, which ends in its answer."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from markupsafe import Markup

from fish_assets.engine.asset import Asset
from fish_assets.engine.ingest import Ingest
from fish_assets.engine.scope import Scope
from fish_assets.progress import console, details, status
from fish_assets.store.store import SUMMARY, object_folder
from fish_assets.systems import SYSTEMS
from fish_assets.words import speaking


@contextmanager
def making(asset: Asset, keys: Sequence[str], scope: Scope) -> Iterator[None]:
    started = time.perf_counter()
    extent = f" {keys[0]}" if len(keys) == 1 else f" {keys[0]} to {keys[-1]} ({len(keys)} {asset.grain}s)"
    details.print(f"  {asset.name}{extent if asset.grain else ''}")
    with status(asset.name):
        yield
    if console.quiet:
        return
    records = scope.store.records(asset.name)
    for warning, count in Counter(text for key in keys for text in records[key].warnings).items():
        example = next(records[key] for key in keys if warning in records[key].warnings)
        where = f", in {count} of the {asset.grain}s, first {example.partition}" if asset.grain else ""
        console.print(f"  warning from {asset.name}{where}: {warning}", style="yellow")
    if asset.grain is None or asset.per_issue:
        is_for_all = isinstance(asset, Ingest) or records[keys[-1]].warnings
        for note in records[keys[-1]].notes[:10]:
            (console if is_for_all else details).print(f"    {note}")
    if (seconds := time.perf_counter() - started) > 10:
        details.print(f"    {seconds:.0f} s")


def say_answer(system: str, scope: Scope, seconds: float) -> None:
    """That of the system's last section of the report."""
    published = [
        (name, record)
        for name, results in SYSTEMS[system].sections.items()
        for record in scope.records(results).values()
    ]
    if console.quiet or not published:
        return
    from fish_assets.overview.sections import SECTION_VALUES
    from fish_assets.report.page import render_section

    name, record = published[-1]
    summary = scope.store.read_json(f"{object_folder(record.asset, record.object_name)}/{SUMMARY}")
    with speaking(scope.project.language):
        answer = render_section(name, SECTION_VALUES[name](scope.store.path(record), summary)).answer
    console.print(f"{system} ({seconds:.0f} s): {Markup(answer).striptags()}")
