"""Directories named key=value, which hold a column's value for all the files below them."""

import re
from urllib.parse import unquote

from loaders.config.sources import Source, normalize_header

NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def parse_partitions(label: str) -> dict[str, str | None]:
    """`label` is an input's origin, followed by "!" and its member name if it is in an archive."""
    pairs = re.findall(r"(?:^|[/!])([^/=!]+)=([^/]*)(?=/)", label) if "=" in label else []
    return {
        unquote(key): None if value in {"", NULL_PARTITION} else unquote(value)
        for key, value in pairs
    }


def match_partitions(label: str, source: Source) -> dict[str, str]:
    """Map each declared column that a directory gives to that directory's key."""
    keys = {normalize_header(key): key for key in parse_partitions(label)}
    return {
        column.name: key
        for column in (source.columns if keys else ())
        if (key := next((keys[name] for name in column.accepted_headers if name in keys), None))
    }


def get_partition_values(label: str, source: Source) -> dict[str, str | None]:
    partitions = parse_partitions(label)
    return {name: partitions[key] for name, key in match_partitions(label, source).items()}


def differ_in_partition(label: str, other_label: str, source: Source) -> bool:
    """Equal bytes are other rows if their directories give a column two values."""
    values, others = get_partition_values(label, source), get_partition_values(other_label, source)
    return any(values[name] != others[name] for name in values.keys() & others.keys())
