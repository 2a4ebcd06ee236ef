"""Numbers and coordinates as people write them. A blank becomes null, and anything unreadable NaN."""

import polars as pl

BLANKS = ["", "na", "n/a", "#n/a", "nan", "null", "none", "-", "--", "—", ".", "\\n"]

# 1,234 and 1.234 can be read either way. Every other number with a separator shows which mark is decimal.
_EITHER = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_GROUPED = r"^[+-]?[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+(?:[{mark}]\d*)?$"
_PLAIN = r"^[+-]?\d*[{mark}]\d+(?:e[+-]?\d+)?$"
_SEXAGESIMAL = (
    r"^(?<before>[nsew-])?\s*(?<degrees>\d+(?:[.,]\d+)?)\s*[°º度:]?\s*"
    r"(?:(?<minutes>\d+(?:[.,]\d+)?)\s*['′’分:]?\s*)?"
    r"(?:(?<seconds>\d+(?:[.,]\d+)?)\s*(?:\"|″|”|''|′′|秒)?\s*)?(?<after>[nsew])?$"
)


def tidy(cells: pl.Series) -> pl.Series:
    """Lower-case text without padding, full-width forms or a spreadsheet's text markers. Blanks are null."""
    text = cells.str.replace_all("º", "°").str.normalize("NFKC").str.to_lowercase().str.replace_all("−", "-")
    text = text.str.strip_chars().str.replace(r"^(?:'|=?\"(.*)\"$)", "${1}")
    return text.set(text.is_in(BLANKS), None)


def ambiguous_numbers(cells: pl.Series) -> pl.Series:
    text = tidy(cells)
    return text.filter(text.str.contains(_EITHER))


def decimal_mark(cells: pl.Series) -> str | None:
    """The decimal mark that most of the telling numbers use, if any number tells."""
    text = tidy(cells)
    text = text.filter(~text.str.contains(_EITHER))
    votes = {
        mark: text.str.contains(f"{_PLAIN.format(mark=mark)}|{_GROUPED.format(group=group, mark=mark)}").sum()
        for mark, group in (".,", ",.")
    }
    return max(votes, key=lambda mark: votes[mark]) if any(votes.values()) else None


def parse_numbers(cells: pl.Series, mark: str) -> pl.Series:
    """`mark` settles only the numbers that could be read either way."""
    text = tidy(cells).str.replace_all(r"[ '’](\d{3})\b", "${1}")
    cell, other = pl.col(text.name), "," if mark == "." else "."
    plain = (
        pl.when(cell.str.contains(_EITHER))
        .then(cell.str.replace(other, "", literal=True))
        .when(cell.str.contains(_GROUPED.format(group=",", mark=".")))
        .then(cell.str.replace_all(",", "", literal=True))
        .when(cell.str.contains(_GROUPED.format(group=".", mark=",")))
        .then(cell.str.replace_all(".", "", literal=True))
        .otherwise(cell)
    )
    number = plain.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return text.to_frame().select(pl.when(cell.is_not_null()).then(number.fill_null(float("nan")))).to_series()


def parse_degrees(cells: pl.Series) -> pl.Series:
    """Signed degrees from "-12,5", "05S", "W 135.5" or "25°10'30\"N". A separator is always decimal."""
    text = tidy(cells).str.strip_prefix("+")

    def part(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".", literal=True).cast(pl.Float64)

    minutes, seconds = part("minutes").fill_null(0), part("seconds").fill_null(0)
    negative = pl.concat_str("before", "after", ignore_nulls=True).str.contains("[sw-]")
    degrees = (part("degrees") + minutes / 60 + seconds / 3600) * pl.when(negative).then(-1).otherwise(1)
    valid = pl.when((minutes < 60) & (seconds < 60)).then(degrees)
    parsed = text.str.extract_groups(_SEXAGESIMAL).struct.unnest().select(valid).to_series()
    return parsed.fill_null(text.cast(pl.Float64, strict=False)).fill_null(float("nan")).set(text.is_null(), None)
