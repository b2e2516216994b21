"""examples/image: a role and a collection in an image, and a role in a ConfigMap."""

from pathlib import Path

import pytest

from tests.e2e.operating import AGENT

# Each network namespace has its own. Never test one that the whole kernel shares.
TTL = Path("/proc/sys/net/ipv4/ip_default_ttl")


@pytest.fixture(scope="module", autouse=True)
def _installed(operator):
    operator.install("examples/image")


def test_a_role_from_the_image_sets_the_hosts_sysctl_through_a_collection(operator, node):
    machines = TTL.read_text()
    params = {"net_sysctl_key": "ipv4.ip_default_ttl", "net_sysctl_value": "77"}
    assert operator.converge("ttl", "net_sysctl", params=params)["changed"]
    assert node.run("cat", TTL).stdout == "77\n"
    assert TTL.read_text() == machines


def test_a_mount_by_a_role_from_a_configmap_reaches_the_host(operator, node):
    assert operator.converge("scratch", "tmpfs", params={"tmpfs_path": "/mnt/scratch"})["changed"]
    assert not operator.run_again("scratch")["changed"]
    assert node.run("findmnt", "--noheadings", "--output=FSTYPE", "/mnt/scratch").stdout == "tmpfs\n"
    assert "net_sysctl" in operator.inside(AGENT, "keel", "types")


def test_a_role_uses_the_images_collections_and_filter_libraries(operator, node):
    assert operator.converge("profile", "site_profile", params={})["changed"]
    assert not operator.run_again("profile")["changed"]
    written = node.run("cat", *(f"/etc/site-profile/{name}" for name in ("profile.ini", "fstab", "node.key"))).stdout
    for text in ("name = oslo", "network = 192.0.2.0", "password = $6$", "/mnt/site nfs", "PRIVATE KEY"):
        assert text in written
