"""What other tests take for granted about the bed, and what keeps the machine that runs it safe."""

import concurrent.futures
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.bed import cache, commands, controlplane, host, needs, roots, tools, wait
from tests.bed.proxy import Proxy

SLEEPER = "[Service]\nExecStart=/bin/sleep infinity\n"
CAP_SYS_MODULE, CAP_SYS_ADMIN = 16, 21
RUNS_A_BED = """
import json, sys
from tests.bed import host
with host.running() as booted:
    print(json.dumps([f"/proc/{booted.pid}", str(booted.root.parent), *map(str, booted.cgroups)]), flush=True)
    sys.stdin.read()
"""


def in_pod(booted, script, **options):
    return commands.run(*booted.pod("sh", "-ec", script, **options)).stdout.strip()


def start(argv, **options):
    return subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **options)


def test_waiting_returns_the_value_or_names_what_never_came():
    answers = iter([None, 0, "here"])
    assert wait.until(lambda: next(answers), "an answer") == "here"
    with pytest.raises(AssertionError, match="for the impossible"):
        wait.until(lambda: False, "the impossible", timeout=0)


@pytest.mark.parametrize(("ci", "outcome"), [("", pytest.skip.Exception), ("true", pytest.fail.Exception)])
def test_a_missing_tool_skips_except_in_ci(monkeypatch, ci, outcome):
    monkeypatch.setenv("CI", ci)
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception), match="needs no-such-tool on PATH") as raised:
        needs.tool("no-such-tool")
    assert raised.type is outcome


def test_kubebuilder_assets_come_before_path(monkeypatch, tmp_path):
    (tmp_path / "sh").touch(mode=0o755)
    monkeypatch.setenv("KUBEBUILDER_ASSETS", str(tmp_path))
    assert tools.find("sh") == tmp_path / "sh"


def test_a_cached_directory_is_built_once_and_never_left_half_made(tmp_path):
    def broken(path):
        (path / "half").mkdir(parents=True)
        raise InterruptedError

    with pytest.raises(InterruptedError):
        cache.once(tmp_path / "built", broken)
    with concurrent.futures.ThreadPoolExecutor() as pool:  # A second mkdir would raise.
        results = set(pool.map(lambda _: cache.once(tmp_path / "built", Path.mkdir), range(8)))
    assert results == {tmp_path / "built"}
    assert list((tmp_path / "built").iterdir()) == []


def test_a_cache_that_others_can_write_is_refused(monkeypatch, tmp_path):
    tmp_path.chmod(0o777)
    monkeypatch.setenv("KEEL_BED_CACHE", str(tmp_path))
    with pytest.raises(RuntimeError, match="Another user can change"):
        cache.directory()


def test_the_control_plane_serves_nodeconfigs(control_plane, namespace):
    control_plane.kubectl("apply", "-n", namespace, "-f", tools.REPOSITORY / "examples/quickstart")
    assert control_plane.get("nc", "motd", namespace)["spec"]["type"] == "file"
    control_plane.kubectl("delete", "-n", namespace, "nc", "motd")
    with pytest.raises(controlplane.RequestError, match="404"):
        control_plane.get("NodeConfig", "motd", namespace)


def test_a_user_has_only_its_groups_rights(control_plane):
    def may_list_nodes(*groups):
        flag = f"--kubeconfig={control_plane.user_kubeconfig('someone', groups)}"
        return control_plane.kubectl(flag, "auth", "can-i", "list", "nodes", check=False).split()[0]

    assert (may_list_nodes(), may_list_nodes("system:masters")) == ("no", "yes")


def test_objects_outlive_the_api_server_and_controllers_act_on_them():
    for name in ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"):
        needs.tool(name)
    with controlplane.running(controllers=True) as plane:
        plane.create_node("kept", status={"nodeInfo": {"architecture": "arm64"}})
        plane.restart_api_server()
        assert plane.get("node", "kept")["status"]["nodeInfo"]["architecture"] == "arm64"
        assert plane.get("serviceaccount", "default")["metadata"]["namespace"] == "default"
    assert not plane.directory.exists()
    with pytest.raises(ConnectionRefusedError):
        plane.request("GET", "/readyz")


def test_the_proxy_refuses_goes_silent_and_recovers(control_plane):
    with Proxy(control_plane) as proxy:

        def ask(timeout):
            flags = [f"--kubeconfig={proxy.kubeconfig}", f"--request-timeout={timeout}"]
            return control_plane.kubectl(*flags, "get", "--raw", "/livez/ping", check=False)

        proxy.refuse()
        assert "refused" in ask("60s")
        proxy.go_silent()
        assert re.search("Timeout|deadline exceeded", ask("200ms"))
        proxy.recover()
        assert ask("60s") == "ok"


def test_a_host_has_systemd_and_no_python(systemd_host):
    assert systemd_host.run("cat", "/proc/1/comm").stdout == "systemd\n"
    assert list(systemd_host.root.glob("usr/bin/python*")) == []


def test_a_host_boots_with_no_failed_unit_and_a_reboot_keeps_only_its_disk(fresh_host, debian_root):
    assert fresh_host.run("systemctl", "is-system-running").stdout == "running\n"  # Units fail on the shared host.
    fresh_host.add_unit("sleeper", SLEEPER)
    boot_id = fresh_host.run("cat", "/proc/sys/kernel/random/boot_id").stdout
    assert fresh_host.invocation_id("sleeper")

    fresh_host.reboot()

    assert fresh_host.run("cat", "/proc/sys/kernel/random/boot_id").stdout != boot_id
    assert fresh_host.invocation_id("sleeper") == ""
    assert fresh_host.run("cat", "/etc/systemd/system/sleeper.service").stdout == SLEEPER
    assert not (debian_root / "etc/systemd/system/sleeper.service").exists()


