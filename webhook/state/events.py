"""Kubernetes Events, rate-limited and written off the request path."""

import asyncio
import secrets
import time
from collections import Counter
from collections.abc import Callable, Hashable

from webhook.admission.messages import plain
from webhook.kube import urls
from webhook.kube.client import Client, ClusterError, Object
from webhook.state.objects import timestamp

QUIET_SECONDS = 60
"""The same Event about the same object is sent at most this often."""
PER_SECOND = 2
BURST = 50
RESERVE = 10
EVENTS_FROM_RESERVE = 3
"""The last of the burst is kept for users who have caused fewer Events than this lately, so one cannot silence all."""
MAX_MESSAGE = 1024


class Events:
    def __init__(self, client: Client, replica: str, on_error: Callable[[ClusterError], None]) -> None:
        self._client = client
        self._replica = replica
        self._on_error = on_error
        self._queue: asyncio.Queue[Object] = asyncio.Queue(BURST * 2)
        self._sent_at: dict[tuple[str, Hashable], float] = {}
        self._frequent_until: dict[str, float] = {}
        self._tokens = float(BURST)
        self._counted_at = time.monotonic()

    def admits(self, user: str, topic: Hashable) -> bool:
        """Whether an Event about this user and topic may be sent now. If so, it counts as sent."""
        now = time.monotonic()
        if now - self._sent_at.get((user, topic), -QUIET_SECONDS) < QUIET_SECONDS:
            return False
        self._tokens = min(BURST, self._tokens + (now - self._counted_at) * PER_SECOND)
        self._counted_at = now
        is_frequent = now < self._frequent_until.get(user, 0)
        if self._tokens < 1 + (RESERVE if is_frequent else 0) or self._queue.full():
            return False
        self._tokens -= 1
        self._sent_at = {key: at for key, at in self._sent_at.items() if now - at < QUIET_SECONDS} | {
            (user, topic): now
        }
        counts = Counter(sender for sender, _ in self._sent_at)
        self._frequent_until = {
            sender: at + QUIET_SECONDS
            for (sender, _), at in self._sent_at.items()
            if counts[sender] >= EVENTS_FROM_RESERVE
        }
        return True

    def send(self, involved: dict[str, str], reason: str, message: str, is_warning: bool) -> None:
        now = timestamp(self._client.clock.now())
        event = {
            "metadata": {"name": f"fieldguard.{time.time_ns():x}{secrets.token_hex(2)}"},
            "involvedObject": involved,
            "reason": reason,
            "message": plain(message, MAX_MESSAGE),
            "type": "Warning" if is_warning else "Normal",
            "source": {"component": "fieldguard"},
            "reportingComponent": "fieldguard",
            "reportingInstance": self._replica,
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        if not self._queue.full():
            self._queue.put_nowait(event)

    async def write_forever(self) -> None:
        while True:
            event = await self._queue.get()
            try:
                path = urls.resource_path("", "v1", "events", event["involvedObject"].get("namespace") or "default")
                await self._client.send("POST", path, event)
            except urls.BadName:
                pass
            except ClusterError as error:
                self._on_error(error)
