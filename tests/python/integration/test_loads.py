"""The ledger's rules: duplicates, corrections, bad rows, undo and the inbox."""

import functools
import gzip
import http.server
import os
import threading

import pytest
from support.harness import SALES_HEADER, make_sales_lines

LINES_A, LINES_B = make_sales_lines("a"), make_sales_lines("b")
CORRECTED_A = LINES_A.replace("a3,P0,4", "a3,P0,40")
MOVIES_HEADER = "id,title,genres\n"
POPULATION_HEADER = "key,population\n"


def sum_active_items(headrace):
    return sum(count for (count,) in headrace.fetch_active_rows("sales_orders", "item_count"))


def get_load_statuses(headrace):
    return [load["status"] for load in headrace.get_status()["loads"]]


def scan_inbox(headrace, exit_code=0):
    return headrace("run", "--only=load", exit_code=exit_code)


def test_identical_content_is_skipped_under_any_name(headrace):
    headrace.load_sales("a.csv", LINES_A)
    assert "same as load 1" in headrace.load_sales("copy.csv", LINES_A)
    assert "same as load 1" in headrace.load_file(
        "sales.orders", "a.gz", gzip.compress((SALES_HEADER + LINES_A).encode())
    )
    assert sum_active_items(headrace) == 78
    headrace.load_sales("a.csv", LINES_A, "--again")
    assert sum_active_items(headrace) == 156


@pytest.mark.parametrize(
    "resent",
    [
        CORRECTED_A,
        LINES_A + make_sales_lines("new", 500),
        "".join(reversed(LINES_A.splitlines(True))),
        LINES_A.replace("2.5", "2.50"),
    ],
    ids=["corrected", "grown", "sorted", "re-saved"],
)
def test_overlapping_file_is_refused_without_replace_or_again(headrace, resent):
    headrace.load_sales("a.csv", LINES_A)
    headrace.load_sales("b.csv", LINES_B)
    output = headrace.load_sales("other.csv", resent, exit_code=1)
    assert all(part in output for part in ("load 1", "--replace", "--again"))
    headrace.load_sales("other.csv", resent, "--replace")
    assert get_load_statuses(headrace) == ["superseded", "loaded", "refused", "loaded"]


def test_overlap_is_detected_after_a_spreadsheet_round_trip(headrace):
    header = "customer,sku,qty,price,date\n"
    headrace.load_file(
        "sales.orders",
        "a.csv",
        header + "".join(f"{n}.0,00{n},1,2,2024-01-31 10:05:30\n" for n in range(1, 900)),
    )
    resaved = header + "".join(f"{n},{n},1,2,1/31/2024 10:05\n" for n in range(1, 900))
    assert "load 1" in headrace.load_file("sales.orders", "b.csv", resaved, exit_code=1)


def test_reloading_a_superseded_file_names_its_successor(headrace):
    headrace.load_sales("a.csv", LINES_A)
    headrace.load_sales("a.csv", CORRECTED_A, "--replace")
    assert "supersede load 2" in headrace.load_sales("a.csv", LINES_A, exit_code=1)
    headrace.load_sales("a.csv", LINES_A, "--replace")
    assert sum_active_items(headrace) == 78


def test_a_small_load_is_compared_under_any_name(headrace):
    small = make_sales_lines("a", 3)
    headrace.load_sales("a.csv", small)
    for name in ("a.csv", "b.csv"):
        output = headrace.load_sales(name, small + "x,P,1,1\n", exit_code=1)
        assert "load 1" in output and "--replace" in output
    assert get_load_statuses(headrace) == ["loaded", "refused", "refused"]


def test_new_rows_under_a_known_name_are_appended(headrace):
    headrace.load_sales("export.csv", LINES_A)
    assert "--replace-load 1" in headrace.load_sales(
        "export.csv", LINES_B, "--replace", exit_code=1
    )
    headrace.load_sales("export.csv", LINES_B)
    assert sum_active_items(headrace) == 156


def test_on_overlap_replace_supersedes_only_overlapping_loads(headrace):
    for lines in (LINES_A, CORRECTED_A, LINES_B):
        headrace.load_sales("a.csv", lines, "--set=on_overlap=replace")
    assert get_load_statuses(headrace) == ["superseded", "loaded", "loaded"]


def test_undo_restores_the_superseded_load(headrace):
    headrace.load_sales("a.csv", LINES_A)
    for count in (40, 400):
        headrace.load_sales("a.csv", LINES_A.replace("a3,P0,4", f"a3,P0,{count}"), "--replace")
    headrace("undo", 2)
    assert get_load_statuses(headrace) == ["superseded", "undone", "loaded"]
    assert "restored load 1" in headrace("undo", 3)
    assert sum_active_items(headrace) == 78
    assert "nothing to undo" in headrace("undo", 3, exit_code=1)
    assert "no load 9" in headrace("undo", 9, exit_code=2)


