"""Runs what a command tells its user to run."""

import re
import shlex


def commands_in(text):
    return [shlex.split(line)[1:] for line in re.findall(r"^ *(fieldguard .*)", text.replace("\\\n", ""), re.MULTILINE)]


def run_printed(lab, text):
    commands = commands_in(text)
    assert commands, text
    for words in commands:
        done = lab.cli(*words)
        assert done.returncode == 0, (words, done.stdout, done.stderr)
