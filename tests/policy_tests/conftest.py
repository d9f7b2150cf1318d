import pytest

from tests.policy_tests.writing import write_suite
from webhook.cli.test.runner import running
from webhook.cli.test.suites import read_suite


@pytest.fixture(scope="session")
def runner_site():
    with running() as runner:
        yield runner


@pytest.fixture
def run(runner_site, tmp_path):
    return lambda *cases, **more: runner_site.run(read_suite(write_suite(tmp_path, *cases, **more)))


@pytest.fixture
def holds(run):
    def check(*cases, **more):
        results = run(*cases, **more)
        assert [
            (each.case.name, each.error, each.differences, each.message) for each in results if each.verdict != "ok"
        ] == []
        return results

    return check
