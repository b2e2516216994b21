"""tests/vm has the rest, on a kernel of its own."""

import shutil
import sys

import pytest
import yaml

from keel.builtin.shared.kernel import values
from keel.state import originals
from tests import samples
from tests.bed import agents, commands, kernel
from tests.builtin.kernel_support import AWKWARD, persisted, set_sysctl
from tests.reconcile.passes import Passes

TTL = "/proc/sys/net/ipv4/ip_default_ttl"


@pytest.fixture
def root(tmp_path):
    return kernel.prepare(tmp_path)


@pytest.fixture
def apply(fresh_host, tmp_path):
    def apply(**configs):
        documents = [samples.nodeconfig(name, type="sysctl", params={"settings": s}) for name, s in configs.items()]
        (tmp_path / "in.yaml").write_text(yaml.safe_dump_all(documents))
        argv = (sys.executable, "-m", "keel", "apply", "--root=/host", "-f", tmp_path / "in.yaml")
        done = commands.run(*fresh_host.pod(*argv), check=False)
        return done.stdout + done.stderr

    return apply


def swappiness(root):
    return (root / "proc/sys/vm/swappiness").read_text().strip()


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("vm.swappiness = 2", "InvalidParam"),
        ("vm.max_map_count", "InvalidParam"),
        ("net.ipv4.conf.*.rp_filter = 1", "KernelSettingMissing"),
        ("-vm.*", "InvalidParam"),
        ("vm/../../../etc/passwd = 1", "InvalidParam"),
        ("vm.//.//.//.etc.passwd = 1", "InvalidParam"),
    ],
)
def test_a_bad_line_sets_and_persists_nothing(root, line, reason):
    assert set_sysctl(root, f"{line}\nvm.swappiness = 1").result == (reason, False)
    assert (swappiness(root), persisted(root, "sysctl.d")) == ("60", [])


def test_without_systemd_sysctl_conf_is_read_last(root):
    kernel.put(root, "/etc/sysctl.conf", "vm.swappiness=1\n")
    assert set_sysctl(root, "vm.swappiness = 10").result == ("SysctlOverridden", False)


def test_awkward_text_is_set_exactly_or_refused(root):
    live = kernel.put(root, "/proc/sys/kernel/core_pattern", "core\n")
    for name, text in AWKWARD.items():
        for line in text.split("\n")[:3]:
            value = f"<{line}>"
            if set_sysctl(root, f"kernel.core_pattern = {value}").result[0] == "InvalidParam":
                assert not value.isprintable(), name
            else:
                assert persisted(root, "sysctl.d") == [f"kernel.core_pattern = {value}"], name
                assert live.read_text().split() == value.split(), name


def test_the_real_kernels_own_spelling_is_no_change_and_what_it_refuses_is_not_persisted(fresh_host, apply):
    ports = "net.ipv4.ip_local_port_range = 20000 50000\nnet.ipv4.ip_local_reserved_ports = 9001,8000,9000"
    first = apply(ports=ports, refused="net.ipv4.ip_default_ttl = 999", cut="net.ipv4.tcp_syn_retries = 4 5")

    assert fresh_host.run("cat", "/proc/sys/net/ipv4/ip_local_port_range").stdout == "20000\t50000\n"
    assert 'did not take "999" for net.ipv4.ip_default_ttl (Invalid argument)' in first
    assert 'did not take "4 5" for net.ipv4.tcp_syn_retries: it gave "4"' in first
    assert persisted(fresh_host.root, "sysctl.d") == ports.split("\n")
    assert apply(ports=ports) == "unchanged default/ports: no changes\n"


@pytest.mark.slow
def test_two_sysctls_that_set_each_other_are_in_conflict_but_not_one_that_only_resets_another(fresh_host, apply):
    harden, cni = "net.ipv4.ip_forward = 0", "net.ipv4.conf.all.forwarding = 1"
    configs = {"redirects": "net.ipv4.conf.all.accept_redirects = 1", "harden": harden, "cni": cni}
    fresh_host.run("sysctl", "net.ipv4.ip_forward=0")
    rounds = [apply(**configs) for _ in range(3)]

    assert "older NodeConfig default/harden keep undoing" in rounds[-1]
    assert rounds[-1].count("keep undoing") == 1
    assert "changed default/" not in apply(**configs).replace("unchanged", "")
    assert fresh_host.run("sysctl", "-n", "net.ipv4.ip_forward").stdout == "0\n"

    assert "keep undoing" not in apply(cni=cni)
    assert fresh_host.run("sysctl", "-n", "net.ipv4.ip_forward").stdout == "1\n"


