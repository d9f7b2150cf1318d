"""Parents that are no owners: an object names one in a label, an annotation or any other field."""

from typing import Any

from webhook.admission.cel import TRUE, all_of, literal
from webhook.admission.lookups import ReadObject
from webhook.admission.review import Metadata
from webhook.fields.patterns import Item, Pattern
from webhook.policy.inherit import ParentLink, metadata_key


def may_apply(link: ParentLink, metadata: Metadata) -> bool:
    """As far as the metadata tells."""
    places = filter(None, map(metadata_key, link.fields))
    return all(key in (getattr(metadata, name) or ()) for name, key in places)


def condition(link: ParentLink) -> str:
    """CEL for `may_apply`. Other fields may be of any type, and reading into a wrong one would be an error."""
    places = map(metadata_key, link.fields)
    tests = (f"object.metadata.?{place[0]}[?{literal(place[1])}].hasValue()" if place else TRUE for place in places)
    return all_of("has(object.metadata)", *tests)


def parent_named_in(obj: dict[str, Any], link: ParentLink, own_namespace: str) -> ReadObject | None:
    """Either field may hold NAMESPACE/NAME, as the Operator SDK writes it."""
    place, slash, name = _text_at(obj, link.name).rpartition("/")
    namespace = own_namespace if link.namespace is None else _text_at(obj, link.namespace).partition("/")[0]
    # Only a link with `namespace` leads out of the object's own.
    if not name or (slash and place not in ("", namespace)):
        return None
    # A tenant can guess a name in another namespace, but not a UID.
    if link.names_uid and own_namespace not in ("", namespace) and not uid_named_in(obj, link):
        return None
    plural, _, group = link.parent.partition(".")
    return ReadObject(group, plural, namespace, name)


def uid_named_in(obj: dict[str, Any], link: ParentLink) -> str:
    """Empty if any object of the name will do, as for a volume that is reserved for a claim and not yet bound."""
    return _text_at(obj, link.uid) if link.uid else ""


def _text_at(value: Any, path: Pattern) -> str:
    for step in path.steps:
        if isinstance(step, Item):
            items = (item for item in value if isinstance(item, dict)) if isinstance(value, list) else ()
            value = next((item for item in items if all(item.get(key) == wanted for key, wanted in step.keys)), None)
        else:
            value = value.get(step[2:]) if isinstance(value, dict) else None
    return value if isinstance(value, str) else ""
