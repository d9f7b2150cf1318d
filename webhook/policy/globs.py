"""Lists of names in which `*` stands for any text."""

from collections.abc import Iterable


class Globs:
    __slots__ = ("_heads", "exact", "matches_all", "patterns", "wildcards")

    def __init__(self, patterns: Iterable[str] = ()) -> None:
        self.patterns = tuple(dict.fromkeys(patterns))
        self.exact = frozenset(pattern for pattern in self.patterns if "*" not in pattern)
        self.wildcards = tuple(pattern.split("*") for pattern in self.patterns if "*" in pattern)
        self.matches_all = "*" in self.patterns
        self._heads = tuple(parts[0] for parts in self.wildcards)

    def __contains__(self, name: str) -> bool:
        if self.matches_all or name in self.exact:
            return True
        return name.startswith(self._heads) and any(_fits(parts, name) for parts in self.wildcards)

    def __bool__(self) -> bool:
        return bool(self.patterns)

    def __repr__(self) -> str:
        return f"Globs({list(self.patterns)})"

    def any_of(self, names: Iterable[str]) -> bool:
        return any(map(self.__contains__, names)) if self.wildcards else not self.exact.isdisjoint(names)

    def may_meet(self, other: "Globs") -> bool:
        """False only if no name is in both."""
        if self.any_of(other.exact) or other.any_of(self.exact):
            return True
        return any(mine.startswith(its) or its.startswith(mine) for mine in self._heads for its in other._heads)

    def all_within(self, *covers: "Globs") -> bool:
        # A glob that another glob matches as plain text lies wholly inside it.
        return bool(self.patterns) and all(any(name in cover for cover in covers) for name in self.patterns)


def _fits(parts: list[str], name: str) -> bool:
    # A regular expression would backtrack without bound on a pattern with many stars.
    head, *middle, tail = parts
    if not name.startswith(head):
        return False
    position = len(head)
    for part in middle:
        position = name.find(part, position)
        if position < 0:
            return False
        position += len(part)
    return name.endswith(tail, position)
