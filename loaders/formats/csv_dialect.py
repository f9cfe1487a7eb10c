"""Detects how a delimited file separates, quotes and escapes its cells, from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import groupby, islice
from typing import Any

from loaders.config.sources import Source
from loaders.formats.base import MAX_ROW_BYTES
from loaders.formats.cell_kinds import classify_cell
from loaders.formats.header_detection import HEAD_ROWS, find_declared_header
from loaders.formats.header_inference import is_comment

SEPARATORS = ",;\t|"
# Values have these too, so they are only suggested.
RARE_SEPARATORS = ("::", "\x01", "\x1f", "~", "^", "¦", ":", " ")
# Replaces a separator of several bytes, which neither parser accepts.
PLACEHOLDER_SEPARATOR = "\x1f"
ESCAPED_CONTROLS = {"n": "\n", "r": "\n", "t": "\t"}

csv.field_size_limit(MAX_ROW_BYTES)


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str | None = '"'
    has_backslash_escapes: bool = False
    # Only the option turns \n into a line break, since a detected dialect may have C:\new.
    has_control_escapes: bool = False
    has_padded_separators: bool = False

    def create_reader(self, lines: Iterable[str], strict: bool) -> Any:
        return csv.reader(
            map(self._normalize_escapes, lines) if self.has_backslash_escapes else lines,
            delimiter=self.delimiter,
            quotechar=self.quote,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            escapechar="\\" if self.has_backslash_escapes else None,
            skipinitialspace=self.has_padded_separators,
            strict=strict,
        )

    def _normalize_escapes(self, line: str) -> str:
        """Python's reader would drop the backslash before any character."""

        def replace_escape(match: re.Match[str]) -> str:
            if self.has_control_escapes and match[1] in ESCAPED_CONTROLS:
                return "\\" + ESCAPED_CONTROLS[match[1]]
            return match[0] if match[1] in f"\\\"'\n{self.delimiter}" else "\\" + match[0]

        return re.sub(r"(?s)\\(.)", replace_escape, line)

    def parse_rows(self, lines: list[str], max_count: int) -> tuple[list[list[str]], list[int]]:
        """Return the first rows, and the line on which each ends."""
        reader = self.create_reader(lines, strict=False)
        rows_with_ends = [(row, reader.line_num) for row in islice(reader, max_count)]
        return [row for row, _ in rows_with_ends], [end for _, end in rows_with_ends]

    def count_irregular_rows(self, lines: list[str]) -> int:
        reader, widths = self.create_reader(lines, strict=True), Counter()
        while reader.line_num < len(lines):
            try:
                widths[len(next(reader))] += 1
            except csv.Error:
                widths[-1] += 1
        del widths[0]
        return widths.total() - max((n for width, n in widths.items() if width > 0), default=0)


def detect_dialect(lines: list[str], delimiter: str | None, source: Source) -> Dialect:
    options = source.options
    table_lines = _select_table_lines(lines[options.skip_rows or 0 :])
    quote = options.quote_character or _detect_quote(table_lines, delimiter or SEPARATORS)
    is_escaped = bool(options.backslash_escapes)
    dialect = Dialect(delimiter or ",", quote if options.quotes else None, is_escaped, is_escaped)
    if not delimiter:
        dialect = _detect_delimiter(lines, table_lines, dialect, source)
    if options.backslash_escapes is None and any("\\" in line for line in table_lines):
        escaped = replace(dialect, has_backslash_escapes=True)
        if escaped.count_irregular_rows(table_lines) < dialect.count_irregular_rows(table_lines):
            return escaped
    return dialect


def _select_table_lines(lines: list[str]) -> list[str]:
    return [line for line in lines if line.strip() and not is_comment([line.rstrip()])]


def _detect_quote(lines: list[str], separators: str) -> str:
    """Apostrophes are quotes if most lines, or all the cells of one, have them around a cell."""
    marks, text = re.escape(separators), "".join(lines)
    if not re.search(rf"(?m)(?:^|[{marks}] ?)'", text if "'" in text else "") or re.search(
        rf'(?m)(?:^|[{marks}]) ?"', text
    ):
        return '"'
    cell = r"'(?:[^'\\]|''|\\.)*+'"
    count = sum(bool(re.search(rf"(?:^|[{marks}] ?){cell}(?:[{marks}]|$)", x)) for x in lines)
    is_header_quoted = re.fullmatch(rf"{cell}(?:[{marks}] ?{cell})+\n?", lines[0])
    return "'" if is_header_quoted or (count > 1 and count >= 0.6 * len(lines)) else '"'


def _detect_delimiter(
    lines: list[str], table_lines: list[str], dialect: Dialect, source: Source
) -> Dialect:
    def score_separator(separator: str) -> tuple[int, tuple[int, int], bool]:
        candidate = replace(dialect, delimiter=separator)
        rows, _ = candidate.parse_rows(lines, HEAD_ROWS + (source.options.skip_rows or 0))
        widths = [len(row) for row in rows if any(row) and not is_comment(row)]
        runs = [(len(list(run)), width) for width, run in groupby(widths) if width > 1]
        # Values have commas more often than any other separator.
        return find_declared_header(rows, source)[0], max(runs, default=(0, 0)), separator != ","

    present = [mark for mark in SEPARATORS if any(mark in line for line in table_lines)]
    if len(present) > 1:
        return replace(dialect, delimiter=max(present, key=score_separator))
    # A single column's values may hold what would otherwise be a separator.
    is_single = not present or (
        len(source.columns) < 2
        and present[0] not in table_lines[0]
        and _is_occasional([present[0] in line for line in table_lines])
    )
    return dialect if is_single else replace(dialect, delimiter=present[0])


def _is_occasional(has_separator: list[bool]) -> bool:
    """The lines of a table are consecutive, however many titles and notes surround them."""
    run_count = sum(is_present for is_present, _ in groupby(has_separator))
    count = sum(has_separator)
    return count == 1 or (run_count > 1 and 2 * count < len(has_separator))


def find_rare_separator(lines: list[str], delimiter: str) -> str | None:
    """Return a separator that splits every line evenly, where `delimiter` does not."""
    lines = _select_table_lines(lines)[-HEAD_ROWS:]
    counts = {line.count(delimiter) for line in lines}
    for separator in RARE_SEPARATORS[: 1 if min(counts, default=0) else None]:
        rare_counts = {line.count(separator) for line in lines}
        if len(rare_counts) != 1 or not (count := rare_counts.pop()) or separator == delimiter:
            continue
        if separator == "::" and count > min(counts):
            return separator
        # Names and times have spaces and colons, so one of the parts must be a number or a date.
        has_values = all(
            any(classify_cell(cell).is_value for cell in line.split(separator))
            and not classify_cell(line).is_value
            for line in lines[1:]
        )
        if not min(counts) and lines[1:] and (has_values or separator not in ": "):
            return separator
    return None
