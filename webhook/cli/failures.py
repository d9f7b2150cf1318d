"""What goes wrong outside our code ends in one clear line, never a traceback."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from webhook.admission.messages import plain
from webhook.kube.client import ApiError, ClusterError
from webhook.kube.credentials import CredentialsError
from webhook.kube.urls import BadName
from webhook.pki.identity import BadCertificate
from webhook.policy.problems import PolicyError


class Failure(Exception):
    """The command cannot go on. The message says why, and what to do."""


EXPECTED = (Failure, ClusterError, CredentialsError, PolicyError, BadName, BadCertificate, OSError)


def explain(error: Exception) -> str:
    if isinstance(error, ApiError) and error.code == 401:
        return "the API server refused your credentials: log in again"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return plain(" ".join(str(error).split()), 2000)


def print_error(error: Exception) -> None:
    print(f"error: {explain(error)}", file=sys.stderr)


@contextmanager
def one_line_failures(exit_code: int) -> Iterator[None]:
    try:
        yield
    except EXPECTED as error:
        print_error(error)
        sys.exit(exit_code)
