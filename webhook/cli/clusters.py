"""One command on several clusters. They take turns, as a credential plugin may ask its user to log in."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from webhook.cli import terminal
from webhook.cli.failures import EXPECTED, Failure, explain
from webhook.cli.session import Session, run
from webhook.kube.credentials import Connection
from webhook.kube.kubeconfig import read_kubeconfig, source_of

T = TypeVar("T")


@dataclass
class Answers(Generic[T]):
    """By the context's name. A command that runs on one cluster has the name "", and its output names none."""

    found: dict[str, T] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)

    @property
    def names_clusters(self) -> bool:
        return "" not in self.found

    def errors_as_json(self) -> dict[str, Any]:
        errors = [{"cluster": cluster, "error": error} for cluster, error in self.errors.items()]
        return {"errors": errors} if self.names_clusters else {}


def cluster_key(cluster: str) -> dict[str, Any]:
    """What a row of JSON starts with."""
    return {"cluster": cluster} if cluster else {}


def targets_of(kubeconfig: str | None, contexts: Sequence[str] | None, all_contexts: bool) -> dict[str, Connection]:
    names = list(dict.fromkeys(contexts or ()))
    if all_contexts:
        if names:
            raise Failure("--all-contexts takes no --context")
        source = source_of(kubeconfig)
        if not (names := sorted(str(name) for name in read_kubeconfig(source).contexts if name)):
            raise Failure(f"there is no context in {source}: pass --kubeconfig or set KUBECONFIG")
    elif len(names) <= 1:
        return {"": Connection(kubeconfig, names[0] if names else None)}
    elif "" in names:
        raise Failure("one --context is empty")
    return {name: Connection(kubeconfig, name) for name in names}


def run_on_each(targets: dict[str, Connection], work: Callable[[Session], Awaitable[T]]) -> Answers[T]:
    """Among several clusters, one that fails does not stop the others."""
    answers: Answers[T] = Answers()
    for cluster, target in targets.items():
        with terminal.about(cluster):
            try:
                answers.found[cluster] = run(target, work)
            except EXPECTED as error:
                if not cluster:
                    raise
                answers.errors[cluster] = explain(error)
                terminal.error(explain(error))
    return answers
