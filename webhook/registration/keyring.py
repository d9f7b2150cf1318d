"""The secrets of the webhooks' paths. The keyring is stored in the registration's stamp, beside the paths themselves.

A secret is the time of its issue, signed with a key that no path shows. So a replica accepts the next secret before its
watch has told it of the rotation, and a secret that has leaked says nothing about the next one.
"""

import hmac
import re
import secrets
from collections.abc import Iterable

import msgspec

from webhook.registration.paths import SECRET_PREFIX

GRACE_SECONDS = 20
"""How long a replaced secret still works, for API servers that have not seen the new registration yet."""

_ISSUED = re.compile(rf"{SECRET_PREFIX}([0-9]{{1,12}})-[0-9a-f]{{32}}")


class Keyring(msgspec.Struct, frozen=True):
    """Times are seconds since the epoch, by the API server's clock."""

    key: str
    issued: int
    """When the current secret was made."""
    retired: dict[str, int]
    """Replaced secrets, each with the time at which it stops working. A replica that starts now must know them too."""

    @property
    def secret(self) -> str:
        return self._secret_issued_at(self.issued)

    def is_later_secret(self, secret: str) -> bool:
        given = _ISSUED.fullmatch(secret)
        if given is None or int(given[1]) <= self.issued:
            return False
        return hmac.compare_digest(secret, self._secret_issued_at(int(given[1])))

    def rotated(self, now: float) -> "Keyring":
        retired = {secret: until for secret, until in self.retired.items() if until > now}
        return Keyring(self.key, max(int(now), self.issued + 1), retired | _retiring([self.secret], now))

    def _secret_issued_at(self, issued: int) -> str:
        signature = hmac.digest(self.key.encode(), b"%d" % issued, "sha256")
        return f"{SECRET_PREFIX}{issued}-{signature[:16].hex()}"


def new_keyring(replaced: Iterable[str], now: float) -> Keyring:
    return Keyring(f"{SECRET_PREFIX}key-{secrets.token_hex(16)}", int(now), _retiring(replaced, now))


def _retiring(replaced: Iterable[str], now: float) -> dict[str, int]:
    return dict.fromkeys(sorted(replaced), int(now) + GRACE_SECONDS)
