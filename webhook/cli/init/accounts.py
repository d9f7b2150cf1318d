"""ServiceAccounts that are named like a tool's or a companion's, in another namespace than the usual one.

Any tenant can make such an account, so its name only makes it a candidate.
"""

from collections.abc import Iterable

from webhook.admission.manager_names import account_name
from webhook.admission.review import UserInfo
from webhook.kube.client import ApiError, Client, Object
from webhook.lookups.access import is_allowed
from webhook.policy.presets import PRESETS

_USUAL = {
    user
    for preset in PRESETS.values()
    for users in (preset.writers or (), *(each.users for each in preset.companions))
    for user in users
}
_NAMES = set(map(account_name, _USUAL))
_EVERYTHING = {"verb": "*", "group": "*", "resource": "*"}


class Namesakes:
    def __init__(self) -> None:
        self._users: list[str] = []
        self.administrators: set[str] = set()
        """Those that RBAC lets do anything. They could switch fieldguard off, so trusting them gives nothing away."""

    def add(self, metadata: Object) -> None:
        user = f"system:serviceaccount:{metadata['namespace']}:{metadata['name']}"
        if metadata["name"] in _NAMES and user not in _USUAL:
            self._users.append(user)

    async def find_administrators(self, client: Client) -> None:
        for user in self._users:
            try:
                if await is_allowed(client, _EVERYTHING, UserInfo(user)):
                    self.administrators.add(user)
            except ApiError:
                return  # This user may not ask, so none of them is trusted.

    def of(self, usual: Iterable[str]) -> list[str]:
        names = set(map(account_name, usual))
        return sorted(user for user in self._users if account_name(user) in names)