def test_a_hosts_disk_renames_directories_and_keeps_xattrs(fresh_host):
    os.setxattr(fresh_host.root / "etc/apt/sources.list", "user.keel", b"kept")
    (fresh_host.root / "etc/apt").rename(fresh_host.root / "etc/moved")
    assert os.getxattr(fresh_host.root / "etc/moved/sources.list", "user.keel") == b"kept"


def test_a_root_can_have_more_packages(debian_root):
    with host.running(roots.debian(["attr"])) as booted:
        assert booted.run("getfattr", "--version").stdout.startswith("getfattr")
    assert not (debian_root / "usr/bin/getfattr").exists()


def test_a_pod_restarts_a_hosts_unit(systemd_host):
    systemd_host.add_unit("restarted-by-pod.service", SLEEPER)
    before = systemd_host.invocation_id("restarted-by-pod")
    in_pod(systemd_host, "nsenter --target 1 --mount systemctl restart restarted-by-pod")
    assert systemd_host.invocation_id("restarted-by-pod") not in {"", before}


@pytest.mark.parametrize(
    ("options", "init", "network", "may_mount"),
    [
        pytest.param({}, "systemd", "host", True, id="default"),
        pytest.param({"machine_network": True}, "systemd", "machine", True, id="machine-network"),
        pytest.param({"host_pid": False}, "sh", "host", True, id="own-pids"),
        pytest.param({"privileged": False}, "systemd", "host", False, id="unprivileged"),
    ],
)
def test_a_pod_gets_what_it_asks_for_and_never_the_shared_kernel(systemd_host, options, init, network, may_mount):
    script = """
        cat /proc/1/comm /host/etc/hostname
        readlink /proc/self/ns/net
        sed -n 's/^CapEff://p' /proc/self/status
        for path in /proc/sys/vm/swappiness /proc/sys/net/ipv4/ip_default_ttl /host/proc/sys/vm/swappiness /sys; do
            findmnt -nro VFS-OPTIONS --target $path | tail -n 1 | cut -d, -f1
        done
    """
    first, name, namespace, capabilities, *modes = in_pod(systemd_host, script, **options).split()

    assert (first, name) == (init, systemd_host.name)
    assert namespace == os.readlink(f"/proc/{systemd_host.pid if network == 'host' else 'self'}/ns/net")
    assert bool(int(capabilities, 16) >> CAP_SYS_ADMIN & 1) == may_mount
    assert not int(capabilities, 16) >> CAP_SYS_MODULE & 1
    assert modes == ["ro"] * 4


def test_only_a_pod_on_the_hosts_network_may_write_net_sysctls(systemd_host):
    script = "findmnt -nro VFS-OPTIONS --target /host/proc/sys/net/ipv4 | tail -n 1 | cut -d, -f1"
    assert in_pod(systemd_host, script) == "rw"
    assert in_pod(systemd_host, script, machine_network=True) == "ro"


def test_mounts_travel_from_the_host_to_a_pod_only(fresh_host):
    script = "mount -t tmpfs pod /host/opt; touch /host/opt/pods; echo ready; read _; ls /host/mnt"
    with start(fresh_host.pod("sh", "-ec", script)) as pod:
        assert pod.stdout.readline() == "ready\n"
        assert fresh_host.run("ls", "/opt").stdout == ""
        fresh_host.run("sh", "-ec", "mount -t tmpfs late /mnt; touch /mnt/hosts")
        assert pod.communicate("\n", timeout=60)[0] == "hosts\n"


@pytest.mark.parametrize("host_pid", [True, False])
@pytest.mark.parametrize(("sent", "code"), [(signal.SIGTERM, 7), (signal.SIGKILL, -signal.SIGKILL)])
def test_a_signal_reaches_a_pods_command(systemd_host, host_pid, sent, code):
    script = "import signal, sys; signal.signal(15, lambda *_: sys.exit(7)); print('ready', flush=True); input()"
    with start(systemd_host.pod(sys.executable, "-c", script, host_pid=host_pid)) as pod:
        assert pod.stdout.readline() == "ready\n"
        pod.send_signal(sent)
        assert pod.wait(timeout=60) == code
        assert pod.stdout.read() == ""  # Ends only when the command has.


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL], ids=["interrupted", "killed"])
@pytest.mark.usefixtures("debian_root")
def test_a_run_that_is_cut_short_leaves_nothing(sent):
    with start([sys.executable, "-c", RUNS_A_BED], cwd=tools.REPOSITORY, start_new_session=True) as run:
        traces = json.loads(run.stdout.readline())
        assert all(map(os.path.exists, traces))
        os.killpg(run.pid, sent)
    wait.until(lambda: not any(map(os.path.exists, traces)), f"{traces} to go")
    assert traces[1] not in Path("/proc/self/mounts").read_text()


def test_a_busybox_root_has_a_shell_and_no_systemd(busybox_root):
    script = "command -v systemctl || echo none >/tmp/answer"
    commands.run(needs.tool("chroot"), busybox_root, "/bin/sh", "-c", script)
    assert (busybox_root / "tmp/answer").read_text() == "none\n"
