"""What Argo CD would undo though ownership does not show it. The API server must guess, so this fails open."""

from collections.abc import Collection, Sequence
from functools import partial

from webhook.admission.cel import all_of, any_of, any_of_many, exists, if_short, literal, negate
from webhook.admission.check import Check, Watched, Write
from webhook.admission.findings import Action, Finding, Take
from webhook.admission.questions import Asking
from webhook.admission.target import Target, read_target
from webhook.admission.terms import FIELD_MANAGER, NEW_ENTRIES, OLD_ENTRIES, text_of
from webhook.admission.verdict import Settings
from webhook.fields.compare import changed_paths
from webhook.fields.paths import REPLICAS, Path
from webhook.fields.values import ABSENT
from webhook.policy.protect import ProtectRule
from webhook.protect.additions import added_leaves, adds_to_entry
from webhook.protect.deployed import HAS_CONTENT, IS_CONTENT
from webhook.protect.judging import Tools, judged
from webhook.protect.objection import Objection
from webhook.protect.ownership import Ownership
from webhook.protect.protected import is_managed_by
from webhook.protect.requester import is_manager, is_outsider_in_scope
from webhook.protect.scale import scale_subresource
from webhook.tools.argocd.declared import ANNOTATION, REPLACING_MANAGER, Declared, Sync, sync_of
from webhook.tools.services import outlasts_removal

_REPLACED = "Argo CD replaces the whole object at its next sync. Put it in Git"
_ZERO = r'":(0|false|""|\[\])[,}]'

# CEL cannot parse the manifest, but it can search its text.
_CHANGES_NAMED_KEY = exists(
    "['labels','annotations']",
    "name",
    exists(
        "dyn(oldObject.metadata[?name].orValue({}))",
        "key",
        all_of(
            "object.metadata[?name][?key] != oldObject.metadata[?name][?key]",
            """manifest.orValue('').contains('"' + key + '":')""",
        ),
    ),
)
# The server leaves out a declared zero, so it is nobody's. In a custom resource, an added list item is undone too.
_SETS_MORE = adds_to_entry(
    f"(manifest.hasValue() ? {IS_CONTENT} : part != 'f:status')",
    any_of(
        "!manifest.hasValue()", f"manifest.value().matches({literal(_ZERO)})", "request.resource.group.contains('.')"
    ),
)


def checks(tools: Tools) -> tuple[Check[ProtectRule], ...]:
    return (
        Check("argocd-declared", "UPDATE", _rules, partial(_run, tools), _condition, watches=_watches, may_revert=True),
    )


def _rules(settings: Settings) -> list[ProtectRule]:
    return settings.policy.guarding("changes", "argocd")


def _watches(rule: ProtectRule) -> Watched:
    return [*scale_subresource(rule), (rule.resources, "")]


def _run(tools: Tools, write: Write, rules: Collection[ProtectRule]) -> Asking[list[Finding]]:
    review = write.review
    if review.subresource != "scale":  # A Scale shows only the owners of replicas.
        managers = [entry.manager for entry in review.old_entries.values()]
        rules = [rule for rule in rules if rule.managers.any_of(managers)]
    if not rules or review.subresource not in ("", "scale"):
        return []
    ownership = Ownership(review)
    reaching = [
        rule
        for rule in rules
        if rule.reaches(review.resource, review.namespace) and not is_manager(rule, review, ownership)
    ]
    if not reaching:
        return []
    target = yield from read_target(review)
    objections = []
    for rule in reaching:
        sync, entry = sync_of(target.stored, rule) or (None, None)
        if entry is None or sync is Sync.SERVER_SIDE:
            continue
        # The theft check speaks for the fields that Argo CD owns.
        owned = [each for each in review.old_entries.values() if each.manager in rule.managers]
        changed = [path for path in _changed(write) if not any(each.reaches(path) for each in owned)]
        if sync is Sync.CLIENT_SIDE:
            declared = Declared(target)
            takes = [Take(entry, path, path) for path in changed if declared.would_undo(target.replicas or path)]
            objections += [Objection.of(rule, takes, write.settings)] if takes else []
        elif not review.subresource:
            takes = [Take(entry, path, path) for path in _lost_in_a_replace(rule, target, ownership, changed)]
            objections += [Objection.of(rule, takes, write.settings).passing(Action.WARN, _REPLACED)] if takes else []
    return (yield from judged(write, ownership, objections, tools))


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


def _changed(write: Write) -> list[Path]:
    old, new = write.review.objects
    if write.review.subresource == "scale":
        return [REPLICAS] if old.get("spec") != new.get("spec") else []
    entries = (*write.review.old_entries.values(), *write.review.new_entries.values())
    return [path for path in changed_paths(old, new, entries) if path[0] != "f:status"]


def _condition(rules: Sequence[ProtectRule]) -> str:
    """`manifest` is optional: a client-side sync leaves one, and a replace does not."""
    is_updated = exists(
        OLD_ENTRIES, "entry", all_of(is_managed_by(rules), f"{text_of('entry', 'operation')} == 'Update'")
    )
    is_replaced = exists(OLD_ENTRIES, "entry", f"{text_of('entry', 'manager')} == {literal(REPLACING_MANAGER)}")
    may_be_undone = all_of(
        any_of("manifest.hasValue()", is_replaced), any_of(_CHANGES_NAMED_KEY, _may_change_held(rules), _SETS_MORE)
    )
    annotation = f"oldObject.metadata.?annotations[?{literal(ANNOTATION)}]"
    on_object = all_of(is_updated, exists(f"[{annotation}]", "manifest", may_be_undone))
    # A Scale shows no annotations.
    on_scale = "request.subResource == 'scale' && oldObject.?spec != object.?spec"
    return all_of(
        f"(has(request.subResource) ? {on_scale} : {on_object})",
        if_short(any_of_many(map(is_outsider_in_scope, rules))),
    )


def _may_change_held(rules: Sequence[ProtectRule]) -> str:
    """After a hot-fix, a declared field is another manager's."""
    held_by_another = all_of(
        negate(is_managed_by(rules)),
        HAS_CONTENT,
        any_of(
            f"{FIELD_MANAGER} == ''", f"{FIELD_MANAGER} == {text_of('entry', 'manager')}", f"!(entry in {NEW_ENTRIES})"
        ),
    )
    changes_content = exists(
        "oldObject", "part", "!(part in ['metadata','status']) && oldObject[?part] != object[?part]"
    )
    return all_of(exists(OLD_ENTRIES, "entry", held_by_another), changes_content)
