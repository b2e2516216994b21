"""Labels under SELinux, judged by the host's own `matchpathcon`. The policy is Debian's, and permissive."""

import tempfile
from pathlib import Path

import pytest

from keel.builtin import user
from keel.builtin.shared import files
from keel.builtin.shared.report import Report
from keel.host import inside
from keel.state import snapshots
from tests import samples

CHOSEN = "system_u:object_r:public_content_t:s0"


@pytest.fixture(scope="module")
def saved(machine):
    machine.restore("booted")
    machine.run("sed -i 's/ quiet / quiet security=selinux audit=0 /' /boot/grub/grub.cfg")
    machine.reboot()
    assert machine.output("getenforce") == "Permissive"
    machine.apply(samples.nodeconfig(params={"path": "/etc/exports", "content": ""}))
    machine.save("selinux")
    return machine


@pytest.fixture
def vm(saved):
    saved.restore("selinux")
    return saved


def labels(vm, *paths):
    return dict(zip(paths, vm.output(f"stat -c %C {' '.join(paths)}").split(), strict=True))


def assert_as_the_policy_says(vm, *paths):
    assert labels(vm, *paths) == dict(zip(paths, vm.output(f"matchpathcon -n {' '.join(paths)}").split(), strict=True))


def _write(*paths, **options):
    inside.move_into(Path("/host"))
    for path in paths:
        files.ensure(Path("/"), path, b"new\n", **options)


def test_a_built_in_type_labels_what_it_makes_by_name(vm):
    assert "exports_t" in labels(vm, "/etc/exports")["/etc/exports"]
    vm.run("ln -sf hostname /etc/crontab")
    made = ("/var/www/cgi-bin/run", "/root/.ssh/authorized_keys", "/lib/systemd/system/new.service", "/etc/crontab")
    vm.call(_write, *made, symlink="replace")
    assert_as_the_policy_says(vm, "/etc/exports", "/var/www", "/var/www/cgi-bin", "/root/.ssh", *made)


def test_a_replaced_file_keeps_the_label_that_it_was_given(vm):
    vm.run(f"chcon {CHOSEN} /etc/exports")
    vm.call(_write, "/etc/exports")
    assert labels(vm, "/etc/exports") == {"/etc/exports": CHOSEN}


def _give_a_key():
    inside.move_into(Path("/host"))
    key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI" + "A" * 43
    user.ensure(report := Report(), config="default/keys", name="ann", authorized_keys=key)
    return report.changed, report.notices


def test_a_users_keys_get_the_label_that_sshd_may_read(vm):
    made = ("/home/ann/.ssh", "/home/ann/.ssh/authorized_keys")
    for before in (":", f"chcon -R {CHOSEN} /home/ann/.ssh"):
        vm.run(before)
        assert vm.call(_give_a_key) == (True, [])
        assert [label.split(":")[2] for label in labels(vm, *made).values()] == ["ssh_home_t"] * 2


def test_stock_modules_see_selinux_and_label_by_name(vm, tmp_path):
    tasks = [
        {"template": {"src": "unit.j2", "dest": "/etc/systemd/system/made.service", "mode": "0644"}},
        {"file": {"path": "/var/www/cgi-bin", "state": "directory"}},
        {"file": {"path": "/etc/ethers", "state": "touch"}},
        {"lineinfile": {"path": "/etc/exports", "line": "# none"}},
        {"file": {"path": "/etc/issue", "setype": "public_content_t"}},
    ]
    vm.add_roles(samples.write_role(tmp_path, "stock", *tasks, files={"templates/unit.j2": "[Unit]\n"}).parent)
    applied = vm.apply(samples.nodeconfig("stock", type="stock"))
    assert applied.returncode == 0, applied
    made = ("/etc/systemd/system/made.service", "/var/www", "/var/www/cgi-bin", "/etc/ethers", "/etc/exports")
    assert_as_the_policy_says(vm, *made)
    assert labels(vm, "/etc/issue") == {"/etc/issue": CHOSEN}


TREE = ("/srv/app", "/srv/app/tree", "/srv/app/tree/file", "/srv/app/tree/link")


def _lay_out_tree(vm):
    vm.run(f"mkdir -p /srv/app/tree; cd /srv/app/tree; echo old >file; ln -s file link; chcon -hR {CHOSEN} /srv/app")


def test_a_rollback_puts_labels_back(vm, tmp_path):
    _lay_out_tree(vm)
    declared = {"owns": ["/srv/app/tree"], "complete": True}
    vm.add_roles(samples.write_role(tmp_path, "wipe", {"raw": "rm -r /srv/app"}, footprint=declared).parent)
    check = {"command": "false", "timeout": "1ms"}
    applied = vm.apply(samples.nodeconfig("wipe", type="wipe", healthCheck=check, onFailureStrategy="rollback"))
    assert applied.outcomes["wipe"].rolled_back, applied
    assert labels(vm, *TREE) == dict.fromkeys(TREE, CHOSEN)


def _remove_and_restore():
    """As a revert does it, from outside the host."""
    places, copies = [Path(f"/host{name}") for name in TREE], Path(tempfile.mkdtemp())
    taken = {place: snapshots.take(place) for place in places}
    snapshots.copy(places[2], taken[places[2]], copies)
    for place in reversed(places):
        snapshots.restore(place, snapshots.Snapshot(), copies)
    return [snapshots.restore(place, taken[place], copies) for place in places]


def test_a_revert_puts_labels_back(vm):
    _lay_out_tree(vm)
    assert all(vm.call(_remove_and_restore))
    assert labels(vm, *TREE) == dict.fromkeys(TREE, CHOSEN)
