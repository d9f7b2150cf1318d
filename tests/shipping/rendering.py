"""What kustomize makes of the shipped folders."""

import json
import os
import subprocess

import yaml

from tests.support.lab import ROOT, Thing
from tests.support.objects import crd
from webhook.sandbox import binaries

COMPONENTS = ROOT / "manifests/components"


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


def by_name(text):
    documents = [document for document in yaml.load_all(text, yaml.CSafeLoader) if document]
    objects = {(document["kind"], document["metadata"]["name"]): document for document in documents}
    assert len(objects) == len(documents)
    return objects


def kustomized(folder):
    return by_name(run(binaries.kubernetes() / "kubectl", "kustomize", folder))


def overlay(folder, *components, base="manifests"):
    def relative(path):
        return os.path.relpath(path, folder.resolve())

    document = {"resources": [relative(ROOT / base)], "components": [relative(COMPONENTS / c) for c in components]}
    (folder / "kustomization.yaml").write_text(json.dumps(document))
    return folder


def define_kinds(plane, group, *kinds):
    """Stand-ins with no schema, for another project's CRDs."""
    for kind in kinds:
        Thing(plane.api, crd(group, kind), "").apply(user=None).ok()
    names = [f"crd/{kind.lower()}s.{group}" for kind in kinds]
    plane.kubectl("wait", "--for=condition=Established", *names)
