"""An object's line of owners, from its parent to the top."""

import shlex
from collections.abc import Callable
from typing import Any, NamedTuple

from webhook.admission.lookups import Failed, Found, Lookups
from webhook.admission.messages import plain
from webhook.admission.owners import read_owner
from webhook.admission.review import Metadata, OwnerReference, followed_owners, metadata_of
from webhook.policy.parents import group_of, is_custom_group, resources_of

MAX_ANCESTORS = 8


class Owner(NamedTuple):
    """An ancestor. One that could not be read, or is gone, still has the name that its child's reference gives."""

    reference: OwnerReference
    resource: str
    namespace: str
    body: dict[str, Any] | None = None
    metadata: Metadata = Metadata()
    failure: Failed | None = None

    @property
    def title(self) -> str:
        return f"{plain(self.reference.kind, 64)}/{plain(self.reference.name, 253)}"

    @property
    def arguments(self) -> list[str]:
        return [f"{self.resource}/{self.reference.name}", *(["-n", self.namespace] if self.namespace else [])]

    @property
    def as_arguments(self) -> str:
        """Quoted, as anyone can write a reference, and people paste the commands that we print."""
        return shlex.join(plain(word, 400) for word in self.arguments)

    @property
    def is_custom(self) -> bool:
        return is_custom_group(group_of(self.reference.api_version))

    @property
    def is_gone(self) -> bool:
        return self.body is None and self.failure is None


def read_lineage(
    child: Metadata,
    namespace: str,
    parent: OwnerReference | None = None,
    needs_body: Callable[[str], bool] = lambda _resource: False,
) -> Lookups[list[Owner]]:
    """It starts at `parent`, or else at the controller, and ends with the first ancestor that cannot be read."""
    lineage: list[Owner] = []
    seen = {child.uid}
    reference = parent or next(iter(followed_owners(child)), None)
    while reference is not None and reference.uid not in seen and len(lineage) < MAX_ANCESTORS:
        seen.add(reference.uid)
        resource = resources_of(reference.kind, group_of(reference.api_version))[0]
        whole = resource != "secrets" and needs_body(resource)
        answer = yield from read_owner(reference, namespace, whole)
        if not isinstance(answer, Found):
            resource = (answer and answer.forbidden) or resource
            return [*lineage, Owner(reference, resource, namespace, failure=answer)]
        namespace, metadata = answer.value["metadata"].get("namespace", ""), metadata_of(answer.value)
        lineage.append(Owner(reference, answer.resource, namespace, answer.value, metadata))
        reference = next(iter(followed_owners(metadata)), None)
    return lineage
