"""How the four tuna commissions write their public files of catch and effort."""

import re
from dataclasses import dataclass

import polars as pl

from fish_assets.tables.fields import Layout, number, typed
from fish_assets.tables.reading import ROW
from fish_assets.tables.table import Table


@dataclass(frozen=True)
class Commission(Layout):
    cell_degrees: float | None = None
    """None where each row gives its own, as `cell_height` and `cell_width`."""
    to_centre: float = 0
    """What a position lacks to the centre of its cell, as a share of the cell."""
    species_header: re.Pattern[str] = re.compile(r"(?P<species>[a-z]{3})(?:(?P<n>n)|(?P<t>c|mt))")
    """The key of a header that holds a species' fish, n, or tonnes, t."""


def _centre(corner: pl.Expr, size: pl.Expr, quadrant: pl.Expr, negative: list[int]) -> pl.Expr:
    """From the corner nearest (0, 0). The quadrants are 1 NE, 2 SE, 3 SW and 4 NW."""
    sign = quadrant.replace_strict({one: -1 if one in negative else 1 for one in (1, 2, 3, 4)}, default=None)
    return (corner.abs() + size / 2) * sign


def _placed(lat: pl.Expr, lon: pl.Expr, height: pl.Expr, width: pl.Expr, quadrant: pl.Expr) -> dict:
    quadrant = quadrant.cast(int, strict=False)
    return {
        "lat": lambda _: _centre(lat, height.fill_null(0), quadrant, [2, 3]),
        "lon": lambda _: _centre(lon, width.fill_null(0), quadrant, [3, 4]),
        "cell_height": lambda _: height,
        "cell_width": lambda _: width,
    }


def _fleet_and_gear(cells: pl.DataFrame) -> pl.Expr:
    return pl.concat_str([typed(name) for name in ("fleet", "gear") if name in cells] or [pl.lit(None)], separator=" ")


def _iccat_side(place: int) -> pl.Expr:
    square = typed("square").str.to_lowercase().replace("latlon", "0x0")
    return square.str.extract(r"^(\d+)x(\d+)$", place).cast(float)


def _iotc_digits(first: int, count: int = 1) -> pl.Expr:
    return typed("grid").str.extract(r"^(\d{7})(?:\.0)?$").str.slice(first, count).cast(float)


def _iotc_side(degrees: dict[int, int]) -> pl.Expr:
    return _iotc_digits(0).cast(int).replace_strict(degrees, default=None, return_dtype=pl.Float64)


_IOTC_HEIGHTS = {1: 30, 2: 10, 3: 10, 4: 20, 5: 1, 6: 5}
_BY_SCHOOL = re.compile(r"(?P<species>[a-z]{3})(?:(?P<n>n)|(?P<t>c|mt))(?:una|log|dfad|afad|oth)?")
_IATTC_SURFACE = re.compile(r"(?P<species>[a-z]{3})(?P<t>)(?P<n>never)?")


def _wcpfc(axes: str, degrees: int, signature: str = "", unless: str = "") -> Commission:
    columns = {"lat": f"lat{axes}", "lon": f"lon{axes}"}
    return Commission(
        "WCPFC", f"lat{axes} {signature}", columns, {}, {}, unless, degrees, to_centre=0.5, species_header=_BY_SCHOOL
    )


COMMISSIONS = (
    _wcpfc("5", 5),
    _wcpfc("1", 1, "lon1 yy"),
    _wcpfc("_short", 5, "hhooks", unless="lat5"),
    _wcpfc("_short", 1, "days", unless="lat5 lat1"),
    Commission("IATTC", "LatC5", {"lat": "LatC5", "lon": "LonC5"}, cell_degrees=5),
    Commission(
        "IATTC",
        "LatC1 NumSets",
        {"lat": "LatC1", "lon": "LonC1", "trip": "SetType"},
        cell_degrees=1,
        species_header=_IATTC_SURFACE,
    ),
    Commission(
        "ICCAT",
        "SquareTypeCode QuadID TimePeriodID CatchUnit",
        {
            "year": "YearC Year",
            "month": "TimePeriodID",
            "fleet": "FleetID FleetCode FlagName",
            "gear": "GearCode GearGrpCode",
            "square": "SquareTypeCode",
            "quadrant": "QuadID",
            "lat": "Lat",
            "lon": "Lon",
            "effort": "Eff1",
            "effort_unit": "Eff1Type",
            "catch_unit": "CatchUnit",
        },
        _placed(number("lat"), number("lon"), _iccat_side(1), _iccat_side(2), number("quadrant"))
        | {"fleet": _fleet_and_gear, "is_longer": lambda _: number("month") > 12},
        species_header=re.compile(r"(?P<species>[a-z]{3})(?P<n>)(?P<t>)"),
    ),
    Commission(
        "IOTC",
        "Grid MonthStart MonthEnd EffortUnits",
        {
            "month": "MonthStart",
            "last_month": "MonthEnd",
            "gear": "Gear",
            "grid": "Grid",
            "lat": "Grid",
            "lon": "Grid",
            "effort": "Effort",
            "effort_unit": "EffortUnits",
        },
        _placed(
            _iotc_digits(2, 2),
            _iotc_digits(4, 3),
            _iotc_side(_IOTC_HEIGHTS),
            _iotc_side(_IOTC_HEIGHTS | {2: 20}),
            _iotc_digits(1),
        )
        | {"fleet": _fleet_and_gear, "is_longer": lambda _: number("month") != number("last_month")},
        species_header=re.compile(r"(?P<species>[a-z]{3,4})(?:(?P<n>no)|(?P<t>mt|fs|ls|uncl))"),
    ),
)
PLAIN = Commission("plain", "")


def commission_of(table: Table) -> Commission:
    return next((layout for layout in table.layouts if isinstance(layout, Commission)), PLAIN)


def is_published(table: Table) -> bool:
    """A private table may borrow a commission's headers. It then says who fished, or how many did, or on which day."""
    return commission_of(table) is not PLAIN and not any(name in table for name in ("vessel", "vessels", "day"))


def with_units_joined(table: Table, cells: pl.DataFrame, species: list[str]) -> pl.DataFrame:
    """ICCAT gives a stratum a row of numbers and a row of kilograms, each with all of its effort."""
    counts, weights = ([f"{name}.{measure}" for name in species] for measure in "nt")
    unit = typed("catch_unit").str.to_lowercase()
    cells = cells.with_columns(table.numbers(cells, name) for name in (*counts, *weights)).with_columns(
        pl.when(unit == "nr").then(pl.col(counts).fill_null(0)),
        pl.when(unit == "kg").then(pl.col(weights).fill_null(0) / 1000),
    )
    stratum = [name for name in table.places if name not in (*counts, *weights, "catch_unit")]
    pairs = cells.group_by(*stratum, nth=pl.int_range(pl.len()).over(*stratum, unit), maintain_order=True)
    joined = pairs.agg(pl.all().drop_nulls().first()).drop("nth").sort(ROW)
    table.reading.accepted += cells.height - joined.height
    return joined
