"""An ocean field from an ERDDAP server, a year at a time. Axes and coverage are read from the server."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from fish_assets.downloads.folder import Folder, stamps_in
from fish_assets.downloads.http import Refused, download, with_secrets
from fish_assets.errors import UserError
from fish_assets.geo.box import Box
from fish_assets.ocean.fields import choose_variable
from fish_assets.ocean.settings import OceanSource
from fish_assets.progress import console
from fish_assets.store.hashing import fingerprint
from fish_assets.tables.reading import Reading

Span = tuple[float, float]


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    spacing: float
    """Negative where it descends."""

    def clipped(self, low: float, high: float, stride: int = 1) -> Span | None:
        """In the axis's own order, and a step wider. A value beyond the axis would be refused."""
        margin = abs(self.spacing) * stride
        if high < self.low or low > self.high:
            return None
        ends = max(round(low - margin, 6), self.low), min(round(high + margin, 6), self.high)
        return ends[::-1] if self.spacing < 0 else ends


def _describe(info: Path, kind: str, chosen: str | None, dataset: str) -> tuple[str, dict[str, Axis]]:
    """The variable, and its axes in order."""
    try:
        rows = [
            (role, name, attribute, value)
            for role, name, attribute, _, value in json.loads(info.read_bytes())["table"]["rows"]
        ]
        said = {(name, attribute or role): value for role, name, attribute, value in rows}
        standard = {name: said.get((name, "standard_name"), "") for role, name, _, _ in rows if role == "variable"}
        variable, axes = choose_variable(kind, standard, chosen, dataset, Reading(f"ocean.{kind}")), {}
        for name in re.split(r",\s*", said[variable, "variable"]):
            first, last = map(float, said[name, "actual_range"].split(","))
            spacing = re.search(r"averageSpacing=(-?[\d.]+(?:E-?\d+)?)", said[name, "dimension"])
            axes[name] = Axis(min(first, last), max(first, last), float(spacing[1]) if spacing else last - first)
        if not {"time", "latitude", "longitude"} <= set(axes):
            raise UserError(f"{variable} of {dataset} is not on axes of time, latitude and longitude.")
    except (ValueError, KeyError, TypeError):
        raise UserError(f"the server's description of {dataset} is not that of an ERDDAP grid.") from None
    return variable, axes


def _windows(axes: dict[str, Axis], area: Box, stride: int) -> list[dict[str, Span]]:
    """The area at the surface. Across the seam of the longitude axis it takes two requests."""
    lat = axes["latitude"].clipped(area.south, area.north, stride)
    lons = [
        axes["longitude"].clipped(area.west + turn, area.west + area.width + turn, stride) for turn in (-360, 0, 360)
    ]
    surface = {name: (min(axis.low, axis.high, key=abs),) * 2 for name, axis in axes.items()}
    if not lat or not any(lons):
        raise UserError(f"the dataset misses the area needed: {area}.")
    return [surface | {"latitude": lat, "longitude": lon} for lon in lons if lon]


def _instant(seconds: float) -> datetime:
    return datetime.fromtimestamp(0, UTC) + timedelta(seconds=seconds)


def fetch(kind: str, source: OceanSource, area: Box, folder: Folder) -> Iterator[Path]:
    from erddapy.core.url import get_download_url, get_info_url

    assert source.download
    server = with_secrets(source.download.server).rstrip("/")
    dataset, stride = source.download.dataset, source.download.stride
    with folder.drafts() as drafts:
        download(get_info_url(server, dataset_id=dataset, response="json"), drafts / "info.json")
        variable, axes = _describe(drafts / "info.json", kind, source.variable, dataset)

    def files(window: dict[str, Span], file: Path) -> list[Path]:
        constraints: dict[str, object] = {}
        for name, ends in window.items():
            low, high = (f"{_instant(end):%Y-%m-%dT%H:%M:%SZ}" for end in ends) if name == "time" else ends
            constraints |= {
                f"{name}>=": low,
                f"{name}<=": high,
                f"{name}_step": stride if name.endswith("itude") and name != "altitude" else 1,
            }
        request = {"protocol": "griddap", "variables": [variable], "dim_names": list(axes), "response": "nc"}
        try:
            download(get_download_url(server, dataset_id=dataset, constraints=constraints, **request), file)
        except Refused as refusal:
            if refusal.status != 413:
                raise
            first, last = window["time"]
            if last - first < timedelta(1).total_seconds():
                raise UserError(f"{refusal} Raise download.stride.") from None
            halves = {"a": (first, (first + last) // 2), "b": ((first + last) // 2, last)}
            return [
                part
                for half, time in halves.items()
                for part in files(window | {"time": time}, file.with_stem(file.stem + half))
            ]
        stamps_in(file)
        return [file]

    first = max(datetime.fromisoformat(f"{source.download.start}-01T00:00Z"), _instant(axes["time"].low))
    if first > (last := _instant(axes["time"].high)):
        raise UserError(f"{dataset} ends on {last:%Y-%m-%d}, before download.start.")
    for year in range(first.year, last.year + 1):
        ends = max(first, datetime(year, 1, 1, tzinfo=UTC)), min(last, datetime(year, 12, 31, 23, 59, 59, tzinfo=UTC))
        windows = [
            window | {"time": (ends[0].timestamp(), ends[1].timestamp())} for window in _windows(axes, area, stride)
        ]
        if folder.note_of(str(year)) != (request := fingerprint([variable, stride, windows])):
            console.print(f"    {year}")
            with folder.drafts() as drafts:
                parts = [
                    file for side, window in enumerate(windows) for file in files(window, drafts / f"{year}_{side}.nc")
                ]
                yield from folder.publish(str(year), parts, request)
