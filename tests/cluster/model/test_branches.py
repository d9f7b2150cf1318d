"""Each branch of the conditions decides some real write, or is listed with the reason why none needs it."""

from pathlib import Path

import pytest
import yaml

from tests.cluster.model.branch_examples import replay
from tests.cluster.model.branches import Coverage

REASONS = yaml.safe_load(Path(__file__).with_name("unreached_branches.yaml").read_text())


@pytest.mark.slow
def test_the_list_holds_exactly_the_branches_that_no_write_reaches(lab):
    """After a change to a condition, run `python -m tests.cluster.model.branch_examples`, and list what is left."""
    coverage = Coverage(lab)
    try:
        replay(coverage)
    finally:
        coverage.close()
    assert coverage.unreached == {branch for branches in REASONS.values() for branch in branches}
