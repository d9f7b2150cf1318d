"""What is not a well-formed review gets a 4xx that names the cause, and the server goes on."""

import json
import sys

import pytest

from tests.support.lab import assert_denied, assert_warned, rule
from tests.support.objects import config_map, widget
from tests.support.reviews import dial, head, post, published_trust, read_response, theft
from webhook.server.transport import MAX_BODY


def altered(*path, to):
    review = node = theft()
    for key in path[:-1]:
        node = node[key]
    node[path[-1]] = to
    return review


OLD_ENTRY = ("request", "oldObject", "metadata", "managedFields", 0)
DEEP = b"[" * 100_000 + b"]" * 100_000


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "empty"),
        (b"<html>", "not JSON"),
        (json.dumps(theft()).encode()[:-5], "not JSON"),
        (json.dumps(theft()).encode().replace(b'"2"', b'"\xff"'), "not UTF-8"),
        (json.dumps(theft()).encode("utf-16"), "not UTF-8"),
        (b"[]", "Expected `object`"),
        (b"{}", "missing required field"),
        (altered("apiVersion", to="admission.k8s.io/v1beta1"), "admission.k8s.io/v1"),
        (altered("request", "uid", to=7), "$.request.uid"),
        (altered("request", "operation", to="SECRETVALUE"), "$.request.operation"),
        (altered("request", "oldObject", to=None), "needs `oldObject`"),
        (altered("request", "object", "metadata", "labels", to=["SECRETVALUE"]), "$.request.object.metadata.labels"),
        (altered(*OLD_ENTRY, "fieldsV1", to="SECRETVALUE"), "fieldsV1 is not an object"),
        (altered(*OLD_ENTRY, "fieldsV1", to={"f:data": 7}), "not an object"),
        (altered(*OLD_ENTRY, "fieldsV1", to={"f:data": {"k:SECRETVALUE": {}}}), "does not hold JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_review(lab, body, cause):
    lab.policy(rule())
    status, text = post(lab.replica, published_trust(lab), body)
    assert status == 400 and cause in text, text
    assert "SECRETVALUE" not in text + lab.replica.process.log.read_text()


def test_a_theft_is_denied_however_deep_its_value(lab):
    lab.policy(rule())
    status, text = post(lab.replica, published_trust(lab), json.dumps(theft()).encode().replace(b'"2"', DEEP))
    assert status == 200 and '"allowed":false' in text


def test_other_routes_and_methods(lab):
    trust = published_trust(lab)
    assert post(lab.replica, trust, theft(), path="/")[0] == 404
    assert post(lab.replica, trust, b"", method="GET")[0] == 405
    assert post(lab.replica, trust, theft(), path="/mutate/a-job-of-the-future")[0] == 200


@pytest.mark.parametrize(("version", "header"), [("1.1", "Connection: close"), ("1.0", "Accept: */*")])
def test_a_connection_stays_open_unless_the_caller_would_close_it(lab, version, header):
    lab.policy(rule())
    body, path = json.dumps(theft()), lab.replica.path()
    with dial(lab.replica, published_trust(lab)) as connection:
        for start in ("1.1\r\nHost: x", "1.1\r\nHost: x", f"{version}\r\nHost: x\r\n{header}"):
            connection.sendall(f"POST {path} HTTP/{start}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
            status, text = read_response(connection)
            assert status == 200 and json.loads(text)["response"]["allowed"] is False
        assert connection.recv(1) == b""


@pytest.mark.parametrize(
    "sent", [b"POST /mutate HTTP/1.1\r\nHo", b"POST /mutate HTTP/1.1\r\nHost: x\r\nContent-Length: 99\r\n\r\n{"]
)
def test_a_slow_sender_gets_408_and_holds_nobody_up(lab, sent):
    lab.policy(rule())
    with dial(lab.replica, published_trust(lab)) as slow:
        slow.sendall(sent.replace(b"/mutate", lab.replica.path().encode()))
        assert_denied(lab.applied(config_map()).patch({"data": {"a": "x"}}))
        status, text = read_response(slow)
    assert status == 408 and "did not arrive" in text


def test_too_large_a_body_gets_413_before_it_is_sent(lab):
    with dial(lab.replica, published_trust(lab)) as connection:
        connection.sendall(head(lab.replica, f"Content-Length: {MAX_BODY + 1}"))
        assert read_response(connection) == (413, "the body is larger than 40 MiB\n")


def test_too_large_a_body_in_chunks_gets_413(lab):
    with dial(lab.replica, published_trust(lab)) as connection:
        connection.sendall(head(lab.replica, "Transfer-Encoding: chunked"))
        for _ in range((MAX_BODY >> 20) + 1):
            connection.sendall(b"100000\r\n" + b" " * 0x100000 + b"\r\n")
        assert read_response(connection)[0] == 413


def test_the_largest_review_that_the_api_server_can_send(lab):
    lab.policy(rule(action="revert"))
    # JSON spells each of these characters in six bytes.
    thing = lab.applied(config_map(a="<" * 1_000_000))
    before = thing.get()
    assert_warned(thing.patch({"data": {"a": "<" * 3_100_000}}), "reverted .data.a")
    assert thing.get() == before


def test_an_object_nested_two_hundred_deep(lab):
    def nested(leaf):
        return widget(extra=json.loads('{"a":' * 200 + leaf + "}" * 200))

    lab.policy(rule(action="revert"))
    assert_warned(lab.applied(nested("1")).patch(nested("2")), "reverted .spec.extra.a.a")


def test_our_own_fault_is_a_500_never_a_denial(bare):
    broken = (
        "from webhook.decision import decide; decide.is_exempt = lambda review, _: int(review.name + 'SECRETVALUE')"
    )
    command = (sys.executable, "-c", f"{broken}; from webhook.cli.main import main; main()")
    replica = bare.start(command=command).wait_ready()
    thing = bare.applied(config_map())
    bare.policy(rule(), failurePolicy="Fail")
    assert thing.patch({"data": {"a": "x"}}).code == 500
    bare.policy(rule())
    assert thing.patch({"data": {"a": "x"}}).code == 200
    assert replica.logged(message="review failed")[0]["error"] == "ValueError"
    assert "SECRETVALUE" not in replica.process.log.read_text()
