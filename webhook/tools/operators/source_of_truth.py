"""Where a change to an owned object belongs: at its top ancestor, or in what a deploy tool makes that from."""

from collections.abc import Sequence
from typing import NamedTuple

from webhook.admission.messages import plain
from webhook.policy.operators import Descriptions
from webhook.protect.lineage import Owner
from webhook.protect.pause_steps import pause_steps
from webhook.protect.tool import DeploySource, Tools

LONGEST_SENTENCE = 240
"""What fits in one warning."""


class SourceOfTruth(NamedTuple):
    child: str
    lineage: Sequence[Owner]
    source: DeploySource | None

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
    def top_custom(self) -> Owner | None:
        """No operator rewrites this one, so an annotation on it lasts."""
        return next((each for each in reversed(self.lineage) if each.is_custom and not each.is_gone), None)

    def how_to_pause(self, known: Descriptions, tools: Tools) -> str | None:
        for ancestor in self.lineage:
            managers = " ".join(entry.manager for entry in ancestor.metadata.managed_fields or ())
            for mark in () if ancestor.is_gone else known.pause_marks(ancestor.resource):
                if not mark.is_general or mark.operator.lower() in managers:
                    name = mark.operator
                    aim = f"If {name} manages it, pause that" if mark.is_general else f"Pause {name}"
                    return f"{aim} with {pause_steps(mark, ancestor, tools)}."
        return None
