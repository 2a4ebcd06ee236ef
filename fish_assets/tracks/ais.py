"""AIS position reports, decoded a column at a time. The layouts are those of ITU-R M.1371."""

from typing import NamedTuple

import numpy as np
import polars as pl

_CHARACTERS, _BITS_EACH = 22, 6
"""Those that hold a report's id, position, speed and course."""
_LONG_RANGE_UNKNOWN_SPEED, _UNKNOWN_LAT = 63, 91


class _Field(NamedTuple):
    first_bit: int
    bits: int
    per_unit: int
    is_signed: bool = False


def _in_full(speed_bit: int) -> dict[str, _Field]:
    return {
        "lat": _Field(speed_bit + 39, 27, 600_000, True),
        "lon": _Field(speed_bit + 11, 28, 600_000, True),
        "speed_kn": _Field(speed_bit, 10, 10),
        "course_deg": _Field(speed_bit + 66, 12, 10),
    }


_MMSI = _Field(8, 30, 1)
_LONG_RANGE = {
    "lat": _Field(62, 17, 600, True),
    "lon": _Field(44, 18, 600, True),
    "speed_kn": _Field(79, 6, 1),
    "course_deg": _Field(85, 9, 1),
}
# By a payload's first character: class A's types 1 to 3, class B's 18 and 19, and the long-range 27.
_LAYOUTS = {"123": _in_full(50), "BC": _in_full(46), "K": _LONG_RANGE}
POSITION_REPORTS = "".join(_LAYOUTS)


def _bytes_of(texts: pl.Series) -> np.ndarray:
    return np.frombuffer(texts.str.join().item().encode(), np.uint8)


def passes_checksum(texts: pl.Series) -> pl.Series:
    """Whether each, such as a sentence without its `!`, ends in `*` and the checksum of what is before that."""
    bodies, stated = texts.str.head(-3), texts.str.tail(2).str.to_integer(base=16).to_numpy()
    lengths = bodies.str.len_bytes().to_numpy().astype(np.int64)
    return pl.Series(np.bitwise_xor.reduceat(_bytes_of(bodies), lengths.cumsum() - lengths) == stated)


def _read(sixes: np.ndarray, field: _Field) -> np.ndarray:
    end = field.first_bit + field.bits
    first, last = field.first_bit // _BITS_EACH, (end - 1) // _BITS_EACH
    value = np.zeros(len(sixes), np.int64)
    for place in range(first, last + 1):
        value = value << _BITS_EACH | sixes[:, place]
    value = (value >> (-end % _BITS_EACH)) % 2**field.bits
    if field.is_signed:
        value -= (value >> (field.bits - 1)) << field.bits
    return value


def position_reports(payloads: pl.Series) -> pl.DataFrame:
    """A row for each payload of one of the `POSITION_REPORTS`. What lies past a payload's end is blank."""
    characters = _bytes_of(payloads.str.head(_CHARACTERS).str.pad_end(_CHARACTERS, "0")).reshape(-1, _CHARACTERS)
    sixes = np.where(characters < ord("`"), characters - 48, characters - 56)
    bits = payloads.str.len_bytes().to_numpy() * _BITS_EACH
    values = {name: np.full(len(payloads), np.nan) for name in _LONG_RANGE}
    for kinds, layout in _LAYOUTS.items():
        rows = np.flatnonzero(np.isin(characters[:, 0], list(kinds.encode())))
        for name, field in layout.items():
            found = _read(sixes[rows], field)
            is_known = bits[rows] >= field.first_bit + field.bits
            if field is _LONG_RANGE["speed_kn"]:
                is_known &= found != _LONG_RANGE_UNKNOWN_SPEED
            values[name][rows] = np.where(is_known, np.round(found / field.per_unit, 6), np.nan)
    values["lat"][abs(values["lon"]) > 180] = _UNKNOWN_LAT  # or an unknown longitude, 181, would pass for 179 west
    mmsi = pl.Series("vessel_id", _read(sixes, _MMSI)).replace(0, None)
    return pl.DataFrame([mmsi.cast(pl.String).str.zfill(9)]).hstack(pl.DataFrame(values, nan_to_null=True))
