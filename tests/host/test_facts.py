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
    expected = HostFacts("worker", "sample", "1.10", "Sample Linux", "6.1.0", "boot", "machine", "s390x")
    assert facts.read(root_with(tmp_path, files)) == expected


def test_missing_host_files_give_empty_fields(tmp_path):
    assert dataclasses.replace(facts.read(tmp_path), arch="") == HostFacts()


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
