"""Each job on one booted host. `converge` also checks that a second run changes and restarts nothing."""

import stat
import tomllib

import pytest

from tests.bed import agents, kernel, supply, wait
from tests.jobs import jobs, machine

pytestmark = pytest.mark.slow

CONTAINERD_CONFIG = "/etc/containerd/config.toml"
CONTAINERD_JOBS = {"registry-mirror", "registry-config-path", "company-ca", "crun-binary", "crun-runtime"}
KUBELET_CONFIG = """\
# Written by kubeadm.
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
clusterDNS:
- 10.96.0.10
containerLogMaxSize: 10Mi
evictionHard:
  memory.available: "200Mi"  # Raised for the databases.
staticPodPath: /etc/kubernetes/manifests
"""


def assert_mirror_is_used(node):
    hosts = node.path(node.cri_settings()["registry"]["config_path"]) / "docker.io/hosts.toml"
    mirror = tomllib.loads(hosts.read_text())["host"]["https://mirror.example.com"]
    assert mirror["header"] == {"Authorization": jobs.AUTHORIZATION}
    assert stat.S_IMODE(hosts.stat().st_mode) == 0o600


def assert_crun_is_a_runtime(node):
    runtimes = node.cri_settings()["containerd"]["runtimes"]
    assert node.host.run(runtimes["crun"]["options"]["BinaryName"]).stdout == "crun version 1.21\n"
    assert runtimes["runc"]["options"]["SystemdCgroup"] is True
    assert set(machine.CONTAINERD_CONFIG.splitlines()) <= set(node.path(CONTAINERD_CONFIG).read_text().splitlines())


def trusts_the_company(node):
    with supply.serving({}, node.host, node.authority) as server:
        return supply.trusts(node.host, server)


def test_job_1_sets_a_mirror_with_its_password(node):
    node.undo_containerd_jobs()
    assert node.converge(1) == ["registry-mirror", "registry-config-path"]
    assert_mirror_is_used(node)
    assert node.starts("containerd") == 1


def test_job_2_trusts_the_authority_and_restarts_containerd(node):
    node.undo_containerd_jobs()
    assert not trusts_the_company(node)
    assert node.converge(2) == ["company-ca"]
    assert trusts_the_company(node)
    assert node.starts("containerd") == 1


def test_job_3_tunes_the_kernel_of_search_nodes_only(node):
    pages = kernel.put(node.kernel, kernel.HUGE_PAGES, "[always] madvise never\n")
    others = node.apply(node.manifests(3), facts=jobs.facts(workload="web"))
    assert [each["result"] for each in others.values()] == ["skipped", "skipped"]

    assert set(node.converge(3, facts=jobs.facts(workload="search"))) == {"search-map-count", "search-huge-pages"}
    assert (node.kernel / "proc/sys/vm/max_map_count").read_text().strip() == "1048576"
    assert "vm.max_map_count = 1048576" in node.lines("/etc/sysctl.d")
    assert pages.read_text().strip() == "madvise"


def test_job_4_sets_up_iscsi_in_order(node):
    node.server.files.update(supply.apt_repository(node.signer, "open-iscsi", ["2.1"], prefix="/debian"))
    node.write("/etc/apt/trusted.gpg.d/distribution.asc", node.signer.key)
    node.write("/etc/apt/sources.list", f"deb {node.server.url}/debian stable main\n")
    assert node.converge(4) == ["iscsi-package", "iscsi-module", "iscsi-service"]
    assert node.path("/usr/share/open-iscsi/version").exists()
    assert "iscsi_tcp" in kernel.loaded(node.kernel)
    assert "iscsi_tcp" in node.lines("/etc/modules-load.d")
    assert (node.show("iscsid", "ActiveState"), node.show("iscsid", "UnitFileState")) == ("active", "enabled")


def test_job_5_gives_chrony_the_server_of_its_zone(node):
    before, starts = node.path("/etc/chrony/chrony.conf").read_text(), node.starts("chrony")
    assert node.converge(5, facts=jobs.facts(**{"topology.kubernetes.io/zone": "north-1b"})) == ["chrony-servers"]
    assert "server ntp.north-1b.example.com iburst prefer" in node.host.run("chronyd", "-p").stdout.splitlines()
    assert node.path("/etc/chrony/chrony.conf").read_text().startswith(before)
    assert node.starts("chrony") == starts + 1


def test_job_6_changes_one_line_of_the_kubelet_config(node):
    node.write("/var/lib/kubelet/config.yaml", KUBELET_CONFIG)
    starts = node.starts("kubelet")
    assert node.converge(6) == ["kubelet-log-size"]
    assert node.path("/var/lib/kubelet/config.yaml").read_text() == KUBELET_CONFIG.replace("10Mi", "50Mi")
    assert node.starts("kubelet") == starts + 1


def test_job_7_downloads_a_runtime_and_adds_it_to_containerd(node):
    node.undo_containerd_jobs()
    assert node.converge(7) == ["crun-binary", "crun-runtime"]
    assert_crun_is_a_runtime(node)
    assert node.starts("containerd") == 1


