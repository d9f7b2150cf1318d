"""`report --fights`: who fights over which field, and a rule that would end it."""

from collections import Counter
from itertools import takewhile

from webhook.admission.manager_names import is_service_account
from webhook.admission.messages import listed
from webhook.cli import terminal
from webhook.cli.report.edit_kinds import path_of
from webhook.cli.report.rule_text import SuggestedRule, covering, is_literal, outermost, rule_name
from webhook.cli.report.views import object_name
from webhook.fields.paths import render
from webhook.observe.strips import NAMED_AFTER_ACCOUNT
from webhook.policy.people import is_program_user
from webhook.state.fights import Fight
from webhook.state.findings import MAX_EXAMPLES, Example, Row, count_since
from webhook.state.findings_buffer import MAX_FIELDS_PER_FINDING
from webhook.state.objects import timestamp


def as_json(fight: Fight, start: float) -> dict[str, object]:
    return {
        "resource": fight.resource,
        "field": _common_field(fight),
        "fields": fight.fields,
        "managers": list(fight.sides),
        "users": list(dict.fromkeys(user for manager in fight.sides for user in fight.users_of(manager))),
        "count": sum(_writes(rows, start) for rows in fight.sides.values()),
        "first": timestamp(min(row.first for row in fight.rows)),
        "last": timestamp(max(row.last for row in fight.rows)),
        "examples": [{"namespace": each.namespace, "name": each.name} for each in _examples(fight)],
    }


def print_fight(fight: Fight, start: float, cluster: str) -> None:
    terminal.say()
    terminal.say_wrapped(cluster and f"{cluster}: ", (f"{fight.resource} {_common_field(fight)}", "bold"))
    if len(fight.fields) > 1:
        terminal.say_wrapped(listed(fight.fields, 200), indent=2)
    last = timestamp(max(row.last for row in fight.rows))
    terminal.say_wrapped(", ".join(map(object_name, _examples(fight))), (f" (last {last})", "dim"), indent=2)
    for manager, rows in fight.sides.items():
        seen = f'{_writes(rows, start)}x by "{manager}", as {", ".join(fight.users_of(manager))}'
        terminal.say_wrapped(seen if rows else f'"{manager}" adds it again after each removal', indent=2)
    terminal.say_wrapped("Take the field out of one side's configuration. Or add this under `protect:`", indent=2)
    for line in ending_rule(fight).lines():
        terminal.say((line, "cyan"))


def ending_rule(fight: Fight) -> SuggestedRule:
    """It favours the operator that made the object, or else whoever had the field first."""
    makers = {name for row in fight.rows for name in row.makers}
    first_loser = min(fight.rows, key=lambda row: row.first).owner

    def is_program(manager: str) -> tuple[bool, bool]:
        """A name that only people used may be a console's, and one with no rows has no known account."""
        return any(map(is_program_user, fight.users_of(manager))), bool(fight.sides[manager])

    winner = max(fight.sides, key=lambda name: (is_program(name), name in makers, name == first_loser))
    # A finding names only so many fields, and the rule must hold for the others too.
    fields = fight.fields if len(fight.fields) < MAX_FIELDS_PER_FINDING else [_common_field(fight)]
    has_removed = any("additions" in row.guards for row in fight.sides[winner])
    namespaces = sorted({row.namespace for row in fight.rows})
    # A person can borrow the winner's name. With no service account to go by, the rule trusts the name.
    accounts = [user for user in fight.users_of(winner) if is_service_account(user) and is_literal(user)]
    keys = {
        "name": rule_name(winner, "keeps", _common_field(fight)[-30:]),
        "mode": "enforce",
        "managers": [winner],
        **({"writers": {"users": accounts}} if accounts else {}),
        # A denial would also stop the rest of each of the other side's writes.
        "action": "revert",
        **({"namespaces": namespaces} if all(namespaces) else {}),
        "resources": [fight.resource],
        **({"guards": ["changes", "additions"]} if has_removed else {}),
        "fields": outermost(set(map(covering, fields))),
    }
    rule = SuggestedRule(keys, "To let another side win, put in its manager and its account.")
    if not is_literal(winner) or any(covering(field).text != field for field in fields):
        rule.doubt = "A policy cannot spell this manager or field exactly, so the rule would revert other writes too."
    elif fields != fight.fields and len(covering(fields[0]).steps) < len(covering(fight.fields[0]).steps) - 1:
        rule.doubt = "It covers more than the fields that were fought over, which are too many to list."
    elif any(row.detail == NAMED_AFTER_ACCOUNT for row in fight.sides[winner]):
        rule.doubt = "The removals give no manager name. Put in the one under which that account writes the object."
    elif len(accounts) > len(namespaces):
        rule.doubt = "Several accounts used this manager's name. Keep only those that really are the program's."
    return rule


def _common_field(fight: Fight) -> str:
    """The field, or the innermost one that holds them all."""
    if len(fight.fields) == 1:
        return fight.fields[0]
    columns = zip(*(path_of(covering(field).text) or () for field in fight.fields), strict=False)
    return render(tuple(steps[0] for steps in takewhile(lambda steps: len(set(steps)) == 1, columns)))


def _writes(rows: list[Row], start: float) -> int:
    """One write of sixty keys counts once."""
    by_field: Counter[str] = Counter()
    for row in rows:
        by_field[row.field] += count_since(row, start)
    return max(by_field.values(), default=0)


def _examples(fight: Fight) -> list[Example]:
    latest_first = sorted(fight.rows, key=lambda row: -row.last)
    return list(dict.fromkeys(each for row in latest_first for each in row.objects))[:MAX_EXAMPLES]
