"""What Argo CD would undo though ownership does not show it. The API server must guess, so this fails open."""

from webhook.admission.cel import all_of, any_of, exists, literal
from webhook.admission.check import Signal
from webhook.admission.findings import Action
from webhook.admission.lookups import Lookups
from webhook.admission.ownership import Ownership
from webhook.admission.review import Review
from webhook.admission.target import Target, read_target
from webhook.admission.terms import is_updater, text_of
from webhook.fields.compare import changed_paths
from webhook.fields.paths import REPLICAS, Path
from webhook.fields.values import ABSENT
from webhook.policy.protect import ProtectRule
from webhook.protect.check import OutsidersWrite, ProtectCheck, guarding
from webhook.protect.checks.additions import added_leaves
from webhook.protect.conditions.signals import ADDS_CONTENT, adds_metadata
from webhook.protect.deployed import HAS_CONTENT
from webhook.protect.violation import Violation
from webhook.tools.argocd.declared import ANNOTATION, REPLACING_MANAGER, Declared, Sync, sync_of
from webhook.tools.services import outlasts_removal

_REPLACED = "Argo CD replaces the whole object at its next sync. Put it in Git"
_ZERO = r'":(0|false|""|\[\])[,}]'

_MANIFEST = f"oldObject.metadata.?annotations[?{literal(ANNOTATION)}]"
"""An optional: a client-side sync leaves one, and a replace does not."""
_IS_REPLACED = all_of(
    f"!{_MANIFEST}.hasValue()", exists("guarded", "entry", f"entry.manager == {literal(REPLACING_MANAGER)}")
)
# CEL cannot parse the manifest, but it can search its text.
_CHANGES_NAMED_KEY = exists(
    "['labels','annotations']",
    "name",
    exists(
        "dyn(oldObject.metadata[?name].orValue({}))",
        "key",
        all_of(
            "object.metadata[?name][?key] != oldObject.metadata[?name][?key]",
            f"""{_MANIFEST}.orValue('').contains('"' + key + '":')""",
        ),
    ),
)
# The server leaves out a declared zero, so it is nobody's. In a custom resource, an added list item is undone too.
_MAY_DECLARE_MORE = any_of(f"{_MANIFEST}.orValue('').matches({literal(_ZERO)})", "request.resource.group.contains('.')")
# After a hot-fix, a declared field is another manager's.
_MAY_CHANGE_HELD = all_of(
    exists(
        "old",
        "entry",
        all_of(
            HAS_CONTENT,
            any_of("option == ''", f"option == {text_of('entry', 'manager')}", "!(entry in new)"),
            "!(entry in guarded)",
        ),
    ),
    exists("oldObject", "part", "!(part in ['metadata','status']) && oldObject[?part] != object[?part]"),
)
_IS_CLIENT_SIDE = all_of(is_updater("entry"), "subresource == ''")
_SIGNALS = (
    Signal(
        all_of(any_of(f"{_MANIFEST}.hasValue()", _IS_REPLACED), any_of(_CHANGES_NAMED_KEY, _MAY_CHANGE_HELD)),
        _IS_CLIENT_SIDE,
    ),
    ADDS_CONTENT._replace(also=all_of(_IS_CLIENT_SIDE, any_of(f"!{_MANIFEST}.hasValue()", _MAY_DECLARE_MORE))),
    adds_metadata(_IS_REPLACED),
    Signal(
        "subresource == 'scale' && oldObject.?spec != object.?spec", needs_entry=False
    ),  # A Scale shows no manifest.
)


def _drift(write: OutsidersWrite) -> Lookups[list[Violation]]:
    review, managers = write.review, [entry.manager for entry in write.review.old_entries.values()]
    # A Scale shows only the owners of replicas.
    rules = [rule for rule in write.rules() if review.subresource or rule.managers.any_of(managers)]
    if not rules:
        return []
    target = yield from read_target(review)
    violations = []
    for rule in rules:
        sync, entry = sync_of(target.stored, rule) or (None, None)
        if entry is None or sync is Sync.SERVER_SIDE:
            continue
        # The theft check speaks for the fields that Argo CD owns.
        owned = [each for each in review.old_entries.values() if each.manager in rule.managers]
        changed = [path for path in _changed(review) if not any(each.reaches(path) for each in owned)]
        if sync is Sync.CLIENT_SIDE:
            declared = Declared(target)
            if paths := [path for path in changed if declared.would_undo(target.replicas or path)]:
                violations.append(Violation.at(rule, entry, paths))
        elif not review.subresource and (paths := _lost_in_a_replace(rule, target, write.ownership, changed)):
            violations.append(Violation.at(rule, entry, paths).passing(Action.WARN, _REPLACED))
    return violations


def _lost_in_a_replace(rule: ProtectRule, target: Target, ownership: Ownership, changed: list[Path]) -> list[Path]:
    """What is added, and new values for what another manager holds. A hot-fix that Git then repeats stays theirs."""
    review = target.review
    added = [
        path for path in added_leaves(review, ownership) if path[0] == "f:metadata" or "additions" not in rule.guards
    ]
    held = [
        path
        for path in changed
        if path[0] != "f:metadata"
        and ABSENT not in target.values(path)
        and any(entry.reaches(path) for entry in review.old_entries.values())
    ]
    lost = (path for path in (*added, *held) if not outlasts_removal(review.resource, path))
    return [path for path in lost if not path[-1].startswith("f:fieldguard.io/")]


def _changed(review: Review) -> list[Path]:
    old, new = review.objects
    if review.subresource == "scale":
        return [REPLICAS] if old.get("spec") != new.get("spec") else []
    entries = (*review.old_entries.values(), *review.new_entries.values())
    return [path for path in changed_paths(old, new, entries) if path[0] != "f:status"]


CHECK = ProtectCheck(
    "argocd-drift",
    _drift,
    guarding("changes"),
    subresources=("scale", ""),
    asks_tool=True,
    signals=lambda _rule: _SIGNALS,
    may_revert=True,
)
