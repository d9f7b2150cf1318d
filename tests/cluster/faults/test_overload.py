"""Large reviews take turns, and a review that cannot be answered in time is counted and never recorded."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

from tests.support.lab import assert_warned, rule
from tests.support.objects import config_map
from tests.support.reviews import dial, head, post, published_trust, read_response, theft
from webhook.sandbox.processes import wait_for
from webhook.server.large import BODY_BYTES, MAX_VALUES
from webhook.server.transport import MAX_BODY, SMALL_BODY

PATIENT = "/mutate?timeout=30s"


def large_theft(size=SMALL_BODY):
    return json.dumps(theft({"a": "1" * size}, {"a": "2" * size})).encode()


def announce(replica, length, *headers):
    return head(replica, f"Content-Length: {length}", *headers, target=PATIENT)


class Tally:
    """What the server has counted since this was made."""

    def __init__(self, replica):
        self._replica = replica
        self._before = self._read()

    def _read(self):
        shed = {
            reason: self._replica.metric("fieldguard_reviews_shed_total", reason=reason)
            for reason in ("no-room", "too-late", "caller-gone")
        }
        return shed | {"findings": self._replica.metric("fieldguard_findings_total")}

    def __call__(self):
        return {name: count - self._before[name] for name, count in self._read().items() if count != self._before[name]}


@contextmanager
def frozen(replica):
    replica.process.send(signal.SIGSTOP)
    try:
        yield
    finally:
        replica.process.send(signal.SIGCONT)


@contextmanager
def room_taken(replica, trust):
    """By a caller that announces the largest body, and sends none of it."""
    with dial(replica, trust) as holder:
        holder.sendall(announce(replica, MAX_BODY, "Expect: 100-continue"))
        assert b"100 Continue" in holder.recv(100)
        yield


@pytest.mark.smoke
def test_with_no_room_a_large_review_waits_as_long_as_its_caller_and_a_small_one_not_at_all(lab):
    lab.policy(rule())
    trust, tally = published_trust(lab), Tally(lab.replica)
    with ThreadPoolExecutor(1) as pool:
        with room_taken(lab.replica, trust):
            patient = pool.submit(post, lab.replica, trust, large_theft(), PATIENT)
            assert '"allowed":false' in post(lab.replica, trust, theft())[1]
            status, text = post(lab.replica, trust, large_theft(), "/mutate?timeout=1s")
            assert status == 503 and "overloaded" in text
            assert not patient.done()
        assert '"allowed":false' in patient.result()[1]
    assert tally() == {"no-room": 1, "caller-gone": 1, "findings": 2}


def test_a_flood_is_answered_in_full_if_its_callers_can_wait(lab):
    lab.policy(rule(action="revert"))
    trust, tally, body = published_trust(lab), Tally(lab.replica), large_theft(1_000_000)
    with ThreadPoolExecutor(40) as pool:
        answers = set(pool.map(lambda _: post(lab.replica, trust, body, PATIENT), range(40)))
    assert {status for status, _ in answers} == {200}
    [(_, text)] = answers
    assert len(json.loads(text)["response"]["patch"]) > 1_000_000
    assert tally() == {"findings": 40}


@pytest.mark.parametrize("size", [10, SMALL_BODY])
def test_a_body_in_chunks(lab, size):
    lab.policy(rule())
    body = large_theft(size)
    with dial(lab.replica, published_trust(lab)) as connection:
        connection.sendall(head(lab.replica, "Transfer-Encoding: chunked"))
        for piece in (body[:100], body[100:], b""):
            connection.sendall(b"%x\r\n%s\r\n" % (len(piece), piece))
        assert '"allowed":false' in read_response(connection)[1]


def test_a_theft_that_passed_when_the_api_server_gave_up_is_not_recorded_as_reverted(bare):
    replica = bare.start().wait_ready()
    bare.policy(rule(action="revert"))
    thing = bare.applied(config_map())
    assert_warned(thing.patch({"data": {"a": "first"}}), "reverted")
    tally = Tally(replica)
    # The API server has a connection open now, so its next review waits in the socket.
    with frozen(replica):
        assert thing.patch({"data": {"a": "second"}}).ok()["data"]["a"] == "second"
    assert wait_for("the review", tally) == {"caller-gone": 1}
    assert len(bare.findings()) == 1


def test_large_reviews_whose_callers_have_left_are_dropped_and_free_their_room(lab):
    lab.policy(rule(action="revert"))
    trust, body, small = published_trust(lab), large_theft(SMALL_BODY // 2), json.dumps(theft()).encode()
    with ExitStack() as stack:
        connections = [stack.enter_context(dial(lab.replica, trust)) for _ in range(20)]
        for connection in connections:
            connection.sendall(announce(lab.replica, len(small)) + small)
            read_response(connection)
        tally = Tally(lab.replica)
        with frozen(lab.replica):
            for connection in connections:
                connection.sendall(announce(lab.replica, len(body)) + body)
                connection.close()
    wait_for("them to be dropped", lambda: sum(tally().values()) == 20)
    assert tally() == {"caller-gone": 20}
    assert post(lab.replica, trust, large_theft(BODY_BYTES // 2), PATIENT)[0] == 200


def test_an_answer_that_the_caller_leaves_half_read_is_not_recorded(lab):
    lab.policy(rule(action="revert"))
    tally, body = Tally(lab.replica), large_theft(15_000_000)
    with dial(lab.replica, published_trust(lab)) as connection:
        connection.sendall(announce(lab.replica, len(body)) + body)
        assert connection.recv(12) == b"HTTP/1.1 200"
    assert wait_for("the review", tally) == {"caller-gone": 1}


@pytest.mark.parametrize("size", [10, SMALL_BODY])
def test_an_answer_past_the_timeout_is_withheld_though_the_connection_is_open(lab, size):
    lab.policy(rule())
    tally = Tally(lab.replica)
    assert post(lab.replica, published_trust(lab), large_theft(size), "/mutate?timeout=0s")[0] == 503
    assert tally() == {"too-late": 1}


def test_more_values_than_kubernetes_stores_are_refused_but_not_in_a_string(lab):
    lab.policy(rule())
    trust, template = published_trust(lab), json.dumps(theft()).encode()
    values = b"[" + b"{}," * (MAX_VALUES // 2) + b"{}]"
    status, text = post(lab.replica, trust, template.replace(b'"2"', values), PATIENT)
    assert status == 413 and "4,000,000 values" in text
    assert '"allowed":false' in post(lab.replica, trust, template.replace(b'"2"', b'"\\"%s"' % values), PATIENT)[1]
