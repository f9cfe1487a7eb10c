"""Date and timestamp columns. Every time becomes UTC; one with no offset is in `timezone`."""

import re
from datetime import datetime, timedelta
from typing import override

import polars as pl
from msgspec.structs import replace

from loaders.config.options import ReaderOptions
from loaders.errors import AmbiguousFormatError
from loaders.load.protocol import DateOrders
from loaders.parsing.base import (
    ColumnParser,
    keep_matching,
    parse_distinct_values,
    parse_remaining_values,
)
from loaders.parsing.batch import DTYPES
from loaders.parsing.dates import ORDERS, get_date_spelling, parse_date_candidates
from loaders.parsing.format_inference import Evidence, FormatInference, get_unanimous_format
from loaders.parsing.short_years import ShortYearValidator
from loaders.parsing.time_zones import convert_local_times, get_offset_minutes

DAY = r"\d{4}-\d\d-\d\d"
CLOCK = r"\d\d:\d\d:\d\d"
ISO_FORMATS = {
    DAY: "%Y-%m-%d",
    f"{DAY} {CLOCK}": "%Y-%m-%d %H:%M:%S",
    f"{DAY}T{CLOCK}": "%Y-%m-%dT%H:%M:%S",
    f"{DAY}T{CLOCK}Z": "%Y-%m-%dT%H:%M:%SZ",
    rf"{DAY} {CLOCK}\.\d+": "%Y-%m-%d %H:%M:%S%.f",
    rf"{DAY}T{CLOCK}\.\d+Z": "%Y-%m-%dT%H:%M:%S%.fZ",
}
# Seconds to nanoseconds from 1973 on. Shorter numbers are more likely mistakes.
EPOCH = r"^(?:[0-9]{9,10}|(?:[3-9][0-9]{11}|[0-9]{13})(?:[0-9]{3}){0,2})(?:\.[0-9]+)?$"
# A date and a time in digits alone. With only the hour, it is also an epoch time in the 2030s.
COMPACT_HOUR = r"(?:19|20)[0-9]{2}(?:0[1-9]|1[0-2])(?:0[1-9]|[12][0-9]|3[01])(?:[01][0-9]|2[0-3])"
# Spreadsheets count days from one of two dates, and a bare count does not say which.
DAY_NUMBER = r"^[1-7][0-9]{4}(?:[.,][0-9]+)?$"
DAY_ZERO = {"1900": datetime(1899, 12, 30), "1904": datetime(1904, 1, 1)}
TIME_OF_DAY = (
    r"(?i)^[ T]\s*(?<hour>[0-9]{1,2}):(?<minute>[0-5][0-9])"
    r"(?::(?<second>[0-5][0-9])(?:[.,](?<fraction>[0-9]{1,9}))?)?\s*(?:(?<half>[ap])\.?m\.?)?"
    r"\s*(?<zone>[a-z]{1,5})?(?:(?<sign>[-+])(?<hours>[01]?[0-9])(?::?(?<minutes>[0-5][0-9]))?)?$"
)


