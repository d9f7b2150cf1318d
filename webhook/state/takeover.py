"""Replacing a registration that no running replica would write.

Two releases can generate different webhooks for one policy, for example when a preset gains a manager name. Each
replica's entry holds the digest of the webhooks that it would write. The stored ones stay while any entry has their
digest, so releases that run side by side leave each other alone, and the one that remains takes over.
"""

import time

from webhook.kube.client import Client
from webhook.state.replicas import read_running_replicas

CHECK_SECONDS = 2
"""Between reads of the entries. It takes two reads to take over, as an entry can lag behind its replica's write."""


class Takeover:
    def __init__(self, client: Client, namespace: str, replica: str) -> None:
        self._client = client
        self._namespace = namespace
        self._replica = replica
        self._next_check = 0.0
        self._unwanted: str | None = None
        self._replaced: str | None = None

    async def is_due(self, stored: str, ours: str) -> bool:
        """Whether to replace the webhooks whose digest is `stored` with those whose digest is `ours`."""
        if time.monotonic() < self._next_check:
            return False
        self._next_check = time.monotonic() + CHECK_SECONDS
        replicas = await read_running_replicas(self._client, self._namespace)
        seen_before, self._unwanted = self._unwanted == stored, None
        if any(report.webhooks == stored for report in replicas.values()):
            self._replaced = None
            return False
        # If what we replaced has come back, its writer is running, and only its entry is missing.
        if stored == self._replaced:
            return False
        # Others must be able to see that we want ours, or they would take it over in turn.
        if self._replica not in replicas or replicas[self._replica].webhooks != ours:
            return False
        self._unwanted = stored
        return seen_before

    def done(self, replaced: str) -> None:
        self._replaced, self._unwanted = replaced, None
