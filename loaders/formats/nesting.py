"""Treats the nested values of JSON and Parquet as columns, named by their paths."""

from collections.abc import Collection, Sequence

from loaders.config.sources import Source
from loaders.formats.column_matching import find_columns

type KeyPath = tuple[str, ...]


def find_nested_columns(paths: Sequence[KeyPath], source: Source) -> dict[str, list[int]]:
    """Of "user_id" and "user.id", which match the same column, the outer one is preferred."""
    matches = find_columns(list(map(".".join, paths)), source)
    for indices in matches.values():
        depth = min(len(paths[index]) for index in indices)
        indices[:] = [index for index in indices if len(paths[index]) == depth]
    return matches


def list_unused_paths(paths: Collection[KeyPath], used: Collection[KeyPath]) -> list[str]:
    """Return the outermost values of which no part is used."""
    parents = {path[:depth] for path in used for depth in range(len(path))} | {()}
    return [
        ".".join(path)
        for path in paths
        if path[:-1] in parents
        and path not in parents
        and not any(path[:depth] in used for depth in range(1, len(path) + 1))
    ]
