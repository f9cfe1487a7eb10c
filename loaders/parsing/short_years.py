"""Refuses dates with a two-digit year whose century, or whose position in the date, is ambiguous."""

from collections.abc import Iterable
from datetime import date, timedelta

from loaders.config.options import ReaderOptions
from loaders.errors import AmbiguousFormatError
from loaders.formatting import quote_value
from loaders.parsing.dates import ORDERS, has_short_year, parse_date_candidates

# A date further ahead than this may be of the last century, as a date of birth is.
MAX_YEARS_AHEAD = 10


class ShortYearValidator:
    def __init__(self, options: ReaderOptions) -> None:
        self._options, self._today = options, date.today()
        # There are few enough such dates to keep each. Their lines would keep every batch.
        self._values: set[str] = set()

    def add_values(self, texts: Iterable[str]) -> None:
        self._values.update(filter(has_short_year, texts))

    def is_ambiguous(self, text: str, value: date | None) -> bool:
        """For a value with no others to compare it with."""
        if not (value and has_short_year(text)):
            return False
        return self._is_too_late(value) or (
            self._is_future(value) and self._may_be_year_first(text)
        )

    def check_values(self, column_name: str, order: str, is_order_known: bool) -> None:
        """`is_order_known` says that earlier loads had the same order."""
        dates = {text: day for text in self._values if (day := self._parse_date(text, order))}
        if not dates:
            return
        latest = max(dates, key=dates.__getitem__)
        if order != "ymd" and all(map(self._may_be_year_first, dates)):
            # Read the wrong way, consecutive days become the same day of consecutive years.
            spans = [
                max(days) - min(days)
                for days in (
                    dates.values(),
                    [self._parse_date(t, "ymd") or date.min for t in dates],
                )
            ]
            is_spread = not is_order_known and spans[0] > 10 * spans[1]
            if is_spread or self._is_future(dates[latest]):
                raise AmbiguousFormatError(
                    f"{column_name} has {quote_value(latest)}, which could have {ORDERS[order]} "
                    f"or {ORDERS['ymd']}. Say which with --set date_order={order} or --set "
                    "date_order=ymd.",
                    "date_order",
                )
        year = dates[latest].year
        spans_centuries = self._is_future(dates[latest]) and min(dates.values()).year < 2000
        if self._is_too_late(dates[latest]) or (spans_centuries and not self._options.max_year):
            raise AmbiguousFormatError(
                f"{column_name} has {quote_value(latest)}, which could be in {year - 100} or "
                f"{year}. Give the latest year that a date can have, as in --set "
                f"max_year={self._today.year} or --set max_year={year}.",
                "max_year",
            )

    def _parse_date(self, text: str, order: str) -> date | None:
        explicit_order = "ymd" if order == "ymd" else self._options.date_order
        candidates = parse_date_candidates(text, explicit_order, self._options.max_year)
        return candidates[list(ORDERS).index(order)]

    def _is_future(self, day: date) -> bool:
        return day > self._today + timedelta(days=366)

    def _is_too_late(self, day: date) -> bool:
        return not self._options.max_year and day.year > self._today.year + MAX_YEARS_AHEAD

    def _may_be_year_first(self, text: str) -> bool:
        if self._options.date_order or any(map(str.isalpha, text)):
            return False
        day = self._parse_date(text, "ymd")
        return bool(day and day.year >= 2000 and not self._is_future(day))
