"""What calamine does not report of a worksheet.

That is formulas with no result, codes that a number format pads with zeros, and the sheet's area,
for all of which calamine would allocate memory.
"""

import re
from dataclasses import dataclass, field

from loaders.errors import InvalidInputError
from loaders.formats.base import is_too_sparse
from loaders.formatting import quote_value

# Zeros with literal text among them, such as 00000, 000\-0000 or "INV-"0000.
CODE_FORMAT_PART = r'0|\\.|"[^"]*"|[-() ]'


@dataclass
class SheetScan:
    # A cell's row and column, from 0, to its number format.
    code_formats: dict[tuple[int, int], str] = field(default_factory=dict)
    uncalculated_cells: list[tuple[int, int]] = field(default_factory=list)


def format_code(number: int, number_format: str) -> str:
    """Return the number as a spreadsheet shows it. The first zero takes any extra digits."""
    parts = re.findall(CODE_FORMAT_PART, number_format)
    digits = str(number).zfill(count := parts.count("0"))
    remaining = iter([digits[: len(digits) - count + 1], *digits[len(digits) - count + 1 :]])
    return "".join(
        next(remaining) if part == "0" else part[1:-1] if part[0] == '"' else part[-1]
        for part in parts
    )


def is_code_format(number_format: str) -> bool:
    parts = re.findall(CODE_FORMAT_PART, number_format)
    return "".join(parts) == number_format and parts.count("0") > 1


def _format_reference(row: int, column: int) -> str:
    letters = ""
    while column >= 0:
        letters, column = chr(65 + column % 26) + letters, column // 26 - 1
    return f"{letters}{row + 1}"


def check_area(sheet_name: str, last_cells: list[tuple[int, int]], value_count: int) -> None:
    """`last_cells` include the cells that are furthest down and furthest right."""
    if not last_cells:
        return
    lowest, rightmost = max(last_cells), max(last_cells, key=lambda cell: cell[::-1])
    if is_too_sparse((lowest[0] + 1) * (rightmost[1] + 1), value_count):
        references = dict.fromkeys(_format_reference(*cell) for cell in (lowest, rightmost))
        raise InvalidInputError(
            f"sheet {quote_value(sheet_name)} has {value_count:,} values but reaches cell "
            f"{' and '.join(references)}, which is past the limit of empty cells. Delete the rows "
            "and columns beyond the table."
        )
