"""`-l` for objects that are not in a cluster, where no API server can read it for us."""

from webhook.cli.failures import Failure
from webhook.policy import selector_text
from webhook.policy.scope import Selector


def parse_selector(text: str) -> Selector:
    try:
        return selector_text.parse_selector(text)
    except ValueError as error:
        raise Failure(str(error)) from None
