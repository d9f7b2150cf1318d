"""Someone who does just what fieldguard's output says, and then checks that no value is gone."""

import re
import shutil
import subprocess
from contextlib import chdir

import yaml

from tests.support import flux
from tests.support.lab import ROOT
from webhook.sandbox import binaries

CASES = {}
"""By name: a function of a lab and a reader."""

_PROGRAMS = ("fieldguard", "kubectl", "helm", "flux")
# A real shell reads each command. These functions take the place of the programs, and print the words that they get.
_SHELL_FUNCTIONS = "".join(f"""{name}() {{ printf '%s\\0' {name} "$@"; printf '\\1'; }}\n""" for name in _PROGRAMS)
_WATCHED = (
    "/api/v1/{}/configmaps",
    "/api/v1/{}/secrets",
    "/apis/apps/v1/{}/deployments",
    "/apis/example.com/v1/{}/widgets",
)


def case(*variants):
    """Registers a case, once for each variant if it has any."""

    def register(function):
        for variant in [(each,) for each in variants] or [()]:
            name = "-".join([function.__name__, *map(str, variant)])
            CASES[name] = lambda lab, reader, variant=variant: function(lab, reader, *variant)
        return function

    return register


class Reader:
    def __init__(self, lab, folder):
        self.folder = folder
        self.followed = []
        """The lines that were run or pasted, as they were printed."""
        self.helm_major = 4
        self.may_remove = []
        """The ends of the paths whose removal the advice has promised."""
        self._lab = lab
        self._values = set()

    def output_of(self, *arguments, env=None, **options):
        """Both streams of a command, with no line wrapped."""
        done = self._lab.cli(*arguments, env={"COLUMNS": ""} | (env or {}), **options)
        return done.stdout + done.stderr

    def heed(self, text, pattern):
        """For advice in prose. Returns the groups of the pattern, from which the case takes what to do."""
        found = re.search(pattern, text)
        assert found, (pattern, text)
        self._follow(_line_at(text, found))
        return found.groups()

    def paste(self, text):
        """Returns what a policy would read. A comment is not followed, so a case must uncomment an example."""
        self._follow("\n".join(line for line in text.splitlines() if not line.lstrip().startswith("#")))
        return yaml.safe_load(text) if "\n---\n" not in text else list(yaml.safe_load_all(text))

    def words(self, text, start, fill=None):
        """Each command that starts so, as a shell reads it. It ends with its line, or at a backtick if it began at one.

        `fill` has the values for placeholders, such as a file's name.
        """
        text, commands = text.replace("\\\n", ""), []
        for found in re.finditer(rf"(?<=`){re.escape(start)}[^`\n]*|(?<!`){re.escape(start)}.*", text):
            self._follow(_line_at(text, found))
            line = found[0]
            for placeholder, value in (fill or {}).items():
                line = line.replace(placeholder, str(value))
            shell = [shutil.which("bash"), "--norc", "-c", _SHELL_FUNCTIONS + line]
            read = subprocess.run(shell, capture_output=True, text=True, env={"PATH": ""}, cwd=self.folder)
            assert (read.returncode, read.stderr, read.stdout[-1:]) == (0, "", "\1"), (line, read.stdout, read.stderr)
            commands += [each.split("\0")[:-1] for each in read.stdout.split("\1")[:-1]]
        assert commands, (start, text)
        return commands

    def run(self, text, start, *more, fill=None, env=None):
        """Each command must succeed. `more` has what the advice leaves to its reader. Returns the last one's output."""
        for program, *words in self.words(text, start, fill):
            done = getattr(self, f"_{program}")([*words, *map(str, more)], env or {})
            assert done.returncode == 0, (program, words, done.stdout, done.stderr)
        return done.stdout

    def assert_nothing_is_gone(self):
        assert self.followed, "the case followed no advice"
        gone = self._values - self._stored_values()
        assert sorted(path for path in gone if not path.endswith(tuple(self.may_remove))) == []

    def _follow(self, passage):
        self.followed.append(passage)
        self._values |= self._stored_values()

    def _stored_values(self):
        values = set()
        for collection in _WATCHED:
            for obj in self._lab.listed(collection):
                metadata = obj.pop("metadata")
                if not metadata["name"].startswith(("sh.helm.release.", "kube-root-ca")):
                    obj |= {"status": {}} | {key: metadata.get(key, {}) for key in ("labels", "annotations")}
                    values.update(_paths(obj, f"{collection.rpartition('/')[2]}/{metadata['name']}"))
        return {path for path in values if "fieldguard.io/override-" not in path}

    def _fieldguard(self, words, env):
        return self._lab.cli(*words, env={"COLUMNS": ""} | env)

    def _kubectl(self, words, env):
        with chdir(ROOT):
            return self._lab.plane.kubectl(*words, check=False, env=env)

    def _helm(self, words, env):
        homes = {f"HELM_{kind}_HOME": str(self.folder / "helm") for kind in ("CACHE", "CONFIG", "DATA")}
        command, environment = [binaries.helm(self.helm_major), *words], self._lab.plane.environment | homes | env
        return subprocess.run(command, capture_output=True, text=True, env=environment, timeout=120)

    def _flux(self, words, _env):
        """The one write that `flux suspend` or `flux resume` makes."""
        verb, kind, name, flag, namespace = words
        assert verb in ("suspend", "resume") and flag == "-n"
        manifest = {"kustomization": flux.kustomization, "helmrelease": flux.helm_release}[kind](name)
        reply = self._lab.thing(manifest, namespace).patch({"spec": {"suspend": verb == "suspend"}}, manager="flux")
        return subprocess.CompletedProcess(words, int(reply.code != 200), "", reply.message)


def _line_at(text, found):
    return text[: found.start()].rpartition("\n")[2] + found[0] + text[found.end() :].partition("\n")[0]


def _paths(node, prefix):
    if isinstance(node, list):
        node = {each.get("name", index) if isinstance(each, dict) else each: each for index, each in enumerate(node)}
    if not isinstance(node, dict):
        return [prefix]
    return [path for key, child in node.items() for path in _paths(child, f"{prefix}.{key}")]
