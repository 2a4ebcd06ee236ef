"""The time of each step of a gridded field, by its stamps and their bounds."""

import re
import warnings

import numpy as np
import pandas as pd
import xarray as xr

from fish_assets.errors import UserError
from fish_assets.tables.reading import Reading

CLIMATOLOGY_YEAR = 1900
"""A typical year is stamped in this one."""
EARLIEST_REAL_TIME = np.datetime64("1600")
"""Before it, a file's year is only a placeholder, such as 0001."""
MAX_MEAN_DAYS = 100
_YEAR_DAYS, _YEAR_END_DAYS = 365.25, 5
"""A coverage that is within a few days of whole years is of all seasons."""
_LONGEST_TYPICAL_DAYS = 35
"""A mean over years is a typical month only if it starts and ends in about the same month."""
_COVERAGE_ATTRIBUTES = (("time_coverage_start", "time_coverage_end"), ("start_date", "stop_date"))


def stamps_of(time: xr.DataArray | None, dataset: xr.Dataset, file: str, reading: Reading) -> tuple[np.ndarray, bool]:
    """The stamps, and whether they are those of a typical year."""
    if time is None:
        reading.note("time is the middle of the coverage in the file's attributes")
        return _from_coverage(dataset.attrs, file)
    values, units = np.atleast_1d(time.values), str(time.attrs.get("units", "")).lower()
    if "since" not in units and values.dtype.kind in "iuf" and "month" in f"{time.name} {units}".lower():
        reading.note("a month axis without years: a climatology")
        months = np.floor(values).astype(int)
        return np.datetime64(f"{CLIMATOLOGY_YEAR}-01") + (months - int(months.min() > 0)) % 12, True
    stamps = _decoded(values, time.attrs, file)
    if "climatology" in time.attrs or stamps.max() < EARLIEST_REAL_TIME:
        if len(stamps) == 1 and re.fullmatch("P0*1Y", str(dataset.attrs.get("time_coverage_resolution"))):
            raise UserError(f"{file} is a mean of all seasons, and not of a month. List only the monthly files.")
        reading.note("the time axis is that of a climatology")
        months = stamps.astype("datetime64[M]")
        return np.datetime64(f"{CLIMATOLOGY_YEAR}-01") + months.astype(int) % 12 + (stamps - months), True
    return _within_bounds(stamps, time, dataset, file, reading), False


def _within_bounds(
    stamps: np.ndarray, time: xr.DataArray, dataset: xr.Dataset, file: str, reading: Reading
) -> np.ndarray:
    """Some models stamp a mean at the end of its period, which is already the next month."""
    names = (time.attrs.get("bounds"), *(f"{time.name}_{end}" for end in ("bnds", "bounds", "bound")))
    bounds = next((dataset[name] for name in names if name in dataset.variables), None)
    if bounds is None or bounds.size != 2 * len(stamps) or not np.isfinite(bounds.values).all():
        return stamps
    ends = _decoded(bounds.values.ravel(), time.attrs | bounds.attrs, file)
    start, end = ends.reshape(-1, 2).T if bounds.shape[-1] == 2 else ends.reshape(2, -1)
    # Bounds that were left behind when the stamps were changed do not even touch them.
    if not ((start <= stamps) & (stamps <= end)).all():
        reading.note(f"{bounds.name} does not hold the time stamps, and is not used")
        return stamps
    if (days := np.median((end - start) / np.timedelta64(1, "D"))) > MAX_MEAN_DAYS:
        problem = f"{file}: by {bounds.name}, a value is a mean over {days:.0f} days, and not of a month or a day"
        raise reading.ask_for(f'ignore = ["{bounds.name}"] if that is wrong,', problem)
    if not (is_at_end := (stamps == end) & (start < end)).any():
        return stamps
    reading.note(f"by {bounds.name}, each time stamp ends its period; the middle is taken")
    return np.where(is_at_end, start + (end - start) // 2, stamps)


def _decoded(values: np.ndarray, attributes: dict, file: str) -> np.ndarray:
    units = str(attributes.get("units", ""))
    try:
        if values.dtype.kind in "OUSM":
            return pd.to_datetime(values.astype(str), utc=True).tz_localize(None).to_numpy("datetime64[s]")
        # CF leaves months undefined, but climatologies and IRI's library count in whole ones.
        if months_since := re.match(r"months since (\d+)-(\d+)", units):
            origin = np.datetime64(f"{int(months_since[1]):04}-{int(months_since[2]):02}")
            return (origin + np.floor(values).astype(int)).astype("datetime64[s]")
        calendar = str(attributes.get("calendar", "standard")).lower()
        with warnings.catch_warnings(action="ignore"):
            dates = xr.coding.times.decode_cf_datetime(values.astype(float), units, calendar, use_cftime=True)
    except (ValueError, TypeError, OverflowError) as error:
        raise UserError(f"{file}: the time axis, in '{units}', cannot be decoded ({error}).") from None
    # Built from parts, since model calendars have dates such as 30 February.
    months = np.array([(date.year - 1970) * 12 + date.month - 1 for date in dates]).astype("datetime64[M]")
    seconds = [
        (d.day - 1) * 86_400 + d.hour * 3600 + d.minute * 60 + d.second + round(d.microsecond / 1e6) for d in dates
    ]
    return np.minimum(months + np.array(seconds, "timedelta64[s]"), (months + 1) - np.timedelta64(1, "s"))


def _from_coverage(attributes: dict, file: str) -> tuple[np.ndarray, bool]:
    """The middle, because NASA's monthly files start in the last hours of the month before.

    Its climatologies run from a month of their first year to the same month of their last.
    """
    for start, end in _COVERAGE_ATTRIBUTES:
        written = [str(attributes.get(start)), str(attributes.get(end, attributes.get(start)))]
        ends = pd.to_datetime(written, utc=True, format="mixed", errors="coerce").dropna().tz_localize(None)
        if start not in attributes or ends.empty:
            continue
        years = max((ends[-1] - ends[0]).days - _YEAR_END_DAYS, 0) // _YEAR_DAYS
        season = ends[-1] - pd.DateOffset(years=int(years)) - ends[0]
        if season.days > (_LONGEST_TYPICAL_DAYS if years else MAX_MEAN_DAYS):
            raise UserError(f"{file} is a mean from {ends[0]:%F} to {ends[-1]:%F}, and not of a month or a day.")
        middle = ends[0] + season / 2
        stamp = middle.replace(year=CLIMATOLOGY_YEAR, day=15) if years else middle
        return np.array([stamp.to_datetime64()]), bool(years)
    raise UserError(f"{file} has no time axis, and no time_coverage_start attribute to date it by.")
