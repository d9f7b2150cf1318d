import textwrap
import time
from dataclasses import dataclass
from itertools import cycle

from webhook.admission.verdict import Settings
from webhook.cli import terminal
from webhook.cli.failures import Failure
from webhook.cli.flags import (
    AllNamespaces,
    Context,
    Format,
    KubeconfigFlag,
    NamespaceFlag,
    Objects,
    Output,
    PolicyFlag,
    SelectorFlag,
)
from webhook.cli.owners.annotated import Line, lines_of, masked
from webhook.cli.session import Scope, Session, run
from webhook.decision.simulate import protected_fields
from webhook.fields.entries import Entry
from webhook.fields.paths import Path, render
from webhook.inherit.comparison import compare
from webhook.inherit.maps import MAPS
from webhook.inherit.origins import Origin, origins, presumably_inherited
from webhook.inherit.parents import Child
from webhook.kube.client import ApiError, Object
from webhook.kube.credentials import Connection
from webhook.kube.discovery import ApiResource
from webhook.policy.problems import PolicyError
from webhook.tools.operators.source_of_truth import SourceOfTruth

_COLOURS = ("cyan", "magenta", "green", "blue", "bright_cyan", "bright_magenta", "bright_green", "bright_blue")
_WIDEST_ALIGNED = 56
_ROOM_FOR_COMMENTS = 48


@dataclass(frozen=True)
class Field:
    line: Line
    managers: list[str]
    rules: list[str]
    is_inherited: bool


def owners(
    objects: Objects,
    namespace: NamespaceFlag = None,
    all_namespaces: AllNamespaces = False,
    selector: SelectorFlag = None,
    policy: PolicyFlag = None,
    output: Output = Format.TEXT,
    kubeconfig: KubeconfigFlag = None,
    context: Context = None,
) -> None:
    """Show an object with each field's managers, and what is protected, shared or inherited."""
    scope = Scope(objects, namespace, all_namespaces, selector)

    async def look(session: Session) -> list[tuple[Object, list[Field], SourceOfTruth | None]]:
        found = [each async for each in session.select(scope, whole=True)]
        try:
            settings = await session.settings(policy)
        except ApiError as error:
            if error.code != 403:
                raise
            terminal.warn("you may not read the policy, so protected fields are not marked; pass it with --policy")
            settings = None
        except PolicyError as error:
            terminal.warn(f"protected fields are not marked, as {error}")
            settings = None
        return [
            (obj, await _fields(session, resource, obj, settings), await session.home_of(resource, obj))
            for resource, obj in found
        ]

    shown = run(Connection(kubeconfig, context), look)
    if not shown:
        raise Failure("no objects were found")
    if output is Format.JSON:
        rows = [
            {"object": masked(obj), "fields": _as_json(fields), **_home_as_json(home)} for obj, fields, home in shown
        ]
        terminal.print_json({"objects": rows})
        return
    managers = dict.fromkeys(name for _, fields, _ in shown for field in fields for name in field.managers)
    for index, (_, fields, home) in enumerate(shown):
        if index:
            terminal.say("---")
        for line in textwrap.wrap(f"{home.sentence}.", terminal.width() - 2, break_on_hyphens=False) if home else ():
            terminal.say((f"# {line}", "bold"))
        _print(fields, dict(zip(managers, cycle(_COLOURS))))


async def _fields(session: Session, resource: ApiResource, obj: Object, settings: Settings | None) -> list[Field]:
    guarded = {}
    if settings is not None:
        guarded = await session.resolver.run(protected_fields(resource.plural, obj, settings, time.time()))
    paths = await _inherited(session, Child.of(resource.name, obj), settings)
    return [
        Field(
            line,
            sorted({_name(entry) for entry, _ in line.claims}),
            list(
                dict.fromkeys(rule for entry, path in line.claims for rule in guarded.get((entry.identity, path), ()))
            ),
            line.path in paths,
        )
        for line in lines_of(obj)
    ]


async def _inherited(session: Session, child: Child, settings: Settings | None) -> set[Path]:
    """What is on record. A label with no record counts where an ancestor has the same value."""
    paths: set[Path] = set()
    unknown: set[Path] = set()
    for target in MAPS:
        by_key = origins(target, child.metadata, target.of(child.metadata))
        for key in presumably_inherited(target, child.metadata, by_key):
            (paths if by_key[key] is Origin.INHERITED else unknown).add(target.path_of(key))
    if unknown and settings is not None:
        for comparison in await session.resolver.run(compare(child, settings)):
            supplied = (pair for each in comparison.by_rule for pair in each.values.items())
            paths |= unknown & {
                comparison.target.path_of(key) for key, value in supplied if comparison.current.get(key) == value
            }
    return paths


def _name(entry: Entry) -> str:
    return f"{entry.manager} (/{entry.subresource})" if entry.subresource else entry.manager


def _as_json(fields: list[Field]) -> list[dict[str, object]]:
    return [
        {
            "path": render(field.line.path),
            "managers": sorted({entry.manager for entry, _ in field.line.claims}),
            "protectedBy": field.rules,
            "shared": len(field.managers) > 1,
            "inherited": field.is_inherited,
        }
        for field in fields
        if field.managers or field.is_inherited
    ]


def _home_as_json(home: SourceOfTruth | None) -> dict[str, object]:
    """Only an owned object has these keys."""
    if home is None:
        return {}
    ancestors = [
        {"kind": each.reference.kind, "name": each.reference.name, "read": each.body is not None}
        for each in home.lineage
    ]
    source = home.source and {"tool": home.source.tool, "kind": home.source.kind, "name": home.source.name}
    return {"ancestors": ancestors, "deployedBy": source}


def _print(fields: list[Field], colours: dict[str, str]) -> None:
    marked = [len(field.line.text) for field in fields if field.managers or field.is_inherited]
    # The output is YAML, so no line can be broken. On a narrow terminal the comments move left instead.
    widest = min(_WIDEST_ALIGNED, terminal.width() - _ROOM_FOR_COMMENTS)
    width = max((length for length in marked if length <= widest), default=0)
    for field in fields:
        spans: list[terminal.Span] = []
        for manager in field.managers:
            spans += [", " if spans else "", (manager, colours[manager])]
        if len(field.managers) > 1:
            spans.append((" [shared]", "yellow"))
        if field.rules:
            spans.append((f" [protected by {', '.join(field.rules)}]", "red"))
        if field.is_inherited:
            spans.append(("[inherited]", "yellow"))
        terminal.say(*([field.line.text.ljust(width), ("  # ", "dim"), *spans] if spans else [field.line.text]))
