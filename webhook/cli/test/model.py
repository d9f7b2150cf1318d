"""A test file, as people write it. Docstrings of keys become the JSON Schema's descriptions."""

# pydantic copies a default for each model, but ruff cannot see a model's base class in another file.
# ruff: noqa: RUF012

import shlex
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, WithJsonSchema, model_validator

from webhook.policy.sections import FieldPath, LabelKey, Many, Message, ModeName, Name, Section, User, any_case


def _words(value: Any) -> Any:
    return shlex.split(value) if isinstance(value, str) else value


def _type_and_name(text: str) -> str:
    if text.count("/") != 1 or not all(text.split("/")):
        raise ValueError(f"{text!r} is not TYPE/NAME, such as pod/web")
    return text


# YAML's numbers and booleans are read as text, so an editor must not object to them.
_SCALAR = ["string", "number", "boolean"]
Word = Annotated[str, WithJsonSchema({"type": _SCALAR})]
Value = Annotated[str | None, WithJsonSchema({"type": [*_SCALAR, "null"]})]
ExpectedOutcome = Literal["passed", "warned", "reverted", "denied"]


class Writer(Section):
    user: User = Field("tester", alias="as")
    """May write everything, and may not override."""
    groups: Many[Name] = []


class Given(Writer):
    file: Name
    """Manifests. An owner reference to an earlier object needs no UID."""
    manager: Name | None = None
    """The field manager. Default: kubectl's."""
    create: bool = False
    """Create the objects, in place of a forced server-side apply."""


class When(Writer):
    kubectl: Annotated[list[Word], BeforeValidator(_words)]
    """The arguments, as a list or as one line."""


class Expect(Section):
    outcome: Annotated[ExpectedOutcome, any_case("passed", "warned", "reverted", "denied")]
    rule: Name | None = None
    """A rule that led to the outcome."""
    fields: Many[FieldPath] | None = None
    """All the fields that were found. A path covers those beneath it."""
    object: Annotated[Name, AfterValidator(_type_and_name)] | None = None
    """TYPE/NAME of an object that must exist afterwards."""
    labels: dict[LabelKey, Value] = {}
    """Of that object. null means absent."""
    annotations: dict[Name, Value] = {}
    """Of that object. null means absent."""

    @model_validator(mode="after")
    def _keys_have_an_object(self) -> Self:
        if (self.labels or self.annotations) and not self.object:
            raise ValueError("labels and annotations need `object: TYPE/NAME`")
        return self


class Case(Section):
    name: Message
    given: Many[Given] = []
    """Written in order, under the policy."""
    when: When
    expect: Expect


class SuiteDocument(Section):
    """The tests of a fieldguard policy. Paths count from this file."""

    model_config = ConfigDict(title="fieldguard test")

    policy: Name
    """A policy, or its ConfigMap."""
    mode: ModeName | None = None
    """Takes the place of the policy's mode. A rule's own mode still wins."""
    cases: Many[Case]
