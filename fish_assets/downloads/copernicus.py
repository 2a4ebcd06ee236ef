"""An ocean field from Copernicus Marine, a year at a time, through its toolbox."""

import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fish_assets.downloads.folder import Folder, stamps_in
from fish_assets.downloads.http import Refused, retrying
from fish_assets.errors import UserError
from fish_assets.geo.box import Box, wrap_longitude
from fish_assets.ocean.settings import OceanSource
from fish_assets.periods import today
from fish_assets.progress import console
from fish_assets.store.hashing import fingerprint

LOGIN = ("COPERNICUSMARINE_SERVICE_USERNAME", "COPERNICUSMARINE_SERVICE_PASSWORD")


def _toolbox() -> Any:
    """Refused without a login, for which it would prompt."""
    try:
        import copernicusmarine
    except ImportError:
        raise UserError('Copernicus Marine needs its toolbox. In the clone: pip install ".[copernicus]".') from None
    home = Path(os.environ.get("COPERNICUSMARINE_CREDENTIALS_DIRECTORY") or Path.home())
    if (
        not all(map(os.environ.get, LOGIN))
        and not (home / ".copernicusmarine" / ".copernicusmarine-credentials").is_file()
    ):
        raise UserError(f"Copernicus Marine needs a login. Set {' and '.join(LOGIN)}, or run `copernicusmarine login`.")
    logging.getLogger("copernicusmarine").setLevel(logging.ERROR)
    return copernicusmarine


@retrying
def _subset(toolbox: Any, file: Path, request: dict[str, Any]) -> bool:
    """False for a request outside the dataset."""
    try:
        toolbox.subset(
            **request,
            output_directory=file.parent,
            output_filename=file.name,
            overwrite=True,
            disable_progress_bar=True,
        )
    except toolbox.CoordinatesOutOfDatasetBounds as error:
        if "depth" not in str(error):
            return False
        # Only its message says where the top level lies.
        levels = re.search(r"dataset coordinates \[([\d.]+)", str(error))
        if not levels or (top := float(levels[1]) + 0.01) <= request["maximum_depth"]:
            raise UserError(f"Copernicus Marine has no level at the surface: {error}") from None
        return _subset(toolbox, file, request | {"maximum_depth": top})
    except (toolbox.InvalidUsernameOrPassword, toolbox.CredentialsCannotBeNone):
        raise UserError("Copernicus Marine did not accept the login.") from None
    except (toolbox.DatasetNotFound, toolbox.VariableDoesNotExistInTheDataset) as error:
        raise UserError(str(error)) from None
    except Exception as error:  # from any of its HTTP clients, and their messages may hold the login
        raise Refused(f"Copernicus Marine could not be read ({type(error).__name__}).") from None
    return True


def fetch(kind: str, source: OceanSource, area: Box, folder: Folder) -> Iterator[Path]:
    assert source.download
    if not source.variable:
        raise UserError('Copernicus Marine needs the variable\'s name, as in variable = "thetao".')
    toolbox, start, west, found = _toolbox(), source.download.start, wrap_longitude(area.west), False
    for year in range(int(start[:4]), int(today()[:4]) + 1):
        request = {
            "dataset_id": source.download.dataset,
            "variables": [source.variable],
            "minimum_longitude": west,
            "maximum_longitude": west + area.width,
            "minimum_latitude": area.south,
            "maximum_latitude": area.north,
            "minimum_depth": 0,
            "maximum_depth": 1,
            "start_datetime": f"{max(start, f'{year}-01')}-01T00:00:00",
            "end_datetime": f"{year}-12-31T23:59:59",
        }
        if (known := folder.note_of(str(year))) == {"request": fingerprint(request), "whole": True}:
            found = True
            continue
        with folder.drafts() as drafts:
            file = drafts / f"{year}.nc"
            if _subset(toolbox, file, request) and (
                days := [day for day in stamps_in(file) if day.startswith(str(year))]
            ):
                console.print(f"    {min(days)} to {max(days)}")
                is_monthly = len({day[:7] for day in days}) == len(days) > 1
                is_complete = max(days) >= f"{year}-12-{'01' if is_monthly else '31'}"
                yield from folder.publish(str(year), [file], {"request": fingerprint(request), "whole": is_complete})
                found = True
            found = found or bool(known)
    if not found:
        raise UserError(f"{source.download.dataset} has nothing from {start} on in {area}.")
