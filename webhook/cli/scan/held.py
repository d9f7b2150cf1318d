"""Fields of a guarded object that an outsider holds. A rule guards only what its manager owns, so these are open."""

from collections.abc import Iterator, Sequence

from webhook.admission.by_hand import is_persons
from webhook.admission.manager_names import CONTROL_PLANE, account_name, is_named_after
from webhook.admission.verdict import Settings
from webhook.cli.scan.coverage import Coverage
from webhook.cli.scan.edited import LiveEdit
from webhook.cli.scan.problems import ScanProblem
from webhook.cli.scan.resolver import ScanResolver
from webhook.cli.session import Session, as_arguments
from webhook.decision.simulate import guarded_if_owned
from webhook.fields import sets
from webhook.fields.entries import Entry
from webhook.fields.paths import ANNOTATIONS, LABELS, REPLICAS, Path, render_all
from webhook.policy.exemptions import SYSTEM_NAMESPACES
from webhook.policy.globs import Globs
from webhook.policy.markers import MARKERS
from webhook.policy.operators import Fate
from webhook.policy.presets import Protects
from webhook.policy.protect import ProtectRule, Trusts
from webhook.policy.resources import SCALABLE
from webhook.protect.deployed import NOT_CONTENT

NOBODY = ""
MAX_NAMED_FIELDS = 3

_NO_OUTSIDERS = Globs([*CONTROL_PLANE.patterns, "fieldguard-*"])
_BOOKKEEPING = Globs(
    [*MARKERS.patterns, "fieldguard.io/*", "*.kubernetes.io/revision", "kubectl.kubernetes.io/*", "*/requestedAt"]
)
"""Labels and annotations that steer a tool or record its work. They are not part of what it deploys."""


class HeldFields:
    def __init__(self, session: Session, settings: Settings, resolver: ScanResolver) -> None:
        self._session = session
        self._settings = settings
        self._lookups = resolver

    async def problems(
        self, coverage: Coverage, rules: Sequence[ProtectRule], edits: Sequence[LiveEdit]
    ) -> list[ScanProblem]:
        """A field is named once, under the first of `rules` that would guard it.

        A harmful edit gets no command, as ending its holder's claim would hide the edit and keep the harm.
        """
        harmful = [edit for edit in edits if edit.fate is Fate.HARMFUL]
        harmed = {path for edit in harmful for path in edit.paths}
        held = await self._held(coverage)
        held = {name: [path for path in paths if path not in harmed] for name, paths in held.items()}
        problems = [edit.as_problem() for edit in harmful]
        for rule in rules if held else ():
            deployer = _deployer(coverage, rule)
            for manager, paths in held.items() if deployer and "changes" in rule.guards else ():
                assert deployer is not None
                paths = self._not_allowed(coverage, rule, manager, paths)
                asking = guarded_if_owned(coverage.resource.plural, coverage.obj, rule, deployer, paths, self._settings)
                if paths and (paths := await self._lookups.run(asking)):
                    problems += self._problems_of(coverage, rule, manager, paths, deployer)
                    named = set(paths)
                    held[manager] = [path for path in held[manager] if path not in named]
        return problems

    async def _held(self, coverage: Coverage) -> dict[str, list[Path]]:
        protected = [entry for entries in coverage.entries.values() for entry in entries]
        entries = coverage.metadata.managed_fields or []
        held: dict[str, list[Path]] = {}
        for entry in entries:
            if not (entry in protected or entry.subresource == "status" or entry.manager in _NO_OUTSIDERS):
                paths = (path for path in sets.leaves(entry.fields) if _is_deployable(path))
                if open_paths := [path for path in paths if not any(each.reaches(path) for each in protected)]:
                    held.setdefault(entry.manager or "unknown", []).extend(open_paths)
        if _lost_its_replicas(coverage, protected) and not await self._lookups.is_autoscaled(
            coverage.resource, coverage.obj
        ):
            held[NOBODY] = [REPLICAS]
        if any(
            rule.protects is Protects.REPLICAS for rule in coverage.entries
        ):  # It guards replicas, whoever holds them.
            scaled = {path for entry in entries if entry.subresource == "scale" for path in sets.leaves(entry.fields)}
            held = {name: [path for path in paths if path not in (REPLICAS, *scaled)] for name, paths in held.items()}
        return held

    def _not_allowed(self, coverage: Coverage, rule: ProtectRule, manager: str, paths: list[Path]) -> list[Path]:
        stops_only_people = rule.trusts is Trusts.PROGRAMS or coverage.namespace in SYSTEM_NAMESPACES
        is_program = manager != NOBODY and not is_persons(Entry(manager), coverage.metadata.managed_fields, rule.people)
        if stops_only_people and is_program:
            return []
        writers = map(account_name, rule.writers.users.patterns)
        if manager in writers or is_named_after(manager, self._settings.policy.exempt.users.patterns):
            return []
        # managedFields name no user. So an `allow` entry that names fields counts for any holder.
        allowances = [
            each
            for each in (*rule.allow, *rule.companions)
            if each.reaches(coverage.resource.name, coverage.namespace, coverage.metadata.name)
            and (
                manager in each.managers
                or is_named_after(manager, each.subjects.users.patterns)
                or (each.fields is not None and each in rule.allow and (each.subjects.users or each.subjects.groups))
            )
        ]
        covers = [each.covers for each in allowances] + [each.covers for each in rule.routine]
        return [path for path in paths if not any(test(path) for test in covers)]

    def _problems_of(
        self, coverage: Coverage, rule: ProtectRule, manager: str, paths: list[Path], deployer: Entry
    ) -> Iterator[ScanProblem]:
        """The command only drops the holder's claim. A deployer that was handed a field which its manifest lacks would
        delete that field at its next server-side apply.

        The exception is the replicas of a workload that was created client-side. Its creator owned them from the start,
        and would not claim them again while the number is the one that it wants.
        """
        given_back = [REPLICAS] if REPLICAS in paths and _owned_replicas_at_creation(coverage, [deployer]) else []
        dropped = [path for path in paths if path not in given_back]
        theirs = [entry for entry in coverage.metadata.managed_fields or () if entry.manager == manager]
        unshared = {path for entry in theirs for path in sets.leaves(entry.fields) if not deployer.reaches(path)}
        holder = ["--manager", manager] if manager else ["--unowned"]
        summary = f'by "{manager}"' if manager else "by nobody, since a scale to zero"
        for some, new_owner in ((dropped, []), (given_back, ["--to", deployer.manager])):
            if some:
                spared = unshared - set(some)
                fields = render_all(_covering(some, spared)) if spared or new_owner else []
                flags = [*holder, *(word for path in fields for word in ("--field", path)), *new_owner, "--apply"]
                command = self._session.command("release", *as_arguments(coverage.resource, coverage.obj), *flags)
                yield ScanProblem("held", rule.name, manager, render_all(some), summary, command)


