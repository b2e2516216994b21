import dataclasses
import platform

import pytest

from keel.facts.collect import HostFacts
from keel.host import facts


def root_with(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def test_facts_come_from_the_hosts_files(tmp_path):
    files = {
        "etc/os-release": 'ID=sample\nVERSION_ID="1.10"\nNAME="Sample Linux"\n',
        "etc/machine-id": "machine\n",
        "proc/sys/kernel/hostname": "worker\n",
        "proc/sys/kernel/osrelease": "6.1.0\n",
        "proc/sys/kernel/random/boot_id": "boot\n",
        "proc/sys/kernel/arch": "s390x\n",
    }
    expected = HostFacts("worker", "sample", "1.10", "Sample Linux", "6.1.0", "boot", "machine", "s390x", "", "s390x")
    assert facts.read(root_with(tmp_path, files)) == expected


def test_missing_host_files_give_empty_fields(tmp_path):
    assert dataclasses.replace(facts.read(tmp_path), arch="", machine="") == HostFacts()


@pytest.mark.parametrize(("machine", "arch"), [("x86_64", "amd64"), ("aarch64", "arm64"), ("armv7l", "arm")])
def test_the_architecture_falls_back_to_the_running_kernels_in_gos_names(tmp_path, monkeypatch, machine, arch):
    monkeypatch.setattr(platform, "machine", lambda: machine)
    assert facts.read(tmp_path).arch == arch


@pytest.mark.parametrize(("etc", "os"), [({}, "vendor"), ({"etc/os-release": ""}, "")])
def test_usr_lib_os_release_is_read_only_if_etc_has_none(tmp_path, etc, os):
    assert facts.read(root_with(tmp_path, {"usr/lib/os-release": "ID=vendor\n", **etc})).os == os


def test_an_absolute_os_release_link_stays_inside_the_root(tmp_path):
    root_with(tmp_path, {"usr/share/release": "ID=linked\n", "etc/machine-id": ""})
    (tmp_path / "etc/os-release").symlink_to("/usr/share/release")
    assert facts.read(tmp_path).os == "linked"


@pytest.mark.parametrize("root_mount", ["253:0 / / rw - ext4 /dev/root", "0:31 /@ / rw - btrfs /dev/mapper/vg-root"])
def test_disks_say_what_tells_a_data_disk_from_the_systems(tmp_path, root_mount):
    devices = {
        "sda": {"dev": "8:0", "queue/rotational": "1", "sda2/dev": "8:2", "sda2/holders/dm-0": "", "sda10/dev": "8:10"},
        "nvme1n1": {"dev": "259:0", "device/model": "Fast Disk   ", "device/serial": "S1  "},
        "vdb": {"dev": "254:16", "serial": "asks the device"},
        "nvme1c1n1": {"hidden": "1"},
        "sdb": {"size": "0"},
        "sr0": {},
    }
    files = {
        f"sys/block/{name}/{path}": text
        for name, own in devices.items()
        for path, text in ({"size": "2048\n", "device/uevent": ""} | own).items()
    }
    files |= {
        "sys/block/dm-0/dev": "253:0",
        "sys/block/dm-0/dm/name": "vg-root",
        "sys/block/dm-0/size": "8",
        "run/udev/data/b254:16": "S:disk/by-path/pci-1\nS:disk/by-id/virtio-d1\nE:ID_SERIAL=d1\nE:ID_FS_TYPE=xfs\n",
        "proc/1/mountinfo": f"20 1 {root_mount} rw\n21 20 254:16 / /data rw shared:1 - xfs /dev/vdb rw\n",
    }
    found = [each.model_dump(exclude_defaults=True) for each in facts.read(root_with(tmp_path, files)).disks]
    assert [(each.pop("name"), each.pop("path"), each.pop("size")) for each in found] == [
        (name, f"/dev/{name}", 2**20) for name in ("sda", "vdb", "nvme1n1")
    ]
    assert found == [
        {"rotational": True, "system": True, "partitions": ["sda2", "sda10"], "holders": ["dm-0"]},
        {"links": ["/dev/disk/by-id/virtio-d1"], "serial": "d1", "fs_type": "xfs"},
        {"model": "Fast Disk", "serial": "S1"},
    ]
