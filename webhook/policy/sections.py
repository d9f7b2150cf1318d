"""The values and sections that all kinds of rule share, as people write them.

Docstrings of keys become the JSON Schema's descriptions.
"""

import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic.alias_generators import to_camel

from webhook.fields.patterns import parse_pattern
from webhook.policy.resources import spelling_problem
from webhook.policy.size import LONGEST_TEXT

T = TypeVar("T")

_UNSAFE_IN_PROSE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
"""What breaks a line, steers a terminal or reorders text. Other spaces, and joiners, are ordinary in prose."""


def any_case(*choices: str) -> BeforeValidator:
    spelled = {choice.lower(): choice for choice in choices}
    return BeforeValidator(lambda value: spelled.get(value.lower(), value) if isinstance(value, str) else value)


def _shaped(pattern: str, what: str) -> AfterValidator:
    def problem(text: str) -> str | None:
        if re.fullmatch(pattern, text):
            return None
        return f"{text!r} is not {what}" + ("; for several, write a list: [a, b]" if "," in text else "")

    return _checked(problem)


def _checked(problem: Callable[[str], str | None]) -> AfterValidator:
    def check(text: str) -> str:
        if found := problem(text):
            raise ValueError(found)
        return text

    return AfterValidator(check)


def _name_problem(text: str) -> str | None:
    if not text.strip():
        return "a name cannot be empty"
    return None if text.isprintable() else f"{text!r} holds a control character"


def _message_problem(text: str) -> str | None:
    if found := _UNSAFE_IN_PROSE.search(text):
        return f"a message is one line, and this holds the control character {found[0]!a}"
    return None if text else "a message cannot be empty"


def _user_problem(text: str) -> str | None:
    if (
        text.startswith("system:serviceaccount:")
        and "*" not in text
        and not re.fullmatch(r"([a-z0-9.-]+:){3}[a-z0-9.-]+", text)
    ):
        return f"{text!r} is not one service account: write system:serviceaccount:NAMESPACE:NAME"
    if text.startswith("system:serviceaccounts"):
        return f"{text!r} is a group: list it under groups"
    return None


_LABEL_KEY = r"([a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?"

Many = Annotated[list[T], BeforeValidator(lambda value: value if isinstance(value, list) else [value])]
ModeName = Annotated[Literal["audit", "warn", "enforce"], any_case("audit", "warn", "enforce")]
Guard = Annotated[Literal["changes", "additions", "deletes"], any_case("changes", "additions", "deletes")]
Name = Annotated[str, Field(max_length=LONGEST_TEXT), _checked(_name_problem)]
Message = Annotated[str, Field(max_length=LONGEST_TEXT), AfterValidator(str.strip), _checked(_message_problem)]
User = Annotated[Name, _checked(_user_problem)]
Namespace = Annotated[str, _shaped(r"[a-z0-9*]([a-z0-9*-]{0,61}[a-z0-9*])?", "a namespace name or glob")]
Resource = Annotated[Name, _checked(spelling_problem)]
FieldPath = Annotated[Name, AfterValidator(lambda text: parse_pattern(text).text)]
LabelKey = Annotated[str, _shaped(_LABEL_KEY, "a label key")]
LabelValue = Annotated[str, _shaped(r"([A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?)?", "a label value")]
LabelGlob = Annotated[Name, _shaped(rf"{_LABEL_KEY}|(?=.*\*)[A-Za-z0-9_./*-]+", "a label key or glob")]
AnnotationGlob = Annotated[Name, _shaped(rf"(?i:{_LABEL_KEY})|(?=.*\*)[A-Za-z0-9_./*-]+", "an annotation key or glob")]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", alias_generator=to_camel, use_attribute_docstrings=True, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_means_left_out(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        known = {field.alias for field in cls.model_fields.values()}
        return {key: item for key, item in value.items() if key not in known or item not in (None, {})}

    @model_validator(mode="wrap")
    @classmethod
    def _stops_after_many_problems(
        cls, value: Any, check: ModelWrapValidatorHandler[Self], info: ValidationInfo
    ) -> Self:
        """pydantic keeps every error, and aliases can repeat one 200,000 times. `load.validate` sets the limit."""
        if info.context and info.context["problems_left"] < 0:
            raise ValueError("not checked, as there are too many problems before it")
        try:
            return check(value)
        except ValidationError as error:
            if info.context:
                info.context["problems_left"] -= error.error_count()
            raise


class Requirement(Section):
    key: LabelKey
    operator: Annotated[
        Literal["In", "NotIn", "Exists", "DoesNotExist"], any_case("In", "NotIn", "Exists", "DoesNotExist")
    ]
    values: Many[LabelValue] = []

    @model_validator(mode="after")
    def _values_fit_operator(self) -> Self:
        if bool(self.values) != (self.operator in ("In", "NotIn")):
            raise ValueError(f"operator {self.operator} {'takes no' if self.values else 'needs'} values")
        return self


class LabelSelector(Section):
    match_labels: dict[LabelKey, LabelValue] = {}
    match_expressions: Many[Requirement] = []


class WrittenSubjects(Section):
    users: Many[User] = []
    groups: Many[Name] = []


class WrittenRule(Section):
    name: Annotated[str, _shaped(r"[A-Za-z0-9][A-Za-z0-9_. -]{0,62}", "a rule name (up to 63 of A-Z a-z 0-9 - _ .)")]
    mode: ModeName | None = None
    """Default: the policy's mode."""
    namespaces: Many[Namespace] | None = None
    """Default: all, and cluster-scoped objects."""
    except_namespaces: Many[Namespace] = []
    namespace_selector: LabelSelector | None = None
