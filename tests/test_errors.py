import pytest

from keel import errors

TYPES = ["file", "line", "sysctl", "sysfs", "script", "service", "package", "kernel_module", "kernel_arguments"]
NODES = ["ip-10-0-1-23.ec2.internal", "ip-10-0-1-45.ec2.internal"]


@pytest.mark.parametrize(
    ("name", "known", "near"),
    [
        pytest.param("fiel", TYPES, "file", id="swapped"),
        pytest.param("syctl", TYPES, "sysctl", id="dropped"),
        pytest.param("pakages", TYPES, "package", id="two-in-a-long-word"),
        pytest.param("kernelModule", TYPES, "kernel_module", id="case-and-separators"),
        pytest.param("systemd_service", TYPES, "service", id="long-form"),
        pytest.param("ip-10-0-1-23", NODES, NODES[0], id="short-form"),
        pytest.param("ip-10-0-1-32.ec2.internal", NODES, NODES[0], id="swapped-digits"),
        pytest.param("system", TYPES, None, id="shared-letters"),
        pytest.param("kernel", TYPES, None, id="short-form-of-two"),
        pytest.param("ip-10-0-1-24.ec2.internal", NODES, None, id="another-machine"),
        pytest.param("web-c", ["web-a"], None, id="another-of-a-series"),
        pytest.param("gpu-pool-dns", ["gpu-pool-ntp"], None, id="shared-words"),
        pytest.param("b64enc", ["b64dec"], None, id="the-opposite"),
        pytest.param("start", ["status"], None, id="another-command"),
        pytest.param("IP", ["ID"], None, id="too-short-to-tell"),
        pytest.param("", TYPES, None, id="empty"),
        pytest.param("file" * 10_000, TYPES, None, id="huge"),
    ],
)
def test_only_a_near_name_is_offered(name, known, near):
    assert errors.nearest(name, known) == near
