"""The pieces of CEL that checks share: parts of the request, and a rule's scope."""

from webhook.admission import cel
from webhook.admission.cel import TRUE, all_of, any_of, bind, exists, literal, matches, negate
from webhook.policy.rules import Rule, Selector, Subjects

OLD_ENTRIES = "oldObject.metadata.?managedFields.orValue([])"
NEW_ENTRIES = "object.metadata.?managedFields.orValue([])"
FIELD_MANAGER = "request.?options.?fieldManager.orValue('')"
SUBRESOURCE = "request.?subResource.orValue('')"
REQUEST_NAMESPACE = "request.?namespace.orValue('')"
USER = "request.userInfo.?username.orValue('')"
_GLOB_BUDGET = 40_000
_MANY_GROUPS = 2000
_RESOURCE = "request.resource.resource + (request.resource.group == '' ? '' : '.' + request.resource.group)"


def text_of(entry: str, key: str) -> str:
    return f"{entry}.?{key}.orValue('')"


def agree(left: str, right: str, *keys: str) -> str:
    return all_of(*(f"{left}.?{key} == {right}.?{key}" for key in keys))


def in_request(body: str) -> str:
    """Lets `body` use the names `resource`, `ns`, `subresource` and `user`."""
    namespace = f"resource == 'namespaces' ? '' : {REQUEST_NAMESPACE}"
    return bind(body, resource=_RESOURCE, ns=namespace, subresource=SUBRESOURCE, user=USER)


def reaches(rule: Rule) -> str:
    """As `Rule.reaches`. It goes inside `in_request`."""
    namespaced = all_of(matches("ns", rule.namespaces), negate(matches("ns", rule.except_namespaces)))
    scope = all_of("ns != ''", namespaced) if rule.skips_cluster_scope else any_of("ns == ''", namespaced)
    return all_of(matches("resource", rule.resources), negate(matches("resource", rule.except_resources)), scope)


def is_among(subjects: Subjects) -> str:
    """As `Subjects.include`, inside `in_request`. Where that would cost too much it is false, and we are called."""
    groups = "request.userInfo.?groups.orValue([])"
    test = matches("group", subjects.groups)
    # An error in a condition is a denial under Fail. A glob's cost grows with its length, for every group.
    most = max(10, _GLOB_BUDGET // len(test)) if subjects.groups.wildcards else _MANY_GROUPS
    return any_of(matches("user", subjects.users), all_of(f"size({groups}) <= {most}", exists(groups, "group", test)))


def selects(selector: Selector | None, side: str = "oldObject") -> str:
    """As `Selector.matches`."""

    def holds(key: str, operator: str, values: tuple[str, ...]) -> str:
        label = f"{side}.metadata.?labels[?{literal(key)}]"
        # No label value is "/", so it can stand for a missing one.
        found = f"{label}.orValue('/') in {cel.literals(values)}" if values else f"{label}.hasValue()"
        return found if operator in ("In", "Exists") else negate(found)

    return all_of(*(holds(*requirement) for requirement in selector.requirements)) if selector else TRUE
