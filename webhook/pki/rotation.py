"""Moving from one certificate to the next without a failed handshake.

An authority is published beside the old one before anything that it signed is served. The old one stays published for a
while after this replica has switched, because other replicas may still need it.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from cryptography import x509

from webhook.pki.identity import ServingIdentity

SETTLE = timedelta(seconds=5)
"""How long a new bundle is published before we rely on it, so that every API server has seen it."""
FIRST_SETTLE = timedelta(seconds=0.5)
"""The shorter wait before a replica is first ready. The kubelet's probe and the Service add their own delay."""
LINGER = timedelta(minutes=10)
"""How long an old authority stays published: several times what a kubelet takes to refresh a mounted Secret."""


class Rotation:
    def __init__(self) -> None:
        self.serving: ServingIdentity | None = None
        self._next: ServingIdentity | None = None
        self._published_since: dict[x509.Certificate, datetime] = {}
        self._unneeded_since: dict[x509.Certificate, datetime] = {}

    def offer(self, identity: ServingIdentity) -> None:
        self._next = identity if identity != self.serving else None

    def observe(self, published: Sequence[x509.Certificate], now: datetime) -> None:
        self._published_since = {anchor: self._published_since.get(anchor, now) for anchor in published}

    def advance(self, now: datetime) -> ServingIdentity | None:
        """The identity to serve from now on, if its time has come."""
        waiting, serving = self._next, self.serving
        if waiting is None:
            return None
        is_urgent = serving is None or serving.leaf.not_valid_after_utc <= now
        is_same_trust = serving is not None and waiting.anchors == serving.anchors
        if not (is_urgent or is_same_trust or self._is_settled(waiting, now - SETTLE)):
            return None
        self.serving, self._next = waiting, None
        return waiting

    def is_trusted(self, now: datetime) -> bool:
        serving = self.serving
        if serving is None or serving.leaf.not_valid_after_utc <= now:
            return False
        return self._is_settled(serving, now - FIRST_SETTLE)

    def bundle(self, now: datetime) -> list[x509.Certificate]:
        """The authorities that the registration should trust."""
        needed = [anchor for identity in (self.serving, self._next) if identity for anchor in identity.anchors]
        self._unneeded_since = {
            anchor: self._unneeded_since.get(anchor, now) for anchor in self._published_since if anchor not in needed
        }
        kept = [
            anchor
            for anchor in self._published_since
            if anchor in needed or (now < self._unneeded_since[anchor] + LINGER and now < anchor.not_valid_after_utc)
        ]
        return list(dict.fromkeys([*kept, *needed]))

    def _is_settled(self, identity: ServingIdentity, by: datetime) -> bool:
        return all(
            anchor in self._published_since and self._published_since[anchor] <= by for anchor in identity.anchors
        )
