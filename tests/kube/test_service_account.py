"""Keel reads a pod's credentials and sets up its sockets as the Kubernetes client does."""

import pytest
from kubernetes import client
from kubernetes.config import ConfigException, incluster_config
from kubernetes.utils import keepalive

from keel.kube import pools, service_account
from keel.kube.kubeconfig import Cluster


@pytest.fixture
def theirs(monkeypatch, tmp_path):
    """Make this process look like a pod, and return the client's reader."""
    assert str(service_account.TOKEN) == incluster_config.SERVICE_TOKEN_FILENAME
    assert str(service_account.AUTHORITY) == incluster_config.SERVICE_CERT_FILENAME
    for name in ("TOKEN", "AUTHORITY"):
        (tmp_path / name).write_text("text")
        monkeypatch.setattr(service_account, name, tmp_path / name)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "6443")
    return incluster_config.InClusterConfigLoader(str(tmp_path / "TOKEN"), str(tmp_path / "AUTHORITY"))


@pytest.mark.parametrize("host", ["127.0.0.1", "::1", "localhost"])
def test_the_server_is_the_one_that_the_client_finds(theirs, monkeypatch, host):
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", host)
    theirs.load_and_set(settings := client.Configuration())
    assert service_account.load().cluster.server == settings.host


@pytest.mark.parametrize("empty", ["TOKEN", "AUTHORITY", "KUBERNETES_SERVICE_PORT"])
def test_what_is_empty_is_refused_by_name(theirs, monkeypatch, tmp_path, empty):
    if empty.startswith("KUBERNETES"):
        monkeypatch.setenv(empty, "")
    else:
        (tmp_path / empty).write_text("")
    with pytest.raises(ConfigException):
        theirs.load_and_set(client.Configuration())
    with pytest.raises(ValueError, match=f"{empty} is "):
        service_account.load()


def test_a_silent_server_is_probed_as_the_client_does():
    pool = pools.create(Cluster.model_validate({"server": "https://localhost"}), None, None)
    assert sorted(pool.connection_pool_kw["socket_options"]) == sorted(keepalive.tcp_keepalive_socket_options())
