import pytest

from keel.facts import collect
from keel.facts.collect import HostFacts

HOST = HostFacts(
    hostname="from-host",
    os="debian",
    os_version="12",
    os_name="Debian GNU/Linux",
    kernel="6.1.0",
    boot_id="host-boot",
    machine_id="host-machine",
    arch="riscv64",
)
FROM_HOST = {"OS": "debian", "OSFamily": "Debian", "OSVersion": "12", "OSName": "Debian GNU/Linux", "Kernel": "6.1.0"}
NODE = {
    "metadata": {"name": "worker", "labels": {"Team": "a"}, "annotations": {"a.test/rack": "1"}},
    "spec": {"providerID": "cloud:///vm-1", "podCIDR": "10.0.0.0/24"},
    "status": {
        "addresses": [
            {"type": "InternalIP", "address": "192.0.2.1"},
            {"type": "ExternalIP", "address": "198.51.100.1"},
            {"type": "Hostname", "address": "from-node"},
            {"type": "InternalIP", "address": "2001:db8::1"},
            {"type": "ExternalIP", "address": "198.51.100.2"},
            {"type": "InternalDNS", "address": "worker.internal"},
        ],
        "nodeInfo": {
            "architecture": "arm64",
            "machineID": "machine",
            "bootID": "boot",
            "systemUUID": "uuid",
            "containerRuntimeVersion": "containerd://2.0.0",
            "kubeletVersion": "v1.34.0",
            "kernelVersion": "not-this",
            "osImage": "not-this",
        },
        "conditions": [{"type": "Ready", "status": "True"}, {"type": "DiskPressure", "status": "False"}],
        "capacity": {"cpu": "4"},
        "allocatable": {"cpu": "3900m"},
    },
}


def filled(node):
    return collect.node_facts(node, HOST).model_dump(by_alias=True, exclude_defaults=True)


@pytest.mark.parametrize(
    ("field", "value"),
    {
        "Name": "worker",
        "PrimaryIP": "192.0.2.1",
        "Annotations": {"a.test/rack": "1"},
        "PodCIDRs": ["10.0.0.0/24"],
        "Hostname": "from-node",
        "Arch": "arm64",
        "MachineID": "machine",
        "BootID": "boot",
        "SystemUUID": "uuid",
        "ProviderID": "cloud:///vm-1",
        "ContainerRuntime": "containerd://2.0.0",
        "KubeletVersion": "v1.34.0",
        "Labels": {"Team": "a"},
        "Capacity": {"cpu": "4"},
        "Allocatable": {"cpu": "3900m"},
    }.items(),
)
def test_a_fact_comes_from_the_node(field, value):
    assert filled(NODE)[field] == value


def test_the_os_and_the_kernel_come_from_the_host():
    assert filled(NODE).items() >= FROM_HOST.items()


def test_condition_names_are_lowercase():
    assert filled(NODE)["Conditions"] == {"ready": "True", "diskpressure": "False"}


def test_the_last_address_of_a_type_wins():
    assert (filled(NODE)["InternalIP"], filled(NODE)["ExternalIP"]) == ("2001:db8::1", "198.51.100.2")


def test_all_addresses_keeps_every_type_in_order():
    assert filled(NODE)["AllAddresses"] == [each["address"] for each in NODE["status"]["addresses"]]


@pytest.mark.parametrize("status", [None, {}, {"addresses": None, "nodeInfo": None, "conditions": None}])
def test_a_node_without_status_falls_back_to_the_host_for_its_hostname_only(status):
    node = {"metadata": {"name": "worker"}, "status": status}
    assert filled(node) == {"Name": "worker", "Hostname": "from-host", **FROM_HOST}


def test_without_a_cluster_the_host_fills_what_it_can():
    identity = {"Name": "from-host", "Hostname": "from-host", "BootID": "host-boot", "MachineID": "host-machine"}
    assert filled(None) == {**identity, "Arch": "riscv64", **FROM_HOST}


@pytest.mark.parametrize(
    ("os", "like", "family"),
    [
        ("ubuntu", "debian", "Debian"),
        ("amzn", "fedora", "RedHat"),
        ("rhcos", "rhel fedora", "RedHat"),
        ("opensuse-leap", "suse opensuse", "Suse"),
        ("flatcar", "coreos", "Flatcar"),
        ("", "", ""),
    ],
)
def test_the_family_has_ansibles_name(os, like, family):
    assert collect.node_facts(None, HostFacts(os=os, os_like=like)).os_family == family


def test_the_marks_of_a_maintenance_are_no_facts():
    """A file that held them would change after each maintenance, and so ask for the next."""
    marks = {
        "keel.tlspu.io/cordoned": "true",
        "keel.tlspu.io/maintenance": "karpenter.sh/do-not-disrupt",
        "keel.tlspu.io/maintenance-now": "1",
        "karpenter.sh/do-not-disrupt": "true",
    }
    node = {"metadata": {"annotations": {"rack": "12", **marks}}}
    assert collect.node_facts(node, HostFacts()).annotations == {"rack": "12"}
