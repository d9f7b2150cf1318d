"""Argo CD's objects, and its three ways to write. `tests/tools` shows the real program making the same requests."""

import json
from contextlib import contextmanager

from tests.support.lab import Thing
from tests.support.objects import crd, make

CONTROLLER = "system:serviceaccount:argocd:argocd-application-controller"
VERSION = "argoproj.io/v1alpha1"
TRACKING_ID = "argocd.argoproj.io/tracking-id"
CRDS = [crd("argoproj.io", kind, ("v1alpha1",)) for kind in ("Application", "AppProject")]


@contextmanager
def serving(plane, crds):
    """Those that were not there already go again, as the cluster is shared."""
    created = [thing for thing in (Thing(plane.api, each, "") for each in crds) if thing.create().code == 201]
    plane.kubectl("wait", "--for=condition=Established", "crd", *(each["metadata"]["name"] for each in crds))
    yield
    if created:
        plane.kubectl("delete", "crd", *(thing.name for thing in created))


def application(lab, **spec):
    """It is named after the namespace that it deploys to."""
    lab.thing(make("v1", "Namespace", "argocd")).create()
    spec = {"project": "default", "destination": {"namespace": lab.namespace}} | spec
    return lab.created(make(VERSION, "Application", lab.namespace, spec=spec), "argocd")


def tracked(lab, manifest):
    identity = f"{lab.namespace}:/{manifest['kind']}:{lab.namespace}/{manifest['metadata']['name']}"
    return manifest | {"metadata": manifest["metadata"] | {"annotations": {TRACKING_ID: identity}}}


def sync(lab, manifest, how="client-side", user=CONTROLLER):
    thing = lab.thing(tracked(lab, manifest))
    if how == "server-side":
        thing.apply(user=user, manager="argocd-controller", force=True).ok()
    elif how == "replace":
        options = {"user": user, "manager": None, "agent": "argocd-application-controller/v0.0.0"}
        if thing.create(**options).code == 409:
            thing.put(thing.manifest, **options).ok()
    else:
        apply = ("apply", "--field-manager=argocd-controller", "-f", "-")
        done = lab.kubectl(*apply, stdin=json.dumps(thing.manifest), user=user)
        assert (done.returncode, done.stderr) == (0, "")
    return thing
