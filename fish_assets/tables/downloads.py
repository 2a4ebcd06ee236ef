"""Where a source's files are downloaded from."""

import re
from pathlib import Path
from typing import Any

from pydantic import Field, model_validator

from fish_assets.settings import Month, Settings
from fish_assets.tables.settings import TableSource

DOWNLOADS = "downloads"
_ADDRESS = r"^(https?://|\$)"


class FileDownload(Settings):
    url: str = Field(pattern=_ADDRESS, repr=False)
    """The file, or a page that links to it. $NAME is taken from the environment."""
    link: str | None = None
    """Text in the address or the words of that link, or the name of a table in the zip that it leads to."""


class OceanDownload(Settings):
    server: str = Field(pattern=r"^(https?://|\$|copernicus$)", repr=False)
    """An ERDDAP's address, or "copernicus"."""
    dataset: str = Field(pattern=r"^\w[\w.-]*$")
    start: Month
    stride: int = Field(1, ge=1)
    """ERDDAP sends every this many points of latitude and longitude."""


class Downloadable(TableSource):
    """Its downloads lie in a folder of their own beside the project file, which is listed first in `files`."""

    @model_validator(mode="before")
    @classmethod
    def _list_downloads(cls, table: Any) -> Any:
        if not isinstance(table, dict) or not isinstance(download := table.get("download"), dict):
            return table
        name = "-".join(str(part) for part in (download.get("dataset", "catch"), table.get("variable")) if part)
        listed = table.get("files", [])
        return table | {
            "files": [
                f"{DOWNLOADS}/{re.sub(r'[^A-Za-z0-9_.-]', '_', name)}",
                *([listed] if isinstance(listed, str) else listed),
            ]
        }

    @property
    def download_folder(self) -> Path:
        return Path(self.files[0])
