"""The policies and commands in the manual, run as they are written."""

import json
import re
import shlex
import subprocess
import sysconfig

import pytest

from tests.support.forking import run_cli
from tests.support.lab import ROOT, Lab, Thing, assert_untouched, running_site
from tests.support.objects import deployment, in_container, make
from webhook import __version__
from webhook.cli.main import COMMANDS
from webhook.policy import model, sections
from webhook.policy.markers import ANNOTATION_MARKERS, MARKERS
from webhook.sandbox.processes import wait_for

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
RUN_IN_ORDER = ("rollout", "observe", "commands", "reports", "inherit", "monitoring", "incidents", "operations")
"""The last one ends by uninstalling."""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def is_policy(text):
    return re.search(r"^(protect|inherit):", text, re.MULTILINE)


@pytest.mark.parametrize("text", [text for page in PAGES for text in blocks(page, "yaml") if is_policy(text)], ids=len)
def test_a_policy_goes_live_without_a_warning(lab, text):
    reply = lab.installation.write_policy(text)
    reply.ok()
    assert [warning for warning in reply.warnings if ".example.com' is not installed" not in warning] == []
    lab.installation.wait_for_policy(text)


def run_line(line, environment):
    """In a fork where it needs no shell, which saves a second."""
    if line.startswith("fieldguard") and not re.search("[|>]", line):
        return run_cli(*shlex.split(line, comments=True)[1:], env=environment)
    return subprocess.run(line, shell=True, env=environment, capture_output=True, text=True)


@pytest.mark.cluster
def test_the_commands_work_in_the_order_shown(tmp_path, monkeypatch):
    """Installing is left to tests/shipping, as there is no kubelet here. tests/cli runs the Helm recipe."""
    web = deployment(labels={"team": "a"})
    changed = deployment(labels={"team": "a"}, image="app:2")
    (tmp_path / "deploy").mkdir()
    (tmp_path / "deploy/web.json").write_text(
        json.dumps(changed | {"metadata": web["metadata"] | {"namespace": "shop"}})
    )
    (tmp_path / "deploy/kustomization.yaml").write_text("resources: [web.json]")
    (tmp_path / "manifests").symlink_to(ROOT / "manifests")
    monkeypatch.chdir(tmp_path)
    ran = []
    with running_site(controllers=True) as site:
        Thing(site.plane.api, make("v1", "Namespace", "shop"), "").create().ok()
        environment = site.plane.environment
        environment["PATH"] = f"{sysconfig.get_path('scripts')}:{environment['PATH']}"
        for name in ("README.md", *(f"docs/{name}.md" for name in RUN_IN_ORDER)):
            stored = Lab(site).applied(web, "shop", manager="helm", force=True)
            stored.patch({"spec": {"replicas": 1}}, manager="kube-downscaler").ok()
            for line in "".join(blocks(ROOT / name, "sh")).splitlines():
                if line.startswith(("fieldguard", "kubectl")):
                    done = run_line(line, environment)
                    assert done.returncode == ("# exit 1" in line), (line, done.stdout, done.stderr)
                    ran.append(line)
    assert {word for line in ran for word in re.findall(r"fieldguard (\w+)", line)} >= set(COMMANDS) - {
        "serve",
        "follow",
        "demo",
    }


def test_the_validating_policy(lab):
    lab.policy()
    [validating] = blocks(ROOT / "docs/comparison.md", "yaml")
    web, change = lab.applied(deployment()), in_container(image="app:2")
    lab.plane.kubectl("apply", "-f", "-", stdin=validating)
    try:
        wait_for(
            "the denial", lambda: "change the template in Git" in web.patch(change, "strategic", dryRun="All").message
        )
        assert_untouched(web.patch(change, "strategic", user="system:serviceaccount:flux-system:kustomize-controller"))
    finally:
        lab.plane.kubectl("delete", "-f", "-", stdin=validating)
        wait_for("its removal", lambda: web.patch(in_container(image="app:3"), "strategic", dryRun="All").code == 200)


@pytest.mark.parametrize(
    ("name", "parts", "markers"),
    [
        ("policy", (model.Document, model.Protect), ()),
        ("inherit", (model.Inherit,), (*MARKERS.patterns, *ANNOTATION_MARKERS.patterns)),
    ],
    ids=["policy", "inherit"],
)
def test_the_reference_names_every_key_and_marker(name, parts, markers):
    page = (ROOT / f"docs/{name}.md").read_text()
    # The keys that all rules share are explained once, in policy.md.
    shared = sections.WrittenRule.model_fields if name == "inherit" else ()
    keys = [field.alias for section in parts for key, field in section.model_fields.items() if key not in shared]
    assert [key for key in keys if not re.search(rf"`{key}\b|^{key}:", page, re.MULTILINE)] == []
    assert [marker for marker in markers if f"`{marker}`" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", page.read_text()):
        target = page.parent / path if path else page
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
        assert not anchor or anchor in [heading.lower().replace(" ", "-") for heading in headings], (path, anchor)


def test_every_page_can_be_reached_from_the_readme():
    linked = {
        (ROOT / path).resolve()
        for name in ("README.md", "CONTRIBUTING.md")
        for path in re.findall(r"\]\(([^):#]+)", (ROOT / name).read_text())
    }
    assert [page.name for page in PAGES if page.resolve() not in linked] == ["README.md"]


def test_the_pages_that_other_files_name_exist():
    folders = ("webhook", "charts", "manifests", "certs", "benchmarks", "tests")
    files = [
        file for folder in folders for file in (ROOT / folder).rglob("*") if file.suffix in (".py", ".yaml", ".md")
    ]
    named = {page for file in files for page in re.findall(rb"(?<![\w/])docs/[\w-]+\.md", file.read_bytes())}
    assert named and [page for page in named if not (ROOT / page.decode()).exists()] == []


def test_the_manual_names_this_version():
    assert re.findall(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)[0] == __version__
    tags = {tag for page in PAGES for tag in re.findall(r"(?:/fieldguard:|newTag: )(\d[\d.]*)", page.read_text())}
    assert tags == {__version__}
