import pytest

from keel.kube import client as kube
from tests.kube import support


@pytest.fixture(autouse=True)
def _no_other_cluster(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name in ("KUBECONFIG", "KUBERNETES_SERVICE_HOST"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def client(control_plane):
    return kube.connect(control_plane.kubeconfig)


@pytest.fixture
def start_watch():
    started = []

    def start(*args, **options):
        started.append(support.Recorded(*args, **options))
        started[-1].start()
        return started[-1]

    yield start
    for watch in started:
        watch.stop()


@pytest.fixture
def pod_token(control_plane, monkeypatch, tmp_path):
    """Make this process look like a pod of the test's cluster. Return its token's path, with no file there yet."""
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", control_plane.address)
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(control_plane.port))
    monkeypatch.setattr("keel.kube.service_account.AUTHORITY", control_plane.ca_file)
    monkeypatch.setattr("keel.kube.service_account.TOKEN", tmp_path / "token")
    return tmp_path / "token"