def test_job_8_hardens_a_running_sshd_without_a_restart(node):
    def offered():
        options = ["-oBatchMode=yes", "-oStrictHostKeyChecking=no"]
        return node.host.run("ssh", *options, "nobody@127.0.0.1", "true", check=False).stderr

    node.write("/etc/ssh/sshd_config.d/50-cloud-init.conf", "PasswordAuthentication yes\n")
    node.host.run("systemctl", "start", "ssh")
    invocation = node.host.invocation_id("ssh")
    assert "(publickey,password)" in offered()
    assert node.converge(8) == ["sshd-hardening"]
    wait.until(lambda: "(publickey)" in offered(), "sshd to stop offering passwords")
    assert "permitrootlogin no" in node.host.run("/usr/sbin/sshd", "-T").stdout.splitlines()
    assert node.host.invocation_id("ssh") == invocation


def test_job_9_adds_a_dropin_and_a_running_timer(node):
    starts = node.starts("containerd")
    assert set(node.converge(9)) == {"containerd-limits", "journal-vacuum-service", "journal-vacuum-timer"}
    assert node.show("containerd", "DropInPaths") == "/etc/systemd/system/containerd.service.d/50-limits.conf"
    assert node.show("containerd", "LimitNOFILESoft") == "1048576"
    assert node.starts("containerd") == starts + 1
    assert [node.show("journal-vacuum.timer", name) for name in ("ActiveState", "UnitFileState")] == [
        "active",
        "enabled",
    ]
    node.host.run("systemctl", "start", node.show("journal-vacuum.timer", "Unit"))


def test_job_10_pins_a_vendors_package_and_blocks_a_module(node):
    kernel.load(node.kernel, "dccp")
    assert set(node.converge(10)) == {"vendor-repository", "vendor-agent", "block-dccp"}
    assert node.path("/usr/share/vendor-agent/version").read_text() == "1.0\n"  # 2.0 is on offer too.
    assert node.host.run("apt-mark", "showhold").stdout == "vendor-agent\n"
    assert node.host.run("modprobe", "dccp", check=False).returncode
    assert "dccp" not in kernel.loaded(node.kernel)


def test_a_config_that_fails_its_check_never_goes_live(node):
    node.undo_containerd_jobs()
    node.host.run("systemctl", "stop", "ssh")  # That removes /run/sshd.
    legacy = '[plugins."io.containerd.grpc.v1.cri".registry.mirrors."docker.io"]\nendpoint = ["https://example.com"]\n'
    node.write(CONTAINERD_CONFIG, machine.CONTAINERD_CONFIG + legacy)
    files = [node.path(CONTAINERD_CONFIG), node.path("/etc/chrony/chrony.conf")]
    before = [file.read_text() for file in files], [node.starts(unit) for unit in machine.STAND_INS]

    mistyped = node.manifests(1, 5, 8).replace("iburst", "ibirst").replace("X11Forwarding", "X12Forwarding")
    results = node.apply(mistyped)

    for name, said in {
        "registry-config-path": "hosts.toml",
        "chrony-servers": "server",
        "sshd-hardening": "X12",
    }.items():
        assert (results[name]["result"], results[name]["changed"]) == ("error", False)
        assert said in results[name]["message"]
    assert ([file.read_text() for file in files], [node.starts(unit) for unit in machine.STAND_INS]) == before
    node.host.run("/usr/sbin/sshd", "-t")


def test_tables_that_containerd_would_ignore_are_refused(node):
    node.undo_containerd_jobs()
    results = node.apply(node.manifests(1, 7), facts=jobs.facts(runtime="containerd://2.1.4"))
    for name in ("registry-config-path", "crun-runtime"):
        assert "suit the version" in results[name]["message"]
    assert node.path(CONTAINERD_CONFIG).read_text() == machine.CONTAINERD_CONFIG


def test_flatcar_skips_what_it_cannot_do(node):
    results = node.apply(node.manifests(5, 7), facts=jobs.facts("flatcar"))
    assert {each["result"] for each in results.values()} == {"skipped"}


def test_jobs_1_2_and_7_restart_containerd_once_in_keel_apply(node):
    node.undo_containerd_jobs()
    results = node.apply(node.manifests(1, 2, 7))
    assert {name: (each["result"], each["changed"]) for name, each in results.items()} == dict.fromkeys(
        CONTAINERD_JOBS, ("success", True)
    )
    assert node.starts("containerd") == 1
    assert_mirror_is_used(node)
    assert_crun_is_a_runtime(node)


def test_jobs_1_2_and_7_restart_containerd_once_in_the_agent(node, control_plane, namespace, new_agent):
    node.undo_containerd_jobs()
    info = {"architecture": "amd64", "containerRuntimeVersion": jobs.RUNTIME}
    agent = new_agent(host=node.host, status={"nodeInfo": info})
    verbs, user = "--verb=get,list,watch", "shipped-agent"
    control_plane.kubectl("create", "role", "secrets", "-n", namespace, verbs, "--resource=secrets")
    control_plane.kubectl("create", "rolebinding", "secrets", "-n", namespace, "--role=secrets", f"--user={user}")
    right = {"verb": "watch", "resource": "secrets", "namespace": namespace}
    wait.until(lambda: agents.is_allowed(control_plane, user, **right), "the right to read Secrets")
    agent.start()

    control_plane.kubectl("apply", "-f", "-", stdin=node.manifests(1, 2, 7).replace("keel-system", namespace))
    for name in CONTAINERD_JOBS:
        agent.wait_for_entry(name, phase="Applied", changed=True, restartPending=False)
    assert agent.stop() == 0

    assert node.starts("containerd") == 1
    assert_mirror_is_used(node)
    assert_crun_is_a_runtime(node)
    assert trusts_the_company(node)
