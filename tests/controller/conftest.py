"""A control plane for these tests alone, since the controller writes in every namespace."""

import contextlib

import pytest

from tests.bed import controllers, controlplane, needs
from tests.controller.support import CONFIGS, KEEL, Cluster


@pytest.fixture(scope="module")
def plane():
    needs.control_plane()
    with controlplane.running() as own:
        own.install_crds()
        yield own


@pytest.fixture
def cluster(plane):
    yield Cluster(plane)
    # There is no garbage collector.
    left = ("nodereports", "noderollouts", "nodeadmissions", "namespaces/default/completedrevisions")
    for collection in (CONFIGS, "/api/v1/nodes", *(f"{KEEL}/{each}" for each in left)):
        plane.request("DELETE", collection)


@pytest.fixture
def start(cluster, tmp_path_factory):
    """Return a function that starts a controller."""

    def start_controller(*flags):
        directory = tmp_path_factory.mktemp("controller")
        controller = controllers.Controller(cluster.plane, directory, "--status-interval=100ms", *flags)
        stack.callback(controller.close)
        return controller.start()

    with contextlib.ExitStack() as stack:
        yield start_controller
