import json
import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.lab import BareLab, Lab, Site, running_site
from webhook.sandbox.installation import CONFIG_MAPS, MANIFESTS
from webhook.state.registration import PATH as REGISTRATION

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=300, suppress_health_check=list(HealthCheck)
)
settings.register_profile("quick", settings.get_profile("seeded"), max_examples=40)
settings.load_profile("seeded")

# The control plane and kubectl are Go programs. Collecting garbage less often saves them processor time.
os.environ.setdefault("GOGC", "300")
# No test's cluster has to survive a power cut.
os.environ.setdefault("ETCD_UNSAFE_NO_FSYNC", "true")

AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "Metadata", "verbs": ["patch"], "resources": [{"resources": ["configmaps"]}]}],
}


@pytest.fixture(scope="session")
def audit_log(tmp_path_factory):
    return tmp_path_factory.mktemp("audit") / "audit.log"


@pytest.fixture(scope="session")
def quiet_site(audit_log):
    """No controllers, so an object changes only when a test writes it."""
    policy = audit_log.with_name("policy.json")
    policy.write_text(json.dumps(AUDIT_POLICY))
    with running_site(flags=[f"--audit-policy-file={policy}", f"--audit-log-path={audit_log}"]) as site:
        yield site


@pytest.fixture(scope="session")
def live_site():
    """With the real controller manager."""
    with running_site(controllers=True) as site:
        yield site


@pytest.fixture
def lab(quiet_site: Site):
    yield from Lab.checked(quiet_site)


@pytest.fixture
def live(live_site: Site):
    yield from Lab.checked(live_site)


@pytest.fixture(scope="session")
def bare_site():
    # So few seats that a burst of writes fills them.
    with running_site(serve=False, flags=["--max-requests-inflight=20", "--max-mutating-requests-inflight=10"]) as site:
        yield site


@pytest.fixture
def bare(bare_site):
    bare = BareLab(bare_site)
    yield bare
    for replica in bare.replicas:
        replica.process.kill()
    for path in (REGISTRATION, CONFIG_MAPS, "/api/v1/namespaces/fieldguard-system/secrets"):
        bare.api.call("DELETE", path)
    bare.plane.kubectl("apply", "-k", MANIFESTS)
