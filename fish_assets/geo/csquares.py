"""C-squares, the names that ICES gives to cells."""

import polars as pl

SQUARES_PER_DEGREE = 20


def csquare(lat: pl.Expr, lon: pl.Expr) -> pl.Expr:
    """The name of the 0.05 degree square around a point.

    >>> pl.select(csquare(pl.lit(51.875), pl.lit(-14.375))).item()
    '7501:114:383:4'
    """
    north, east = ((axis.abs() * 100 + 1e-6).floor().cast(pl.Int64) for axis in (lat, lon))
    quadrant = pl.when(lat >= 0).then(pl.when(lon >= 0).then(1).otherwise(7)).when(lon >= 0).then(3).otherwise(5)

    def within(hundredths: int) -> tuple[pl.Expr, pl.Expr, pl.Expr]:
        up, across = north // hundredths % 10, east // hundredths % 10
        return 1 + 2 * (up // 5) + across // 5, up, across

    tens = quadrant * 1000 + north // 1000 * 100 + east // 1000
    return pl.format("{}:{}{}{}:{}{}{}:{}", tens, *within(100), *within(10), within(1)[0])
