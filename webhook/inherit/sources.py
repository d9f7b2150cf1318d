"""Which ancestor an inherited value came from, in the short form that the record keeps."""

import hashlib
from enum import IntEnum
from typing import NamedTuple


class Relation(IntEnum):
    """How an ancestor is reached from the child, closest first. The numbers are stored."""

    OWNER = 0
    STATEFUL_SET = 1
    LINK = 2
    NAMESPACE = 3


class ValueSource(NamedTuple):
    relation: Relation
    uid_digest: str = ""
    """Empty for the namespace, which no object outlives."""

    @staticmethod
    def of(relation: Relation, uid: str) -> "ValueSource":
        return ValueSource(relation, "" if relation is Relation.NAMESPACE else digest(uid))

    @staticmethod
    def parse(text: str) -> "ValueSource | None":
        return next((ValueSource(each, text[1:]) for each in Relation if text[:1] == str(each.value)), None)

    @property
    def text(self) -> str:
        return f"{self.relation.value}{self.uid_digest}"


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
