"""An AdmissionReview, parsed as far as it is needed. Most decisions need only metadata."""

import shlex
from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from webhook.fields import nesting, outlines, parts, sets
from webhook.fields.entries import Entry, Identity, by_identity
from webhook.fields.lazy import lazy
from webhook.fields.paths import MalformedFields, Path
from webhook.fields.values import Locator
from webhook.policy.people import SERVICE_ACCOUNTS
from webhook.policy.resources import BUILT_IN_GROUPS, qualified

T = TypeVar("T")
# Names become cache keys, so their length is bounded; Kubernetes' own limits are lower.
BoundedName = Annotated[str, msgspec.Meta(max_length=512)]

PREVIEW = "fieldguard.io/preview"
"""On a dry run, `bypass` asks for the write as it would be without us, and `exact` for no leniency to dry runs."""


SIMULATED = "simulated"
"""The UID of a review that the command line makes for itself."""

_SENT_METADATA = ("labels", "annotations", "owner_references")
_DISCARDED_BY_STATUS = {"deployments.apps": ("labels",), "pods": ("owner_references",)}
"""A write to `/status` shows these changes, which are then dropped. A custom resource drops all of its metadata."""


class BadReview(ValueError):
    """The body is no AdmissionReview. The message names the cause and quotes no value."""


class OwnerReference(msgspec.Struct, rename="camel"):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool | None = None


class Metadata(msgspec.Struct, rename="camel"):
    name: str = ""
    generate_name: str = ""
    uid: str = ""
    resource_version: str = ""
    deletion_timestamp: str | None = None
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None
    owner_references: list[OwnerReference] | None = None
    managed_fields: list[Entry] | None = None


class _Head(msgspec.Struct):
    metadata: Metadata | None = None
    spec: msgspec.Raw = msgspec.Raw()


class _RequestResource(msgspec.Struct):
    resource: BoundedName
    version: BoundedName
    group: BoundedName = ""


class _Kind(msgspec.Struct):
    kind: BoundedName = ""


class UserInfo(msgspec.Struct):
    username: str = ""
    uid: str = ""
    groups: list[str] | None = None
    extra: dict[str, list[str] | None] | None = None


class _RequestOptions(msgspec.Struct, rename="camel"):
    field_manager: str = ""


class _Request(msgspec.Struct, rename="camel"):
    uid: Annotated[str, msgspec.Meta(min_length=1, max_length=512)]
    operation: Literal["CREATE", "UPDATE", "DELETE", "CONNECT"]
    resource: _RequestResource
    user_info: UserInfo
    kind: _Kind = msgspec.field(default_factory=_Kind)
    sub_resource: BoundedName = ""
    name: str = ""
    namespace: BoundedName = ""
    dry_run: bool | None = None
    options: _RequestOptions | None = None
    object: _Head | None = None
    old_object: _Head | None = None


class _Envelope(msgspec.Struct, rename="camel"):
    api_version: str
    kind: str
    request: _Request


class _RequestObjects(msgspec.Struct, rename="camel"):
    object: parts.Parts | None = None
    old_object: parts.Parts | None = None


class _ObjectsEnvelope(msgspec.Struct):
    request: _RequestObjects


_DEEPEST = nesting.MAX_DEPTH + 2
"""An object lies two levels down in its review."""
_ENVELOPE = msgspec.json.Decoder(_Envelope).decode
_OBJECTS = msgspec.json.Decoder(_ObjectsEnvelope).decode


def _decode(decode: Callable[[Any], T], text: object) -> T:
    try:
        return decode(text)
    except msgspec.ValidationError as error:
        cause, at, where = str(error).rpartition(" - at ")
        if cause.startswith("Invalid enum value"):
            cause = "Unknown value"
        raise BadReview(f"not an AdmissionReview: {cause}{at}{where}") from None
    except msgspec.DecodeError as error:
        raise BadReview(f"the body is not JSON: {error}") from None


def metadata_of(obj: dict[str, Any]) -> Metadata:
    return msgspec.json.decode(msgspec.json.encode(obj.get("metadata", {})), type=Metadata)


def followed_owners(metadata: Metadata) -> list[OwnerReference]:
    """The controller, or else each owner in order."""
    owners = metadata.owner_references or []
    return [owner for owner in owners if owner.controller] or owners


def _beyond(entry: Entry | None, other: Entry | None) -> list[sets.Member]:
    if entry is None or (other is not None and other.fields_v1 == entry.fields_v1):
        return []
    return outlines.difference(entry.outline, other.outline if other else {})


