"""Inheritance at admission: a new child gets its keys, and an update that drops one gets it back."""

from collections.abc import Collection, Iterator, Sequence

from webhook.admission.cel import (
    FALSE,
    TRUE,
    all_of,
    any_of,
    any_of_many,
    bind,
    exists,
    literal,
    literals,
    matches,
    negate,
)
from webhook.admission.check import Check, Write
from webhook.admission.findings import Action, AddMetadata, Finding
from webhook.admission.messages import listed, plain
from webhook.admission.questions import Asking
from webhook.admission.terms import (
    OLD_ENTRIES,
    in_request,
    reaches,
)
from webhook.admission.verdict import Job, Settings
from webhook.fields.paths import render
from webhook.inherit import parents
from webhook.inherit.copying import Inheritance, inheritances
from webhook.inherit.maps import MAPS, MetadataMap
from webhook.inherit.parents import MIRROR_POD, OPT_OUT, may_inherit
from webhook.policy.exemptions import NEVER_CHILDREN
from webhook.policy.globs import Globs
from webhook.policy.rules import InheritRule


def _run(write: Write, rules: Collection[InheritRule]) -> Asking[list[Finding]]:
    review, settings = write.review, write.settings
    if review.subresource or not may_inherit(review.resource, review.request_namespace, review.new, settings):
        return []
    creating = review.operation == "CREATE"
    if not creating and (review.is_stale or review.old.deletion_timestamp):
        return []
    reaching = [rule for rule in settings.policy.inheriting(review.resource, review.namespace) if rule in rules]
    findings: list[Finding] = []
    for target in MAPS:
        present = (write.metadata[target.name] or {}).keys()
        dropped = None if creating else target.of(review.old).keys() - present - target.owned_keys(review.old)
        if creating or dropped:
            for each in (yield from inheritances(reaching, target, review.new, review.namespace, present, dropped)):
                findings += _findings(each, target, creating)
    return findings


def _findings(inheritance: Inheritance, target: MetadataMap, creating: bool) -> Iterator[Finding]:
    rule = inheritance.rule
    blocks = rule.required and creating
    for owner, failed in inheritance.failures.items():
        problem = f'rule "{rule.name}" needs the {target.name} of {plain(owner, 100)}: {plain(failed.reason, 400)}'
        yield Finding(
            rule.name,
            rule.mode,
            Action.DENY if blocks else Action.UNREADABLE,
            owner,
            [render(target.path)],
            notes=[failed.reason],
            message=problem,
            forecast=problem,
            is_inheritance=True,
            forbidden=failed.forbidden,
        )
    if blocks and inheritance.failures:
        return
    for ancestor, values in inheritance.by_ancestor.items():
        what = f'the {target.noun} {listed(list(values), 80)} from {plain(ancestor, 60)} (rule "{rule.name}")'
        yield Finding(
            rule.name,
            rule.mode,
            Action.INHERIT if creating else Action.RESTORE,
            ancestor,
            [render(target.path_of(key)) for key in values],
            AddMetadata(target.name, values),
            message="" if creating else f'put back {what}; to drop it, annotate {OPT_OUT}="false"',
            forecast=f"enforcing would {'copy' if creating else 'put back'} {what}",
            is_inheritance=True,
        )


def _lacks_a_key(rules: Sequence[InheritRule]) -> str:
    def lacks(rule: InheritRule, target: MetadataMap) -> str:
        keys, values = rule.keys[target.name], f"object.metadata.{target.name}"
        named = sorted(key for key in keys.wanted.exact if key in keys)
        if keys.wanted.wildcards or not named:
            return TRUE if keys.wanted.wildcards else FALSE
        return any_of(f"!has({values})", exists(literals(named), "k", f"!(k in {values})"))

    return _as_child(any_of_many(all_of(reaches(rule), lacks(rule, target)) for rule in rules for target in MAPS))


def _drops_a_key(rules: Sequence[InheritRule]) -> str:
    return any_of(*(_drops_from(target, rules) for target in MAPS))


def _drops_from(target: MetadataMap, rules: Sequence[InheritRule]) -> str:
    def passes_on(rule: InheritRule) -> str:
        keys = rule.keys[target.name]
        through_glob = all_of(matches("k", keys.wanted), "!marker") if keys.wanted.wildcards else FALSE
        named = matches("k", Globs(keys.wanted.exact))
        return all_of(reaches(rule), any_of(named, through_glob), negate(matches("k", keys.excepted)))

    wanted = bind(any_of_many(map(passes_on, rules)), marker=matches("k", rules[0].keys[target.name].markers))
    before, after = (f"{side}.metadata.?{target.name}" for side in ("oldObject", "object"))
    is_owned = exists(OLD_ENTRIES, "e", f"e.?fieldsV1[?'f:metadata'][?'f:{target.name}'][?('f:' + k)].hasValue()")
    dropped = exists(f"{before}.orValue({{}})", "k", all_of(f"!(k in {after}.orValue({{}}))", wanted, negate(is_owned)))
    return _as_child(dropped, f"{before} != {after}")


def _as_child(body: str, quick_test: str = TRUE) -> str:
    annotations = "object.metadata.annotations"
    is_left_alone = any_of(
        f"{annotations}[?{literal(OPT_OUT)}].orValue('').lowerAscii() == 'false'",
        f"{literal(MIRROR_POD)} in {annotations}",
    )
    return all_of(
        parents.CONDITION,
        quick_test,
        negate(all_of(f"has({annotations})", is_left_alone)),
        "!has(request.subResource)",
        in_request(all_of(negate(matches("resource", Globs(NEVER_CHILDREN))), body)),
    )


def _rules(settings: Settings) -> Sequence[InheritRule]:
    return settings.policy.inherit


def _creation_job(_settings: Settings, rule: InheritRule) -> Job:
    return Job.REQUIRE if rule.required and rule.mode == "enforce" else Job.INHERIT


ON_CREATE = Check("CREATE", _rules, _run, _lacks_a_key, _creation_job, is_protection=False)
ON_UPDATE = Check("UPDATE", _rules, _run, _drops_a_key, lambda _settings, _rule: Job.INHERIT, is_protection=False)
