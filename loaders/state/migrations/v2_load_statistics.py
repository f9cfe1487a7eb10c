"""Format 2 records each load's columns, date range, currencies and dependencies.

The statistics replace the table of sampled rows, and are computed from the raw rows.
"""

from loaders.warehouses.base import Warehouse
from loaders.warehouses.raw_tables import Catalog

NEW_COLUMNS = {
    "date_spellings": "string",
    "currencies": "string",
    "value_columns": "string",
    "date_column": "string",
    "first_date": "date",
    "last_date": "date",
    "rows_undated": "int64",
    "depends_on": "string",
}


def render_script(warehouse: Warehouse, catalog: Catalog) -> str:
    loads = warehouse.qualify_raw_table("loads")
    additions = warehouse.target.macros.add_missing_columns(loads, NEW_COLUMNS, catalog["loads"])
    statements = [
        _render_backfill(warehouse, table, columns)
        for table, columns in catalog.items()
        if "_row_number" in columns and not table.startswith("_")
    ]
    statements.append(f"drop table if exists {warehouse.qualify_raw_table('load_samples')}")
    return additions + "".join(f"{statement};\n" for statement in statements)


def _render_backfill(warehouse: Warehouse, table: str, columns: dict[str, str]) -> str:
    entries, dates = [], {}
    for name, type_ in columns.items():
        if name.startswith("_"):
            continue
        column, entry = warehouse.quote_identifier(name), f"'{name} '"
        if type_ == "timestamp":
            units = " ".join(
                f"when countif({column} != {warehouse.render_truncated_timestamp(column, unit)}) = 0 "
                f"then '{name}:{unit} '"
                for unit in ("day", "minute", "second")
            )
            entry = f"case {units} else '{name}:microsecond ' end"
        entries.append(f"if(count({column}) > 0, {entry}, '')")
        if type_ in {"date", "timestamp"}:
            dates[name] = column

    values = {"value_columns": f"trim(concat({', '.join(entries)}))"}
    templates = {
        "date_column": "'{name}'",
        "first_date": "cast(min({column}) as date)",
        "last_date": "cast(max({column}) as date)",
        "rows_undated": "count(*) - count({column})",
    }
    for field, template in templates.items() if dates else []:
        cases = (
            f"when count({column}) > 0 then {template.format(name=name, column=column)}"
            for name, column in dates.items()
        )
        values[field] = f"case {' '.join(cases)} end"
    return (
        f"update {warehouse.qualify_raw_table('loads')} "
        f"set {', '.join(f'{field} = computed.{field}' for field in values)} "
        f"from (select _load_id, {', '.join(f'{sql} as {field}' for field, sql in values.items())} "
        f"from {warehouse.qualify_raw_table(table)} group by _load_id) as computed "
        f"where load_id = computed._load_id and replace(source, '.', '_') = '{table}'"
    )
