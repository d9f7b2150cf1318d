"""The pieces of CEL that checks share: parts of the request, and a rule's scope."""

from webhook.admission import cel
from webhook.admission.cel import TRUE, all_of, any_of, bind, exists, literal, matches, negate
from webhook.policy.rules import Rule, Selector, Subjects

OLD_ENTRIES = "oldObject.metadata.?managedFields.orValue([])"
NEW_ENTRIES = "object.metadata.?managedFields.orValue([])"
FIELD_MANAGER = "request.?options.?fieldManager.orValue('')"
SUBRESOURCE = "request.?subResource.orValue('')"
REQUEST_NAMESPACE = "request.?namespace.orValue('')"
_RESOURCE = "request.resource.resource + (request.resource.group == '' ? '' : '.' + request.resource.group)"


def text_of(entry: str, key: str) -> str:
    return f"{entry}.?{key}.orValue('')"


def agree(left: str, right: str, *keys: str) -> str:
    return all_of(*(f"{left}.?{key} == {right}.?{key}" for key in keys))


def in_request(body: str) -> str:
    """Lets `body` use the names `r`, `ns`, `sub` and `u`, for the resource, namespace, subresource and user."""
    namespace = f"r == 'namespaces' ? '' : {REQUEST_NAMESPACE}"
    return bind(body, r=_RESOURCE, ns=namespace, sub=SUBRESOURCE, u="request.userInfo.?username.orValue('')")


def reaches(rule: Rule) -> str:
    """As `Rule.reaches`. It goes inside `in_request`."""
    namespaced = all_of(matches("ns", rule.namespaces), negate(matches("ns", rule.except_namespaces)))
    scope = all_of("ns != ''", namespaced) if rule.skips_cluster_scope else any_of("ns == ''", namespaced)
    return all_of(matches("r", rule.resources), scope)


def is_among(subjects: Subjects) -> str:
    """As `Subjects.include`. It goes inside `in_request`."""
    groups = exists("request.userInfo.?groups.orValue([])", "x", matches("x", subjects.groups))
    return any_of(matches("u", subjects.users), groups)


def selects(selector: Selector | None) -> str:
    """As `Selector.matches`, on the stored object."""

    def holds(key: str, operator: str, values: tuple[str, ...]) -> str:
        label = f"oldObject.metadata.?labels[?{literal(key)}]"
        # No label value is "/", so it can stand for a missing one.
        found = f"{label}.orValue('/') in {cel.literals(values)}" if values else f"{label}.hasValue()"
        return found if operator in ("In", "Exists") else negate(found)

    return all_of(*(holds(*requirement) for requirement in selector.requirements)) if selector else TRUE
