"""`headrace watch`, in a subprocess."""

import os
import random
import time
from contextlib import contextmanager
from itertools import pairwise

import psutil
import pytest
from support.harness import SALES_HEADER, make_sales_lines, read_csv_rows, wait_until


def wait_for_items(headrace, item_count):
    wait_until(lambda: headrace.sum_delivered_items() == item_count, f"{item_count} items")


@contextmanager
def wait_for_scan(headrace):
    """On exit, wait until the watcher starts or ends a scan, which uses a temp directory."""
    previous_mtime = headrace.data_directory.stat().st_mtime_ns
    yield
    wait_until(lambda: headrace.data_directory.stat().st_mtime_ns != previous_mtime, "a scan")


@pytest.mark.services
def test_each_new_file_in_a_bucket_sends_one_email(headrace, s3, smtp):
    bucket, settings = s3
    bucket.mkdir("drop")
    headrace.env |= settings | smtp.settings
    headrace.env |= {
        "HEADRACE_INBOX": "s3://drop/in",
        "HEADRACE_OUTBOX": "s3://drop/out",
        "HEADRACE_POLL_SECONDS": "0.3",
    }
    with headrace.run_watcher("sales"):
        for count, prefix in enumerate("abc", start=1):
            bucket.pipe_file(
                f"drop/in/sales/orders/{prefix}.csv",
                (SALES_HEADER + make_sales_lines(prefix)).encode(),
            )
            wait_until(lambda count=count: len(smtp.messages) == count, "an email")
            assert f"total_items: {78 * count}" in smtp.messages[-1].get_content()
        bucket.copy("drop/in/sales/orders/a.csv", "drop/in/sales/orders/again.csv")
        headrace.wait_for_log("same as load 1")
        assert len(smtp.messages) == 3
        headrace("load", "sales.orders", "s3://drop/in/sales/orders/a.csv", "--again")
        headrace("run", "sales")
    assert len(smtp.messages) == 4 and "total_items: 312" in smtp.messages[-1].get_content()
    assert len(bucket.ls("drop/out/archive")) == 4


@pytest.mark.parametrize("keeps_file_open", [True, False])
def test_slowly_written_file_is_loaded_completely_and_once(headrace, keeps_file_open):
    headrace.env["HEADRACE_SETTLE_SECONDS"] = "0.3"
    text = SALES_HEADER + make_sales_lines("a", 30)
    # The first part ends inside a price, and the second between two rows. Both are valid files.
    offsets = [0, text.index("2.5\na9") + 1, text.index("a20"), len(text)]
    path = headrace.data_directory / "inbox/sales/orders/slow.csv"
    with headrace.run_watcher("sales"):
        headrace.wait_for_log("Done")
        with path.open("a") as file:
            for start, end in pairwise(offsets):
                with path.open("a") as part:
                    part.write(text[start:end])
                if not keeps_file_open:
                    file.close()
                if end < len(text):
                    # A scan that reads this newer, rowless file has also considered slow.csv.
                    path.with_name(f"marker_{end}.csv").write_text(SALES_HEADER)
                    headrace.wait_for_log(f"marker_{end}.csv")
        wait_for_items(headrace, 465)
    assert headrace.fetch_one("select count(*), sum(amount) from staging.stg_sales__orders") == (
        30,
        1162.5,
    )
    loads = [load for load in headrace.get_status()["loads"] if "slow.csv" in load["origin"]]
    assert [load["rows_landed"] for load in loads] == ([30] if keeps_file_open else [20, 30])


@pytest.mark.slow
def test_a_file_with_no_final_line_end_is_loaded_after_a_longer_wait(headrace):
    headrace.env["HEADRACE_SETTLE_SECONDS"] = "0.02"
    headrace.write_file("data/inbox/sales/orders/a.csv", SALES_HEADER + "a,P,1250,1")
    with headrace.run_watcher("sales"):
        wait_for_items(headrace, 1250)


