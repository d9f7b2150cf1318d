"""The policy in force: the ConfigMap's, or while that is bad, the last good one that any replica saw."""

import asyncio
from collections.abc import Callable

from webhook.kube import urls
from webhook.kube.client import Client, Object
from webhook.policy.load import POLICY_KEY, digest_of, load_policy, policy_text
from webhook.policy.problems import PolicyError
from webhook.policy.rules import Policy
from webhook.registration.webhooks import NAME, accept_policy
from webhook.state.objects import LAST_GOOD_POLICY, data_of, save

FORMAT = 1


def _number(text: str | None) -> int:
    return int(text) if text and text.isascii() and text.isdigit() else 0


def digest_in(config_map: Object | None) -> str:
    try:
        return digest_of(policy_text(config_map))
    except PolicyError:
        return ""


class PolicyStore:
    def __init__(self, client: Client, namespace: str, on_refusal: Callable[[Object, PolicyError], None]) -> None:
        self.policy: Policy = load_policy("")
        self.error: PolicyError | None = None
        self._client = client
        self._collection = urls.config_maps(namespace)
        self._on_refusal = on_refusal
        self._read_at = 0
        """The resourceVersion of the ConfigMap that `policy` came from."""
        self._live_digest: str | None = None
        self._unannounced: Object | None = None
        """A refused ConfigMap. It is announced once we know whether a good policy holds in its place."""
        self._has_had_policy = False
        self._stored: Object | None = None
        self._has_seen_stored = False
        self._one_at_a_time = asyncio.Lock()

    @property
    def is_read(self) -> bool:
        return self._live_digest is not None and self._has_seen_stored and not self._one_at_a_time.locked()

    @property
    def is_usable(self) -> bool:
        """False while `policy` has no rules only because we can read neither the policy nor the last good one."""
        if self.error is None or self.policy.text:
            return True
        return self._read_at > 0 and not data_of(self._stored).get(POLICY_KEY)

    @property
    def is_loaded(self) -> bool:
        return self.is_read and self.is_usable

    @property
    def preferred(self) -> list[str]:
        """The digests that a registration should be for, best first."""
        return [self._live_digest or "", digest_of(data_of(self._stored).get(POLICY_KEY, ""))]

    async def read_preferred(self) -> list[str]:
        """Like `preferred`, but from a fresh read, because our watch may be behind another replica's."""
        stored = await self._client.find(f"{self._collection}/{LAST_GOOD_POLICY}")
        return [await self._read_live_digest(), digest_of(data_of(stored).get(POLICY_KEY, ""))]

    async def on_config_map(self, config_map: Object | None, version: str) -> None:
        async with self._one_at_a_time:
            digest = digest_in(config_map)
            try:
                if digest != self.policy.digest:
                    self.policy = await asyncio.to_thread(accept_policy, policy_text(config_map))
                self.error, self._unannounced, self._read_at = None, None, _number(version)
            except PolicyError as error:
                if digest != self._live_digest:
                    self._unannounced = config_map
                self.error = error
            self._live_digest = digest
            await self._settle()

    async def on_last_good(self, config_map: Object | None, _version: str) -> None:
        async with self._one_at_a_time:
            self._stored, self._has_seen_stored = config_map, True
            await self._settle()

    async def save_last_good(self) -> bool:
        """Returns whether it stored that the policy has been deleted, which only one of the replicas gets to do."""
        policy, read_at, stored = self.policy, self._read_at, self._stored
        data = data_of(stored)
        is_news = self._has_had_policy and data.get(POLICY_KEY) != policy.text
        if not (read_at and is_news) or _number(data.get("version")) > FORMAT:
            return False
        # After a restore from backup, versions can run backwards; what the ConfigMap holds now is right regardless.
        if read_at > _number(data.get("readAt")) or (
            not self.error and await self._read_live_digest() == policy.digest
        ):
            data = {"version": str(FORMAT), "readAt": str(read_at), POLICY_KEY: policy.text}
            self._stored = await save(self._client, self._collection, LAST_GOOD_POLICY, stored, data)
            return not policy.text
        return False

    async def _read_live_digest(self) -> str:
        return digest_in(await self._client.find(f"{self._collection}/{NAME}"))

    async def _settle(self) -> None:
        await self._fall_back()
        self._has_had_policy |= bool(self.policy.text or data_of(self._stored).get(POLICY_KEY))
        if self._unannounced is not None and self.error is not None and self._has_seen_stored:
            self._on_refusal(self._unannounced, self.error)
            self._unannounced = None

    async def _fall_back(self) -> None:
        data = data_of(self._stored)
        if self.error is None or POLICY_KEY not in data or _number(data.get("readAt")) <= self._read_at:
            return
        try:
            self.policy = await asyncio.to_thread(accept_policy, data[POLICY_KEY])
        except PolicyError:
            return  # A newer release stored it. Our own last good one is the best that we have.
        self._read_at = _number(data.get("readAt"))