def test_allowed_bad_rows_go_to_rejects_with_their_text(headrace):
    lines = 'a,P,1,1\n"b, c",P,two,1\nd,P,1\ne,P,1,1\n'
    output = headrace.load_sales("a.csv", lines, "--set=max_bad_rows=1", exit_code=1)
    assert "line 3" in output and "max_bad_rows=2" in output
    headrace.load_sales("a.csv", lines, "--set=max_bad_rows=2")
    assert headrace.fetch_all("select line, original_text from raw.rejects order by 1") == [
        (3, '"b, c",P,two,1'),
        (4, "d,P,1"),
    ]
    assert headrace.fetch_one(
        "select rows_read, rows_landed, rows_rejected from raw.loads where load_id = 2"
    ) == (4, 2, 2)


def test_files_loaded_together_form_one_snapshot(headrace):
    headrace.load_file("movies.movies", "old.csv", MOVIES_HEADER + "1,Old,x\n")
    parts = [headrace.write_file(f"{n}.csv", MOVIES_HEADER + f"{n},New,x\n") for n in (2, 3)]
    bad = headrace.write_file("bad.csv", MOVIES_HEADER + "x,Bad,x\n")
    output = headrace("load", "movies.movies", *parts, bad, exit_code=1)
    assert "bad.csv" in output and "line 2, movie_id" in output
    assert "absent.csv" in headrace("load", "movies.movies", *parts, "absent.csv", exit_code=1)
    assert "no rows" in headrace.load_file("movies.movies", "none.csv", MOVIES_HEADER, exit_code=1)
    assert headrace.fetch_active_rows("movies_movies", "movie_id") == [(1,)]

    headrace("load", "movies.movies", *parts, headrace.write_file("copy.csv", parts[0].read_text()))
    assert headrace.fetch_active_rows("movies_movies", "movie_id") == [(2,), (3,)]
    assert "skipped" in headrace("load", "movies.movies", *parts)
    headrace("undo", headrace.get_status()["loads"][-1]["load_id"])
    assert headrace.fetch_active_rows("movies_movies", "movie_id") == [(1,)]


def test_merge_refuses_conflicting_rows_and_counts_exact_duplicates(headrace):
    output = headrace.load_file(
        "covid.demographics", "a.csv", POPULATION_HEADER + "AA,1\nBB,2\nAA,3\n", exit_code=1
    )
    assert 'rows 1 and 3 differ, but both have location_key "AA"' in output
    headrace.load_file("covid.demographics", "a.csv", POPULATION_HEADER + "AA,1\nBB,2\nAA,1\n")
    assert headrace.fetch_one(
        "select rows_read, rows_landed, rows_duplicate from raw.loads where load_id = 2"
    ) == (3, 2, 1)
    assert headrace.fetch_active_rows("covid_demographics") == [("AA", 1), ("BB", 2)]


def test_merge_skips_only_a_duplicate_of_the_latest_load(headrace):
    for population in (1, 2, 2, 1):
        headrace.load_file("covid.demographics", "a.csv", POPULATION_HEADER + f"AA,{population}\n")
    assert headrace.fetch_active_rows("covid_demographics", "population") == [(1,), (2,), (1,)]


def test_scan_skips_an_undone_file_even_if_touched_or_moved(headrace):
    path = headrace.add_to_inbox("sales/orders/a.csv", SALES_HEADER + LINES_A)
    for name in ("~$a.xlsx", ".hidden.csv", "b.csv.part", "b.tmp", ".~lock.a.csv#"):
        headrace.add_to_inbox(f"sales/orders/{name}", "not a table")
    scan_inbox(headrace)
    headrace("undo", 1)
    os.utime(path)
    scan_inbox(headrace)
    moved = type(headrace)(headrace.directory / "moved")
    moved.directory.mkdir()
    headrace.data_directory.rename(moved.data_directory)
    scan_inbox(moved)
    assert get_load_statuses(moved) == ["undone"]
    assert (moved.data_directory / "inbox/sales/orders/a.csv").read_text() == SALES_HEADER + LINES_A


def test_refused_file_fails_each_run_until_fixed_or_removed(headrace):
    bad = [
        headrace.add_to_inbox(f"sales/orders/{n}.csv", SALES_HEADER + f"a,P,x{n},1\n")
        for n in (1, 2)
    ]
    headrace.add_to_inbox("sales/orders/good.csv", SALES_HEADER + LINES_A)
    for _ in range(2):
        assert scan_inbox(headrace, exit_code=1).count("refused inbox/sales/orders/") == 2
    assert len(headrace.get_status()["refusals"]) == 2
    bad[0].write_text(SALES_HEADER + LINES_B)
    bad[1].unlink()
    scan_inbox(headrace)
    assert (sum_active_items(headrace), headrace.get_status()["refusals"]) == (156, [])


