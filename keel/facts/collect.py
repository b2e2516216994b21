"""Node facts, from a Node object and what the host's files say."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from keel.api.v1 import annotations
from keel.facts.snapshot import DiskFacts, NodeFacts

# By the ID in os-release, or one in its ID_LIKE. The names are those of Ansible's os_family.
_FAMILIES = {
    **dict.fromkeys(("debian", "ubuntu"), "Debian"),
    **dict.fromkeys(("rhel", "fedora", "centos", "amzn", "ol", "rocky", "almalinux", "openEuler"), "RedHat"),
    **dict.fromkeys(("suse", "opensuse", "sles"), "Suse"),
    "arch": "Archlinux",
}


@dataclass(frozen=True)
class HostFacts:
    hostname: str = ""
    os: str = ""
    os_version: str = ""
    os_name: str = ""
    kernel: str = ""
    boot_id: str = ""
    machine_id: str = ""
    arch: str = ""
    os_like: str = ""
    machine: str = ""
    disks: tuple[DiskFacts, ...] = ()


def node_facts(node: Mapping[str, Any] | None, host: HostFacts) -> NodeFacts:
    """Combine a raw Node with its host. With no cluster, and so no Node, the host fills in what it can."""
    families = (_FAMILIES[each] for each in (host.os, *host.os_like.split()) if each in _FAMILIES)
    from_host: dict[str, Any] = {
        "os": host.os,
        "os_version": host.os_version,
        "os_name": host.os_name,
        "os_family": next(families, host.os.capitalize()),
        "kernel": host.kernel,
        "machine": host.machine,
        "disks": list(host.disks),
    }
    if node is None:
        return NodeFacts(
            name=host.hostname,
            hostname=host.hostname,
            arch=host.arch,
            machine_id=host.machine_id,
            boot_id=host.boot_id,
            **from_host,
        )
    metadata = node.get("metadata") or {}
    spec = node.get("spec") or {}
    status = node.get("status") or {}
    info = status.get("nodeInfo") or {}
    addresses = [(each.get("type"), each.get("address", "")) for each in status.get("addresses") or ()]
    last_of_type = dict(addresses)
    return NodeFacts(
        name=metadata.get("name", ""),
        hostname=last_of_type.get("Hostname") or host.hostname,
        internal_ip=last_of_type.get("InternalIP", ""),
        external_ip=last_of_type.get("ExternalIP", ""),
        all_addresses=[address for _, address in addresses],
        arch=info.get("architecture", ""),
        machine_id=info.get("machineID", ""),
        boot_id=info.get("bootID", ""),
        system_uuid=info.get("systemUUID", ""),
        provider_id=spec.get("providerID", ""),
        container_runtime=info.get("containerRuntimeVersion", ""),
        kubelet_version=info.get("kubeletVersion", ""),
        labels=metadata.get("labels") or {},
        conditions={each.get("type", "").lower(): each.get("status", "") for each in status.get("conditions") or ()},
        capacity=status.get("capacity") or {},
        allocatable=status.get("allocatable") or {},
        primary_ip=next((address for kind, address in addresses if kind == "InternalIP"), ""),
        annotations=_without_maintenance(metadata.get("annotations") or {}),
        pod_cidrs=spec.get("podCIDRs") or ([spec["podCIDR"]] if spec.get("podCIDR") else []),
        **from_host,
    )


def _without_maintenance(given: Mapping[str, str]) -> dict[str, str]:
    """A file that held a maintenance's own marks would change after each maintenance, and so ask for the next."""
    marks = {annotations.CORDONED, annotations.MAINTENANCE, annotations.MAINTENANCE_NOW}
    marks.update(given.get(annotations.MAINTENANCE, "").split(","))
    return {key: value for key, value in given.items() if key not in marks}
