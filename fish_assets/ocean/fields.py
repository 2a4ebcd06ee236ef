"""The ocean fields: the names they go by, their units, and the values they can take."""

import re
from dataclasses import dataclass

import numpy as np

from fish_assets.tables.reading import Reading

KELVIN = 273.15


@dataclass(frozen=True)
class OceanField:
    description: str
    unit: str
    names: tuple[str, ...]
    """Variable names in lower case, best first."""
    standard_name: str
    """A pattern for its CF standard names."""
    conversions: dict[str, tuple[float, float]]
    """Scale and offset to `unit`, by a pattern for the units attribute."""
    valid: tuple[float, float]


FIELDS = {
    "sst": OceanField(
        "sea surface temperature",
        "degC",
        ("sst", "analysed_sst", "sea_surface_temperature", "thetao", "tos", "anc_sst", "temperature", "temp"),
        r"sea_(surface_(foundation_|skin_|subskin_)?|water_(potential_)?)temperature",
        {
            r"(deg(rees?)?)?c(elsius|entigrade)?|℃": (1, 0),
            r"(deg(rees?)?)?k(elvins?)?": (1, -KELVIN),
            r"(deg(rees?)?)?f(ahrenheit)?": (5 / 9, -160 / 9),
        },
        (-5, 45),
    ),
    "chl": OceanField(
        "chlorophyll-a",
        "mg/m3",
        ("chl", "chlor_a", "chla", "chl_a", "chlorophyll", "chlorophyll_a"),
        r"mass_concentration_\w*chlorophyll\w*",
        {r"(mg|milligrams?)(chla?)?m-?3|[uµμ]gl(-1)?": (1, 0), r"kgm-?3": (1e6, 0)},
        (0, 1000),
    ),
    "ssh": OceanField(
        "sea surface height",
        "m",
        ("ssh", "zos", "sla", "ssha", "adt", "sshg", "sea_surface_height"),
        r"sea_surface_height\w*",
        {r"m|met(er|re)s?": (1, 0), r"cm|centimet(er|re)s?": (0.01, 0), r"mm|millimet(er|re)s?": (0.001, 0)},
        (-10, 10),
    ),
    "sss": OceanField(
        "sea surface salinity",
        "practical salinity",
        ("sss", "so", "sos", "salinity", "sea_surface_salinity", "smap_sss", "salinity_mean", "s_an", "salt"),
        r"sea_(surface|water)_(practical_)?salinity",
        {
            r"psu|pss(-?78)?|ppt|1e-0?3|0001|1|gkg(-1)?|unitless|practicalsalinity(units?)?|‰": (1, 0),
            "kgkg(-1)?": (1000, 0),
        },
        (0, 50),
    ),
    "wind": OceanField(
        "wind speed",
        "m/s",
        ("wind_speed", "windspeed", "wind", "si10", "ws", "wspd", "sfcwind"),
        r"wind_speed",
        {r"ms(-1)?|met(er|re)spersecond": (1, 0), r"kn|kts?|knots?": (1852 / 3600, 0), r"kmh(-1)?": (1 / 3.6, 0)},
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


def to_canonical(kind: str, values: np.ndarray, units: str, file: str, reading: Reading) -> np.ndarray:
    """Values in the field's own unit. Fill values and impossible ones become NaN."""
    wanted = FIELDS[kind]
    # Undeclared fill values are huge, or a row of nines, or the end of a 16-bit integer's range.
    values = np.where((np.abs(values) < 9_000) & ~np.isin(values, (-999, -999.9, 999.9)), values, np.nan)
    present = np.isfinite(values)
    if not present.any():
        return values
    spelling = re.sub(r"[\s_^*./°()]", "", units.lower().replace("³", "3").replace("⁻", "-"))
    scale, offset = 1.0, 0.0
    if spelling:
        found = [way for pattern, way in wanted.conversions.items() if re.fullmatch(pattern, spelling)]
        if not found:
            raise reading.ask_for("variable or units", f"{file}: '{units}' is no unit of {wanted.description}")
        scale, offset = found[0]
    elif kind == "sst" and np.nanmedian(values) > 200:
        units, offset = "kelvin, judged by the values", -KELVIN
    reading.note(f"units: {units or 'not stated'}, read as {wanted.unit}")
    converted = values * scale + offset
    possible = (converted >= wanted.valid[0]) & (converted <= wanted.valid[1])
    reading.accepted += int(possible.sum())
    if impossible := int(present.sum() - possible.sum()):
        reading.rejected[f"outside {wanted.valid[0]} to {wanted.valid[1]} {wanted.unit}"] += impossible
    return np.where(possible, converted, np.nan)
