import pytest

from tests.fleet import visiting


@pytest.fixture
def fleet(fleet):
    yield fleet
    visiting.clear(fleet.plane, fleet.namespace, fleet.nodes)
