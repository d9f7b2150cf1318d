"""The reads that a write waits for."""

import asyncio

import msgspec
import pytest

from tests.client.certificates import issue
from tests.support.network import relay
from webhook.kube.client import JSON, METADATA, ApiError, Unreachable, connect
from webhook.kube.credentials import Connection
from webhook.sandbox.processes import free_port

DEFAULT, PUBLIC = "/api/v1/namespaces/default", "/api/v1/namespaces/kube-public"
ROLES = "/apis/rbac.authorization.k8s.io/v1/clusterroles"


def with_client(scenario):
    async def run():
        async with connect(Connection()) as client, asyncio.timeout(60):
            return await scenario(client)

    return asyncio.run(run())


async def looked_up(client, path, accept=JSON):
    return msgspec.json.decode(msgspec.json.encode(await client.look_up(path, accept)))


@pytest.mark.parametrize("accept", [JSON, METADATA], ids=["whole", "metadata"])
def test_it_reads_what_get_reads(judge, accept):
    async def scenario(client):
        assert await looked_up(client, DEFAULT, accept) == await client.get(DEFAULT, accept=accept)

    judge.write()
    with_client(scenario)


def test_an_answer_larger_than_the_buffers_leaves_the_connection_usable(judge):
    name = "/api/v1/namespaces/default/configmaps/large"
    large = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "large"}, "data": {"a": "x" * 900_000}}
    stored = judge.plane.api.call("PATCH", name, large, patch="apply", fieldManager="test").ok()

    async def scenario(client):
        assert [await looked_up(client, name) for _ in range(2)] == [stored] * 2

    judge.write()
    with_client(scenario)


def test_it_shows_the_client_certificate_and_checks_the_servers_name(judge):
    pair, (authority, _) = issue("carol", judge.clients), judge.chains["intermediate"]
    for name, text in (("crt", pair.pem), ("key", pair.key_pem), ("ca", authority.pem)):
        (judge.folder / name).write_text(text)
    user = {"client-certificate": "crt", "client-key": "key"}
    judge.write(user, {"certificate-authority": "ca", "tls-server-name": "intermediate"})
    with pytest.raises(ApiError, match='User "carol" cannot list'):
        with_client(lambda client: looked_up(client, ROLES))
    judge.write(user, {"certificate-authority": "ca", "tls-server-name": "no-such-name"})
    with pytest.raises(Unreachable, match="certificate"):
        with_client(lambda client: client.look_up(ROLES, JSON))


def test_it_impersonates(judge):
    judge.write(judge.admin | {"as": "zoë"})
    with pytest.raises(ApiError, match='User "zoë" cannot list'):
        with_client(lambda client: looked_up(client, ROLES))


def test_it_keeps_a_path_in_the_servers_address(judge):
    judge.write(cluster={"server": f"{judge.server}/api/v1/"})
    assert with_client(lambda client: looked_up(client, "/namespaces/default"))["kind"] == "Namespace"


def test_a_missing_object_is_named(judge):
    judge.write()
    with pytest.raises(ApiError) as raised:
        with_client(lambda client: looked_up(client, "/api/v1/namespaces/missing"))
    assert (raised.value.code, raised.value.details["name"]) == (404, "missing")


def test_a_refused_token_is_read_again(judge):
    async def scenario(client):
        (judge.folder / "token").write_text(judge.admin["token"])
        assert await client.look_up(DEFAULT, JSON) and await looked_up(client, DEFAULT)

    (judge.folder / "token").write_text("expired")
    judge.write({"tokenFile": "token"})
    with_client(scenario)


def test_the_answer_to_a_read_that_gave_up_reaches_no_other(judge):
    async def scenario(client):
        for _ in range(10):
            await looked_up(client, PUBLIC)
            abandoned = asyncio.create_task(client.look_up(PUBLIC, JSON))
            await asyncio.sleep(0)
            abandoned.cancel()
            await asyncio.wait([abandoned])
            assert (await looked_up(client, DEFAULT))["metadata"]["name"] == "default"

    judge.write()
    with_client(scenario)


def test_a_connection_that_closed_while_idle_costs_no_look_up(judge):
    port, back = free_port(), ("127.0.0.1", judge.plane.port)

    async def scenario(client):
        with relay("127.0.0.1", port, lambda: back):
            await looked_up(client, DEFAULT)
        # The event loop has had no turn since, so the pool still takes the connection for open.
        with relay("127.0.0.1", port, lambda: back):
            assert (await client.look_up(DEFAULT, JSON))["kind"] == "Namespace"

    judge.write(cluster={"server": f"https://127.0.0.1:{port}"})
    with_client(scenario)
