"""Pub/Sub through the real client."""

import json
import random
import sys
import threading
import time
from datetime import datetime

import filelock
import pytest
from fakes.pubsub import publish_messages
from support.harness import wait_until

SHORT_IDLE_TIMEOUT = "--set=idle_seconds=1"
INVALID_PAYLOADS = [
    b"not json",
    b'{"user_id": 1, "page_url": "/\xff", "timestamp": 1700000000}',
    b'{"user_id": 1, "page_url": "/", "timestamp": "soon"}',
    b'{"user_id": [1], "page_url": "/", "timestamp": 1700000000}',
    b'{"user_id": 1, "page_url": "/", "timestamp": "01/02/2024"}',
    b'{"user_id": 1, "page_url": "/\\ud800", "timestamp": 1700000000}',
    b'{"user_id": 1, "page_url": "/"}',
    b'{"user_id\\u0000\'": 1, "page_url": "/", "timestamp": true}',
    b"[1, 2]",
    b"{}",
    b"",
    b'{"a":' * 5000,
]


def make_click(number):
    return json.dumps(
        {"user_id": number, "page_url": "/p", "timestamp": 1_700_000_000 + number, "device": "pc"}
    ).encode()


@pytest.fixture
def backlog(headrace, pubsub):
    headrace.env["PUBSUB_EMULATOR_HOST"] = pubsub.address
    publish_messages(pubsub.address, "clicks", [])
    return pubsub.backlogs["projects/local/subscriptions/clicks"]


def test_valid_messages_load_and_rejects_keep_their_bytes(headrace, pubsub, backlog):
    valid = b'{"user_id": 3, "page_url": "/product/3", "timestamp": 1700000000, "device": "mobile", "more": 1}'
    dated = b'{"User Id": "x", "page_url": "/", "timestamp": "13/02/2024"}'
    url = publish_messages(pubsub.address, "clicks", [valid, *INVALID_PAYLOADS, valid, dated])
    assert f"{len(INVALID_PAYLOADS)} rejected" in headrace(
        "load", "clicks.events", url, SHORT_IDLE_TIMEOUT
    )
    row = ("3", "/product/3", datetime(2023, 11, 14, 22, 13, 20), valid.decode())
    assert headrace.fetch_active_rows("clicks_events", "user_id, page_url, timestamp, _payload")[
        :2
    ] == [
        row,
        row,
    ]
    assert [
        data
        for (data,) in headrace.fetch_all("select original_bytes from raw.rejects order by line")
    ] == INVALID_PAYLOADS
    assert len(backlog) == 0

    publish_messages(pubsub.address, "clicks", [b"\xff"])
    assert "1 rejected" in headrace("load", "clicks.events", url, SHORT_IDLE_TIMEOUT)
    assert "does not exist" in headrace(
        "load", "clicks.events", "pubsub://local/absent", exit_code=1
    )


@pytest.mark.slow
def test_100_000_messages_load_exactly_once_despite_redeliveries_and_kills(
    headrace, pubsub, backlog
):
    rng, pubsub.ack_loss_rate = random.Random(4), 0.05
    payloads = [make_click(n) for n in range(99_000)] + [b"bad %d" % n for n in range(1000)]
    rng.shuffle(payloads)
    url, kill_count = publish_messages(pubsub.address, "clicks", payloads), 0
    for _ in range(12):
        backlog_size = len(backlog)
        with headrace.spawn("load", "clicks.events", url, "--set=batch_size=3000") as process:
            wait_until(
                lambda backlog_size=backlog_size: len(backlog) < backlog_size or not backlog_size,
                "a first batch",
            )
            time.sleep(rng.random() * 0.25)
            process.kill()
        if len(backlog) > 0:
            kill_count += 1
        with pubsub.lock:
            backlog.expire_leases(float("inf"))
    headrace("load", "clicks.events", url, SHORT_IDLE_TIMEOUT)

    assert kill_count >= 5 and len(backlog) == 0
    assert headrace.fetch_one(
        "select count(*), count(distinct user_id) from raw.clicks_events"
    ) == (
        99_000,
        99_000,
    )
    assert headrace.fetch_one(
        "select count(*), count(distinct original_bytes) from raw.rejects"
    ) == (
        1000,
        1000,
    )
    assert headrace.fetch_one("select sum(rows_duplicate) from raw.loads") > 1000
    headrace("run", "clicks")
    assert headrace.fetch_one("select sum(page_views) from marts.click_sessions") == 99_000


def test_max_seconds_ends_the_drain_of_a_busy_topic(headrace, pubsub, backlog):
    stop = threading.Event()

    def publish_continuously():
        for number in range(600):
            publish_messages(pubsub.address, "clicks", [make_click(number)])
            if stop.wait(0.1):
                return

    (publisher := threading.Thread(target=publish_continuously)).start()
    headrace("load", "clicks.events", "pubsub://local/clicks", "--set=max_seconds=2")
    assert publisher.is_alive()
    stop.set()
    publisher.join()
    assert headrace.fetch_one("select count(*) from raw.clicks_events") > 0


@pytest.mark.slow
def test_watcher_renews_leases_while_waiting_for_the_lock(headrace, pubsub, backlog):
    def count_leases_expiring_after(monotonic_time):
        with pubsub.lock:
            return sum(expiry > monotonic_time for expiry in backlog.list_lease_expiries())

    backlog.ack_deadline_seconds = 5
    headrace.env["CLICKS_SUBSCRIPTION"] = "pubsub://local/clicks"
    with headrace.run_watcher("clicks"):
        wait_until((headrace.data_directory / "report/index.html").exists, "the first round")
        with filelock.FileLock(headrace.data_directory / ".lock"):
            publish_messages(pubsub.address, "clicks", [make_click(n) for n in range(50)])
            wait_until(lambda: count_leases_expiring_after(0) == 50, "the pull")
            # Only a renewal, or a redelivery that would count as a duplicate, expires this late.
            threshold = time.monotonic() + backlog.ack_deadline_seconds + 3
            headrace.wait_for_log("Waiting for another")
            wait_until(lambda: count_leases_expiring_after(threshold) == 50, "the lease renewals")
            assert len(backlog) == 50
        wait_until(lambda: not len(backlog), "the acknowledgements")
    assert headrace.fetch_one("select sum(rows_read), sum(rows_duplicate) from raw.loads") == (
        50,
        0,
    )
    assert headrace.fetch_one("select count(*) from marts.click_events") == 50


def test_run_loads_messages_from_the_sample_publisher(headrace, pubsub, backlog):
    for _ in range(2):
        output = headrace.run_command(sys.executable, "samples/clicks/publish.py", "local", 30)
    headrace.env["CLICKS_SUBSCRIPTION"] = output.split()[-1]
    headrace("run", "clicks")
    assert headrace.fetch_one("select count(*) from marts.click_events") == 60
