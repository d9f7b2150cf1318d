"""Sets and ends the override of one object: on the object, and for an operator's child also on an ancestor."""

from collections.abc import Mapping

import msgspec

from webhook.admission.review import metadata_of
from webhook.cli import terminal
from webhook.cli.failures import Failure, explain
from webhook.cli.session import Session, describe
from webhook.kube.client import MERGE_PATCH, ApiError, Object
from webhook.kube.deep_json import TOO_DEEP
from webhook.kube.discovery import ApiResource
from webhook.lookups.access import may_override
from webhook.policy.people import People
from webhook.protect.lineage import Owner
from webhook.protect.override import VERB
from webhook.protect.override_annotations import (
    EXPIRED,
    KEYS,
    ChildOverride,
    OverrideTerms,
    annotations_for,
    child_key,
    child_overrides,
    is_copy,
    terms_for_child,
)
from webhook.tools.flux.objects import LASTING_MANAGER
from webhook.tools.operators.source_of_truth import SourceOfTruth


class OverrideRefused(Failure):
    """It concerns one object, so the command goes on with the others."""


async def set_override(
    session: Session, resource: ApiResource, obj: Object, source: SourceOfTruth | None, terms: OverrideTerms
) -> str | None:
    """Returns the ancestor that holds it too, if any."""
    where = _namespace_and_name(obj)
    if not await may_override(session.client, resource.group, resource.plural, *where):
        raise OverrideRefused(f"you lack the verb {VERB!r} on {describe(resource, obj)}")
    await _annotate(session, resource.path(*where), annotations_for(obj["metadata"]["uid"], terms))
    if source is None or (top := source.top_custom) is None:
        return None
    override = ChildOverride(1, resource.name, *where, top.reference.uid, *terms)
    try:
        await _annotate_ancestor(session, top, override.key, msgspec.json.encode(override).decode())
    except ApiError as error:
        risk = "the operator may remove it from the child"
        terminal.warn(f"the override on {top.title} could not be changed, so {risk}: {explain(error)}")
        return None
    return top.title


async def end_override(
    session: Session, resource: ApiResource, obj: Object, source: SourceOfTruth | None, people: People
) -> str | None:
    """Returns the ancestor that held it too, if any."""
    where, lineage = _namespace_and_name(obj), source.lineage if source else ()
    # A copy opens nothing, and belongs to the operator that made it.
    if TOO_DEEP in obj or not is_copy(metadata_of(obj), [each.metadata for each in lineage], people):
        await _annotate(session, resource.path(*where), dict.fromkeys(KEYS))
    key, holder = child_key(resource.name, *where), None
    for ancestor in lineage:
        if ancestor.failure and ancestor.is_custom:
            terminal.warn(f"{ancestor.title} could not be read, and may still hold an override for {where[1]}")
        elif terms_for_child(ancestor.metadata, key):
            try:
                await _annotate_ancestor(session, ancestor, key, None)
            except ApiError as error:
                why = f"it could not be removed from {ancestor.title}: {explain(error)}"
                raise OverrideRefused(f"the override of {describe(resource, obj)} has not ended, as {why}") from None
            holder = ancestor.title
    return holder


def _namespace_and_name(obj: Object) -> tuple[str, str]:
    return obj["metadata"].get("namespace", ""), obj["metadata"]["name"]


async def _annotate_ancestor(session: Session, ancestor: Owner, key: str, value: str | None) -> None:
    """It also removes expired overrides, as a child that is gone can no longer be cleared."""
    group, _, version = ancestor.reference.api_version.rpartition("/")
    resource = await session.discovery.resolve(group, version, ancestor.reference.kind)
    assert resource is not None  # An ancestor of a kind that is not served counts as gone.
    now = session.client.clock.datetime()
    expired = [each.key for each in child_overrides(ancestor.metadata) if each.terms.problem(now) == EXPIRED]
    path = resource.path(ancestor.namespace, ancestor.reference.name)
    await _annotate(session, path, dict.fromkeys(expired) | {key: value})


async def _annotate(session: Session, path: str, annotations: Mapping[str, str | None]) -> None:
    # Flux removes what kubectl's managers add, and leaves this one's alone.
    patch, params = {"metadata": {"annotations": annotations}}, {"fieldManager": LASTING_MANAGER}
    await session.client.send("PATCH", path, patch, params=params, content_type=MERGE_PATCH)
