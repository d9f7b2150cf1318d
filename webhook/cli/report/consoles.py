"""Manager names that pass for a program's, though only people were seen to write under them."""

from collections.abc import Sequence

from webhook.admission.manager_names import CONTROL_PLANE
from webhook.cli.report.rule_text import is_literal
from webhook.policy.globs import Globs
from webhook.policy.people import People, is_program_user
from webhook.policy.presets import DEPLOY_TOOLS
from webhook.policy.protect import Protect
from webhook.state.findings import MAX_NAME, Row


def used_only_by_people(rows: Sequence[Row], installed: Sequence[Protect], people: People) -> list[str]:
    """A rule about children does not protect a person's tool. So any sign of a program keeps a name out."""
    protected = Globs(name for rule in installed for name in rule.managers or ())
    accounts = Globs(user for rule in installed if rule.writers for user in rule.writers.users)
    programs = {row.manager for row in rows if is_program_user(row.user) or row.user in accounts}
    programs.update(name for row in rows for name in row.makers)
    return sorted(
        name
        for name in {row.manager for row in rows} - programs
        if is_literal(name)
        and len(name) < MAX_NAME
        and not any(name in names for names in (people.names, protected, DEPLOY_TOOLS, CONTROL_PLANE))
    )