def test_refused_file_is_retried_when_its_source_config_changes(editable_project):
    editable_project.add_to_inbox(
        "sales/orders/a.csv", "customer,sku,qty,price,date\na,P,1,1,01/02/2021\n"
    )
    assert "--set date_order" in scan_inbox(editable_project, exit_code=1)
    editable_project.edit_project_file(
        "models/staging/sales/_sources.yml",
        "mode: append",
        "mode: append\n            reader: {date_order: dmy}",
    )
    scan_inbox(editable_project)
    assert editable_project.fetch_active_rows("sales_orders", "month(sold_at)") == [(2,)]


def test_refused_correction_loads_after_the_original_is_undone(headrace):
    headrace.load_sales("a.csv", LINES_A)
    headrace.add_to_inbox("sales/orders/a.csv", SALES_HEADER + CORRECTED_A)
    assert "load 1" in scan_inbox(headrace, exit_code=1)
    headrace("undo", 1)
    scan_inbox(headrace)
    assert sum_active_items(headrace) == 114


@pytest.mark.parametrize(
    ("origin", "cause"),
    [
        ("host=db password=s3cret", "HR_DATABASE_URL"),
        ("s3://key:s3cret@bucket/a.csv", "credentials"),
    ],
)
def test_invalid_origin_is_reported_without_its_secret(headrace, closed_address, origin, cause):
    headrace.env |= {"HR_DATABASE_URL": origin, "AWS_ENDPOINT_URL": f"http://{closed_address}"}
    output = scan_inbox(headrace, exit_code=1)
    assert cause in output and "s3cret" not in output


def test_changing_one_part_of_an_inbox_snapshot_keeps_the_other(headrace):
    headrace.add_to_inbox("movies/movies/old.csv", MOVIES_HEADER + "9,Old,x\n")
    scan_inbox(headrace)
    headrace.add_to_inbox("movies/movies/1.csv", MOVIES_HEADER + "1,A,x\n")
    headrace.add_to_inbox("movies/movies/2.csv", MOVIES_HEADER + "two,B,x\n")
    output = scan_inbox(headrace, exit_code=1)
    assert "2.csv" in output and "line 2, movie_id" in output
    for movie_id in (2, 3):
        headrace.add_to_inbox("movies/movies/2.csv", MOVIES_HEADER + f"{movie_id},B,x\n")
        scan_inbox(headrace)
        assert headrace.fetch_active_rows("movies_movies", "movie_id") == [(1,), (movie_id,)]


def test_file_open_for_writing_is_deferred(headrace):
    path = headrace.add_to_inbox("sales/orders/a.csv", SALES_HEADER + LINES_A)
    with path.open("a"):
        assert "still being written" in scan_inbox(headrace)
    assert get_load_statuses(headrace) == []


class QuietFileHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        """The request log would put the URL's secret in the captured output."""


def test_globs_and_urls_load_and_url_secrets_are_redacted(headrace):
    directory = headrace.write_file("in/a.csv", SALES_HEADER + LINES_A).parent
    headrace.write_file("in/b.txt", SALES_HEADER + LINES_B)
    headrace("load", "sales.orders", directory / "*.csv")
    handler = functools.partial(QuietFileHandler, directory=directory)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        base_url = f"http://me:s3cret@127.0.0.1:{server.server_port}"
        urls = f"{base_url}/b.txt?token=s3cret", f"{base_url}/no.csv?t=s3cret"
        try:
            output = headrace("load", "sales.orders", *urls, exit_code=1)
        finally:
            server.shutdown()
    assert "404" in output and sum_active_items(headrace) == 156
    assert "s3cret" not in output + headrace("status", "--json")


def test_control_characters_are_escaped_in_output(headrace):
    output = headrace.load_sales("a\x1b[2J\nb.csv", "a,P,\x1b[31m\x9b,1\n", exit_code=1)
    assert "line 2, item_count" in output
    output += headrace("status")
    assert "\x1b" not in output and "\x9b" not in output and "a\\x1b[2J\\nb.csv" in output


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("load sales.nothing a.csv", "sales.nothing"),
        ("load sales.orders a.csv --set colour=red", "colour"),
        ("load sales.orders a.csv --set date_order=soon", "date_order"),
        ("load sales.orders a.csv --again --replace", "--again"),
        ("load sales.orders pubsub://local/clicks", "sales.orders"),
        ("run nothing", "pipeline nothing"),
        ("status --target nowhere", "nowhere"),
        ("export movies movies.txt", ".parquet"),
    ],
)
def test_usage_error_exits_2_with_one_line(headrace, closed_address, command, cause):
    headrace.env["PUBSUB_EMULATOR_HOST"] = closed_address
    output = headrace(*command.split(), exit_code=2)
    assert cause in output and output.count("\n") == 1
