"""What a source had at its last ingest and has no more, as when a share is not mounted."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import PurePath

import polars as pl

from fish_assets.engine.manifest import Manifest, source_exists

MAX_LOST_SHARE = 0.5
_NAMED = 5


@dataclass(frozen=True)
class Loss:
    source: str
    files: list[str]
    share: float
    """Of its rows, those that no other file makes up for in their month or day."""
    emptied_a_folder: bool

    @property
    def is_grave(self) -> bool:
        return self.share > MAX_LOST_SHARE or (self.emptied_a_folder and self.share > 0)

    def __str__(self) -> str:
        names = ["/".join(PurePath(file).parts[-2:]) for file in self.files[:_NAMED]]
        more = f" and {len(self.files) - _NAMED:,} more" if len(self.files) > _NAMED else ""
        lost = (
            f"[{self.source}] lost {self.share:.0%} of its rows." if self.share else f"[{self.source}] has fewer files."
        )
        return lost + (f" Gone: {', '.join(names)}{more}." if names else "")


def losses(before: Manifest, now: Manifest, read_alike: Collection[str]) -> list[Loss]:
    """Rows are compared for the sources that are `read_alike`. A file that was moved, or only unlisted, is no loss."""
    found = []
    for source in now.members["source"].unique(maintain_order=True):
        had, has = before.members.filter(source=source), now.members.filter(source=source)
        absent = had.join(has, "path", "anti").join(has, "sha256", "anti")
        is_unlisted = pl.Series([source_exists(path) for path in absent["path"]], dtype=pl.Boolean)
        gone = absent.filter(~is_unlisted)["path"].to_list()
        counted = had.join(absent.filter(is_unlisted), "bundle", "anti")
        rows = _rows_by_part(before, counted).join(_rows_by_part(now, has), "part", "left").fill_null(0)
        share = int((rows["rows"] - rows["rows_right"]).clip(0).sum()) / max(int(rows["rows"].sum()), 1)
        folders = {folder for path in has["path"] for folder in PurePath(path).parents}
        is_emptied = any(PurePath(path).parent not in folders for path in gone)
        loss = Loss(source, gone, share if source in read_alike else 0, is_emptied)
        if gone or loss.is_grave:
            found.append(loss)
    return found


def _rows_by_part(manifest: Manifest, members: pl.DataFrame) -> pl.DataFrame:
    return manifest.pieces.join(members, "bundle", "semi").group_by("part").agg(pl.col("rows").sum())
