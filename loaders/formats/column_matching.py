"""Matches an input's column names to a source's columns."""

from collections import Counter
from collections.abc import Collection, Sequence

from loaders.config.sources import Column, Source, normalize_header
from loaders.config.validation import find_misspelled_key
from loaders.digest import compute_digest
from loaders.errors import InvalidInputError
from loaders.formatting import quote_value, quote_values

MAX_COLUMNS = 10_000
MAX_LISTED_COLUMNS = 30


def number_duplicates(headers: Sequence[str]) -> list[str]:
    """Name equal headers apart, as "amount (1)" and "amount (2)"."""
    names = [header.strip() for header in headers]
    if len(taken := set(names)) == len(names):
        return names
    counts, numbers = Counter(names), Counter()
    for index, name in enumerate(names):
        while counts[name] > 1 and names[index] in taken:
            numbers[name] += 1
            names[index] = f"{name} ({numbers[name]})"
    return names


def check_column_count(count: int) -> None:
    if count > MAX_COLUMNS:
        raise InvalidInputError(f"the input has more than the limit of {MAX_COLUMNS:,} columns.")


def find_columns(headers: Sequence[str], source: Source) -> dict[str, list[int]]:
    """Map each declared column that is present to the indices of its most preferred header."""
    check_column_count(len(headers))
    # A header that one column names exactly does not stand in for a similar one.
    claimed = {column.header for column in source.columns}
    exact: dict[str | None, list[int]] = {}
    normalized: dict[str, list[int]] = {}
    for index, (header, name) in enumerate(zip(headers, number_duplicates(headers), strict=True)):
        exact[name] = [index]
        if name not in claimed:
            normalized.setdefault(normalize_header(header), []).append(index)
            if name != header.strip():
                exact.setdefault(header.strip(), []).append(index)
    matches = {
        column.name: exact.get(column.header)
        or next((normalized[name] for name in column.accepted_headers if name in normalized), [])
        for column in source.columns
    }
    return {name: indices for name, indices in matches.items() if indices}


def find_header_date_orders(headers: Sequence[str], source: Source) -> dict[str, str]:
    """Map each column to the date order that its `date_orders` gives the matched header."""
    matches = find_columns(headers, source)
    return {
        column.name: order
        for column in source.columns
        for header, order in column.date_orders
        if column.name in matches and header == normalize_header(headers[matches[column.name][0]])
    }


def describe_duplicate_column(headers: Sequence[str], matches: dict[str, list[int]]) -> str | None:
    for name, indices in matches.items():
        if len(indices) > 1:
            names = number_duplicates(headers)
            both = " and ".join(quote_value(names[index]) for index in indices[:2])
            return f"two columns, {both}, could each be {name} (choose with --set {name}=HEADER)"
    return None


def match_columns(
    headers: Sequence[str],
    source: Source,
    advice: str = "",
    matches: dict[str, list[int]] | None = None,
) -> dict[str, int]:
    matches = matches or find_columns(headers, source)
    if duplicate := describe_duplicate_column(headers, matches):
        raise InvalidInputError(f"{duplicate}.")
    check_required_columns(headers, matches, source, advice)
    return {name: indices[0] for name, indices in matches.items()}


def list_missing_columns(found_names: Collection[str], source: Source) -> list[Sequence[str]]:
    """Return each group of columns of which the input must have one, and has none."""
    required = [
        (column.name,)
        for column in source.columns
        if not (column.optional or any(name in found_names for name in column.optional_with))
    ]
    return [
        names for names in [*required, *source.one_of] if not any(n in found_names for n in names)
    ]


def check_required_columns(
    headers: Sequence[str], matches: dict[str, list[int]], source: Source, advice: str = ""
) -> None:
    """`advice` replaces the usual one, where the format suggests another cause."""
    if not (missing := list_missing_columns(matches, source)):
        return
    used_indices = {index for indices in matches.values() for index in indices}
    unused = [name for index, name in enumerate(headers) if index not in used_indices]
    columns = {column.name: column for column in source.columns}
    descriptions = []
    for names in missing[:MAX_LISTED_COLUMNS]:
        nearest = next(filter(None, (_find_nearest(columns[n], unused) for n in names)), None)
        descriptions.append(
            " or ".join(names) + (f" (nearest: {quote_value(nearest)})" if nearest else "")
        )
    advice = advice or (
        f"Rename one, add an alias to the source, or use --set {missing[0][0]}=HEADER."
    )
    raise InvalidInputError(
        f"the input has no column {', '.join(descriptions)}. "
        f"Its headers are {quote_values(headers)}. {advice}"
    )


def _find_nearest(column: Column, headers: Sequence[str]) -> str | None:
    """Return a misspelling, or a path that ends in the name. A similar word is another column."""
    spellings = [spelling for spelling in column.accepted_headers if len(spelling) > 3]
    for header in headers:
        steps = header.split(".")[-4:]
        for start in range(len(steps)):
            if find_misspelled_key(normalize_header("".join(steps[start:])), spellings):
                return header
    return None


def describe_unmatched_columns(
    found_names: Collection[str], unused_headers: Sequence[str], source: Source
) -> str | None:
    """The text identifies the set of headers, so that the loader can show it only once."""
    alternatives = {name for names in source.one_of for name in names}
    missing = [
        column.name
        for column in source.columns
        if column.name not in found_names and column.name not in alternatives
    ]
    parts, unused = [], sorted(unused_headers)
    if unused:
        listed = quote_values(unused, MAX_LISTED_COLUMNS)
        digest = f" (set {compute_digest(unused)[:6]})" if unused[MAX_LISTED_COLUMNS:] else ""
        parts.append(f"not used: {listed}{digest}")
    if missing:
        parts.append(f"not found, and so NULL: {', '.join(missing)}")
    return f"Columns {'; '.join(parts)}." if parts else None
