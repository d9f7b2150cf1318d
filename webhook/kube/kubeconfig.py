"""Finds and merges kubeconfig files. `credentials` says why the library does not."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

KubeconfigEntry = dict[str, Any]
"""One cluster, user or context."""

FILE_KEYS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


class CredentialsError(Exception):
    """One line that says what is wrong. It never quotes a token or a key."""


@dataclass
class Kubeconfig:
    """Its paths are absolute."""

    current_context: str = ""
    contexts: dict[str, KubeconfigEntry] = field(default_factory=dict)
    clusters: dict[str, KubeconfigEntry] = field(default_factory=dict)
    users: dict[str, KubeconfigEntry] = field(default_factory=dict)


def source_of(flag: str | None) -> str:
    return flag or os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")


def read_kubeconfig(source: str) -> Kubeconfig:
    """The first file to set the current context, or to use a name, wins. Missing files are passed over."""
    merged = Kubeconfig()
    paths = [source] if os.path.exists(source) else map(os.path.expanduser, source.split(os.pathsep))
    for path in filter(os.path.exists, paths):
        try:
            file = yaml.load(Path(path).read_bytes(), yaml.CSafeLoader) or {}
            merged.current_context = merged.current_context or file.get("current-context") or ""
            for kind, known in (("context", merged.contexts), ("cluster", merged.clusters), ("user", merged.users)):
                for entry in file.get(f"{kind}s") or ():
                    known.setdefault(entry["name"], _settings(entry.get(kind) or {}, Path(path).absolute().parent))
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise CredentialsError(f"{path} is not valid YAML, at line {line}") from None
        except (yaml.YAMLError, AttributeError, LookupError, TypeError, ValueError):
            raise CredentialsError(f"{path} is no kubeconfig") from None
    return merged


def _settings(written: KubeconfigEntry, folder: Path) -> KubeconfigEntry:
    """kubectl writes `env: null` and `token: ""`, and reads both as absent."""
    settings = {key: value for key, value in written.items() if value}
    if "exec" in settings:
        settings["exec"] = _settings(settings["exec"], folder)
    # A command with no slash is looked up in $PATH.
    paths = [key for key in settings if key in FILE_KEYS or (key == "command" and os.sep in settings[key])]
    return settings | {key: os.path.normpath(folder / settings[key]) for key in paths}
