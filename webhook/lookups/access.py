"""Asking RBAC what someone may do."""

import msgspec

from webhook.admission.review import UserInfo
from webhook.kube import urls
from webhook.kube.client import Client, Object
from webhook.protect.override import VERB


async def is_allowed(client: Client, attributes: dict[str, str], user: UserInfo | None = None) -> bool:
    """With no user, for the client's own."""
    spec: Object = {"resourceAttributes": attributes}
    if user is not None:
        spec |= {"user": user.username, "uid": user.uid, "groups": user.groups, "extra": user.extra}
    kind = "SubjectAccessReview" if user else "SelfSubjectAccessReview"
    path = urls.resource_path("authorization.k8s.io", "v1", f"{kind.lower()}s")
    review = await client.send("POST", path, {"apiVersion": "authorization.k8s.io/v1", "kind": kind, "spec": spec})
    return bool(review["status"].get("allowed"))


async def may_override(
    client: Client, group: str, plural: str, namespace: str, name: str, user: UserInfo | None = None
) -> bool:
    attributes = {"verb": VERB, "group": group, "resource": plural, "namespace": namespace, "name": name}
    return await is_allowed(client, attributes, user)


async def who_am_i(client: Client) -> UserInfo:
    path = urls.resource_path("authentication.k8s.io", "v1", "selfsubjectreviews")
    review = await client.send("POST", path, {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"})
    return msgspec.convert(review["status"]["userInfo"], UserInfo)
