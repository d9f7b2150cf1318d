"""Holds work back while RBAC refuses it, and lets it go on once the right is granted.

Waiting costs one request at each check, however many rights are missing, and adds no refusal to the audit log.
"""

import asyncio
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from webhook.kube import urls
from webhook.kube.client import ApiError, Client, ClusterError
from webhook.lookups.access import is_allowed

CHECK_SECONDS = 10

_REFUSAL = re.compile(r'[^:]* is forbidden: User "[^"]*" cannot (\w+) resource "([^"]+)" in API group "([^"]*)"')
_RULES_REVIEWS = urls.resource_path("authorization.k8s.io", "v1", "selfsubjectrulesreviews")


class Right(NamedTuple):
    verb: str
    resource: str

    @staticmethod
    def missing_in(error: ClusterError) -> "Right | None":
        """None unless it was authorization that refused. An admission webhook may answer 403 as well."""
        refusal = _REFUSAL.match(str(error)) if isinstance(error, ApiError) and error.code == 403 else None
        return Right(refusal[1], f"{refusal[2]}.{refusal[3]}".rstrip(".")) if refusal else None

    @property
    def complaint(self) -> str:
        return f"the follower may not {self.verb} {self.resource}"


@dataclass
class _Waiting:
    callbacks: set[Callable[[], None]] = field(default_factory=set)
    rules: frozenset[bytes] | None = None
    """All our rules, as they were when this right was last found missing."""


class Rights:
    def __init__(
        self,
        client: Client,
        namespace: str,
        is_expected: Callable[[Right], bool],
        on_error: Callable[[ClusterError], None],
    ) -> None:
        """A missing right counts as an error only if it `is_expected`."""
        self._client = client
        self._namespace = namespace
        self._is_expected = is_expected
        self._on_error = on_error
        self._missing: dict[Right, _Waiting] = {}

    @property
    def closed_types(self) -> set[str]:
        """A type that it only has to read is not closed for want of the right to patch it."""
        return {right.resource for right in self._missing if right.verb != "patch" or self._is_expected(right)}

    async def has(self, right: Right) -> bool:
        plural, _, group = right.resource.partition(".")
        return await is_allowed(self._client, {"verb": right.verb, "group": group, "resource": plural})

    def when_granted(self, right: Right, callback: Callable[[], None]) -> None:
        if right not in self._missing:
            self._missing[right] = _Waiting()
            self._complain(right)
        self._missing[right].callbacks.add(callback)

    async def granted(self, right: Right) -> None:
        event = asyncio.Event()
        self.when_granted(right, event.set)
        await event.wait()

    def try_all_again(self) -> None:
        """For the rights that no change of our rules would show, such as those from a cloud's own authorizer."""
        for right in list(self._missing):
            self._release(right)

    async def check_forever(self) -> None:
        while True:
            await asyncio.sleep(CHECK_SECONDS)
            try:
                await self._check()
            except ClusterError as error:
                self._on_error(error)

    async def _check(self) -> None:
        if not self._missing:
            return
        review = await self._client.send("POST", _RULES_REVIEWS, {"spec": {"namespace": self._namespace}})
        rules = frozenset(map(msgspec.json.encode, review["status"].get("resourceRules") or ()))
        for right, waiting in list(self._missing.items()):
            if waiting.rules != rules and await self.has(right):
                self._release(right)
            else:
                waiting.rules = rules
                self._complain(right)

    def _release(self, right: Right) -> None:
        for callback in self._missing.pop(right, _Waiting()).callbacks:
            callback()

    def _complain(self, right: Right) -> None:
        if self._is_expected(right):
            self._on_error(ClusterError(right.complaint))
