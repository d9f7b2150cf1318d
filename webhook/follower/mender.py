"""Has the webhook mend one child.

The follower's only write to a child is an empty patch. So it cannot be killed half way, it can overwrite nothing with
an old value, and two followers do no harm.
"""

import re

from webhook.admission.messages import plain
from webhook.admission.response import WARNING_PREFIX
from webhook.admission.verdict import Settings
from webhook.follower.attempts import MAX_INEFFECTIVE, MAX_UNDONE, Attempts
from webhook.follower.gate import Gate
from webhook.follower.reading import ObjectMeta, is_gone, meta_of
from webhook.follower.rights import Right
from webhook.follower.telemetry import FollowerTelemetry
from webhook.inherit.plan import SyncMode, SyncPlan
from webhook.kube.client import JSON, MERGE_PATCH, METADATA, ApiError, Client, ClusterError, Object
from webhook.kube.discovery import ApiResource

QUIET_FAILURES = 4
"""So many failures in a row, which take about 8 seconds, draw no finding and no Event."""

_REFUSER = re.compile(r"""admission webhook "[^"]+"|ValidatingAdmissionPolicy '[^']+'""")


class Mender:
    def __init__(self, client: Client, settings: Settings, telemetry: FollowerTelemetry) -> None:
        self.attempts = Attempts()
        self._client = client
        self._settings = settings
        self._telemetry = telemetry
        self._gate = Gate(client, settings, self._on_closed_gate)

    async def mend(self, resource: ApiResource, meta: ObjectMeta, plan: SyncPlan, failures: int) -> None:
        """Raises ClusterError if the child is to be tried again. `failures` is how often in a row that has happened."""
        await self._gate.wait()
        tally = self.attempts.at(meta.uid, hash(frozenset(plan.changes.items())))
        if tally.made >= MAX_UNDONE:
            undone = f"a program has undone the change {MAX_UNDONE} times, so the follower tries only once a sweep"
            self._report(resource, meta, plan, f"{undone}. Stop it, or {_way_out(resource)}")
        if tally.made >= MAX_UNDONE or tally.ineffective >= MAX_INEFFECTIVE:
            return
        path, warnings = resource.path(meta.namespace, meta.name), list[str]()
        try:
            # A Pod has no template, and nor has an object with no generation.
            if resource.name != "pods" and meta.generation and await self._would_change_spec(path, meta):
                cause = f"another webhook would change the spec in the follower's patch of {resource.name}"
                raise self._failure(resource, meta, plan, failures, cause)
            stored = meta_of(await self._ask(path, warnings=warnings))
        except ApiError as error:
            if is_gone(error):
                return
            self._telemetry.metrics.writes.labels("failed").inc()
            if right := Right.missing_in(error):
                self._report(resource, meta, plan, f"{right.complaint}, and waits for that right")
                raise
            self._gate.is_in_doubt |= error.code >= 500
            # The text of a refusal may quote a value, so only its author is named.
            refuser = found[0] if (found := _REFUSER.search(str(error))) else "the API server"
            cause = f"{plain(refuser, 300)} refuses the follower's patch of {resource.name} with status {error.code}"
            raise self._failure(resource, meta, plan, failures, cause, error) from None
        if all((getattr(stored, name) or {}).get(key) == value for (name, key), value in plan.changes.items()):
            if stored.resource_version != meta.resource_version:
                tally.made += bool(plan.changes)  # With none, only the record was brought up to date.
                self._telemetry.note_mended(resource, meta, plan.fields)
            return
        tally.ineffective += 1
        self._telemetry.metrics.writes.labels("ineffective").inc()
        self._gate.is_in_doubt = True
        ours = (each.removeprefix(WARNING_PREFIX) for each in warnings if each.startswith(WARNING_PREFIX))
        why = next(ours, "it is paused or lacks a right (see `fieldguard status`), or another webhook undoes its work")
        cause = f"the webhook did not make the change in a patch of {resource.name}: {why}"
        raise self._failure(resource, meta, plan, failures, cause)

    async def _ask(
        self, path: str, accept: str = METADATA, warnings: list[str] | None = None, **options: str
    ) -> Object:
        options["fieldManager"] = SyncMode.FOLLOW.value
        return await self._client.send(
            "PATCH", path, {}, params=options, content_type=MERGE_PATCH, accept=accept, warnings=warnings
        )

    async def _would_change_spec(self, path: str, meta: ObjectMeta) -> bool:
        """Other webhooks see the patch too. One that adds a sidecar to a template would start a rollout."""
        if meta_of(await self._ask(path, dryRun="All")).generation == meta.generation:
            return False
        # A Deployment's generation counts its annotations too, and `meta` may be old.
        tried, stored = await self._ask(path, JSON, dryRun="All"), await self._client.get(path)
        return tried.get("spec") != stored.get("spec")

    def _on_closed_gate(self, error: ClusterError) -> None:
        self.attempts.clear()  # What an outage drops is no fight.
        self._telemetry.failure_of("webhook")(error)

    def _failure(
        self,
        resource: ApiResource,
        meta: ObjectMeta,
        plan: SyncPlan,
        failures: int,
        cause: str,
        error: ApiError | None = None,
    ) -> ApiError:
        if failures >= QUIET_FAILURES:
            self._report(resource, meta, plan, f"{cause}. The follower backs off. Mend that, or {_way_out(resource)}")
        failure = ApiError(error.code if error else 0, {"message": cause})
        failure.retry_after = error.retry_after if error else 0
        return failure

    def _report(self, resource: ApiResource, meta: ObjectMeta, plan: SyncPlan, note: str) -> None:
        rules = [rule for rule in self._settings.policy.inheriting(resource.name, meta.namespace) if rule.is_followed]
        naming = (rule for rule in rules if any(key in rule.keys[name] for name, key in plan.changes))
        self._telemetry.note_backed_off(resource, meta, next(naming, rules[0]), plan.fields, note)


def _way_out(resource: ApiResource) -> str:
    return f"put {resource.name} in the rule's exceptChildren"
