"""One cluster with a real node, and the images on it. `make e2e` runs these tests; plain pytest does not.

The build gets this machine's apt settings, pip index and CA bundle as mounts, so they are in no layer. There is no
kube-proxy or cluster DNS, so the tests ask the webhook's pod directly.
"""

import contextlib

import pytest

from tests.bed import cluster, image, needs, tools
from tests.e2e import operating

PROGRAMS = (
    "buildah",
    "ip",
    "etcd",
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "kubectl",
    "kubelet",
)


@pytest.fixture(scope="session")
def operator(debian_root):
    for name in PROGRAMS:
        needs.tool(name)
    with contextlib.ExitStack() as stack:
        with image.builder() as builder:
            builder.build_keel(operating.IMAGE)
            builder.build(operating.EXTENDED_IMAGE, tools.REPOSITORY / "examples/image")
            running = stack.enter_context(cluster.running(builder))
            for name in (operating.IMAGE, operating.EXTENDED_IMAGE):
                running.node.load(builder, name)
        yield operating.Operator(running)


@pytest.fixture
def node(operator):
    return operator.cluster.node.host


@pytest.fixture(autouse=True)
def _leave_no_config(operator):
    yield
    print(operator.report())  # pytest shows it if the test has failed.
    operator.kubectl("delete", "nodeconfigs", "--all")
