"""The token of a kubeconfig's `auth-provider`. It is only ever read.

An issuer may replace the refresh token each time that it is used. Whoever refreshes must therefore save the new one in
the kubeconfig, under kubectl's lock, or the user is logged out. That is left to kubectl.
"""

import base64
import time

import msgspec

from webhook.kube.kubeconfig import CredentialsError, KubeconfigEntry


class _Claims(msgspec.Struct):
    exp: float = 0


def stored_token(provider: KubeconfigEntry, kubectl: str) -> tuple[KubeconfigEntry, float]:
    """The token, as a kubeconfig's user, and when it expires. `kubectl` is a command that uses the same user."""
    if provider.get("name") != "oidc":
        raise CredentialsError(
            f"the auth-provider {provider.get('name')!r} gives no credentials, as kubectl has only 'oidc': "
            "change the user to an `exec` plugin"
        )
    token = (provider.get("config") or {}).get("id-token")
    expiry = _expiry_of(token) if token else 0
    if expiry <= time.time():
        raise CredentialsError(
            f"the oidc token {'has expired' if token else 'is missing'}, and fieldguard never refreshes one. "
            f"Any kubectl command will, such as `{kubectl}`"
        )
    return {"token": token}, expiry


def _expiry_of(token: str) -> float:
    try:
        _, claims, _ = token.split(".")
        return msgspec.json.decode(base64.urlsafe_b64decode(claims + "=="), type=_Claims).exp
    except (ValueError, msgspec.DecodeError):
        raise CredentialsError("the oidc provider's id-token is not a JWT") from None
