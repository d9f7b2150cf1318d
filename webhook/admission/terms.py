"""The pieces of CEL that checks share: parts of the request, and a rule's scope."""

from webhook.admission import cel
from webhook.admission.by_hand import may_be_by_hand
from webhook.admission.cel import TRUE, all_of, any_of, bind, exists, literal, matches, negate
from webhook.policy.people import People
from webhook.policy.scope import Rule, Selector, Subjects

# These are names, as are `resource` and `ns`. `in_request` gives them their values.
OLD_ENTRIES, NEW_ENTRIES, FIELD_MANAGER, SUBRESOURCE, USER = "old", "new", "option", "subresource", "user"
REQUEST_NAMESPACE = "request.?namespace.orValue('')"
_GLOB_BUDGET = 40_000
_MANY_GROUPS = 2000
_RESOURCE = "request.resource.resource + (request.resource.group == '' ? '' : '.' + request.resource.group)"


def text_of(entry: str, key: str) -> str:
    return f"{entry}.?{key}.orValue('')"


def agree(left: str, right: str, *keys: str) -> str:
    return all_of(*(f"{left}.?{key} == {right}.?{key}" for key in keys))


def changes_metadata(name: str) -> str:
    return f"oldObject.metadata.?{name} != object.metadata.?{name}"


def is_updater(entry: str) -> str:
    return f"{text_of(entry, 'operation')} == 'Update'"


def is_latest(entry: str) -> str:
    return f"new.all(other, {text_of('other', 'time')} <= {text_of(entry, 'time')})"


IS_FRESH = negate(exists("old", "other", agree("mine", "other", "manager", "time")))
"""The entry `mine` is new, or has a new time."""

_HOLDS_ONLY_METADATA = "has(mine.fieldsV1) && size(mine.fieldsV1) == 1 && 'f:metadata' in mine.fieldsV1"
MAY_WRITE_MORE = any_of(
    "option == ''",
    "size(new) != size(old)",
    exists("new", "mine", all_of("has(mine.manager)", "mine.manager == option", negate(_HOLDS_ONLY_METADATA))),
)
"""False if the requester gave its name and holds nothing but metadata, and there are as many entries as before."""

HAS_OWNERS = "has(oldObject.metadata.ownerReferences)"
MAY_BE_A_CHILD = any_of(HAS_OWNERS, "subresource == 'scale'")
"""A Scale does not show the owners of the scaled object."""
HAND_EDIT = "handEdit"
"""A name: the object `MAY_BE_A_CHILD`, and the write may be by hand."""


def in_request(body: str, people: People) -> str:
    """Gives the names their values. The whole condition goes through this."""
    return bind(
        body,
        old="oldObject.metadata.?managedFields.orValue([])",
        new="object.?metadata.?managedFields.orValue([])",
        option="request.?options.?fieldManager.orValue('')",
        subresource="request.?subResource.orValue('')",
        user="request.userInfo.?username.orValue('')",
        resource=_RESOURCE,
        ns=f"resource == 'namespaces' ? '' : {REQUEST_NAMESPACE}",
        handEdit=all_of(MAY_BE_A_CHILD, may_be_by_hand(people)),
    )


def reaches(rule: Rule) -> cel.Terms:
    """As `Rule.reaches`, but for kube-system, whose webhooks get only the rules that name it."""
    namespaced = all_of(matches("ns", rule.namespaces), negate(matches("ns", rule.except_namespaces)))
    scope = all_of("ns != ''", namespaced) if rule.skips_cluster_scope else any_of("ns == ''", namespaced)
    return matches("resource", rule.resources), negate(matches("resource", rule.except_resources)), scope


def is_among(subjects: Subjects) -> str:
    """As `Subjects.include`. Where that would cost too much it is false, and we are called."""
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
