"""Advice is run: every command and piece of policy that fieldguard prints is followed as printed, by one of `cases/`.

If `test_every_piece_of_advice_is_followed` names a message of yours, add a case that provokes it, follows it with the
`Reader`, lets the tool make its next write, and checks what the message promised.
"""

import importlib
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.advice.reader import CASES, Reader
from tests.advice.sources import advice_in, advice_in_package
from tests.support.lab import Lab

for module in sorted(Path(__file__).with_name("cases").glob("*.py")):
    importlib.import_module(f"tests.advice.cases.{module.stem}")

NO_ADVICE = {
    "fieldguard test": "the title of a schema",
    "{}$ kubectl {}": "it repeats the command of the user's own test",
    "protect: [": "the start of a policy that `override --clear` goes by, and never prints",
    "this dry run passes for the sake of `flux diff`; Flux itself may make the change": "it names what the user ran",
}
"""Strings that only look like advice."""


class Runner:
    """Runs each case once, whichever test asks first. So the last test needs no other to have run."""

    def __init__(self, site, folders):
        self.followed = {}
        self._site = site
        self._folders = folders

    def run(self, name):
        with contextmanager(Lab.checked)(self._site) as lab:
            reader = Reader(lab, self._folders.mktemp("advice"))
            self.followed[name] = reader.followed
            CASES[name](lab, reader)
            reader.assert_nothing_is_gone()


@pytest.fixture(scope="module")
def runner(live_site, tmp_path_factory):
    return Runner(live_site, tmp_path_factory)


@pytest.mark.parametrize("name", CASES)
def test_advice_works_and_loses_nothing(runner, name):
    runner.run(name)


def test_every_piece_of_advice_is_followed(runner):
    for name in CASES:
        if name not in runner.followed:
            runner.run(name)
    passages = {passage for followed in runner.followed.values() for passage in followed}
    advice = [each for each in advice_in_package() if each.text not in NO_ADVICE]
    unfollowed = [f"{each.place}: {each.text}" for each in advice if not any(map(each.is_in, passages))]
    assert not unfollowed, "no case follows this advice:\n" + "\n".join(unfollowed)


def test_each_exception_is_still_in_the_source():
    assert NO_ADVICE.keys() - {each.text for each in advice_in_package()} == set()


@pytest.mark.parametrize(
    ("source", "printed"),
    [
        ('say(f"to mend it: kubectl label {name} a=b")', "to mend it: kubectl label cm/x a=b"),
        ('X = "first run " "`helm rollback {}`".format(name)', "first run `helm rollback web`"),
        ('session.command("backfill", name, "--adopt")', "fieldguard backfill cm/x --adopt"),
        ('warn(f"write exceptFields: [{path}] in the rule")', "write exceptFields: [.spec] in the rule"),
        ('lines = ["    # action: revert"]', "    action: revert"),
        ('error("to go on, add --force")', "to go on, add --force"),
    ],
)
def test_new_advice_is_found_and_only_its_own_output_matches_it(source, printed):
    [advice] = advice_in(source, "new.py")
    assert advice.is_in(printed) and not advice.is_in("fieldguard backfill cm/x --apply")
