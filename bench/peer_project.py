"""Runs the peer, which is dlt and the dbt project in peer/, and compares its marts with ours."""

import shutil
from pathlib import Path

import duckdb

from bench.measure import BIN, ROOT, Benchmark, Timing, fetch_all, require_equal

DELIVERY_QUERIES = {
    "sales": "select customer_name, product_id, total_items, total_cost "
    "from marts.sales_by_customer_product order by customer_name, product_id",
    "covid": "from marts.covid_country_daily order by location_key, record_date",
}


class Peer:
    def __init__(self, bench: Benchmark, pipeline: str) -> None:
        self._bench, self._pipeline = bench, pipeline
        self._directory = bench.directory / "peer"

    def reset_project(self) -> None:
        """Leave out the other pipelines, so that dbt does not parse them."""
        ignore = shutil.ignore_patterns(*DELIVERY_QUERIES.keys() - {self._pipeline})
        directory = self._bench.reset_directory(self._directory.name)
        shutil.copytree(ROOT / "bench/peer", directory, ignore=ignore, dirs_exist_ok=True)

    def time_run(self, **files_by_table: Path) -> Timing:
        """Append the files, build and test every model, and write the CSV file."""
        bench, directory = self._bench, self._directory
        pairs = (f"{table}={file}" for table, file in files_by_table.items())
        return (
            bench.time_peer(directory, "load_files_with_dlt", *pairs)
            .add(bench.time_command(directory, BIN / "dbt", "build", cwd=directory))
            .add(bench.time_peer(directory, "write_csv", DELIVERY_QUERIES[self._pipeline]))
        )

    def require_equal_results(self, data_directory: Path) -> None:
        """Compare each mart and the delivered file, on the peer's columns."""
        for path in self._directory.glob(f"models/*/{self._pipeline}_*.sql"):
            table = f"marts.{path.stem}"
            types = dict(row[:2] for row in fetch_all(data_directory, f"describe {table}"))
            columns = ", ".join(
                f'"{name}"::{types[name]}'
                for name, *_ in fetch_all(self._directory, f"describe {table}")
            )
            query = f"select '{table}', count(*), sum(hash({columns})) from {table}"
            require_equal(fetch_all(data_directory, query), fetch_all(self._directory, query))
        files = (
            max(data_directory.glob(f"outbox/{self._pipeline}_*.csv")),
            self._directory / "delivered.csv",
        )
        query = "select count(*), sum(hash(line)) from read_csv('{}', sample_size = -1) as line"
        require_equal(*(duckdb.sql(query.format(file)).fetchall() for file in files))
