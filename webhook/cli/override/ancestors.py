"""An operator may wipe its child's annotations within seconds. So the override also goes on the top custom ancestor."""

from datetime import UTC, datetime

from webhook.cli import terminal
from webhook.cli.failures import explain
from webhook.cli.session import Session, describe
from webhook.kube.client import MERGE_PATCH, ApiError, Client, Object
from webhook.kube.discovery import ApiResource
from webhook.protect.lineage import Forebear
from webhook.protect.override import REASON, UNTIL, is_open
from webhook.tools.flux.kubectl_additions import LASTING_MANAGER
from webhook.tools.operators.source_of_truth import SourceOfTruth


async def set_override(client: Client, path: str, reason: str | None, until: str | None) -> None:
    patch = {"metadata": {"annotations": {REASON: reason, UNTIL: until}}}
    # Flux removes what kubectl's managers add, and leaves this one's alone.
    await client.send("PATCH", path, patch, params={"fieldManager": LASTING_MANAGER}, content_type=MERGE_PATCH)


class Ancestors:
    """Both maps are by the child, as `describe` names it."""

    def __init__(self) -> None:
        self.homes: dict[str, SourceOfTruth | None] = {}
        self.annotated: dict[str, str] = {}

    async def follow(
        self, session: Session, resource: ApiResource, obj: Object, reason: str | None, until: str | None
    ) -> None:
        """With no `until`, it ends the ancestor's override."""
        child = describe(resource, obj)
        home = self.homes[child] = await session.home_of(resource, obj)
        if home is None or (top := home.top_custom) is None:
            return
        annotations = top.metadata.annotations or {}
        if until is None and annotations.keys().isdisjoint((REASON, UNTIL)):
            return
        try:
            if until is None or not _outlasts(annotations, until, session.client.clock.now()):
                await set_override(session.client, await _path_of(session, top), reason, until)
        except ApiError as error:
            risk = "the operator may remove it from the child" if until else "it still covers the child"
            terminal.warn(f"the override on {top.title} could not be changed, so {risk}: {explain(error)}")
        else:
            self.annotated[child] = top.title


def _outlasts(annotations: dict[str, str], until: str, now: float) -> bool:
    """Someone may have opened the ancestor for longer, for the sake of another child."""
    return is_open(annotations, datetime.fromtimestamp(now, UTC)) and is_open(
        annotations, datetime.fromisoformat(until)
    )


async def _path_of(session: Session, ancestor: Forebear) -> str:
    group, _, version = ancestor.reference.api_version.rpartition("/")
    resource = await session.discovery.resolve(group, version, ancestor.reference.kind)
    assert resource is not None  # An ancestor of a kind that is not served counts as gone.
    return resource.path(ancestor.namespace, ancestor.reference.name)
