"""Starts local-bigquery with patches where it differs from Google's documentation. Runs in the emulator's environment."""

import sys


def run_server():
    from local_bigquery import cli
    from local_bigquery.catalog import ddl, names, tables
    from local_bigquery.jobs import query

    run_query = query.execute

    def execute_with_destination(*args, **kwargs):
        """Google names the new table as the destination of CREATE TABLE AS, and dbt reads that."""
        statistics, children, destination = run_query(*args, **kwargs)
        if not destination and statistics.statementType == "CREATE_TABLE_AS_SELECT":
            destination = statistics.ddlTargetTable
        return statistics, children, destination

    query.execute = execute_with_destination
    describe_definition = ddl._definition

    def describe_with_inheritance(tree, project_id, dataset_id):
        """CREATE TABLE COPY inherits the origin's schema, partitioning, clustering and options."""
        definition = describe_definition(tree, project_id, dataset_id)
        if clone := tree.args.get("clone"):
            origin = tables.load(*names.reference(clone.this, project_id, dataset_id))
            inherited = {
                "schema",
                "description",
                "timePartitioning",
                "rangePartitioning",
                "clustering",
            }
            stored = origin.model_dump(by_alias=True, exclude_none=True)
            definition |= {key: stored[key] for key in inherited & stored.keys()}
        return definition

    ddl._definition = describe_with_inheritance
    cli.main()


def install_extensions():
    from duckdb_extensions import import_extension

    for name in ("icu", "spatial", "ducklake"):
        import_extension(name)


if __name__ == "__main__":
    install_extensions() if "--install-extensions" in sys.argv else run_server()
