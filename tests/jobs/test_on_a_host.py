"""Each job on one booted host. `converge` also checks that a second run changes and restarts nothing."""

import re
import shutil
import stat
import textwrap

import pytest

from tests.bed import kernel, needs, supply, wait
from tests.jobs import jobs, machine, newer_containerd

pytestmark = pytest.mark.slow

CONTAINERD_CONFIG = "/etc/containerd/config.toml"
CONTAINERD_JOBS = {"registry-mirror", "company-ca", "crun"}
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
    """containerd's own client asks for an image, with the directory that containerd finds in its config."""
    directory, names = node.cri_settings()["registry"]["config_path"], ["mirror.example.com", "registry-1.docker.io"]
    assert directory == "/etc/containerd/certs.d"
    node.write("/etc/hosts", f"127.0.0.1 localhost {' '.join(names)}\n")
    node.write("/srv/site-ca.crt", node.authority.certificate.read_text())
    pull = ["ctr", "images", "pull", f"--hosts-dir={directory}", "docker.io/library/absent:1"]
    with supply.serving({}, node.host, node.authority, 443, names) as server:
        said = node.host.run("env", "SSL_CERT_FILE=/srv/site-ca.crt", *pull, check=False).stderr
    asked = [(headers["Host"], headers["Authorization"]) for _, headers in server.requests]
    assert asked == [(names[0], jobs.AUTHORIZATION), (names[1], None)], said
    assert stat.S_IMODE(node.path(f"{directory}/docker.io/hosts.toml").stat().st_mode) == 0o600


def assert_crun_is_a_runtime(node, original=machine.CONTAINERD_CONFIG):
    runtimes = node.cri_settings()["containerd"]["runtimes"]
    assert node.host.run(runtimes["crun"]["options"]["BinaryName"]).stdout == "crun version 1.21\n"
    assert runtimes["runc"]["options"]["SystemdCgroup"] is True
    assert set(original.splitlines()) <= set(node.path(CONTAINERD_CONFIG).read_text().splitlines())


def real_modprobe_would(node, module):
    """kmod itself reads the host's modprobe.d, beside an index that has the module. A dry run loads nothing."""
    directory = "/srv/index/lib/modules/6.1"
    node.write(f"{directory}/kernel/{module}.ko", "")
    node.host.run("sh", "-ec", "ln -sf /bin/kmod /srv/modprobe; ln -sf /bin/kmod /srv/depmod")
    node.host.run("/srv/depmod", "--basedir=/srv/index", "6.1")
    said = node.host.run("/srv/modprobe", "--dry-run", "--verbose", "--dirname=/srv/index", "--set-version=6.1", module)
    return [line.strip() for line in said.stdout.splitlines()]


def trusts_the_company(node):
    with supply.serving({}, node.host, node.authority) as server:
        return supply.trusts(node.host, server)


def test_job_1_sets_a_mirror_with_its_password(node):
    node.undo_containerd_jobs()
    assert node.converge(1) == ["registry-mirror"]
    assert_mirror_is_used(node)
    assert node.starts("containerd") == 1

    [renewed] = node.apply(node.manifests(1).replace("mirror.example.com", "next.example.com")).values()
    assert (renewed["result"], renewed["changed"], node.starts("containerd")) == ("success", True, 1)


def test_job_2_trusts_the_authority_and_restarts_containerd(node):
    node.undo_containerd_jobs()
    assert not trusts_the_company(node)
    assert node.converge(2) == ["company-ca"]
    assert trusts_the_company(node)
    assert node.starts("containerd") == 1


def test_a_rollback_of_job_2_takes_the_authority_out_of_the_trust_store(node):
    node.undo_containerd_jobs()
    [result] = node.apply(node.manifests(2).replace("command: ctr", "timeout: 1ms\n    command: absent")).values()
    assert (result["rolledBack"], trusts_the_company(node), node.starts("containerd")) == (True, False, 2)


def test_job_3_tunes_the_kernel_of_search_nodes_only(node):
    pages = kernel.put(node.kernel, kernel.HUGE_PAGES, "[always] madvise never\n")
    others = node.apply(node.manifests(3), facts=jobs.facts(workload="web"))
    assert [each["result"] for each in others.values()] == ["skipped"]

    assert node.converge(3, facts=jobs.facts(workload="search")) == ["search"]
    assert (node.kernel / "proc/sys/vm/max_map_count").read_text().strip() == "1048576"
    assert "vm.max_map_count = 1048576" in node.lines("/etc/sysctl.d")
    assert pages.read_text().strip() == "madvise"


