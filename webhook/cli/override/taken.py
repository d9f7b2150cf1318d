"""What outsiders hold of an object when its override ends. Those fields are unguarded."""

from dataclasses import replace

from webhook.admission.verdict import Settings
from webhook.cli import terminal
from webhook.cli.scan.coverage import coverage_of
from webhook.cli.scan.edited import live_edits
from webhook.cli.scan.held import HeldFields
from webhook.cli.scan.problems import ScanProblem
from webhook.cli.scan.resolver import ScanResolver
from webhook.cli.session import Session
from webhook.fields import sets
from webhook.fields.entries import entries_of
from webhook.fields.paths import ANNOTATIONS
from webhook.kube.client import ApiError, Object
from webhook.kube.deep_json import TOO_DEEP
from webhook.kube.discovery import ApiResource
from webhook.policy.presets import PRESETS
from webhook.policy.problems import PolicyError
from webhook.protect.override_annotations import UNTIL
from webhook.registration.webhooks import accept_policy

_EVERY_PRESET = "protect: [" + ", ".join(f"{{name: {name}, preset: {name}}}" for name in PRESETS) + "]"


async def readable_settings(session: Session) -> Settings:
    try:
        return await session.settings()
    except (ApiError, PolicyError):
        terminal.warn(
            "the policy cannot be read, so taken fields are named only where a preset's tool deploys the object"
        )
        return Settings(accept_policy(_EVERY_PRESET))


async def taken_from(session: Session, settings: Settings, resource: ApiResource, obj: Object) -> list[ScanProblem]:
    """`obj` is as it was before the override ended."""
    if TOO_DEEP in obj:
        return []
    obj = obj | {"apiVersion": resource.api_version, "kind": resource.kind}
    resolver = ScanResolver(session, obj["metadata"].get("namespace", ""))
    coverage = await coverage_of(resource, obj, settings, resolver)
    rules = [rule for rule in settings.policy.protect if rule in coverage.entries]
    entries = entries_of(obj)
    opened = next((each.time for each in entries if sets.contains(each.fields, (*ANNOTATIONS, f"f:{UNTIL}"))), None)

    def dated(problem: ScanProblem) -> ScanProblem:
        # Renewing an override moves its time, so what was taken earlier may be part of the same incident.
        times = [each.time for each in entries if each.manager == problem.manager and each.time]
        is_earlier = opened and times and max(times) < opened
        return (
            replace(problem, summary=f"{problem.summary}, from before the override was last set")
            if is_earlier
            else problem
        )

    edits = await live_edits(coverage, rules, resolver, session.client.clock.datetime()) if rules else []
    return list(map(dated, await HeldFields(session, settings, resolver).problems(coverage, rules, edits)))
