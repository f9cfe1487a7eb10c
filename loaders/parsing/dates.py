"""Calendar dates in the usual spellings."""

import re
from datetime import date
from functools import lru_cache, partial

ORDERS = {"dmy": "the day first", "mdy": "the month first", "ymd": "the year first"}
DEFAULT_MAX_YEAR = 2068
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), start=1)
    for length in (3, 4, 9)
}
WEEKDAY_PATTERN = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
DATE_PATTERN = re.compile(
    r"([0-9]{1,4}|[a-z]+)(?:st|nd|rd|th)?(\. |, |[-/. ])"
    r"([0-9]{1,2}|[a-z]+)(?:st|nd|rd|th)?(?:\. |, |[-/. ])([0-9]{1,4})\.?"
)


def _normalize_date(text: str) -> str:
    return WEEKDAY_PATTERN.sub("", " ".join(text.lower().split())).removesuffix(" at").rstrip(",")


@lru_cache(maxsize=100_000)
def get_date_spelling(text: str) -> str | None:
    """Return a pattern such as "n/n/yyyy", or None unless the date's order needs inferring."""
    match = DATE_PATTERN.fullmatch(_normalize_date(text))
    if not match or len(match[1]) == 4 or not (match[1] + match[3]).isdecimal():
        return None
    return (match[2].strip() or " ").join(["n", "n", "y" * len(match[4])])


@lru_cache(maxsize=100_000)
def has_short_year(text: str) -> bool:
    match = DATE_PATTERN.fullmatch(_normalize_date(text))
    return bool(match) and len(match[4]) == 2 and not (len(match[1]) == 4 and match[1].isdecimal())


@lru_cache(maxsize=100_000)
def parse_date_candidates(
    text: str, explicit_order: str | None, max_year: int | None = None
) -> tuple[date | None, ...]:
    """Return the date under each of ORDERS. An unambiguous spelling gives the same in all."""
    build_date = partial(_build_date, max_year or DEFAULT_MAX_YEAR)
    text = _normalize_date(text)
    if re.fullmatch(r"(19|20)[0-9]{6}", text):
        return (build_date(text[:4], text[4:6], text[6:]),) * 3
    if not (match := DATE_PATTERN.fullmatch(text)):
        return (None,) * 3
    first, separator, second, third = match.groups()
    if first.isalpha():
        return (build_date(third, first, second),) * 3
    if len(first) == 4:
        return (build_date(first, second, third),) * 3
    if second.isalpha():
        return (build_date(third, second, first),) * 3
    # 21-01-02 is often year first; 21/01/02 seldom is, which ShortYearValidator checks.
    may_be_ymd = len(third) == 2 and (separator == "-" or explicit_order == "ymd")
    year_first = build_date(first, second, third) if may_be_ymd else None
    return build_date(third, second, first), build_date(third, first, second), year_first


def _build_date(max_year: int, year: str, month: str, day: str) -> date | None:
    if len(year) not in {2, 4} or len(day) > 2:
        return None
    try:
        number = int(year) if len(year) == 4 else max_year - (max_year - int(year)) % 100
        return date(number, MONTHS.get(month) or int(month), int(day))
    except ValueError:
        return None
