"""`report --fights`: who fights over which field, and a rule that would end it."""

from webhook.cli import terminal
from webhook.cli.manager_names import is_service_account
from webhook.cli.report.rule_text import SuggestedRule, covering, is_literal, rule_name
from webhook.cli.report.views import object_name
from webhook.state.fights import Fight
from webhook.state.findings import MAX_EXAMPLES, Example, count_since
from webhook.state.objects import timestamp


def as_json(fight: Fight, start: float) -> dict[str, object]:
    return {
        "resource": fight.resource,
        "field": fight.field,
        "managers": list(fight.sides),
        "users": list(dict.fromkeys(user for manager in fight.sides for user in fight.users_of(manager))),
        "count": sum(count_since(row, start) for row in fight.rows),
        "first": timestamp(min(row.first for row in fight.rows)),
        "last": timestamp(max(row.last for row in fight.rows)),
        "examples": [{"namespace": each.namespace, "name": each.name} for each in _examples(fight)],
    }


def print_fight(fight: Fight, start: float, cluster: str) -> None:
    terminal.say()
    terminal.say_wrapped(cluster and f"{cluster}: ", (f"{fight.resource} {fight.field}", "bold"))
    last = timestamp(max(row.last for row in fight.rows))
    terminal.say_wrapped(", ".join(map(object_name, _examples(fight))), (f" (last {last})", "dim"), indent=2)
    for manager, rows in fight.sides.items():
        count = sum(count_since(row, start) for row in rows)
        terminal.say_wrapped(f'{count}x by "{manager}", as {", ".join(fight.users_of(manager))}', indent=2)
    terminal.say_wrapped("Take the field out of one side's configuration. Or add this under `protect:`", indent=2)
    for line in ending_rule(fight).lines():
        terminal.say((line, "cyan"))


def ending_rule(fight: Fight) -> SuggestedRule:
    """It favours the operator that made the object, or else whoever had the field first."""
    makers = {name for row in fight.rows for name in row.makers}
    first_loser = min(fight.rows, key=lambda row: row.first).owner
    winner = max(fight.sides, key=lambda manager: (manager in makers, manager == first_loser))
    namespaces = sorted({row.namespace for row in fight.rows})
    # A person can borrow the winner's name. With no service account to go by, the rule trusts the name.
    accounts = [user for user in fight.users_of(winner) if is_service_account(user) and is_literal(user)]
    keys = {
        "name": rule_name(winner, "keeps", fight.field[-30:]),
        "mode": "enforce",
        "managers": [winner],
        **({"writers": {"users": accounts}} if accounts else {}),
        # A denial would also stop the rest of each of the other side's writes.
        "action": "revert",
        **({"namespaces": namespaces} if all(namespaces) else {}),
        "resources": [fight.resource],
        "fields": [covering(fight.field).text],
    }
    rule = SuggestedRule(keys, "To let another side win, put in its manager and its account.")
    if not is_literal(winner) or covering(fight.field).text != fight.field:
        rule.doubt = "A policy cannot spell this manager or field exactly, so the rule would revert other writes too."
    elif len(accounts) > len(namespaces):
        rule.doubt = "Several accounts used this manager's name. Keep only those that really are the program's."
    return rule


def _examples(fight: Fight) -> list[Example]:
    latest_first = sorted(fight.rows, key=lambda row: -row.last)
    return list(dict.fromkeys(each for row in latest_first for each in row.objects))[:MAX_EXAMPLES]
