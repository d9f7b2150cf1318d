"""The types that matter to the follower under a policy. It goes by this, and so does `status`."""

from webhook.policy.exemptions import NEVER_CHILDREN
from webhook.policy.globs import Globs
from webhook.policy.rules import Policy

_STATEFUL_SETS = "statefulsets.apps"


class FollowedTypes:
    def __init__(self, policy: Policy) -> None:
        self.rules = [rule for rule in policy.inherit if rule.is_followed]
        self.linked = {link.parent for rule in self.rules for link in rule.links}
        self._to_claims = any(rule.through_claims for rule in self.rules)
        patterns = [pattern for rule in self.rules for pattern in (*rule.resources.patterns, *rule.parents.patterns)]
        self._named = Globs(pattern for pattern in patterns if pattern != "*")
        self._named_children = Globs(each for rule in self.rules for each in rule.resources.patterns if each != "*")

    def is_child(self, resource: str) -> bool:
        # It has no rights on Secrets, and each refused try to list them all would look like an attack.
        if resource in NEVER_CHILDREN or (resource == "secrets" and not self.names(resource)):
            return False
        return any(rule.reaches_resource(resource) for rule in self.rules)

    def is_no_owner(self, resource: str) -> bool:
        """It may be a parent of children that outlive it."""
        return resource in self.linked or (resource == _STATEFUL_SETS and self._to_claims)

    def names(self, resource: str) -> bool:
        """By more than `*`."""
        return resource in self._named

    def names_as_child(self, resource: str) -> bool:
        """A type that is named only as a parent, such as `namespaces`, needs no right to patch it."""
        return resource in self._named_children and self.is_child(resource)
