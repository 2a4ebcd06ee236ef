"""The grounds section: the forecast, the best cells, the index, past forecasts, and the scores."""

from pathlib import Path
from typing import Any

import polars as pl
from markupsafe import Markup

from fish_assets.frames import read_table
from fish_assets.geo.box import Box
from fish_assets.geo.grid import Grid
from fish_assets.grounds.classes import class_index
from fish_assets.grounds.forecasters import BASELINES
from fish_assets.grounds.outlook import best_cells, monthly_outlook
from fish_assets.grounds.schemas import CLASSES
from fish_assets.periods import shift
from fish_assets.report import maps
from fish_assets.report.figures import Trace, band, embed
from fish_assets.report.names import name_of
from fish_assets.report.scores import contest, wide
from fish_assets.words import _

# Light to dark, so the order survives colour blindness and a grey printer.
_COLOURS = ("#fde9a9", "#5fb8c4", "#1f3f8f")
MONTHS_SHOWN = 12


def _scale() -> maps.Scale:
    return maps.classes(_("Catch rate"), list(map(name_of, CLASSES)), _COLOURS)


def _forecast_cells(grid: Grid, rows: pl.DataFrame, unit: str) -> maps.Layer:
    odds = _("low {p_low:.0%}, medium {p_medium:.0%}, high {p_high:.0%}")
    rate = _("expected {expected_cpue:.3g} {unit} ({cpue_low:.3g} to {cpue_high:.3g})")
    texts = [
        (odds if row["expected_cpue"] is None else f"{odds}\n{rate}").format(**row, unit=unit)
        for row in rows.to_dicts()
    ]
    return maps.cells(grid, rows["lat"], rows["lon"], class_index(rows["predicted"]), texts)


def _by_month(rows: pl.DataFrame) -> list[tuple[str, pl.DataFrame]]:
    return [(month, rows.filter(month=month)) for month in rows["month"].unique().sort()]


def _forecast_map(grid: Grid, forecast: pl.DataFrame, unit: str) -> Markup:
    frames = {}
    for month, rows in _by_month(forecast):
        doubtful = grid.locate(*rows.filter("unverified")["lat", "lon"].to_numpy().T)
        frames[month] = [_forecast_cells(grid, rows, unit) | {"marks": {"open": doubtful.tolist()}}]
    marks = {"open": _("unverified: seldom fished")}
    return maps.map_figure(grid, frames, [("", _scale())], marks=marks, prints_all=True)


def _verification_map(grid: Grid, tested: pl.DataFrame, unit: str) -> Markup:
    frames = {}
    for month, rows in _by_month(tested)[-MONTHS_SHOWN:]:
        texts = [f"{name_of(name)}: {rate:.3g} {unit}" for name, rate in rows["observed", "cpue"].rows()]
        observed = maps.cells(grid, rows["lat"], rows["lon"], class_index(rows["observed"]), texts)
        frames[month] = [_forecast_cells(grid, rows, unit), observed]
    return maps.map_figure(grid, frames, [(_("Forecast"), _scale()), (_("Observed"), _scale())], start=-1)


def _index_chart(index: pl.DataFrame) -> Markup:
    years = index["year"].to_list()
    line: Trace = {"type": "scatter", "mode": "lines", "x": years}
    traces = [
        *band(years, index["low"].to_list(), index["high"].to_list(), _COLOURS[2]),
        line
        | {"y": index["nominal"].to_list(), "name": _("catch over effort"), "line": {"color": "#999", "dash": "dash"}},
        line
        | {
            "y": index["index"].to_list(),
            "name": _("standardised, with its 95% interval"),
            "line": {"color": _COLOURS[2]},
        },
    ]
    x_axis = {"tickformat": "d", "dtick": 1 + len(years) // 6}
    return embed(traces, y=_("times the mean"), xaxis=x_axis, yaxis={"rangemode": "tozero"})


def section(folder: Path, summary: dict[str, Any]) -> dict[str, Any]:
    tables = [read_table(folder / f"{name}.parquet") for name in ("forecast", "tested", "data", "confusion", "index")]
    stocks = [
        _of_species(name, summary, *(table.filter(species=name) for table in tables)) for name in summary["species"]
    ]
    first = stocks[0]["leads"][0]
    headline = {
        f"best rate of {stock['species']}": stock["best"][0]["expected_cpue"] for stock in stocks if stock["best"]
    }
    headline |= {name: first[name] for name in ("catch_age_months", "skill_accuracy", "climatology_accuracy")}
    headline |= {"unverified cells": stocks[0]["unverified"]} | {
        name: change for stock in stocks for name, change in stock["changes"].items()
    }
    return summary | {"stocks": stocks, "headline": headline, "contest": stocks[0]["contest"]}


def _of_species(
    species: str,
    summary: dict[str, Any],
    forecast: pl.DataFrame,
    tested: pl.DataFrame,
    scores: pl.DataFrame,
    confusion: pl.DataFrame,
    index: pl.DataFrame,
) -> dict[str, Any]:
    grid, unit = Grid(Box(**summary["box"]), summary["cell_degrees"]), name_of(summary["unit"])
    overall = scores.filter(group="all").sort("lead", nulls_last=True, maintain_order=True)
    longest = "backtest" if "backtest" in scores["protocol"] else "holdout"
    first_lead, outlook = scores.filter(protocol=longest, lead=1), monthly_outlook(forecast)
    zones = first_lead.filter(pl.col("group") != "all", metric="accuracy").pivot(
        "model", index=["group", "n"], values="value"
    )
    counts = confusion.filter(model="auto", protocol=longest, lead=1, group="all")
    classes = wide(first_lead.filter(pl.col("group").is_in(CLASSES), model="auto"), "group")
    leads = [lead for lead in summary["months"] if lead["species"] == species]
    return {
        "species": species,
        "leads": leads,
        "outlook": dict(outlook["lead", "outlook"].rows()),
        "changes": {f"change of {species} from usual": times - 1 for times in outlook["times_usual"].head(1)},
        "best": [row | {"place": maps.place_name(row["lat"], row["lon"])} for row in best_cells(forecast).to_dicts()],
        "unverified": forecast.filter(lead=1)["unverified"].sum(),
        "newest_catch": shift(leads[0]["month"], -leads[0]["catch_age_months"]),
        "contest": contest(first_lead, "accuracy", BASELINES),
        "forecast_map": _forecast_map(grid, forecast, unit) if forecast.height else "",
        "verification_map": _verification_map(grid, tested, unit) if tested.height else "",
        "index_chart": _index_chart(index) if index.height > 1 else "",
        "tests": [
            period | {"rows": wide(overall.filter(protocol=period["protocol"]), "lead")}
            for period in summary["periods"]
        ],
        "zones": zones.reverse().to_dicts(),
        "classes": [row | {"counts": counts.filter(observed=row["group"])["n"].to_list()} for row in classes],
    }
