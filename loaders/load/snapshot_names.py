"""Recognises the parts of one snapshot by their file names."""

import re

# part-00001, part_2_of_3, chunk7, 2-of-3, or a counter such as BigQuery's -000000000001.
# Six digits are more often a time of day.
PART_NUMBER = re.compile(
    r"(?i)(?<![a-z])(?:part|chunk|shard|page|split)[-_ .]?(?:[mr]-)?\d+(?=\D|$)"
    r"|(?<!\d)\d+(?=[-_ ]?of[-_ ]?\d)"
    r"|(?<![\da-z])(?!\d{6}\.)00\d{3,}(?=\.[^/]*$)"
)
# Numbers that may count parts or versions. Longer ones are years and dates.
SHORT_NUMBER = re.compile(r"(?i)(?<![\dv])(?<!\d[-_.])\d{1,3}(?=\.[^/]*$)")


def get_part_family(path: str) -> str | None:
    """Return what the paths of a snapshot's numbered parts share, or None for another file."""
    directory, separator, name = path.rpartition("/")
    family, count = PART_NUMBER.subn("#", name, count=1)
    return directory + separator + family if count else None


def differ_by_short_number(first_path: str, second_path: str) -> bool:
    families = {SHORT_NUMBER.sub("#", path) for path in (first_path, second_path)}
    return first_path != second_path and len(families) == 1
