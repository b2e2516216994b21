"""Getting into a host: from a pod, and as an ordinary user."""

import pytest

from tests.bed import needs
from tests.engine import support

AS_A_USER = ["unshare", "--map-user=1000", "--map-group=1000"]
# The limit belongs to the new user namespace, not to the machine.
BLOCK = 'echo 0 >/proc/sys/user/max_user_namespaces && exec setpriv --bounding-set=-all "$@"'
WITH_NO_USER_NAMESPACES = ["unshare", "--map-root-user", "sh", "-c", BLOCK, "sh"]


def write(path):
    return {"keel.host.file": {"path": path, "content": "text"}}


def test_an_ordinary_user_enters_through_a_user_namespace(root, role):
    needs.root()
    tasks = role(write("/own"), {"file": "path=/stock state=touch"})
    support.assert_succeeded(support.result_of([*AS_A_USER, *support.ensure_command(root, tasks)]), changed=True)
    assert support.tree(root) == ["own", "stock"]


def test_without_user_namespaces_only_file_works(root, role):
    needs.root()
    (root / "link").symlink_to("/real")
    tasks = role(write("/../link/own"), {"ping": {}})
    result = support.result_of([*WITH_NO_USER_NAMESPACES, *support.ensure_command(root, tasks)])
    assert (result.reason, "needs root or a user namespace" in result.message) == ("NotPrivileged", True)
    assert support.tree(root) == ["link", "real", "real/own"]


def test_a_run_names_a_missing_root(tmp_path):
    result = support.ensure(tmp_path / "host", support.FILE, {"path": "/f", "content": ""})
    assert (result.reason, result.interrupted, support.tree(tmp_path)) == ("HostRootMissing", False, [])


def test_a_roles_mount_host_name_and_sysctl_reach_a_live_host(fresh_host, role):
    # The pod has a network of its own, which is neither the host's nor this machine's.
    script = """
        mount -t tmpfs from-a-role /mnt
        hostname renamed
        echo 99 >/proc/sys/net/ipv4/ip_default_ttl
    """
    tasks = role({"shell": f"set -e\n{script}"}, write("/mnt/f"))
    command = fresh_host.pod("unshare", "--net", *support.ensure_command("/host", tasks))
    support.assert_succeeded(support.result_of(command), changed=True)
    seen = fresh_host.run("sh", "-c", "findmnt -no SOURCE /mnt; hostname; cat /proc/sys/net/ipv4/ip_default_ttl /mnt/f")
    assert seen.stdout.split() == ["from-a-role", "renamed", "99", "text"]


@pytest.mark.parametrize(
    ("lack", "reason", "fix"),
    [("host_pid", "HostPIDMissing", "hostPID: true"), ("privileged", "NotPrivileged", "privileged: true")],
)
def test_a_run_names_what_the_pod_lacks_while_file_still_works(systemd_host, role, lack, reason, fix):
    tasks = role(write(f"/etc/without-{lack}"), {"command": "true", "ignore_errors": True})
    result = support.result_of(systemd_host.pod(*support.ensure_command("/host", tasks), **{lack: False}))
    assert (result.ok, result.reason, fix in result.message) == (False, reason, True), result
    assert (systemd_host.root / f"etc/without-{lack}").read_text() == "text"


def test_fact_gathering_names_what_the_pod_lacks(systemd_host, role):
    command = support.ensure_command("/host", role({"debug": {}}), gather_facts=True)
    assert support.result_of(systemd_host.pod(*command, host_pid=False)).reason == "HostPIDMissing"
