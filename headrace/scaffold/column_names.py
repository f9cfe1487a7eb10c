"""Derives SQL column names from an input's headers."""

import re
from collections.abc import Collection, Iterable

from anyascii import anyascii


def derive_column_names(headers: Iterable[str], reserved: Collection[str] = ()) -> list[str]:
    """Other alphabets are transliterated, since the loaders and both targets need ASCII."""
    names: dict[str, None] = {}
    for number, header in enumerate(headers, start=1):
        letters = anyascii(header[:200].replace("%", " pct "))
        words = re.findall("[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", letters).lower())
        name = "_".join(words)[:60].rstrip("_") or f"column_{number}"
        if name[0].isdigit():
            name = f"column_{name}"
        elif name in reserved:
            name = f"{name}_value"
        while name in names:
            name = f"{name}_{number}"
        names[name] = None
    return list(names)