def test_job_4_sets_up_iscsi(node):
    node.offer_iscsi()
    assert node.converge(4) == ["iscsi"]
    assert node.path("/usr/share/open-iscsi/version").exists()
    assert "iscsi_tcp" in kernel.loaded(node.kernel)
    assert "iscsi_tcp" in node.lines("/etc/modules-load.d")
    assert (node.show("iscsid", "ActiveState"), node.show("iscsid", "UnitFileState")) == ("active", "enabled")


def test_job_5_replaces_timesyncd_with_a_chrony_that_has_the_server_of_its_zone(node):
    timesyncd = node.path("/lib/systemd/systemd-timesyncd")
    assert timesyncd.exists()
    changed = node.converge(5, facts=jobs.facts(**{"topology.kubernetes.io/zone": "north-1b"}))
    assert changed == ["chrony"]
    assert "server ntp.north-1b.example.com iburst prefer" in node.host.run("chronyd", "-p").stdout.splitlines()
    stock = node.path("/usr/share/chrony/chrony.conf").read_text()
    assert node.path("/etc/chrony/chrony.conf").read_text().startswith(stock)
    assert (timesyncd.exists(), node.show("chrony", "ActiveState")) == (False, "active")


def test_job_6_changes_one_line_of_the_kubelet_config(node):
    node.write("/var/lib/kubelet/config.yaml", KUBELET_CONFIG)
    starts = node.starts("kubelet")
    with supply.serving({"/healthz": b"ok"}, node.host, port=10248):
        assert node.converge(6) == ["kubelet-log-size"]
    assert node.path("/var/lib/kubelet/config.yaml").read_text() == KUBELET_CONFIG.replace("10Mi", "50Mi")
    assert node.starts("kubelet") == starts + 1


def test_job_7_downloads_a_runtime_and_adds_it_to_containerd(node):
    node.undo_containerd_jobs()
    assert node.converge(7) == ["crun"]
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


def test_job_8_holds_for_all_but_the_exceptions_of_a_match_block(node):
    def effective(user):
        return set(node.host.run("/usr/sbin/sshd", "-T", "-C", f"user={user}").stdout.splitlines())

    main, exception = node.path("/etc/ssh/sshd_config"), "Match User backup\n  PasswordAuthentication yes\n"
    main.write_text(f"{main.read_text()}PermitRootLogin yes\n{exception}")
    node.write("/etc/ssh/sshd_config.d/00-earlier.conf", "Match User games\n  X11Forwarding yes\n")
    node.path("/etc/ssh/sshd_config.d/00-hardening.conf").unlink(missing_ok=True)
    assert node.converge(8) == ["sshd-hardening"]
    assert {"permitrootlogin no", "passwordauthentication no", "x11forwarding no"} <= effective("root")
    assert {"passwordauthentication yes", "x11forwarding no"} <= effective("backup")


def test_job_9_adds_a_dropin_and_a_running_timer(node):
    starts = node.starts("containerd")
    assert node.converge(9) == ["limits-and-vacuum"]
    assert "/etc/systemd/system/containerd.service.d/50-limits.conf" in node.show("containerd", "DropInPaths").split()
    assert node.show("containerd", "LimitNOFILESoft") == "1048576"
    assert node.starts("containerd") == starts + 1
    assert [node.show("journal-vacuum.timer", name) for name in ("ActiveState", "UnitFileState")] == [
        "active",
        "enabled",
    ]
    node.host.run("systemctl", "start", node.show("journal-vacuum.timer", "Unit"))


def test_job_10_pins_a_vendors_package_and_blocks_a_module(node):
    kernel.load(node.kernel, "dccp")
    assert node.converge(10) == ["baseline"]
    assert node.path("/usr/share/vendor-agent/version").read_text() == "1.0\n"  # 2.0 is on offer too.
    assert node.host.run("apt-mark", "showhold").stdout == "vendor-agent\n"
    assert "dccp" not in kernel.loaded(node.kernel)
    updated = node.host.run("apt-get", "update", "--error-on=any")
    assert (f"{node.server.url}/deb stable" in updated.stdout, updated.stderr) == (True, "")
    assert real_modprobe_would(node, "dccp") == ["install /bin/false"]
    assert real_modprobe_would(node, "sctp")[0].startswith("insmod ")


