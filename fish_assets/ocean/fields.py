"""The ocean fields: the names they go by, their units, and the values they can take."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from fish_assets.tables.reading import Reading

KELVIN = 273.15
_AS_UDUNITS = {"practical salinity": "1e-3"}


@dataclass(frozen=True)
class OceanField:
    description: str
    unit: str
    names: tuple[str, ...]
    """Variable names in lower case, best first."""
    standard_name: str
    """A pattern for its CF standard names."""
    spellings: dict[str, str]
    """Units that are not written as UDUNITS has them, by a pattern."""
    valid: tuple[float, float]


FIELDS = {
    "sst": OceanField(
        "sea surface temperature",
        "degC",
        ("sst", "analysed_sst", "sea_surface_temperature", "thetao", "tos", "anc_sst", "temperature", "temp"),
        r"sea_(surface_(foundation_|skin_|subskin_)?|water_(potential_)?)temperature",
        {
            r"(deg(rees?)?)?c(elsius|entigrade)?|℃": "degC",
            r"(deg(rees?)?)?k(elvins?)?": "K",
            r"(deg(rees?)?)?f(ahrenheit)?": "degF",
        },
        (-5, 45),
    ),
    "chl": OceanField(
        "chlorophyll-a",
        "mg/m3",
        ("chl", "chlor_a", "chla", "chl_a", "chlorophyll", "chlorophyll_a"),
        r"mass_concentration_\w*chlorophyll\w*",
        {r"(mg|milligrams?)(chla?)?m-?3": "mg/m3"},
        (0, 1000),
    ),
    "ssh": OceanField(
        "sea surface height",
        "m",
        ("ssh", "zos", "sla", "ssha", "adt", "sshg", "sea_surface_height"),
        r"sea_surface_height\w*",
        {},
        (-10, 10),
    ),
    "sss": OceanField(
        "sea surface salinity",
        "practical salinity",
        ("sss", "so", "sos", "salinity", "sea_surface_salinity", "smap_sss", "salinity_mean", "s_an", "salt"),
        r"sea_(surface|water)_(practical_)?salinity",
        {r"psu|pss(-?78)?|ppt|1|unitless|practicalsalinity(units?)?|‰": "1e-3"},
        (0, 50),
    ),
    "wind": OceanField(
        "wind speed",
        "m/s",
        ("wind_speed", "windspeed", "wind", "si10", "ws", "wspd", "sfcwind"),
        r"wind_speed",
        {r"kn|kts?": "knot", r"ms(-1)?": "m/s"},
        (0, 120),
    ),
}


def choose_variable(kind: str, standard_names: dict[str, str], chosen: str | None, file: str, reading: Reading) -> str:
    """Which of a file's variables, given with their CF standard names, holds the field."""
    wanted = FIELDS[kind]
    listed = ", ".join(standard_names) or "none"
    if chosen:
        fitting = [name for name in standard_names if name.lower() == chosen.lower()]
    else:
        fitting = [name for name in standard_names if name.lower().replace(" ", "_") in wanted.names] or [
            name for name, standard in standard_names.items() if re.fullmatch(wanted.standard_name, standard)
        ]
    if len(fitting) != 1:
        lack = f"no variable '{chosen}'" if chosen else f"{'several variables' if fitting else 'no variable'}"
        raise reading.ask_for("variable", f"{file} has {lack} for {wanted.description}. It holds: {listed}")
    reading.note(f"{wanted.description} is variable '{fitting[0]}'")
    return fitting[0]


@cache
def _scale_and_offset(kind: str, units: str) -> tuple[float, float] | None:
    """To the field's own unit. None if it is no unit of that quantity."""
    wanted = FIELDS[kind]
    bare = re.sub(r"[\s_^*/°()]", "", unicodedata.normalize("NFKC", units).lower().replace("−", "-"))
    units = next((usual for pattern, usual in wanted.spellings.items() if re.fullmatch(pattern, bare)), units)
    if units == (own := _AS_UDUNITS.get(wanted.unit, wanted.unit)):
        return 1, 0  # which spares most runs a second for loading the registry
    from cf_xarray.units import units as registry

    def quantity(text: str) -> Any:
        is_number = re.fullmatch(r"[\d.e+-]+", text.lower())
        return registry.Quantity(float(text)) if is_number else registry.Quantity(1, text)

    try:
        given, target = quantity(units.strip().lower() if kind != "sst" else units), quantity(own)
        zero, one = (registry.Quantity(at * given.m, given.u).m_as(target.u) / target.m for at in (0, 1))
    except Exception:  # its parser raises whatever the text leads it into
        return None
    return round(one - zero, 12), round(zero, 12)


def to_canonical(
    kind: str, values: np.ndarray, units: str, file: str, reading: Reading, missing: Sequence[str] = ()
) -> np.ndarray:
    """Values in the field's own unit. Fill values and impossible ones become NaN."""
    wanted = FIELDS[kind]
    # Undeclared fill values are huge, or a row of nines, or the end of a 16-bit integer's range.
    marks = np.array([-999, -999.9, 999.9, *pl.Series(missing, dtype=pl.String).cast(float, strict=False).drop_nulls()])
    values = np.where((np.abs(values) < 9_000) & ~np.isin(values, marks.astype(values.dtype)), values, np.nan)
    present = np.isfinite(values)
    if not present.any():
        return values
    scale, offset = 1.0, 0.0
    if units.strip():
        if not (found := _scale_and_offset(kind, units)):
            problem = f"{file}: '{units}' is no unit of {wanted.description}"
            raise reading.ask_for(
                f'variable or units, such as units = "{_AS_UDUNITS.get(wanted.unit, wanted.unit)}",', problem
            )
        scale, offset = found
    elif kind == "sst" and np.nanmedian(values) > 200:
        units, offset = "kelvin, judged by the values", -KELVIN
    reading.note(f"units: {units or 'not stated'}, read as {wanted.unit}")
    converted = values * scale + offset
    possible = (converted >= wanted.valid[0]) & (converted <= wanted.valid[1])
    reading.accepted += int(possible.sum())
    if impossible := int(present.sum() - possible.sum()):
        reading.rejected[reason := f"outside {wanted.valid[0]} to {wanted.valid[1]} {wanted.unit}"] += impossible
        example = f"{values[present & ~possible][0]:g}"
        setting = f'units, or missing = ["{example}"] if that stands for no value,'
        reading.advice.setdefault(reason, str(reading.ask_for(setting, f"{file} holds {example} {units}".strip())))
    return np.where(possible, converted, np.nan)
