"""Which credential plugins the user's kuberc lets a kubeconfig run. kubectl has obeyed this since 1.35."""

import os
import shutil
from pathlib import Path
from typing import Literal

import msgspec
import yaml

from webhook.kube.kubeconfig import CredentialsError


class _AllowedPlugin(msgspec.Struct):
    command: str = ""
    name: str = ""
    """What `command` was called in 1.35."""


class _Preference(msgspec.Struct, rename="camel"):
    credential_plugin_policy: Literal["", "AllowAll", "DenyAll", "Allowlist"] | None = None
    credential_plugin_allowlist: list[_AllowedPlugin] | None = None


def allowed_program(command: str) -> str:
    """What to run for a plugin's command. Under an allowlist it is the very file that was checked."""
    named = os.environ.get("KUBERC")
    path = named or os.path.expanduser("~/.kube/kuberc")
    if named == "off" or os.environ.get("KUBECTL_KUBERC", "").lower() == "false" or not (named or os.path.exists(path)):
        return command
    preference, refusal = _read(path), f"the credential plugin {command} may not run, as"
    policy, allowlist = preference.credential_plugin_policy, preference.credential_plugin_allowlist
    if policy == "DenyAll":
        raise CredentialsError(f"{refusal} credentialPluginPolicy is DenyAll in {path}")
    if policy != "Allowlist":
        if allowlist is not None:
            raise CredentialsError(f"{refusal} {path} has an allowlist, and credentialPluginPolicy is not Allowlist")
        return command
    entries = [each.command or each.name for each in allowlist or ()]
    program = shutil.which(command) or command
    if not any(entry == command or shutil.which(entry) == program for entry in entries):
        raise CredentialsError(f"{refusal} it is not in the credentialPluginAllowlist of {path}")
    return program


def _read(path: str) -> _Preference:
    """A file that cannot be understood may have been meant to forbid plugins, so it is an error."""
    try:
        documents = yaml.load_all(Path(path).read_bytes(), yaml.CSafeLoader)
        preferences = [msgspec.convert(each, _Preference) for each in documents if each]
    except OSError as error:
        raise CredentialsError(f"cannot read the kuberc {path}: {error.strerror}") from None
    except yaml.YAMLError:
        raise CredentialsError(f"the kuberc {path} is not valid YAML") from None
    except msgspec.ValidationError as error:
        raise CredentialsError(f"the kuberc {path} is not valid: {error}") from None
    return next((each for each in preferences if each != _Preference()), _Preference())