def test_a_live_edit_is_repaired_and_a_reboot_makes_a_run_due(
    control_plane, namespace, fresh_host, tmp_path, monkeypatch
):
    monkeypatch.delenv("KEEL_ALWAYS_RUN")  # An unchanged file must not pass for an unchanged kernel.
    agent = agents.Agent(control_plane, namespace, tmp_path, host=fresh_host)
    control_plane.create_node(agent.node, None, None)

    def ttl():
        return fresh_host.run("cat", TTL).stdout.strip()

    try:
        agent.start().create("ttl", type="sysctl", params={"settings": "net.ipv4.ip_default_ttl = 77"}, interval="1s")
        agent.wait_for_entry("ttl", lastResult="success")
        fresh_host.run("sh", "-c", f"echo 50 >{TTL}")
        agent.wait(lambda: ttl() == "77", "the repair")
        agent.edit("ttl", interval="1h")
        agent.wait_for_entry("ttl", observedGeneration=2)
        agent.stop()

        fresh_host.reboot()
        assert ttl() != "77"  # The bed's hosts apply no sysctl.d.
        agent.start().wait(lambda: ttl() == "77", "the run after the boot")

        assert agent.causes("ttl")[-1] == "Rebooted"
    finally:
        agent.close()


def test_patterns_and_optional_keys_set_what_systemd_sysctl_sets(fresh_host, apply):
    def look():
        return fresh_host.run("sh", "-c", "cd /proc/sys/net/ipv4; grep . conf/*/arp_ignore ip_default_ttl").stdout

    kernel.put(fresh_host.root, "/etc/sysctl.d/10-theirs.conf", "-net.ipv4.conf.all.arp_ignore\n")
    fresh_host.run("sh", "-c", "sysctl -w net.ipv4.conf.all.arp_ignore=0 net.ipv4.ip_default_ttl=64")
    lines = [
        *("net.ipv4.conf.default.arp_ignore = 1", "net.ipv4.conf.*.arp_ignore = 2", "-net.ipv4.conf.lo.arp_announce"),
        *("-net.ipv4.conf.lxc*.rp_filter = 0", "-net.ipv4.no_such_key = 1", "-net.ipv4.ip_default_ttl = 999"),
    ]
    said, by_keel = apply(arp="\n".join(lines)), look()

    assert 'did not take "999"' in said
    assert "leaves out net.ipv4.conf.all.arp_ignore" in said
    assert {"conf/lo/arp_ignore:2", "conf/default/arp_ignore:1", "conf/all/arp_ignore:0"} <= set(by_keel.split())
    assert persisted(fresh_host.root, "sysctl.d") == lines
    fresh_host.run("sysctl", "-w", "net.ipv4.conf.lo.arp_ignore=0", "net.ipv4.conf.default.arp_ignore=0")
    fresh_host.run("/usr/lib/systemd/systemd-sysctl", "--prefix=/net/ipv4")
    assert look() == by_keel


def test_an_optional_value_that_was_refused_is_no_change_in_check_mode(root, monkeypatch):
    with monkeypatch.context() as refusing:
        refusing.setattr(values, "_write", lambda *_: " (Invalid argument)")
        set_sysctl(root, "-vm.swappiness = 999")
    checked = set_sysctl(root, "-vm.swappiness = 999", check=True)

    assert checked.result == (None, False)
    assert 'did not take "999" for vm.swappiness' in checked.warnings[0]
    for other in ("-vm.swappiness = 99", "vm.swappiness = 999"):
        assert "vm.swappiness (live)" in set_sysctl(root, other, check=True).diff
    assert (set_sysctl(root, "-vm.swappiness = 999").result, swappiness(root)) == ((None, True), "999")


def test_the_notes_of_a_pattern_go_with_their_interface(root):
    def interface(name):
        return kernel.put(root, f"/proc/sys/net/ipv4/conf/{name}/rp_filter", "1\n")

    settings = "net.ipv4.conf.*.rp_filter = 0\n-net.ipv4.conf.named.rp_filter = 2"
    passes, config = Passes(root), samples.nodeconfig("rp", type="sysctl", params={"settings": settings})
    stays, going = interface("stays"), [interface("pod"), interface("named")]
    passes.apply(config)
    for file in going:
        shutil.rmtree(file.parent)
    passes.apply(config, always_run=True)

    notes = originals.Originals(passes.state_dir).read("default/rp").roles["sysctl"].notes
    assert {subject.split("/")[-2] for subject in notes} == {"stays", "named"}
    assert stays.read_text() == "0\n"


@pytest.mark.parametrize(
    ("first", "second", "reason"),
    [
        pytest.param("vm.swap* = 1", "vm.*ness = 2", "Conflict", id="overlapping-patterns"),
        pytest.param("vm.swap* = 1", "vm.swappiness = 2", None, id="a-name-beats-a-pattern"),
        pytest.param("vm.swappiness = 1", "-vm.swappiness", "Conflict", id="left-out-and-set"),
    ],
)
def test_two_configs_conflict_only_where_their_order_would_decide(root, first, second, reason):
    assert set_sysctl(root, first).result == (None, True)
    assert set_sysctl(root, second, config="default/b").result[0] == reason
    assert set_sysctl(root, first).result == (None, False)
