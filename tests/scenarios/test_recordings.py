"""The recordings are what the real API server sends today."""

import json

import pytest

from tests.scenarios import recordings
from tests.scenarios.record import recorder
from tests.scenarios.scenario import tables


@pytest.fixture(scope="module")
def recording_plane():
    with recorder() as text_of:
        yield text_of


@pytest.mark.parametrize("table", [recordings.CLUSTER, *tables()])
def test_the_recordings_have_not_drifted(recording_plane, table):
    fresh, kept = recording_plane(table).splitlines(), recordings.path_of(table).read_text().splitlines()
    for new, old in zip(fresh, kept, strict=False):
        assert json.loads(new) == json.loads(old), "run `make record`"
    assert len(fresh) == len(kept), "run `make record`"
