"""Fixtures for every test. docs/explanation/development.md describes them."""

import os
import signal

import hypothesis
import pytest

from tests.bed import controlplane, host, needs, roots

hypothesis.settings.register_profile(
    "keel", derandomize=True, deadline=None, database=None, suppress_health_check=[hypothesis.HealthCheck.too_slow]
)
hypothesis.settings.load_profile("keel")
# A second run that its footprint answers would prove nothing about a role. Tests of footprints unset this.
os.environ["KEEL_ALWAYS_RUN"] = "true"
# A shell has its background jobs ignore SIGINT, and the commands under test would inherit that.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared_control_plane():
    needs.control_plane()
    with controlplane.running() as plane:
        plane.install_crds()
        yield plane


@pytest.fixture(scope="module")
def control_plane(shared_control_plane):
    """Which files came before differs between runs, and commands read Nodes and Keel's objects in every namespace."""
    shared_control_plane.clear()
    return shared_control_plane


@pytest.fixture
def namespace(control_plane):
    return control_plane.create_namespace()


@pytest.fixture(scope="session")
def debian_root():
    needs.root()
    for name in ("systemd-nspawn", "nsenter", "pgrep"):
        needs.tool(name)
    with needs.skip_if_missing():
        return roots.debian()


@pytest.fixture(scope="session")
def systemd_host(debian_root):
    with host.running(debian_root) as booted:
        yield booted


@pytest.fixture
def fresh_host(debian_root):
    with host.running(debian_root) as booted:
        yield booted


@pytest.fixture
def busybox_root(tmp_path_factory):
    needs.root()
    with needs.skip_if_missing():
        return roots.busybox(tmp_path_factory.mktemp("busybox"))
