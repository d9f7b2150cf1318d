"""What applying one manifest would do, by a server-side dry run."""

import time
from dataclasses import dataclass, field
from typing import Literal

import jsonpatch
import msgspec

from webhook.admission import findings
from webhook.admission.review import PREVIEW, UserInfo
from webhook.admission.verdict import ALL_JOBS, Settings, Verdict
from webhook.cli.preview.documents import as_yaml
from webhook.cli.session import Session
from webhook.decision.decide import decide
from webhook.decision.simulate import review_of
from webhook.fields import sets
from webhook.fields.compare import changed_paths
from webhook.fields.paths import ANNOTATIONS, LAST_APPLIED, render
from webhook.kube import urls
from webhook.kube.client import APPLY_PATCH, ApiError, Object
from webhook.kube.discovery import ApiResource
from webhook.policy.globs import Globs
from webhook.policy.presets import PRESETS

PreviewResult = Literal["created", "changed", "unchanged", "reverted", "denied", "conflict", "error"]

_TOOL_MANAGERS = Globs(name for preset in PRESETS.values() for name in preset.managers)
_API_SERVERS_WORDS = ("denied the request", "denied request")
"""How it reports a refusal by any webhook or admission policy."""


@dataclass
class Preview:
    result: PreviewResult
    fields: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    changes: bool = False
    """Whether any value would change."""


class DryRun:
    def __init__(
        self, session: Session, stream: list[Object], manager: str, force: bool, judge: tuple[Settings, UserInfo] | None
    ) -> None:
        """With `judge`, its policy decides in place of the installed one."""
        self._session = session
        self._client = session.client
        self._manager = manager
        self._force = force
        self._judge = judge
        self._new_namespaces = [obj["metadata"].get("name") for obj in stream if obj["kind"] == "Namespace"]
        self._definitions: list[Object] = [
            obj.get("spec", {}) for obj in stream if obj["kind"] == "CustomResourceDefinition"
        ]

    async def of(self, manifest: Object, asked_namespace: str | None) -> tuple[str, Preview]:
        """The object's namespace, and the outcome. `asked_namespace` is that of `-n`."""
        namespace = str(manifest["metadata"].get("namespace") or asked_namespace or self._session.default_namespace)
        group, _, version = manifest["apiVersion"].rpartition("/")
        try:
            resource = await self._session.discovery.resolve(group, version, manifest["kind"])
            if resource is not None and resource.version != version:
                resource = None
            definition = None if resource else self._definition_of(group, manifest["kind"])
            if not (resource.namespaced if resource else (definition or {}).get("scope") != "Cluster"):
                namespace = ""
            if namespace and asked_namespace and namespace != asked_namespace:
                note = f"it names the namespace {namespace!r}, and -n names {asked_namespace!r}: leave out -n"
                return namespace, Preview("error", notes=[note])
            if resource is None:
                return namespace, _of_unserved(manifest, is_defined=definition is not None)
            if not isinstance(manifest["metadata"].get("name"), str):
                return namespace, Preview("error", notes=["it has no name, which an apply needs"])
            return namespace, await self._applying(resource, namespace, manifest)
        except urls.BadName as error:
            return namespace, Preview("error", notes=[str(error)])
        except ApiError as error:
            if error.code == 401:
                raise
            return namespace, _refused(error)

    def _definition_of(self, group: str, kind: str) -> Object | None:
        """The spec of a CustomResourceDefinition in the stream."""
        for spec in self._definitions:
            match spec:
                case {"group": its_group, "names": {"kind": its_kind}} if (its_group, its_kind) == (group, kind):
                    return spec
        return None

    async def _applying(self, resource: ApiResource, namespace: str, manifest: Object) -> Preview:
        path = resource.path(namespace, manifest["metadata"]["name"])
        # A dry run under a tool's name may be let through for that tool's own diff. The real apply would not be.
        preview = "bypass" if self._judge else "exact" if self._manager in _TOOL_MANAGERS else None
        for _ in range(5):
            live = await self._client.find(path)
            warnings: list[str] = []
            try:
                result = await self._apply(path, manifest, preview, warnings)
            except ApiError as error:
                if error.code == 404 and namespace in self._new_namespaces:
                    return await self._in_new_namespace(resource, manifest)
                raise
            if live is None or live["metadata"]["resourceVersion"] == result["metadata"].get("resourceVersion"):
                break

        reverted: list[str] = []
        if self._judge is not None:
            settings, user = self._judge
            review = review_of(resource.plural, live, result, user, self._manager)
            verdict = await self._session.resolver.run(decide(review, settings, ALL_JOBS, time.time()))
            if verdict.denial is not None:
                return Preview("denied", _fields_with(findings.Outcome.DENIED, verdict), [verdict.denial])
            result = jsonpatch.apply_patch(result, msgspec.json.decode(msgspec.json.encode(verdict.patch)))
            reverted = _fields_with(findings.Outcome.REVERTED, verdict)
            warnings += verdict.warnings
            warnings += [
                f'rule "{f.rule}" records {f.outcome}: {", ".join(f.fields)}'
                for f in verdict.findings
                if f.mode == "audit"
            ]
        elif live is not None and warnings:
            # A revert comes with some warning, though its own may be cut. What went back is what the apply would
            # have changed without us, and now leaves as it is.
            unguarded, changing = await self._apply(path, manifest, "bypass", []), set(_differences(live, result))
            reverted = [each for each in _differences(result, unguarded) if each not in changing]

        if live is None:
            return Preview("created", notes=warnings, changes=True)
        changed = _differences(live, result)
        outcome: PreviewResult = "reverted" if reverted else "changed" if changed else "unchanged"
        return Preview(outcome, reverted or changed, warnings, bool(changed))

    async def _apply(self, path: str, manifest: Object, preview: str | None, warnings: list[str]) -> Object:
        if preview:
            annotations = (manifest["metadata"].get("annotations") or {}) | {PREVIEW: preview}
            manifest = manifest | {"metadata": manifest["metadata"] | {"annotations": annotations}}
        params = {"dryRun": "All", "fieldManager": self._manager, "force": str(self._force).lower()}
        # An apply refuses unknown fields anyway. The warnings would take a key beside `<<` for a repeated one.
        params["fieldValidation"] = "Ignore"
        result = await self._client.send(
            "PATCH", path, as_yaml(manifest), params=params, content_type=APPLY_PATCH, warnings=warnings
        )
        return _without_preview_mark(result) if preview else result

    async def _in_new_namespace(self, resource: ApiResource, manifest: Object) -> Preview:
        """The API server takes nothing for a namespace that is not there, so another one stands in for validation."""
        stand_in = self._session.default_namespace
        moved = manifest | {"metadata": manifest["metadata"] | {"namespace": stand_in}}
        try:
            params = {"dryRun": "All", "fieldValidation": "Strict"}
            await self._client.send(
                "POST", resource.path(stand_in), as_yaml(moved), params=params, content_type="application/yaml"
            )
        except ApiError as error:
            if error.code in (400, 422):
                raise
        return Preview("created", changes=True)


