"""What a scan finds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from webhook.cli import terminal

MAX_SHOWN_FIELDS = 10
ABOUT_RELEASE = (
    "Each command ends a claim and keeps the values. A field is guarded again once the object's own manager sets it."
)


@dataclass(frozen=True, slots=True)
class ScanProblem:
    type: Literal["harmful", "held", "override", "opted-out", "stale", "unlabelled"]
    rule: str
    manager: str = ""
    fields: Sequence[str] = ()
    summary: str = ""
    command: str = ""
    """What mends it, if a command can."""
    without_values: str = ""
    """If the summary quotes a value, what a report says in its place."""
    top: str = ""
    """For keys that no ancestor has: the top ancestor, under which the text folds this problem."""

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

    def print(self) -> None:
        terminal.say_wrapped((self.type, "yellow"), f' (rule "{self.rule}"): {self.summary}', indent=2)
        print_fields(self.fields, indent=4)
        if self.command:
            terminal.say_command(self.command, indent=4)


def print_fields(fields: Sequence[str], indent: int) -> None:
    for path in fields[:MAX_SHOWN_FIELDS]:
        terminal.say_wrapped(path, indent=indent)
    if len(fields) > MAX_SHOWN_FIELDS:
        terminal.say_wrapped(f"and {len(fields) - MAX_SHOWN_FIELDS} more", indent=indent)
