"""The page of any boat."""

from pathlib import Path

from fish_assets.errors import UserError
from fish_assets.monitoring.sheet import Dossier, fixes_of
from fish_assets.project import load_project
from fish_assets.report.page import render_page
from fish_assets.settings import parse_period
from fish_assets.store.store import store_for
from fish_assets.words import speaking


def vessel_page(
    project: Path | str,
    vessel: str,
    *,
    store: Path | str | None = None,
    first: str | None = None,
    last: str | None = None,
) -> str:
    """An inspector's sheet as HTML. `vessel` is an id or a name, and `first` and `last` are months or days."""
    settings, stored = load_project(project), store_for(project, store)
    try:
        first, last = (period and parse_period(period) for period in (first, last))
    except ValueError as error:
        raise UserError(str(error)) from None
    with stored.in_use():
        if not (record := stored.record("vessel_cases")):
            raise UserError(f"{stored} holds no cases. Run the project's voyages system first.")
        dossier, timezone = Dossier.load(stored.path(record)), record.recipe.settings["timezone"]
        vessel_id = dossier.find(str(vessel))
        days = dossier.period(vessel_id, timezone, first, last)
        records = {day: found for day, found in stored.records("fix_activity").items() if day in days}
        fixes = fixes_of({vessel_id: days}, dict(zip(records, stored.tables(records.values()), strict=True)))
    with speaking(record.recipe.settings["language"]):
        return render_page(
            settings.name, settings.simulated, {"vessel": dossier.sheet(vessel_id, days, fixes, timezone)}
        )
