"""A Kustomization's `spec.ignore` and a HelmRelease's `spec.driftDetection.ignore`."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from webhook.admission.target import Target
from webhook.fields.paths import Path
from webhook.policy.selector_text import parse_selector
from webhook.tools.ignoring import ignorer

# Python's regular expressions backtrack, and Go's do not. These are the ones that could take long.
_SLOW = re.compile(r"\)[*+{]|(?:[^*+?{|]*+[*+?{]){4}|(?:[^(]*+\(){6}")


def ignored_by(rules: list[dict[str, Any]] | None, target: Target) -> Callable[[Path], bool]:
    matching = (rule for rule in rules or () if _selects(rule.get("target") or {}, target))
    return ignorer(target, (pointer for rule in matching for pointer in rule.get("paths") or ()))


def _selects(selector: Mapping[str, str], target: Target) -> bool:
    review = target.review
    names = {
        "group": review.group,
        "version": review.version,
        "kind": target.kind,
        "name": review.name,
        "namespace": review.namespace,
    }
    marks = {"labelSelector": target.stored.labels, "annotationSelector": target.stored.annotations}
    try:
        return all(_fits(selector[key], name) for key, name in names.items() if selector.get(key)) and all(
            parse_selector(selector[key]).matches(values or {}) for key, values in marks.items() if selector.get(key)
        )
    except (ValueError, re.error):
        return True  # We cannot tell, and a false denial is worse than a missed theft.


def _fits(pattern: str, name: str) -> bool:
    if len(pattern) > 500 or _SLOW.search(pattern):
        raise ValueError("the pattern could take too long")
    return re.fullmatch(pattern, name) is not None
