"""The account that a reader keeps: what it assumed, and which rows it set aside."""

from collections import Counter
from dataclasses import dataclass, field

import polars as pl

from fish_assets.errors import UserError

ROW, FILE = "source_row", "source_file"
PLACE = pl.selectors.by_name(ROW, FILE, require_all=False)
"""Where a row came from. Only rows that were pooled from several files have a FILE."""
MAX_LISTED_REJECTS = 100_000
NO_FIX = "no position: (0, 0), or AIS's latitude 91"
"""A receiver without a fix says so. Such rows are rejected, but they are no sign of a misread file."""
NOT_DATA = "a file without such a table"
REJECTS_SCHEMA = pl.Schema({"file": pl.String, "row": pl.Int64, "reason": pl.String})


@dataclass
class Reading:
    table: str
    """The project table that configures this source, for messages that name a setting."""
    notes: list[str] = field(default_factory=list)
    accepted: int = 0
    rejected: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)
    """Rows left out that are no fault of the file, such as withheld cells."""
    advice: dict[str, str] = field(default_factory=dict)
    """For a reason to set rows aside: an example, and a way out."""
    _listed: list[pl.DataFrame] = field(default_factory=list)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def ask_for(self, setting: str, problem: str) -> UserError:
        """An error that names the setting which resolves `problem`."""
        return UserError(f"{problem}. Set {setting} under [{self.table}], or pass it to inspect with --set.")

    def reject(self, file: str, rows: pl.DataFrame) -> None:
        """Set aside `rows`, which hold ROW and a reason."""
        if self.rejected.total() < MAX_LISTED_REJECTS:
            origin = pl.col(FILE) if FILE in rows.columns else pl.lit(file)
            listed = rows.head(MAX_LISTED_REJECTS).select(file=origin, row=ROW, reason="reason")
            self._listed.append(listed.cast(REJECTS_SCHEMA))
        self.rejected.update(dict(rows["reason"].value_counts().iter_rows()))

    def screen(self, file: str, rows: pl.DataFrame, faults: dict[str, pl.Expr]) -> pl.DataFrame:
        """The rows with none of `faults`. The others are set aside under the first reason that applies."""
        faulty = rows.select(pl.any_horizontal(faults.values()).fill_null(False)).to_series()
        if faulty.any():
            reason = pl.coalesce(pl.when(fault).then(pl.lit(name)) for name, fault in faults.items())
            self.reject(file, rows.filter(faulty).select(PLACE, reason=reason))
            rows = rows.filter(~faulty)
        self.accepted += rows.height
        return rows

    def skip(self, rows: pl.DataFrame, condition: pl.Expr, why: str) -> pl.DataFrame:
        """Leave out accepted rows that carry no information."""
        kept = rows.remove(condition)
        if dropped := rows.height - kept.height:
            self.skipped[why] += dropped
            self.accepted -= dropped
        return kept

    @property
    def rejects(self) -> pl.DataFrame:
        return pl.concat([REJECTS_SCHEMA.to_frame(), *self._listed])

    @property
    def reasons(self) -> str:
        return ", ".join(f"{reason} ({count:,})" for reason, count in self.rejected.most_common())

    @property
    def way_out(self) -> str:
        """For the commonest fault."""
        commonest = [reason for reason, _ in self.rejected.most_common() if reason != NO_FIX]
        return self.advice.get(commonest[0] if commonest else NOT_DATA, "")

    def too_few_rows(self, file: str) -> UserError:
        why = self.reasons or ", ".join(self.skipped) or "it holds no data"
        return UserError(
            f"{file} has {'too few' if self.accepted else 'no'} usable rows: {why}. {self.way_out}".strip()
        )

    @property
    def faulty(self) -> int:
        return self.rejected.total() - self.rejected[NO_FIX]

    @property
    def rejected_share(self) -> float:
        return self.faulty / max(self.rejected.total() + self.accepted + self.skipped.total(), 1)


def unusable(column: str) -> pl.Expr:
    """A number that is blank or could not be read."""
    return ~pl.col(column).is_finite().fill_null(False)


POSITION_FAULTS = {
    "unreadable position": unusable("lat") | unusable("lon"),
    "position off the globe": ~(pl.col("lat").is_between(-90, 90) & pl.col("lon").is_between(-180, 360)),
}
