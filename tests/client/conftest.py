import pytest

from tests.client.judge import running_judge


@pytest.fixture(scope="session")
def judge_site(tmp_path_factory):
    with running_judge(tmp_path_factory.mktemp("authorities")) as judge:
        yield judge


@pytest.fixture
def judge(judge_site, tmp_path, monkeypatch):
    """In a folder of its own, which is neither the kubeconfig's nor has the user's settings."""
    for name in ("HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "KUBERNETES_SERVICE_HOST"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.lower(), raising=False)
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    monkeypatch.setenv("KUBERC", "off")
    monkeypatch.setenv("KUBECACHEDIR", str(tmp_path / "cache"))
    judge_site.folder = tmp_path
    return judge_site
