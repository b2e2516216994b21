"""The facts that a template sees. Aliases are the template's names, and fields are in the order that they print."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from keel import errors
from keel.errors import FieldPath, InputError


class _Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", populate_by_name=True, defer_build=True)


# Facts of .Node that are left out when it is printed whole, so that such a file stays as it has always been.
UNLISTED = ("PrimaryIP", "OSFamily", "Machine", "Annotations", "PodCIDRs", "Disks")


class DiskFacts(_Model):
    name: str = Field(default="", alias="Name")
    path: str = Field(default="", alias="Path")
    links: list[str] = Field(default_factory=list, alias="Links")  # In /dev/disk/by-id. A reboot does not change them.
    size: int = Field(default=0, alias="Size", strict=True, ge=0, lt=2**63)
    model: str = Field(default="", alias="Model")
    serial: str = Field(default="", alias="Serial")
    rotational: bool = Field(default=False, alias="Rotational", strict=True)
    removable: bool = Field(default=False, alias="Removable", strict=True)
    read_only: bool = Field(default=False, alias="ReadOnly", strict=True)
    system: bool = Field(default=False, alias="System", strict=True)  # It holds /, /usr or /boot.
    partitions: list[str] = Field(default_factory=list, alias="Partitions")
    holders: list[str] = Field(default_factory=list, alias="Holders")  # The LVM, RAID or encrypted devices on it.
    fs_type: str = Field(default="", alias="FSType")
    label: str = Field(default="", alias="Label")


class NodeFacts(_Model):
    name: str = Field(default="", alias="Name")
    hostname: str = Field(default="", alias="Hostname")
    internal_ip: str = Field(default="", alias="InternalIP")
    external_ip: str = Field(default="", alias="ExternalIP")
    all_addresses: list[str] = Field(default_factory=list, alias="AllAddresses")
    os: str = Field(default="", alias="OS")
    os_version: str = Field(default="", alias="OSVersion")
    os_name: str = Field(default="", alias="OSName")
    kernel: str = Field(default="", alias="Kernel")
    arch: str = Field(default="", alias="Arch")
    machine_id: str = Field(default="", alias="MachineID")
    boot_id: str = Field(default="", alias="BootID")
    system_uuid: str = Field(default="", alias="SystemUUID")
    provider_id: str = Field(default="", alias="ProviderID")
    container_runtime: str = Field(default="", alias="ContainerRuntime")
    kubelet_version: str = Field(default="", alias="KubeletVersion")
    labels: dict[str, str] = Field(default_factory=dict, alias="Labels")
    conditions: dict[str, str] = Field(default_factory=dict, alias="Conditions")
    capacity: dict[str, str] = Field(default_factory=dict, alias="Capacity")
    allocatable: dict[str, str] = Field(default_factory=dict, alias="Allocatable")
    primary_ip: str = Field(default="", alias="PrimaryIP")
    os_family: str = Field(default="", alias="OSFamily")
    machine: str = Field(default="", alias="Machine")
    annotations: dict[str, str] = Field(default_factory=dict, alias="Annotations")
    pod_cidrs: list[str] = Field(default_factory=list, alias="PodCIDRs")
    disks: list[DiskFacts] = Field(default_factory=list, alias="Disks")


class ClusterFacts(_Model):
    name: str = Field(default="", alias="Name")
    uid: str = Field(default="", alias="UID")
    kubernetes_version: str = Field(default="", alias="KubernetesVersion")
    platform: str = Field(default="", alias="Platform")
    server_url: str = Field(default="", alias="ServerURL")


class Facts(_Model):
    node: NodeFacts = Field(default_factory=NodeFacts, alias="Node")
    cluster: ClusterFacts = Field(default_factory=ClusterFacts, alias="Cluster")

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True)


_FIXES = {
    "string_type": "is not a string. Put it in quotes.",
    "int_type": "is not a whole number. Write the bytes, without quotes or a unit.",
    "bool_type": "is not true or false. Write one of those, without quotes.",
    "list_type": 'is not a list. Write it as ["a", "b"].',
    "dict_type": "is not a mapping. Write it as key: value lines.",
    "model_type": "is not a mapping. Write it as key: value lines.",
}


def parse(raw: Mapping[str, Any]) -> Facts:
    """Read a snapshot under the template's names. A field that is omitted or null is empty."""
    try:
        return Facts.model_validate(_known_fields(raw, Facts, ()))
    except ValidationError as error:
        problem = error.errors()[0]
        field = tuple(part for part in problem["loc"] if part != "[key]")
        raise _invalid(field, _FIXES.get(problem["type"], f"is not valid: {problem['msg']}.")) from None


def _known_fields(raw: object, model: type[BaseModel], path: FieldPath) -> object:
    if not isinstance(raw, Mapping):
        return raw
    types = {str(field.alias): field.annotation for field in model.model_fields.values()}
    fields = {}
    for name, value in raw.items():
        if name not in types:
            raise _invalid((*path, str(name)), f"is not a fact. {errors.suggestion(str(name), types)}")
        if value is None:
            continue
        section = types[name]
        if isinstance(section, type) and issubclass(section, _Model):
            fields[name] = _known_fields(value, section, (*path, name))
        elif section == list[DiskFacts] and isinstance(value, list):
            fields[name] = [_known_fields(each, DiskFacts, (*path, name, index)) for index, each in enumerate(value)]
        else:
            fields[name] = value
    return fields


def _invalid(field: FieldPath, fault: str) -> InputError:
    name = ".".join(map(str, field)) or "The snapshot"
    return InputError(reason="InvalidFacts", message=f"{name} {fault}", field=field)
