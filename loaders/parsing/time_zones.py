"""Time zone abbreviations, and times that have no offset."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl

# Hours from UTC. Those that name several zones, such as CST, IST and BST, are not here.
OFFSET_HOURS = {
    "Z": 0, "UT": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "MEZ": 1,
    "MESZ": 2, "EET": 2, "EEST": 3, "MSK": 3, "SAST": 2, "SGT": 8, "HKT": 8, "AWST": 8, "JST": 9,
    "KST": 9, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13,
    "EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9,
    "AKDT": -8, "HST": -10,
}  # fmt: skip


def get_offset_minutes(timezone: str | None) -> dict[str, int]:
    """Map each abbreviation to its offset. Those of `timezone` mean what they do there."""
    offsets = {name: int(hours * 60) for name, hours in OFFSET_HOURS.items()}
    for month in (1, 7) if timezone else ():
        time = datetime(datetime.now().year, month, 15, tzinfo=ZoneInfo(timezone or ""))
        offsets[time.tzname() or ""] = (time.utcoffset() or timedelta()) // timedelta(minutes=1)
    return offsets


def convert_local_times(times: pl.Series, timezone: str | None) -> pl.Series:
    """Return UTC, or null for a time that a change of the clocks skips or repeats."""
    if not timezone:
        return times
    zoned = times.dt.replace_time_zone(timezone, ambiguous="null", non_existent="null")
    return zoned.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
