"""One role under Keel and under stock ansible-playbook. To compare more, add tasks to its tasks/parts/."""

import json
import re
import sys

import pytest
import yaml

from tests.bed import commands, host, needs, roots, tools
from tests.cli.running import KEEL

ROLES = tools.REPOSITORY / "tests/data/roles"
EXAMPLE = ROLES / "differential/example.yaml"
NODE = "worker-1.example.org"
COMPARED = ("srv/differential", "etc/passwd", "etc/group", "etc/hostname")


def state_of(node):
    found = {}
    for top in COMPARED:
        for path in (node.root / top, *(node.root / top).rglob("*")):
            status = path.lstat()
            content = path.readlink() if path.is_symlink() else path.read_bytes() if path.is_file() else None
            found[str(path.relative_to(node.root))] = (oct(status.st_mode), status.st_uid, status.st_gid, content)
    return found


def under_keel(node, _):
    """Return whether the run changed anything."""
    said = commands.run(*node.pod(*KEEL, "apply", "-f", EXAMPLE, "--roles-path", ROLES, "--root", "/host")).stdout
    return said.startswith("changed")


def under_stock(node, directory):
    """The host's own Python runs Ansible's modules there, through Ansible's ssh plugin and a stand-in for ssh."""
    spec = yaml.safe_load(EXAMPLE.read_text())["spec"]
    ssh = directory / "ssh"
    enter = f"{tools.find('nsenter')} --target={node.pid} --mount --uts --ipc --net --pid --cgroup --root --wd"
    ssh.write_text(
        f'#!/bin/sh\nfor last; do :; done\nexec {enter} env -i HOME=/root PATH={roots.HOST_PATH} sh -c "$last"\n'
    )
    ssh.chmod(0o755)
    connection = {
        "ansible_ssh_executable": str(ssh),
        "ansible_ssh_transfer_method": "piped",
        "ansible_pipelining": True,
        "ansible_python_interpreter": "/usr/bin/python3",
    }
    inventory = {group: {"hosts": {NODE: spec["vars"] | connection}} for group in spec["groups"]}
    (directory / "inventory.json").write_text(json.dumps(inventory))
    (directory / "play.yml").write_text(json.dumps([{"hosts": "all", "roles": [spec["type"]]}]))
    environment = {
        "HOME": str(directory),
        "PATH": "/usr/bin:/bin",
        "LC_ALL": "C.UTF-8",
        "ANSIBLE_ROLES_PATH": str(ROLES),
    }
    playbook = [sys.executable, "-m", "ansible.cli.playbook", "-i", "inventory.json", "play.yml"]
    said = commands.run(*playbook, cwd=directory, env=environment, stdin="").stdout
    return re.search(r"changed=(\d+)", said)[1] != "0"


@pytest.mark.slow
def test_two_hosts_end_alike_and_neither_changes_again(tmp_path):
    needs.root()
    with needs.skip_if_missing():
        base = roots.debian(["python3"])
    ends = []
    for run in (under_stock, under_keel):
        with host.running(base, prepare=lambda root: (root / "etc/hostname").write_text(f"{NODE}\n")) as node:
            assert [run(node, tmp_path), run(node, tmp_path)] == [True, False], run.__name__
            ends.append(state_of(node))
    stock, keel = ends
    assert keel == stock
    assert keel["srv/differential/handled"][-1] == b"handled\n"
    assert b"motd worker-1 runs Debian in edge-west+kube_node\n" in keel["srv/differential/settings.conf"][-1]
