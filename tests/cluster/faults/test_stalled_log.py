"""Standard output and standard error are one pipe, which nobody reads."""

import json
import os
import signal
import socket
from contextlib import suppress

import pytest

from tests.support.lab import assert_denied, rule
from tests.support.objects import config_map
from tests.support.reviews import post, published_trust, theft
from webhook.sandbox.installation import FIELDGUARD
from webhook.sandbox.processes import wait_for

DROPPED = "fieldguard_log_lines_dropped_total"
KEYS = [f"{index}-{'k' * 450}" for index in range(50)]
WORDY_THEFT = theft(dict.fromkeys(KEYS, "1"), dict.fromkeys(KEYS, "2"))
ENOUGH_TO_FILL = 250


@pytest.fixture
def pipe(bare, tmp_path):
    os.mkfifo(path := tmp_path / "log")
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as reader:
        bare.start("--shutdown-delay", "0", command=("sh", "-c", 'exec "$@" >"$0" 2>&1', str(path), *FIELDGUARD))
        bare.replica.wait_ready()
        bare.policy(rule())
        yield reader


def deny_many(lab):
    trust = published_trust(lab)
    for _ in range(ENOUGH_TO_FILL):
        assert '"allowed":false' in post(lab.replica, trust, WORDY_THEFT)[1]


@pytest.mark.smoke
def test_reviews_probes_and_sigterm_go_on(bare, pipe):
    replica = bare.replica
    deny_many(bare)
    assert replica.metric(DROPPED) > 0
    # aiohttp logs a request that is not HTTP.
    with socket.create_connection((replica.host, replica.http_port), 10) as connection, suppress(ConnectionError):
        connection.sendall(b"GET / HTTP/1.1\r\nno header\r\n\r\n")
        connection.recv(100)
    assert_denied(bare.applied(config_map()).patch({"data": {"a": "x"}}))
    assert replica.fetch("/healthz")[0] == 200
    replica.process.send(signal.SIGTERM)
    assert replica.process.wait() == 0


def test_a_reader_that_returns_gets_whole_lines_and_the_number_lost(bare, pipe):
    deny_many(bare)
    dropped, text = bare.replica.metric(DROPPED), bytearray()

    def has_caught_up():
        while chunk := pipe.read(1 << 20):
            text.extend(chunk)
        return b"log lines dropped" in text and text.endswith(b"\n")

    wait_for("the log", has_caught_up)
    lines = [json.loads(line) for line in text.splitlines()]
    assert [line["count"] for line in lines if line["message"] == "log lines dropped"] == [dropped]
    assert sum(line["message"] == "finding" for line in lines) == ENOUGH_TO_FILL - dropped


def test_lines_for_a_closed_pipe_are_counted(bare, pipe):
    pipe.close()
    assert_denied(bare.applied(config_map()).patch({"data": {"a": "x"}}))
    wait_for("the count", lambda: bare.replica.metric(DROPPED))
