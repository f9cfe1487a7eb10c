"""Refuses a table that no longer suits its declaration, with the YAML edit that fixes it."""

from collections.abc import Mapping

from loaders.config.sources import Source
from loaders.connectors.database.catalog import DATA_TYPES, CatalogColumn, CatalogTable
from loaders.errors import InvalidInputError
from loaders.formats.column_matching import find_columns, list_missing_columns, match_columns
from loaders.formatting import quote_value, quote_values


def match_declared_columns(table: CatalogTable, source: Source) -> dict[str, int]:
    """Return each declared column's index. An exact name goes before a file's looser matching."""
    headers = [column.name for column in table.columns]
    indices = {header: index for index, header in enumerate(headers)}
    exact = {
        column.name: [indices[header]]
        for column in source.columns
        if (header := column.name if column.header is None else column.header) in indices
    }
    taken = {index for (index,) in exact.values()}
    free_headers = ["" if index in taken else header for index, header in enumerate(headers)]
    matches = find_columns(free_headers, source) | exact
    missing = [names[0] for names in list_missing_columns(matches, source)]
    # An optional key would be NULL in every row.
    missing += [name for name in source.key if name not in matches and name not in missing]
    if not missing:
        return match_columns(headers, source, matches=matches)
    used = {indices[0] for indices in matches.values()}
    unused = [header for index, header in enumerate(headers) if index not in used]
    edits = []
    if unused:
        header = quote_value(unused[0]) if len(unused) == 1 else "NEW_NAME"
        listed = f" (one of {quote_values(unused)})" if unused[1:] else ""
        edits.append(f"if it was renamed, set `header: {header}`{listed}")
    edits.append(
        "if it was dropped, take it out of `key` and set `optional: true`"
        if missing[0] in source.key
        else "if it was dropped, set `optional: true`"
    )
    raise InvalidInputError(
        f"the table has no column {', '.join(missing)}. Edit the `meta` of {missing[0]} in "
        f"{source.path}: {'; '.join(edits)}. Its history is kept."
    )


def describe_types(columns: Mapping[str, CatalogColumn], source: Source) -> dict[str, list[str]]:
    """Return what `check_column_types` needs to know of this load."""
    return {name: [source.get_column(name).type, c.family] for name, c in columns.items()}


def check_column_types(
    columns: Mapping[str, CatalogColumn], source: Source, saved_types: Mapping[str, list[str]]
) -> None:
    """Only a change is refused: a column that was always text may be declared as a number."""
    for name, column in columns.items():
        data_type = source.get_column(name).type
        saved_type, saved_family = saved_types.get(name, (None, None))
        if (
            saved_type == data_type
            and saved_family != column.family
            and not column.fits_type(data_type)
        ):
            suggested = next(iter(DATA_TYPES[column.family]), "string")
            raise InvalidInputError(
                f"the column {column.name} is now {column.type_name}, and {name} is declared as "
                f"{data_type}. Set its `data_type: {suggested}` in {source.path}. Its history is "
                "converted and kept."
            )
