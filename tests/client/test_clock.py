"""The client's clock follows the API server's, whatever the local one says."""

import asyncio
import random
import time
from email.utils import formatdate
from types import SimpleNamespace

import pytest

from webhook.kube import clock
from webhook.kube.client import connect
from webhook.kube.credentials import Connection

EPOCH = 1_800_000_000


@pytest.mark.parametrize("skew", [-600, 0, 120])
def test_one_response_of_the_real_api_server_sets_the_clock(lab, monkeypatch, skew):
    monkeypatch.setattr(clock, "time", SimpleNamespace(time=lambda: time.time() + skew, monotonic=time.monotonic))

    async def check():
        async with connect(Connection(str(lab.plane.kubeconfig))) as client:
            start = time.time()
            assert start + skew <= client.clock.now() <= time.time() + skew
            await client.find("/api/v1/namespaces/none")
            assert start - 1 <= client.clock.datetime().timestamp() <= time.time() + 1

    asyncio.run(check())


@pytest.mark.parametrize("skew", [-60, -1.3, -0.4, 0, 0.4, 1.3, 600])
def test_it_settles_and_never_runs_backwards(monkeypatch, skew):
    elapsed, chance, readings = 0.0, random.Random(1), []
    monkeypatch.setattr(clock, "time", SimpleNamespace(time=lambda: EPOCH + elapsed + skew, monotonic=lambda: elapsed))
    ours = clock.Clock()
    for _ in range(500):
        sent, header = elapsed, formatdate(EPOCH + elapsed, usegmt=True)
        elapsed += chance.choice([0.002] * 20 + [5])
        ours.observe(header, sent)
        readings.append((ours.now(), ours.now() - EPOCH - elapsed))
        elapsed += chance.random() / 5
    assert readings == sorted(readings, key=lambda reading: reading[0])
    assert max(abs(error) for _, error in readings[100:]) < (0.1 if skew else 1e-6)


@pytest.mark.parametrize("header", [None, "", "soon", "Fri, 99 Dec 2026 10:00:00 GMT"])
def test_a_header_that_is_no_date_is_ignored(header):
    ours, start = clock.Clock(), time.time()
    ours.observe(header, time.monotonic())
    assert start <= ours.now() <= time.time()
