import pytest

from tests.preview import support


@pytest.fixture
def lab(control_plane, namespace, tmp_path):
    made = support.Lab(control_plane, namespace, tmp_path)
    yield made
    made.close()
