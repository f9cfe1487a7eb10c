"""Keeps the elements within the page's size limit, by shortening the largest."""

from bisect import bisect_right
from itertools import accumulate
from typing import Any

import msgspec

# The least that is left to an element. If all cannot have this much, the last are left out.
MIN_ELEMENT_BYTES = 2000
HEADER_KEYS = ("kind", "id", "model", "model_id", "title")


def encode_element(element: Any) -> msgspec.Raw:
    return msgspec.Raw(escape_json(msgspec.json.encode(element)))


def escape_json(text: bytes) -> bytes:
    """With no "<" left, no value can close the script element that holds the JSON."""
    return text.replace(b"<", b"\\u003c")


def fit_elements(elements: list[msgspec.Raw], max_bytes: int) -> list[msgspec.Raw | None]:
    """Return each element whole, shortened, or as None. With a comma each, they fit `max_bytes`."""
    sizes = [len(element) + 1 for element in elements]
    kept_count = bisect_right(list(accumulate(min(s, MIN_ELEMENT_BYTES) for s in sizes)), max_bytes)
    limit = _compute_size_limit(sizes[:kept_count], max_bytes) - 1
    kept = [each if len(each) <= limit else _shorten(each, limit) for each in elements[:kept_count]]
    return kept + [None] * (len(elements) - kept_count)


def _compute_size_limit(sizes: list[int], max_bytes: int) -> int:
    """Return the largest limit on one size at which the sum is at most `max_bytes`."""
    remaining = max_bytes
    for index, size in enumerate(sorted(sizes)):
        if size > (share := remaining // (len(sizes) - index)):
            return share
        remaining -= size
    return max_bytes


def _shorten(encoded: msgspec.Raw, max_bytes: int) -> msgspec.Raw | None:
    """Drop the last of its `items`: rows, bars or series. `item_count` keeps the full number."""
    element = msgspec.json.decode(encoded)
    items, element["items"], element["is_shortened"] = element.get("items", []), [], True
    item_ends = list(accumulate(len(encode_element(item)) + 1 for item in items))
    if count := bisect_right(item_ends, max_bytes - len(encode_element(element))):
        return encode_element(element | {"items": items[:count]})
    header = {key: element[key] for key in HEADER_KEYS}
    omitted = encode_element(header | {"is_omitted": True, "item_count": element.get("item_count")})
    return omitted if len(omitted) <= max_bytes else None
