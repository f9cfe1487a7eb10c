"""Infers a column's format, such as day first or month first, from all of its values."""

from collections.abc import Callable, Iterable
from itertools import combinations
from typing import NamedTuple

import polars as pl

from loaders.errors import AmbiguousFormatError, InvalidInputError


class Evidence(NamedTuple):
    value: str
    # Deferred, since finding a value's line is slow and only errors need it.
    describer: Callable[[str], str]

    def describe(self) -> str:
        return self.describer(self.value)


class FormatInference:
    """Parses each batch in the best format so far, and keeps the evidence against the others.

    `resolve_format` then reports whether an early batch used a format that a later one excluded.
    """

    def __init__(self, option: str, descriptions: dict[str, str], explicit: str | None) -> None:
        self.option = option
        self._descriptions = descriptions
        # From the reader option, or from `resolve_format`.
        self.fixed_format = explicit
        self._preferred_format: str | None = None
        # Messages are unrelated, so one cannot be evidence for another.
        self.is_per_value = False
        # Describes a value of the current batch: 'line 3, "01/02/2021"'.
        self.describe_value: Callable[[str], str] = str
        self._exclusions: dict[str, Evidence] = {}
        self._ambiguities: dict[tuple[str, str], Evidence] = {}
        self._used_formats: set[str] = set()

    @property
    def viable_formats(self) -> list[str]:
        return [name for name in self._descriptions if name not in self._exclusions]

    @property
    def proven_format(self) -> str | None:
        return self.viable_formats[0] if len(self.viable_formats) == 1 else None

    @property
    def current_format(self) -> str:
        viable = self.viable_formats or list(self._descriptions)
        return self.fixed_format or (
            self._preferred_format if self._preferred_format in viable else viable[0]
        )

    def prefer_format(self, name: str | None) -> None:
        """Set the format to try first. A wrong one costs only a second pass."""
        self._preferred_format = name

    def select_values(self, candidates: pl.DataFrame) -> pl.Series:
        """`candidates` has `text`, and for each format a column with its parsed value or null."""
        names = list(self._descriptions)
        if self.is_per_value and not self.fixed_format:
            low, high = pl.min_horizontal(names), pl.max_horizontal(names)
            return candidates.select(pl.when(low == high).then(low)).to_series()
        valid = candidates.filter(pl.any_horizontal(pl.col(names).is_not_null()))
        for name in self.viable_formats:
            if (invalid := valid.filter(pl.col(name).is_null())).height:
                self.exclude_format(name, invalid["text"][0])
        for pair in combinations(self.viable_formats, 2):
            differing = valid.filter(pl.col(pair[0]) != pl.col(pair[1]))
            if differing.height and pair not in self._ambiguities:
                self._ambiguities[pair] = Evidence(differing["text"][0], self.describe_value)
        return candidates[self.use_current_format()]

    def exclude_format(self, name: str, value: str) -> None:
        if not self.is_per_value:
            self._exclusions.setdefault(name, Evidence(value, self.describe_value))

    def use_current_format(self) -> str:
        self._used_formats.add(self.current_format)
        return self.current_format

    def find_ambiguous_value(self) -> Evidence | None:
        """Return a value that two viable formats parse differently."""
        viable = set(self.viable_formats)
        return next((item for pair, item in self._ambiguities.items() if set(pair) <= viable), None)

    def resolve_format(self, column_name: str, hints: Iterable[str | None]) -> bool:
        """Fix the format, by the first viable hint if the column is ambiguous.

        Return whether the column must be parsed again.
        """
        if self.fixed_format:
            return False
        if not (viable := self.viable_formats):
            conflicts = ", and ".join(
                f"{self._exclusions[name].describe()} cannot have {description}"
                for name, description in list(self._descriptions.items())[:2]
            )
            raise InvalidInputError(
                f"{column_name} mixes two spellings: {conflicts}. Use one throughout."
            )
        if ambiguity := self.find_ambiguous_value():
            self._preferred_format = next((hint for hint in hints if hint in viable), None)
            if not self._preferred_format:
                raise AmbiguousFormatError(
                    f"{column_name} at {ambiguity.describe()} could have "
                    f"{' or '.join(self._descriptions[name] for name in viable)}. Say which with "
                    f"{' or '.join(f'--set {self.option}={name}' for name in viable)}.",
                    self.option,
                )
        self.fixed_format = self.current_format
        has_evidence = bool(self._ambiguities or self._exclusions)
        return has_evidence and self._used_formats != {self.fixed_format}


def get_unanimous_format(option: str, inferences: list[FormatInference]) -> str | None:
    """Return the format that the input's columns proved for `option`, if they agree."""
    formats = {other.proven_format for other in inferences if other.option == option} - {None}
    return formats.pop() if len(formats) == 1 else None
