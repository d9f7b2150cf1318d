"""What a scan finds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Problem:
    type: Literal["held", "override", "opted-out", "unlabelled"]
    rule: str
    manager: str = ""
    fields: Sequence[str] = ()
    summary: str = ""
    command: str = ""
    """What mends it, if a command can."""

    def as_json(self) -> dict[str, object]:
        # The other keys say all that there is to say of held fields, so a script gets the bare command.
        detail = self.command if self.type == "held" else ": ".join(filter(None, (self.summary, self.command)))
        return {
            "type": self.type,
            "rule": self.rule,
            "manager": self.manager,
            "fields": list(self.fields),
            "detail": detail,
        }
