"""The certificate authority that all replicas share through a Secret. Each signs its own serving certificate."""

import base64
from collections.abc import Callable
from datetime import datetime, timedelta

from cryptography import x509

from webhook.kube import urls
from webhook.kube.client import Client, ClusterError, Object
from webhook.pki.identity import BadCertificate, ServingIdentity, to_pem
from webhook.pki.issuing import Authority, is_due, key_to_pem, new_authority, new_identity, read_authority
from webhook.registration.webhooks import NAME
from webhook.state.objects import CA_SECRET, data_of, save

FORMAT = 1


class AuthorityStore:
    def __init__(
        self, client: Client, namespace: str, lifetimes: tuple[timedelta, timedelta], on_new: Callable[[str], None]
    ) -> None:
        self.collection = urls.resource_path("", "v1", "secrets", namespace)
        self._client = client
        self._host = x509.DNSName(f"{NAME}.{namespace}.svc")
        self._ca_lifetime, self._leaf_lifetime = lifetimes
        self._on_new = on_new
        self._secret: Object | None = None
        self._authority: Authority | None = None
        self._problem: str | None = None
        self._is_newer_format = False
        self._identity: ServingIdentity | None = None

    async def on_secret(self, secret: Object | None, _version: str) -> None:
        data = {key: base64.b64decode(value or "") for key, value in data_of(secret).items()}
        version = data.get("version", b"")
        self._secret, self._is_newer_format = secret, version.isdigit() and int(version) > FORMAT
        try:
            self._authority = read_authority(data.get("ca.crt", b""), data.get("ca.key", b""))
            self._problem = None
        except BadCertificate as error:
            self._problem = f"the Secret {CA_SECRET} is damaged: {error}" if secret else "there was none"

    async def renew(self, now: datetime) -> None:
        is_old = self._authority is not None and is_due(self._authority.certificate, now)
        reason = self._problem or ("the old one is near its end" if is_old else None)
        if reason is None:
            return
        if self._is_newer_format:
            raise ClusterError(f"the Secret {CA_SECRET} is from a newer release, so this one leaves it alone")
        authority = new_authority(now, self._ca_lifetime)
        files = {
            "version": b"%d" % FORMAT,
            "ca.crt": to_pem([authority.certificate]),
            "ca.key": key_to_pem(authority.key),
        }
        data = {key: base64.b64encode(value).decode() for key, value in files.items()}
        await self.on_secret(await save(self._client, self.collection, CA_SECRET, self._secret, data), "")
        self._on_new(reason)

    def identity(self, now: datetime) -> ServingIdentity | None:
        """The certificate to serve, issued anew when it is due or the authority has changed."""
        authority, current = self._authority, self._identity
        if authority is None or authority.certificate.not_valid_after_utc <= now:
            return current
        # A certificate is not valid yet if the clock was set back after it was issued.
        is_current = current is not None and current.leaf.not_valid_before_utc <= now and not is_due(current.leaf, now)
        if current is None or current.anchors != (authority.certificate,) or not is_current:
            self._identity = new_identity(authority, self._host, now, self._leaf_lifetime)
        return self._identity
