"""Has the webhook mend one child.

The follower's only write to a child is an empty patch. So it cannot be killed half way, it can overwrite nothing with
an old value, and two followers do no harm.
"""

from webhook.admission.verdict import Settings
from webhook.follower.ancestors import Ancestors, Name
from webhook.follower.gate import Gate
from webhook.follower.reading import Item, item_of
from webhook.follower.rounds import ROUNDS, Rounds
from webhook.follower.telemetry import Telemetry
from webhook.inherit.mending import Plan, Wish, plan_for
from webhook.inherit.parents import Child
from webhook.kube.client import JSON, MERGE_PATCH, METADATA, ApiError, Client, ClusterError, Object
from webhook.kube.discovery import ApiResource
from webhook.policy.inherit import InheritRule

_REFUSALS = (400, 403, 422)


class Mender:
    def __init__(self, client: Client, settings: Settings, ancestors: Ancestors, telemetry: Telemetry) -> None:
        self._client = client
        self._settings = settings
        self._ancestors = ancestors
        self._telemetry = telemetry
        self._gate = Gate(client, settings, self._on_closed_gate)
        self._rounds = Rounds()

    async def plan(self, resource: ApiResource, item: Item, is_fresh: bool = False) -> Plan | None:
        """None if the child needs no write."""
        child = Child(resource.name, item.namespace, item)
        planning = plan_for(child, resource.api_version, self._settings, Wish.FOLLOW)
        plan = await self._ancestors.run(planning, Name(resource.name, item.namespace, item.name), is_fresh)
        return plan if plan.is_needed else None

    async def mend(self, resource: ApiResource, item: Item, plan: Plan) -> None:
        """Raises ClusterError if the child is to be tried again."""
        await self._gate.wait()
        changes, child = _changes(plan), hash(item.uid)
        change = hash(frozenset(changes.items()))
        if self._rounds.is_resting(child, change):
            if self._rounds.is_news(child):
                self._give_up(resource, item, plan)
            return
        path = resource.path(item.namespace, item.name)
        try:
            # A Pod has no template, and nor has an object with no generation.
            if resource.name != "pods" and item.generation and await self._would_change_spec(path, item):
                self._rounds.count(child, change)
                raise ClusterError(f"another webhook would change the spec of {resource.name} in the follower's write")
            reply = await self._ask(path)
        except ApiError as error:
            if error.code == 404 and error.details.get("name"):
                return
            self._telemetry.metrics.writes.labels("failed").inc()
            if error.code in _REFUSALS:
                self._rounds.count(child, change)
            self._gate.is_in_doubt = True
            # Another webhook's refusal may quote a value.
            failure = ApiError(error.code, {"message": f"a patch of {resource.name} got status {error.code}"})
            failure.retry_after = error.retry_after
            raise failure from None
        self._rounds.count(child, change)
        stored = item_of(reply)
        if any((getattr(stored, name) or {}).get(key) != value for (name, key), value in changes.items()):
            self._telemetry.metrics.writes.labels("ineffective").inc()
            self._gate.is_in_doubt = True
            raise ClusterError(f"a patch of {resource.name} did not have the planned effect")
        self._telemetry.note_mended(resource, item, _fields(plan))

    async def _ask(self, path: str, accept: str = METADATA, **options: str) -> Object:
        options["fieldManager"] = Wish.FOLLOW.value
        return await self._client.send("PATCH", path, {}, params=options, content_type=MERGE_PATCH, accept=accept)

    async def _would_change_spec(self, path: str, item: Item) -> bool:
        """Other webhooks see the patch too. One that adds a sidecar to a template would start a rollout."""
        if item_of(await self._ask(path, dryRun="All")).generation == item.generation:
            return False
        # A Deployment's generation counts its annotations too, and `item` may be old.
        tried, stored = await self._ask(path, JSON, dryRun="All"), await self._client.get(path)
        return tried.get("spec") != stored.get("spec")

    def _on_closed_gate(self, error: ClusterError) -> None:
        self._rounds.clear()  # What an outage drops is no fight.
        self._telemetry.failure_of("webhook")(error)

    def _give_up(self, resource: ApiResource, item: Item, plan: Plan) -> None:
        note = (
            f"the follower backs off after {ROUNDS} tries, as a program undoes the change, or a webhook refuses it or "
            f"changes the spec with it. Stop that, or put {resource.name} in the rule's exceptChildren"
        )
        self._telemetry.note_fight(resource, item, self._rule_of(resource, item, plan), _fields(plan), note)

    def _rule_of(self, resource: ApiResource, item: Item, plan: Plan) -> InheritRule:
        rules = (rule for rule in self._settings.policy.inheriting(resource.name, item.namespace) if rule.is_followed)
        return next(rule for rule in rules if any(key in rule.keys[name] for name, key in _changes(plan)))


def _changes(plan: Plan) -> dict[tuple[str, str], str | None]:
    """By map and key. None removes one."""
    return {(each.standing.target.name, key): each.values.get(key) for each in plan.mendings for key in each.keys}


def _fields(plan: Plan) -> list[str]:
    return [each.standing.target.spelled(key) for each in plan.mendings for key in each.keys]