class Review:
    def __init__(self, body: bytes) -> None:
        if not body:
            raise BadReview("the body is empty")
        if not body.isascii():
            try:
                body.decode()
            except UnicodeDecodeError as error:
                raise BadReview(f"the body is not UTF-8 (byte {error.start})") from None
        flat = nesting.flattened(body, _DEEPEST)
        envelope = _decode(_ENVELOPE, flat)
        self.is_flattened = flat is not body
        """What lies past the nesting limit has been replaced by a digest, so the object cannot be written back."""
        if envelope.api_version != "admission.k8s.io/v1" or envelope.kind != "AdmissionReview":
            raise BadReview("not an AdmissionReview: expected apiVersion admission.k8s.io/v1, kind AdmissionReview")
        request = envelope.request
        if request.object is None and request.operation in ("CREATE", "UPDATE"):
            raise BadReview(f"not an AdmissionReview: a {request.operation} needs `object`")
        new = request.object.metadata if request.object else None
        old = request.old_object.metadata if request.old_object else None
        if request.operation == "UPDATE" and (new is None or old is None):
            raise BadReview("not an AdmissionReview: an UPDATE needs `oldObject` and `object`, each with metadata")

        self.body = flat
        self.uid = request.uid
        self.operation = request.operation
        self.group = request.resource.group
        self.version = request.resource.version
        self.plural = request.resource.resource
        self.resource = qualified(self.plural, self.group)
        self.subresource = request.sub_resource
        self.kind = request.kind.kind
        self.user_info = request.user_info
        self.user = request.user_info.username
        self.groups = request.user_info.groups or []
        self.dry_run = bool(request.dry_run)
        self.field_manager = request.options.field_manager if request.options else ""
        self.new = new or Metadata()
        self.old = old or Metadata()
        self.new_entries = by_identity(self.new.managed_fields)
        self.old_entries = by_identity(self.old.managed_fields)
        if self.subresource == "status":
            discarded = _SENT_METADATA if self.is_custom else _DISCARDED_BY_STATUS.get(self.resource, ())
            self.new = msgspec.structs.replace(self.new, **{name: getattr(self.old, name) for name in discarded})
        if self.subresource == "scale":
            # Our webhook that fails open may already have given entries their parent's version; see `scale`.
            shown = [msgspec.structs.replace(each, api_version="autoscaling/v1") for each in self.new_entries.values()]
            self.new_entries = by_identity(shown)
        self.name = request.name or self.new.name or self.new.generate_name or self.old.name
        # A Namespace is cluster-scoped, yet its requests carry its name as their namespace.
        self.request_namespace = request.namespace
        self.namespace = "" if self.resource == "namespaces" else request.namespace
        self.locator = Locator()
        self._heads = (request.old_object, request.object)
        self._lost: dict[Identity, list[sets.Member]] = {}
        self._gained: dict[Identity, list[sets.Member]] = {}

    @property
    def api_version(self) -> str:
        """Of the stored object: for `/scale`, the parent's."""
        return f"{self.group}/{self.version}" if self.group else self.version

    @property
    def preview(self) -> str | None:
        is_asked = self.dry_run and PREVIEW not in (self.old.annotations or ())
        return (self.new.annotations or {}).get(PREVIEW) if is_asked else None

    @property
    def as_arguments(self) -> str:
        """The object, as the command line names it. A Role's name, for one, can hold what a shell would run."""
        return shlex.join([f"{self.resource}/{self.name}", *(["-n", self.namespace] if self.namespace else [])])

    @property
    def is_simulated(self) -> bool:
        return self.uid == SIMULATED

    @property
    def shows_the_object(self) -> bool:
        """A Scale or an Eviction only names the object that it is for."""
        return self.subresource not in ("scale", "eviction")

    @property
    def is_by_service_account(self) -> bool:
        return self.user.startswith(SERVICE_ACCOUNTS)

    @lazy
    def names_used(self) -> list[str]:
        """The requester's manager name. With no option it is in a new entry, and a removal or a delete has none."""
        if self.field_manager:
            return [self.field_manager]
        known = {(entry.manager, entry.time) for entry in self.old_entries.values()}
        return [entry.manager for entry in self.new_entries.values() if (entry.manager, entry.time) not in known]

    @property
    def is_custom(self) -> bool:
        return self.group not in BUILT_IN_GROUPS

    @property
    def is_stale(self) -> bool:
        """The API server will answer 409, or call again with a fresher `oldObject`. Zero is unconditional."""
        sent = self.new.resource_version.lstrip("0")
        return bool(sent) and sent != self.old.resource_version.lstrip("0")

    @lazy
    def objects(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The old and the new object. Their `managedFields` stay bytes."""
        request = _decode(_OBJECTS, self.body).request
        objects = []
        for unparsed, spec in zip((request.old_object or {}, request.object or {}), self.specs, strict=True):
            unparsed.pop("spec", None)
            objects.append(_decode(parts.parsed, unparsed) | spec)
        return objects[0], objects[1]

    def values(self, path: Path) -> tuple[Any, Any]:
        """At this path of the old and the new object."""
        old, new = self.specs if path[:1] == ("f:spec",) else self.objects
        return self.locator.value(old, path), self.locator.value(new, path)

    @lazy
    def specs(self) -> list[dict[str, Any]]:
        """The two objects with only their `spec`, which is all that most decisions need."""
        return [{"spec": _decode(parts.parse, head.spec)} if head and head.spec else {} for head in self._heads]

    def lost(self, identity: Identity) -> list[sets.Member]:
        """What the entry of this identity held, and holds no more."""
        if identity not in self._lost:
            self._lost[identity] = _beyond(self.old_entries.get(identity), self.new_entries.get(identity))
        return self._lost[identity]

    def gained(self, identity: Identity) -> list[sets.Member]:
        if identity not in self._gained:
            self._gained[identity] = _beyond(self.new_entries.get(identity), self.old_entries.get(identity))
        return self._gained[identity]

    def validate_fields(self) -> None:
        """The full check of every field set. It is slow, so it runs only to explain a failure."""
        try:
            for entry in (*self.old_entries.values(), *self.new_entries.values()):
                sets.validate(entry.fields)
        except MalformedFields as error:
            raise BadReview(f"managedFields is malformed: {error}") from None
