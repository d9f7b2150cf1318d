"""A rule's `message` is prose."""

import pytest

from tests.support.lab import assert_denied, assert_warned, policy_text, rule
from tests.support.objects import config_map
from webhook.policy.load import load_policy
from webhook.policy.problems import PolicyError

PROSE = "Ask\u00a0ops\u202f! \U0001f469\u200d\U0001f4bb \u0645\u06cc\u200c\u0634\u0648\u062f"


def test_no_break_spaces_and_joiners_reach_the_user_as_written(lab):
    for mode, expect in (("enforce", assert_denied), ("warn", assert_warned)):
        lab.policy(rule(message=f"{PROSE}\n"), mode=mode)
        reply = lab.applied(config_map(), lab.new_namespace()).patch({"data": {"a": "x"}})
        # http.client reads a header as Latin-1.
        expect(reply, PROSE if mode == "enforce" else PROSE.encode().decode("latin-1"))


@pytest.mark.parametrize("character", "\n\t\x1b\x85\u2028\u202e")
def test_what_breaks_a_line_or_steers_a_terminal_is_refused(character):
    with pytest.raises(PolicyError, match="control character"):
        load_policy(policy_text(rule(message=f"a{character}b")))
