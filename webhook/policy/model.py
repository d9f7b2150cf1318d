"""The whole policy, as people write it."""

from typing import Annotated, Literal

from pydantic import ConfigDict

from webhook.policy.inherit import Inherit
from webhook.policy.observe import Observe
from webhook.policy.protect import Protect
from webhook.policy.sections import Many, ModeName, Name, Namespace, Section, WrittenSubjects, any_case


class Exempt(WrittenSubjects):
    namespaces: Many[Namespace] = []


class Document(Section):
    """A fieldguard policy."""

    model_config = ConfigDict(title="fieldguard policy")

    api_version: Literal["fieldguard.io/v1"] = "fieldguard.io/v1"
    kind: Annotated[Literal["Policy"], any_case("Policy")] = "Policy"
    mode: ModeName = "audit"
    failure_policy: Annotated[Literal["Ignore", "Fail"], any_case("Ignore", "Fail")] = "Ignore"
    """What happens to a suspected theft under an enforcing rule while the server is down."""
    exempt: Exempt = Exempt()
    """Exempt from protection, on top of the built-in exemptions."""
    people: Many[Name] = []
    """The manager names of more tools with which people write by hand, such as your own console."""
    protect: Many[Protect] = []
    inherit: Many[Inherit] = []
    observe: Many[Observe] = []
