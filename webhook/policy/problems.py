"""What is wrong with a policy, and where."""

from dataclasses import dataclass

Location = tuple[str | int, ...]
Remark = tuple[Location, str]
"""A warning, with its place inside the rule."""

MATCHES_NOTHING = "so the rule matches nothing"


@dataclass(frozen=True)
class Problem:
    line: int | None
    key: str
    message: str

    def __str__(self) -> str:
        text = ": ".join(part for part in (self.line and f"line {self.line}", self.key, self.message) if part)
        return text if text.isprintable() else text.encode("unicode_escape").decode()


class PolicyError(ValueError):
    def __init__(self, *problems: Problem) -> None:
        shown = [str(problem)[:500] for problem in problems[:5]]
        more = [f"and {len(problems) - len(shown)} more"] if len(problems) > len(shown) else []
        super().__init__("; ".join(shown + more))
        self.problems = problems


def spell(location: Location) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location).removeprefix(".")