class TimestampParser(ColumnParser):
    def __init__(
        self,
        type_: str,
        options: ReaderOptions,
        date_orders: DateOrders,
        header_order: str | None = None,
    ) -> None:
        self.type = type_
        self.type_description = "a date" if type_ == "date" else "a date or time"
        self._inference = FormatInference("date_order", ORDERS, options.date_order)
        self._inference.prefer_format(header_order or next(iter(date_orders.values()), None))
        self._header_order = header_order
        self._date_orders = date_orders
        self.spellings: set[str] = set()
        self._options = options
        self._timezone = options.timezone if type_ == "timestamp" else None
        self._offset_minutes = get_offset_minutes(options.timezone)
        self._short_years = ShortYearValidator(options)
        # A value that may be either an epoch time or a date and hour, and whether any is only one.
        self._compact_hour: Evidence | None = None
        self._has_plain_epoch = False
        self._day_zero = DAY_ZERO.get(options.date_system)

    @property
    @override
    def inference(self) -> FormatInference:
        return self._inference

    @override
    def parse_values(self, text: pl.Series) -> pl.Series:
        return parse_remaining_values(
            text, self._parse_canonical(text), self._parse_localized
        ).cast(DTYPES[self.type])

    def _parse_canonical(self, text: pl.Series) -> pl.Series:
        """Parse the values that have the first value's ISO format, or else epochs."""
        first = next(filter(None, text.head(100)), "")
        formats = ISO_FORMATS.items() if self.type == "timestamp" else [(DAY, "%Y-%m-%d")]
        for pattern, format_ in formats:
            if re.fullmatch(pattern, first):
                # %Y would also take the 21 of 21-01-02, as a year of the first century.
                times = _restrict_years(
                    1000, text.str.to_datetime(format_, time_unit="us", strict=False)
                )
                return convert_local_times(times, None if "Z" in format_ else self._timezone)
        return self._parse_digits(text)

    def _parse_digits(self, text: pl.Series) -> pl.Series:
        """Parse epoch times, and dates with a time such as 202401311230."""
        times = pl.repeat(None, text.len(), dtype=DTYPES["timestamp"], eager=True)
        digits = keep_matching(text, r"^[0-9]{9,19}(?:\.[0-9]+)?$")
        if self.type == "date" or not digits.count():
            return times
        if self._options.epoch is not False:
            times = self._parse_epochs(digits)

        def parse_compact(digits: pl.Series) -> pl.Series:
            compact = keep_matching(digits, rf"^{COMPACT_HOUR}(?:[0-5][0-9]){{0,2}}$")
            padded = compact.str.pad_end(14, "0")
            times = padded.str.to_datetime("%Y%m%d%H%M%S", time_unit="us", strict=False)
            return convert_local_times(times, self._timezone)

        return parse_remaining_values(digits, times, parse_compact)

    def _parse_epochs(self, digits: pl.Series) -> pl.Series:
        number = pl.lit(keep_matching(digits, EPOCH).cast(pl.Decimal(32, 6), strict=False))
        micros = (
            pl.when(number < 10**10)
            .then(number * 10**6)
            .when(number < 10**13)
            .then(number * 1000)
            .when(number < 10**16)
            .then(number)
            .otherwise((number / 1000).floor())
        )
        times = pl.select(micros.cast(pl.Int64).cast(DTYPES["timestamp"])).to_series()
        is_compact = digits.str.contains(f"^{COMPACT_HOUR}$")
        if self._options.epoch is None and self._inference.is_per_value:
            return times.set(is_compact.fill_null(False), None)
        self._has_plain_epoch |= times.count() > is_compact.sum()
        if not self._compact_hour and is_compact.any():
            self._compact_hour = Evidence(
                digits.filter(is_compact)[0], self._inference.describe_value
            )
        return times

    def _parse_localized(self, text: pl.Series) -> pl.Series:
        """Days and times of day each repeat far more than the two together, so split them."""
        text = text.str.strip_chars()
        time = text.str.extract(r"[ Tt] *[0-9]{1,2}:.*$", 0)
        day = parse_distinct_values(text.str.strip_suffix(time.fill_null("")), self._parse_dates)
        micros = parse_distinct_values(time, self._parse_time_of_day).set(time.is_null(), 0)
        timestamp = day.cast(DTYPES["timestamp"]) + micros.cast(pl.Duration("us"))
        if self._day_zero:
            timestamp = parse_remaining_values(text, timestamp, self._parse_day_numbers)
        if self._timezone:
            has_offset = time.str.contains(
                r"(?i)[-+]|[0-9\s](?:[ap]\.?m\.?\s*)?(?:z|[a-z]{3,5})$|ut$"
            )
            local = convert_local_times(timestamp, self._timezone)
            timestamp = timestamp.zip_with(has_offset.fill_null(False), local)
        return _restrict_years(1, parse_remaining_values(text, timestamp, self._parse_digits))

    def _parse_day_numbers(self, text: pl.Series) -> pl.Series:
        """Round to the nearest second, as a fraction of a day is rarely exact."""
        days = pl.lit(keep_matching(text, DAY_NUMBER).str.replace(",", ".").cast(pl.Float64))
        timestamp = pl.lit(self._day_zero) + pl.duration(
            seconds=(days * 86400).round().cast(pl.Int64)
        )
        return pl.select(
            pl.when((days % 1 == 0) | (self.type != "date")).then(timestamp)
        ).to_series()

    def _parse_dates(self, text: pl.Series) -> pl.Series:
        prefixes = text.str.head(60).to_list()
        self.spellings.update(filter(None, map(get_date_spelling, prefixes)))
        self._short_years.add_values(prefixes)
        order, max_year = self._options.date_order, self._options.max_year
        days = pl.DataFrame(
            [parse_date_candidates(day, order, max_year) for day in prefixes],
            schema=dict.fromkeys(ORDERS, pl.Date),
            orient="row",
        )
        values = self._inference.select_values(days.with_columns(text=text))
        if self._inference.is_per_value:
            is_ambiguous = map(self._short_years.is_ambiguous, prefixes, values, strict=True)
            return values.set(pl.Series(is_ambiguous, dtype=pl.Boolean), None)
        return values

    def _parse_time_of_day(self, text: pl.Series) -> pl.Series:
        """Return microseconds since midnight UTC. In a date column, only midnight is valid."""

        def get_number(name: str) -> pl.Expr:
            return pl.col(name).cast(pl.Int64).fill_null(0)

        hour, half = pl.col("hour").cast(pl.Int64), pl.col("half").str.to_lowercase()
        hour = (
            pl.when(half.is_null() & (hour < 24))
            .then(hour)
            .when(hour <= 12)
            .then(hour % 12 + (half == "p").cast(pl.Int64) * 12)
        )
        fraction = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0)
        local = ((hour * 60 + get_number("minute")) * 60 + get_number("second")) * 10**6 + fraction
        offset = (get_number("hours") * 60 + get_number("minutes")) * 60 * 10**6
        utc = pl.when(pl.col("sign") == "-").then(local + offset).otherwise(local - offset)
        zone = pl.col("zone").str.to_uppercase().fill_null("UTC")
        minutes = zone.replace_strict(self._offset_minutes, default=None, return_dtype=pl.Int64)
        # An offset may follow UTC, as in GMT+2, but no other zone.
        utc = pl.when((minutes == 0) | pl.col("sign").is_null()).then(utc - minutes * 60 * 10**6)
        parts = text.str.extract_groups(TIME_OF_DAY).struct.unnest()
        return parts.select(
            pl.when((local == 0) & utc.is_not_null()).then(local) if self.type == "date" else utc
        ).to_series()

    @override
    def describe_error(self, value: str) -> str:
        if not self._day_zero and re.match(DAY_NUMBER, value.strip()):
            return (
                "looks like a spreadsheet's day number; format the column as dates, or give "
                "--set date_system=1900 (or 1904, if the workbook counts from then)"
            )
        zone = re.search(r"(?i):[0-9]{2}[0-9.]*\s*(?:[ap]m\s+)?([a-z]{3,5})\s*$", value)
        if zone and zone[1].upper() not in self._offset_minutes:
            return (
                f"has the time zone {zone[1]}, which is unknown or has several meanings; name the "
                "zone that uses it, as in --set timezone=America/Chicago"
            )
        if self._timezone:
            utc_parser = TimestampParser(self.type, replace(self._options, timezone=None), {})
            if utc_parser.parse_values(pl.Series([value])).count():
                return (
                    f"is skipped or repeated when clocks change in {self._timezone}; add its offset"
                )
        return super().describe_error(value)

    @override
    def resolve_format(
        self, column_name: str, inferences: list[FormatInference], separator: str | None
    ) -> bool:
        earlier_orders = {self._date_orders.get(spelling) for spelling in self.spellings}
        earlier_order = earlier_orders.pop() if len(earlier_orders) == 1 else None
        if self._compact_hour and not self._has_plain_epoch and self._options.epoch is None:
            raise AmbiguousFormatError(
                f"{column_name} at {self._compact_hour.describe()} could be a date and an hour, or "
                "epoch seconds. Say which with --set epoch=false or --set epoch=true.",
                "epoch",
            )
        hints = [get_unanimous_format("date_order", inferences), self._header_order, earlier_order]
        needs_another_pass = self._inference.resolve_format(column_name, hints)
        order = self._inference.current_format
        self._short_years.check_values(
            column_name, order, order in {self._header_order, earlier_order}
        )
        return needs_another_pass


def _restrict_years(first_year: int, timestamps: pl.Series) -> pl.Series:
    """Return null outside the years `first_year` to 9999."""
    micros, epoch, tick = timestamps.to_physical(), datetime(1970, 1, 1), timedelta(microseconds=1)
    low, high = ((bound - epoch) // tick for bound in (datetime(first_year, 1, 1), datetime.max))
    is_in_range = (micros >= low) & (micros <= high)
    return timestamps if is_in_range.all() else timestamps.set(~is_in_range.fill_null(True), None)
