"""A forecast as an answer: the best cells, and whether each month looks better or worse than usual."""

import polars as pl

from fish_assets.words import _

BEST_CELLS = 10
AS_USUAL = 0.1
"""A month within this share of its usual rate is about as usual."""
_MONTH = ("species", "issue", "lead", "month")


def best_cells(forecast: pl.DataFrame) -> pl.DataFrame:
    """Each month's cells with the highest expected rate. Unverified ones follow all that are verified."""
    ranked = forecast.sort("species", "lead", "unverified", "expected_cpue", descending=[False, False, False, True])
    usual = pl.col("usual_cpue")
    return ranked.select(
        *_MONTH,
        pl.int_range(1, pl.len() + 1).over(_MONTH).alias("rank"),
        *("lat", "lon", "expected_cpue", "cpue_low", "cpue_high", "usual_cpue"),
        pl.when(usual > 0).then(pl.col("expected_cpue") / usual).alias("times_usual"),
        *("unverified", "cpue_unit", "catch_age_months", "has_skill"),
    ).filter(pl.col("rank") <= BEST_CELLS)


def monthly_outlook(forecast: pl.DataFrame) -> pl.DataFrame:
    """The mean expected rate of the verified cells beside their usual one, and that in words."""
    is_counted = ~pl.col("unverified") | pl.col("unverified").all()
    months = forecast.group_by(_MONTH, maintain_order=True).agg(
        pl.col("expected_cpue", "usual_cpue").filter(is_counted).mean(),
        pl.col("unverified").all(),
        pl.col("cpue_unit", "catch_age_months", "has_skill", "model", "skill_accuracy", "climatology_accuracy").first(),
    )
    months = months.with_columns(times_usual=(pl.col("expected_cpue") / pl.col("usual_cpue")).fill_nan(1))
    facts = months["times_usual", "has_skill", "catch_age_months", "unverified"].rows()
    return months.drop("unverified").with_columns(
        outlook=pl.Series([_in_words(*month) for month in facts], dtype=pl.String)
    )


def _in_words(times_usual: float, has_skill: bool, age: int, is_unverified: bool) -> str:
    if is_unverified:
        return _("Too little was fished here at this time of year to check a forecast.")
    if not has_skill:
        return _(
            "The newest catch is {age} months older than this month. Catch of that age has shown no skill here, "
            "so this is only the usual pattern."
        ).format(age=age)
    if abs(times_usual - 1) <= AS_USUAL:
        return _("Catch rates look about as usual.")
    words = (
        _("Catch rates look {:.0%} better than usual.")
        if times_usual > 1
        else _("Catch rates look {:.0%} worse than usual.")
    )
    return words.format(abs(times_usual - 1))