@pytest.mark.slow
def test_watcher_loads_a_backlog_batches_a_burst_releases_the_warehouse_and_detects_edits(
    editable_project, smtp
):
    headrace = editable_project
    headrace.env |= smtp.settings
    smtp.stop()
    headrace.add_to_inbox("sales/orders/early.csv", SALES_HEADER + make_sales_lines("early"))
    headrace.add_to_inbox("sales/orders/bad.csv", "nothing useful")
    headrace.add_to_inbox("movies/movies/a.csv", "movieId,title,genres\n1,Heat (1995),Crime\n")
    with headrace.run_watcher("sales", "movies") as watcher:
        wait_for_items(headrace, 78)
        headrace.wait_for_log("was not sent")
        smtp.start()
        wait_until(lambda: len(smtp.messages) == 2, "the email and the alert")

        for prefix in "abcde":
            with wait_for_scan(headrace):
                content = SALES_HEADER + make_sales_lines(prefix)
                headrace.write_file(f"data/inbox/sales/orders/{prefix}.csv", content)
        headrace.wait_for_log("e.csv as load")
        assert (
            headrace.sum_delivered_items() == 6 * 78
            and headrace.read_watcher_log().count("built     movies") == 1
        )
        headrace.run_dbt("build", "-s", "sales_daily")

        headrace.edit_project_file(
            "models/marts/sales/sales_by_customer_product.sql",
            "    pairs.product_id,",
            "    lower(pairs.product_id) as product_id,",
        )
        wait_until(
            lambda: (
                read_csv_rows(next(headrace.outbox.glob("sales_*.csv")))[0]["product_id"] == "p0"
            ),
            "the edit",
        )
    assert watcher.returncode == 0 and headrace.read_watcher_log().endswith("Stopped.\n")
    assert (len(smtp.get_messages_to("tickets")), len(smtp.get_messages_to("alerts"))) == (3, 1)


@pytest.mark.slow
def test_kills_at_random_points_lose_no_row_and_no_email(headrace, smtp):
    headrace.env |= smtp.settings
    rng, file_count = random.Random(5), int(os.environ.get("HEADRACE_TEST_DROPS", 8))
    headrace("run", "sales")
    for number in range(file_count):
        headrace.add_to_inbox(
            f"sales/orders/{number}.csv", SALES_HEADER + make_sales_lines(f"c{number}-", 2000)
        )
        with headrace.run_watcher("sales") as watcher:
            # Half of the kills follow the archive copy, to interrupt the last delivery steps.
            if rng.random() < 0.5:
                time.sleep(rng.uniform(0.3, 4))
            else:
                archived = set(headrace.outbox.glob("archive/*.csv"))
                wait_until(
                    lambda known=archived: set(headrace.outbox.glob("archive/*.csv")) - known,
                    "a delivery",
                )
                time.sleep(rng.uniform(0, 0.1))
            watcher.kill()
        for path in headrace.outbox.rglob("sales*.csv"):
            assert len(read_csv_rows(path)) % 2000 == 0 and path.read_bytes().endswith(b"\n")
    headrace("run", "sales")

    assert headrace.sum_delivered_items() == file_count * 2001 * 1000
    deliveries = [d for d in headrace.get_status()["deliveries"] if d["status"] != "abandoned"]
    emails = {message["Message-ID"]: message.get_content() for message in smtp.messages}
    assert set(emails) == {f"<{d['delivery_id']}@headrace.invalid>" for d in deliveries}
    assert sum(text.count("- load ") for text in emails.values()) == file_count
    assert not list(headrace.outbox.rglob(".*"))


def test_pace_seconds_defers_the_next_run_but_not_shutdown(headrace):
    headrace.env["HEADRACE_PACE_SECONDS"] = "3600"
    headrace.add_to_inbox("sales/orders/a.csv", SALES_HEADER + make_sales_lines("a"))
    with headrace.run_watcher("sales") as watcher:
        headrace.wait_for_log("Done")
        headrace.add_to_inbox("sales/orders/b.csv", SALES_HEADER + make_sales_lines("b"))
        # Without the pace, the watcher would load b.csv before this process has started.
        assert "b.csv as load 2" in headrace.run_command("headrace", "run", "sales", "--only=load")
    assert watcher.returncode == 0 and headrace.sum_delivered_items() == 78


def test_non_numeric_pace_seconds_is_a_usage_error(headrace):
    headrace.env["HEADRACE_PACE_SECONDS"] = "soon"
    assert "HEADRACE_PACE_SECONDS" in headrace("watch", "sales", exit_code=2)


@pytest.mark.slow
def test_watcher_leaks_no_file_descriptors_or_threads(headrace):
    headrace.env["HEADRACE_SETTLE_SECONDS"] = "0.1"
    with headrace.run_watcher("sales") as watcher:
        process, descriptor_counts, thread_counts = psutil.Process(watcher.pid), [], []
        for number in range(1, 21):
            headrace.add_to_inbox(
                f"sales/orders/{number}.csv", SALES_HEADER + make_sales_lines(f"c{number}-")
            )
            headrace.wait_for_log(f"as load {number} ")
            descriptor_counts.append(process.num_fds())
            thread_counts.append(process.num_threads())
    assert min(descriptor_counts[15:]) <= max(descriptor_counts[1:5])
    # Polars starts a few workers only when it needs them. A leak would add one for each file.
    assert min(thread_counts[15:]) <= max(thread_counts[1:5]) + 4
