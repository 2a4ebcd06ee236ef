"""Downloads of the sources that a project gives an address for."""

from functools import partial, reduce
from pathlib import Path

from filelock import FileLock

from fish_assets.downloads import copernicus, erddap
from fish_assets.downloads.catch import fetch_file
from fish_assets.downloads.folder import Folder
from fish_assets.errors import UserError
from fish_assets.geo.box import Box
from fish_assets.ocean.settings import MONTHLY_FIELDS
from fish_assets.progress import console
from fish_assets.project import Project


def _area(project: Project, kind: str) -> Box:
    """The area of the systems that read a field, with room to interpolate at its edges."""
    monthly = [system.box for system in (project.grounds, project.habitat) if system and kind in MONTHLY_FIELDS]
    boxes = [box.padded(project.catch.cell_degrees / 2) for box in monthly]
    if project.effort and project.effort.box and kind != "ssh":
        boxes.append(project.effort.box.padded(0.5))
    if not boxes:
        raise UserError("no system of the project reads it, so there is no area to download.")
    return reduce(Box.joined, boxes)


def fetch_project(project: Project, again: bool = False) -> list[Path]:
    """The files that are new or were replaced. A source that fails does not stop the others."""
    fetched: list[Path] = []
    faults = []
    for kind, source in {"catch": project.catch, **dict(project.ocean)}.items():
        if not (source and source.download):
            continue
        table = "catch" if kind == "catch" else f"ocean.{kind}"
        console.print(f"  {table}")
        source.download_folder.mkdir(parents=True, exist_ok=True)
        try:
            if kind == "catch":
                fetch = partial(fetch_file, source.download)
            else:
                service = copernicus if source.download.server == "copernicus" else erddap
                fetch = partial(service.fetch, kind, source, _area(project, kind))
            with FileLock(source.download_folder / ".lock"):
                fetched += fetch(Folder(source.download_folder, again))
        except UserError as error:
            faults.append(f"[{table}]: {error}")
    if faults:
        raise UserError("\n".join(faults))
    return fetched
