"""The words in which the tables are written: writes by named managers, then the answer, object and owners to expect.

To add a scenario, add it to a table in `tables/` and run `make record`. A row that needs only a policy, a kubectl
command and an outcome goes in `cases/` instead, which `fieldguard test` runs.
"""

import hashlib
import importlib
import json
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from tests.support.lab import ALICE, OPERATOR, rule
from tests.support.objects import owned_by

NAMESPACE = "shop"
EARLIER, NOW = "2030-01-01T11:00:00Z", "2030-01-01T12:00:00Z"
"""When the given writes happen, and when the judged one does."""
CLOCK = datetime.fromisoformat(NOW).astimezone(UTC).timestamp()

ABSENT = "(absent)"
UNCHANGED = "(unchanged)"
"""The write is a true no-op: the values and the managedFields are as they were."""


@dataclass(frozen=True)
class Write:
    verb: str
    """`create`, `apply`, `put` or `delete`; or the type of a patch: `merge`, `strategic` or `json`."""
    body: object = None
    user: str = ALICE
    manager: str | None = "kubectl-patch"
    """The fieldManager option. With None, the API server takes the name from `agent`."""
    agent: str = "kubectl"
    groups: tuple = ()
    subresource: str = ""
    version: str = ""
    """The apiVersion to write in, if it is not the object's own."""
    dry_run: bool = False
    same_second: bool = False
    """The write comes within the same second as the given ones."""


def create(manifest, user=OPERATOR, manager="operator", **how):
    return Write("create", manifest, user, manager, **how)


def apply(manifest, user=OPERATOR, manager="operator", **how):
    """Always forced, as a conflict never reaches a webhook."""
    return Write("apply", manifest, user, manager, **how)


def patch(body, **how):
    """A merge patch, or for a list a JSON patch. It goes to the object that was last created or applied."""
    return Write("json" if isinstance(body, list) else "merge", body, **how)


def strategic(body, **how):
    return Write("strategic", body, **how)


def put(changes, **how):
    """Reads the object, merges `changes` into it, and replaces it."""
    return Write("put", changes, **{"manager": "kubectl-replace", **how})


def remove(*pointers, **how):
    return patch([{"op": "remove", "path": pointer} for pointer in pointers], **how)


def scale(replicas, **how):
    return patch({"spec": {"replicas": replicas}}, **{"manager": None, "subresource": "scale", **how})


def delete(**how):
    return Write("delete", **{"manager": None, **how})


def uid_of(manifest):
    """What stands for an object's UID, in the tables and in the recordings."""
    return f"uid-of-{manifest['kind']}-{manifest['metadata']['name']}."


def child_of(manifest, *owners, **options):
    known = [owner | {"metadata": {"uid": uid_of(owner), **owner["metadata"]}} for owner in owners]
    return owned_by(manifest, *known, **options)


def annotated(manifest, annotations):
    return manifest | {"metadata": manifest["metadata"] | {"annotations": annotations}}


@dataclass(frozen=True)
class Finding:
    outcome: str
    fields: tuple
    rule: str = ""
    """Empty for any."""


def found(outcome, *fields, rule=""):
    return Finding(outcome, tuple(sorted(fields)), rule)


def denied(*fields, rule=""):
    return found("denied", *fields, rule=rule)


def reverted(*fields, rule=""):
    return found("reverted", *fields, rule=rule)


@dataclass(frozen=True)
class Scenario:
    name: str
    given: list
    write: Write
    findings: list = field(default_factory=list)
    """All of them. The write is refused exactly if one is `denied`."""
    protect: list = field(default_factory=lambda: [rule()])
    policy: dict = field(default_factory=dict)
    """The policy's other keys. The mode is `enforce` unless they say otherwise."""
    says: tuple = ()
    """Words of the denial or the warnings. With none, only a revert may warn."""
    never_says: tuple = ()
    stored: dict | str = field(default_factory=dict)
    """UNCHANGED, or each path whose value differs from what was sent."""
    owners: dict = field(default_factory=dict)
    """The managers of these paths afterwards. With neither this nor `stored`, all owners are as they were sent."""
    unreadable: tuple = ()
    """Resources that the server may not read."""

    @property
    def key(self):
        """Scenarios with the same writes share a recording."""
        writes = [asdict(write) for write in (*self.given, self.write)]
        return hashlib.sha256(json.dumps(writes, sort_keys=True).encode()).hexdigest()[:10]


def tables():
    files = sorted(Path(__file__).with_name("tables").glob("*.py"))
    return {file.stem: importlib.import_module(f"tests.scenarios.tables.{file.stem}").SCENARIOS for file in files}