def _deployer(coverage: Coverage, rule: ProtectRule) -> Entry | None:
    """The entry of the protected manager that deploys the object. Setting a finalizer or a status is not deploying.

    An entry with only labels or annotations, as on a Namespace, counts if it is an apply or a preset's tool made it.
    """
    for entry in sorted(coverage.entries.get(rule, ()), key=lambda entry: entry.operation):
        has_marks = any(sets.subtree(entry.fields, path) is not None for path in (LABELS, ANNOTATIONS))
        is_deployer = entry.fields.keys() - NOT_CONTENT or (has_marks and (rule.preset or entry.operation == "Apply"))
        if is_deployer and not entry.subresource:
            return entry
    return None


def _is_deployable(path: Path) -> bool:
    if path[0] != "f:metadata":
        return path[0] != "f:status"
    return len(path) == 3 and path[:2] in (LABELS, ANNOTATIONS) and path[2][2:] not in _BOOKKEEPING


def _lost_its_replicas(coverage: Coverage, protected: list[Entry]) -> bool:
    """Through `/scale`, zero takes replicas from their owner, and the way back gives them to nobody."""
    entries = coverage.metadata.managed_fields or ()
    return _owned_replicas_at_creation(coverage, protected) and not any(each.reaches(REPLICAS) for each in entries)


def _owned_replicas_at_creation(coverage: Coverage, entries: list[Entry]) -> bool:
    """A client-side create of a workload always owns replicas: by its manifest, or as a default."""
    return (
        coverage.resource.name in SCALABLE
        and all(each.operation == "Update" for each in entries)
        and any(each.reaches(("f:spec", "f:selector")) for each in entries)
    )


def _covering(paths: list[Path], spared: set[Path]) -> Iterator[Path]:
    """The paths themselves or, if they are many, their outermost parents that hold nothing spared."""
    mixed = {path[:depth] for path in spared for depth in range(len(path))}
    for path in paths:
        depths = range(1, len(path)) if len(paths) > MAX_NAMED_FIELDS else ()
        yield next((path[:depth] for depth in depths if path[:depth] not in mixed), path)