def _of_unserved(manifest: Object, is_defined: bool) -> Preview:
    if is_defined:
        return Preview("created", notes=["not validated: its definition is new too"], changes=True)
    return Preview("error", notes=[f"the cluster serves no {manifest['kind']} in {manifest['apiVersion']}"])


def _fields_with(outcome: findings.Outcome, verdict: Verdict) -> list[str]:
    return list(dict.fromkeys(path for each in verdict.findings if each.outcome is outcome for path in each.fields))


def _differences(old: Object, new: Object) -> list[str]:
    """The API server refreshes kubectl's last-applied annotation on any apply; it is no value of the manifest's."""
    return list(dict.fromkeys(render(path) for path in changed_paths(old, new) if path != LAST_APPLIED))


def _without_preview_mark(obj: Object) -> Object:
    metadata = obj["metadata"]
    metadata.get("annotations", {}).pop(PREVIEW, None)
    if metadata.get("annotations") == {}:
        del metadata["annotations"]
    for entry in metadata.get("managedFields", ()):
        sets.prune(entry.get("fieldsV1", {}), (*ANNOTATIONS, f"f:{PREVIEW}"))
    return obj


def _refused(error: ApiError) -> Preview:
    message = str(error)
    causes = error.details.get("causes") or []
    fields = list(dict.fromkeys(cause["field"] for cause in causes if cause.get("field")))
    if any(cause.get("reason") == "FieldManagerConflict" for cause in causes):
        return Preview("conflict", fields, [message])
    if any(words in message for words in _API_SERVERS_WORDS):
        return Preview("denied", fields, [message])
    return Preview("error", notes=[message])
