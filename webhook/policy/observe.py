"""An observe rule: as people write it, and compiled for matching."""

from pydantic import field_validator
from pydantic.json_schema import SkipJsonSchema

from webhook.policy import sections
from webhook.policy.scope import Rule
from webhook.policy.sections import Many, Resource


class Observe(sections.WrittenRule):
    mode: SkipJsonSchema[None] = None
    resources: Many[Resource] | None = None
    """As plural.group. Default: all."""
    except_resources: Many[Resource] = []

    @field_validator("mode", mode="before")
    @classmethod
    def _has_no_mode(cls, _value: object) -> None:
        raise ValueError("an observe rule has no mode, as it only records")


class ObserveRule(Rule):
    def __init__(self, written: Observe) -> None:
        super().__init__(written, "audit", written.resources, written.except_resources)
