"""The one condition on updates, for all protection that fails open.

It binds `guarded` to the protected entries, and `touched` to those that the write affects. It then works out each
signal once. An innocent write ends there, as none is true. Only after that does it ask whether a rule reaches the
object and counts the requester as an outsider.
"""

from collections.abc import Iterator, Mapping, Sequence

from webhook.admission.cel import FALSE, TRUE, Terms, all_of, any_of, any_of_many, bind, exists, may_match, negate
from webhook.admission.check import Signal
from webhook.admission.terms import agree, is_among
from webhook.policy.presets import Protects
from webhook.policy.protect import ProtectRule, Trusts
from webhook.protect.conditions.entries import CHANGES_SECRET, CHANGES_UNTRACKED, IS_REPEAT
from webhook.protect.conditions.signals import TOUCHED
from webhook.protect.protected import is_managed_by, is_protected
from webhook.protect.requester import is_outsider_in_scope

SignalsByRule = Mapping[ProtectRule, Sequence[Signal]]

_NAMED = Signal(exists("guarded", "entry", "entry.manager == option"), "entry.manager == option")
"""The write uses a protected name. For a tool's own write, this stands in for the signals that would cost time."""
_IS_SAME_ENTRY = agree("other", "mine", "manager", "operation", "subresource", "apiVersion")
_NEWCOMERS = f"new.filter(mine, {negate(exists('old', 'other', _IS_SAME_ENTRY))})"
"""An outsider may put a new entry under a protected name."""


def conditions(signals: SignalsByRule, repairs: str = FALSE) -> Iterator[str]:
    """The best one first. Then shorter ones that call more often, for a policy that is too large for it.

    `repairs` is more CEL that needs `guarded`.
    """
    rules = list(signals)
    tests = dict.fromkeys(each.test for rule in rules for each in signals[rule])
    names = {test: f"signal{number}" for number, test in enumerate(tests)}
    on_entries = {each.test for rule in rules for each in signals[rule] if each.needs_entry and each != TOUCHED}
    values = {name: all_of("foreign" if test in on_entries else TRUE, test) for test, name in names.items()}
    is_raised = any_of(_NAMED.test, *names.values())

    def with_signals(by_rule: str, is_managed: str) -> str:
        return bind(
            any_of(all_of(is_raised, by_rule), repairs),
            newcomers=_NEWCOMERS,
            guarded=f"(old + newcomers).filter(entry, {is_managed})",
            foreign=exists("guarded", "entry", "entry.manager != option"),
            touched=f"guarded.filter(entry, {_is_touched(rules)})",
            **values,
        )

    is_managed = is_managed_by(rules, may_match)
    yield with_signals(any_of_many(_under(rule, signals[rule], names) for rule in rules), is_managed)
    standalone = any_of(*(names[each.test] for rule in rules for each in signals[rule] if not each.needs_entry))
    by_writers = any_of_many((*is_protected(rule), negate(is_among(rule.writers))) for rule in rules)
    yield with_signals(any_of(standalone, exists("guarded", "entry", by_writers)), is_managed)
    yield with_signals(TRUE, is_managed)
    yield with_signals(TRUE, "has(entry.manager)")


def _is_touched(rules: Sequence[ProtectRule]) -> str:
    secret = CHANGES_SECRET if any("secrets" in rule.resources for rule in rules) else FALSE
    repeat = FALSE if all(rule.trusts is Trusts.NAME for rule in rules) else IS_REPEAT
    has_changed = any_of("!(entry in new)", "entry in newcomers", secret, repeat, CHANGES_UNTRACKED)
    return all_of("entry.manager != option", has_changed)


def _under(rule: ProtectRule, signals: Sequence[Signal], names: Mapping[str, str]) -> Terms:
    def any_raised(needs_entry: bool) -> str:
        return any_of(*(all_of(names[each.test], each.also) for each in signals if each.needs_entry == needs_entry))

    on_entry = any_raised(needs_entry=True)
    if on_entry != FALSE:
        on_entry = exists("guarded", "entry", all_of(*is_protected(rule), any_of(_NAMED.also, on_entry)))
    only_replicas = TRUE if rule.protects is Protects.REPLICAS else "subresource == 'scale'"
    return *is_outsider_in_scope(rule, only_replicas), any_of(on_entry, any_raised(needs_entry=False))