def test_a_config_that_fails_its_check_never_goes_live(node):
    node.undo_containerd_jobs()
    node.apply(node.manifests(5))
    node.host.run("systemctl", "stop", "ssh")  # That removes /run/sshd.
    legacy = '[plugins."io.containerd.grpc.v1.cri".registry.mirrors."docker.io"]\nendpoint = ["https://example.com"]\n'
    node.write(CONTAINERD_CONFIG, machine.CONTAINERD_CONFIG + legacy)
    files = [node.path(CONTAINERD_CONFIG), node.path("/etc/chrony/chrony.conf")]
    before = [file.read_text() for file in files], [node.starts(unit) for unit in machine.COUNTED]

    mistyped = node.manifests(1, 5, 8).replace("iburst", "ibirst").replace("X11Forwarding", "X12Forwarding")
    results = node.apply(mistyped)

    for name, said in {
        "registry-mirror": "hosts.toml",
        "chrony": "server",
        "sshd-hardening": "X12",
    }.items():
        assert (results[name]["result"], results[name]["changed"]) == ("error", False)
        assert said in results[name]["message"]
    assert ([file.read_text() for file in files], [node.starts(unit) for unit in machine.COUNTED]) == before
    node.host.run("/usr/sbin/sshd", "-t")


def test_tables_that_containerd_would_ignore_are_refused(node):
    node.undo_containerd_jobs()
    node.write(CONTAINERD_CONFIG, first_format := "[plugins.cri]\n")
    results = node.apply(node.manifests(1, 7))
    for name in ("registry-mirror", "crun"):
        assert "has no version" in results[name]["message"]
    assert node.path(CONTAINERD_CONFIG).read_text() == first_format


@pytest.fixture
def containerd_2(node):
    with needs.skip_if_missing():
        shutil.copy(newer_containerd.program(), node.path("/usr/local/bin"))
    yield
    node.path("/usr/local/bin/containerd").unlink()


@pytest.mark.usefixtures("containerd_2")
@pytest.mark.parametrize(
    "original",
    [
        pytest.param(machine.CONTAINERD_CONFIG, id="version-2-as-on-aks"),
        pytest.param(
            machine.CONTAINERD_CONFIG.replace("= 2", "= 3").replace("grpc.v1.cri", "cri.v1.runtime"), id="version-3"
        ),
    ],
)
def test_containerd_2_runs_with_jobs_1_and_7(node, original):
    node.undo_containerd_jobs()
    node.write(CONTAINERD_CONFIG, original)
    results = node.apply(node.manifests(1, 7), facts=jobs.facts(runtime="containerd://2.1.4"))
    for name in ("registry-mirror", "crun"):
        assert results[name]["message"].endswith("health check passed"), results[name]
    assert re.search(r"Server:\s+Version:\s+v?2\.", node.host.run("ctr", "version").stdout)
    assert_mirror_is_used(node)
    assert_crun_is_a_runtime(node, original)


def test_a_change_that_leaves_containerd_without_its_cri_plugin_is_rolled_back(node):
    node.undo_containerd_jobs()
    table = '[plugins."io.containerd.grpc.v1.cri".containerd'
    added = textwrap.indent(f'{table}]\ndefault_runtime_name = "absent"\n', " " * 10)
    mistaken = node.manifests(7).replace("--- 2\n", f"--- 2\n{added}")
    results = node.apply(mistaken.replace("    command: ctr", "    timeout: 3s\n    command: ctr"))
    assert results["crun"]["message"].startswith("Rolled back. The health check did not pass")
    assert node.path(CONTAINERD_CONFIG).read_text() == machine.CONTAINERD_CONFIG
    assert not node.path("/usr/local/bin/crun").exists()
    assert re.search(r"grpc.v1 +cri .* ok", node.host.run("ctr", "plugins", "ls").stdout)


def test_flatcar_skips_what_it_cannot_do(node):
    results = node.apply(node.manifests(5, 7), facts=jobs.facts("flatcar"))
    assert {each["result"] for each in results.values()} == {"skipped"}


def test_unguarded_jobs_1_2_and_7_restart_containerd_once_in_keel_apply(node):
    node.undo_containerd_jobs()
    results = node.apply(jobs.unguarded(node.manifests(1, 2, 7)))
    assert {name: (each["result"], each["changed"]) for name, each in results.items()} == dict.fromkeys(
        CONTAINERD_JOBS, ("success", True)
    )
    assert node.starts("containerd") == 1
    assert_mirror_is_used(node)
    assert_crun_is_a_runtime(node)


def test_unguarded_jobs_1_2_and_7_restart_containerd_once_in_the_agent(node, control_plane, namespace, agent):
    node.undo_containerd_jobs()
    agent.start()

    manifests = jobs.unguarded(node.manifests(1, 2, 7))
    control_plane.kubectl("apply", "-f", "-", stdin=manifests.replace("keel-system", namespace))
    for name in CONTAINERD_JOBS:
        agent.wait_for_entry(name, phase="Applied", changed=True, restartPending=False)
    assert agent.stop() == 0

    assert node.starts("containerd") == 1
    assert_mirror_is_used(node)
    assert_crun_is_a_runtime(node)
    assert trusts_the_company(node)
