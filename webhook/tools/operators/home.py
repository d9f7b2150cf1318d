"""Where a change to an owned object belongs: at its top ancestor, or in what a deploy tool makes that from."""

from collections.abc import Sequence
from typing import NamedTuple

from webhook.admission.messages import plain
from webhook.admission.questions import Asking
from webhook.admission.review import Metadata, OwnerReference
from webhook.admission.target import Target
from webhook.policy.globs import Globs
from webhook.policy.operators import pause_marks
from webhook.policy.presets import PRESETS
from webhook.protect.lineage import Forebear, read_lineage
from webhook.tools.argocd.application import tracked_by
from webhook.tools.flux.objects import HELM_MANAGER, HELM_RELEASE, KUSTOMIZATION, KUSTOMIZE_MANAGER
from webhook.tools.helm.charts import release_of

LONGEST_SENTENCE = 240
"""What fits in one warning."""


class Source(NamedTuple):
    tool: str
    kind: str
    name: str
    place: str
    """Where people edit what the tool deploys."""


class Home(NamedTuple):
    child: str
    lineage: Sequence[Forebear]
    source: Source | None

    @property
    def sentence(self) -> str:
        titles = [each.title for each in self.lineage]
        end = ", which is gone" if self.lineage[-1].is_gone else ""
        if self.source:
            end = f", which {self.source.tool} deploys from the {self.source.kind} {plain(self.source.name, 253)}"
        return f"{self.child} belongs to {', which belongs to '.join(titles)}{end}"

    @property
    def short_sentence(self) -> str:
        """The top matters most, so a long sentence loses what is in between."""
        if len(self.sentence) <= LONGEST_SENTENCE:
            return self.sentence
        return self._replace(child="it", lineage=self.lineage[-1:]).sentence

    @property
    def advice(self) -> str:
        present = [each for each in self.lineage if not each.is_gone] or self.lineage
        return f"change {present[-1].title}" + (f" in {self.source.place}" if self.source else "")

    @property
    def top_custom(self) -> Forebear | None:
        """No operator rewrites this one, so an annotation on it lasts."""
        return next((each for each in reversed(self.lineage) if each.is_custom and not each.is_gone), None)

    @property
    def how_to_pause(self) -> str | None:
        for ancestor in self.lineage:
            managers = " ".join(entry.manager for entry in ancestor.metadata.managed_fields or ())
            for mark in () if ancestor.is_gone else pause_marks(ancestor.resource):
                if not mark.is_general or mark.operator.lower() in managers:
                    return mark.how(ancestor.as_arguments)
        return None


def read_home(
    kind: str, metadata: Metadata, namespace: str, parent: OwnerReference | None = None
) -> Asking[Home | None]:
    lineage = yield from read_lineage(metadata, namespace, parent)
    return Home(f"{kind}/{plain(metadata.name, 253)}", lineage, _source_of(lineage[-1].metadata)) if lineage else None


def home_of(target: Target, parent: OwnerReference | None = None) -> Asking[Home | None]:
    return read_home(target.kind, target.stored, target.review.namespace, parent)


def _source_of(metadata: Metadata) -> Source | None:
    """Labels get copied about, so a tool's mark counts only beside an entry of that tool's."""
    managers = {entry.manager for entry in metadata.managed_fields or () if not entry.subresource}
    for manager, reconciler in ((KUSTOMIZE_MANAGER, KUSTOMIZATION), (HELM_MANAGER, HELM_RELEASE)):
        if manager in managers and (named := reconciler.named_by(metadata)):
            return Source("Flux", reconciler.kind, named.name, "Git")
    if Globs(PRESETS["argocd"].managers).any_of(managers) and (application := tracked_by(metadata)):
        return Source("Argo CD", "Application", application.replace("_", "/"), "Git")
    if Globs(PRESETS["helm"].managers).any_of(managers) and (release := release_of(metadata)):
        return Source("Helm", "release", release[0], "the chart or its values")
    return None
