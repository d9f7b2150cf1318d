"""A case's kubectl arguments. None of them may lead kubectl away from the test's own cluster."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from webhook.policy.load import suggest

VERBS = [
    *("annotate", "apply", "autoscale", "certificate", "cordon", "create", "delete", "drain", "expose", "label"),
    *("patch", "replace", "rollout", "run", "scale", "set", "taint", "uncordon"),
]
"""Those that write. The others read, run other programs, or change a kubeconfig."""

_CONNECTING = """
    server kubeconfig kuberc context cluster user username password token certificate-authority client-certificate
    client-key insecure-skip-tls-verify tls-server-name cache-dir profile profile-output
"""
_REFUSED = {
    **dict.fromkeys(_CONNECTING.split(), "a case runs only on the test's own cluster"),
    **dict.fromkeys(("as", "as-group", "as-uid", "as-user-extra"), "write `as` and `groups` beside `kubectl`"),
    "kustomize": "it may fetch from elsewhere; save the output of `kubectl kustomize`, and use -f",
}
_LONG_NAMES = {"s": "server", "k": "kustomize", "f": "filename", "n": "namespace"}
_LONG = re.compile(r"--([^=]+)(?:=(.*))?", re.DOTALL)
# Short flags that take no value may come first in the same word, as in `-Rf FILE`.
_SHORT = re.compile(r"-[ARhiqtw]*+([a-zA-Z])=?(.+)?", re.DOTALL)


class _Flag(NamedTuple):
    name: str
    value: str
    position: int
    """Of the word that ends with the value."""


class Arguments:
    def __init__(self, words: Sequence[str]) -> None:
        """Raises ValueError for what a case may not say."""
        words = list(words[1:] if list(words[:1]) == ["kubectl"] else words)
        self.words = words
        if any("\0" in word for word in words):
            raise ValueError("an argument cannot hold a null character")
        self._end = words.index("--") if "--" in words else len(words)
        self._flags = [flag for position in range(self._end) if (flag := _flag_at(words[: self._end], position))]
        for flag in self._flags:
            if flag.name in _REFUSED:
                raise ValueError(f"--{flag.name} is not allowed: {_REFUSED[flag.name]}")
        if any("://" in name for name in self.files):
            raise ValueError("-f takes no URL here: save the file beside the test")
        first = self._flags[0] if self._flags and words[0].startswith("-") else None
        self._verb_at = first.position + 1 if first and first.name == "namespace" else 0
        _require_a_write(words[self._verb_at] if self._verb_at < self._end else "")

    @property
    def namespace(self) -> str:
        return next((flag.value for flag in reversed(self._flags) if flag.name == "namespace"), "") or "default"

    @property
    def files(self) -> list[str]:
        return [name for flag in self._flags if flag.name == "filename" for name in flag.value.split(",")]

    def for_server(self, server: str, other_files: Mapping[str, str]) -> list[str]:
        words = list(self.words)
        for flag in self._flags:
            if flag.name == "filename":
                names = ",".join(other_files.get(name, name) for name in flag.value.split(","))
                words[flag.position] = words[flag.position].removesuffix(flag.value) + names
        # The last --server wins. Standing here, it also keeps a flag from taking `--` as its value.
        words.insert(self._end, f"--server={server}")
        if words[self._verb_at] == "delete":
            words.insert(self._verb_at + 1, "--wait=false")  # No controller would finish the delete.
        return words


def _flag_at(words: Sequence[str], position: int) -> _Flag | None:
    """Any word that looks like a flag counts as one, though it may be the value of the word before."""
    if found := _LONG.fullmatch(words[position]):
        name = found[1].replace("_", "-")  # As kubectl does.
    elif found := _SHORT.fullmatch(words[position]):
        name = _LONG_NAMES.get(found[1], found[1])
    else:
        return None
    if found[2] is None and position + 1 < len(words):
        return _Flag(name, words[position + 1], position + 1)
    return _Flag(name, found[2] or "", position)


def _require_a_write(verb: str) -> None:
    if verb == "edit":
        raise ValueError("edit needs a person: use patch, with --field-manager=kubectl-edit")
    if verb.partition(" ")[0] in VERBS and " " in verb:
        raise ValueError("put a comma between the arguments, or leave out the brackets")
    if verb not in VERBS:
        raise ValueError(f"{verb!r} is not a kubectl command that writes{suggest(verb, VERBS)}")
