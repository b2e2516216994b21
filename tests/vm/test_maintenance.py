"""Kernel arguments from a NodeConfig to a boot, with the real controller, agent, kubelet, GRUB and kernel.

The guest is the canary. The Node `second` has a real agent too, on a root that is not booted. The tests share one guest
and one cluster, so each also shows that the one before has left a node that works.
"""

import os
import re
from hashlib import sha256

import pytest

from tests.bed import commands, fleets, needs, vm_disks, vm_node, workloads
from tests.maintenance import support

HUGEPAGES = "hugepagesz=1G hugepages=0 hugepagesz=2M hugepages=4"
TOO_LITTLE_MEMORY = f"mem={vm_node.RESERVED_MIB}M"  # The kubelet will not start with less than it is to reserve.
LEFTOVERS = "find /boot /etc/default /etc/systemd/system -name '*keel*' ! -name keel-agent.service -o -name custom.cfg"
TRIAL = "Booting `Keel: trial'"
PATIENCE = 900
NEW_KERNEL = "linux-image-6.12-cloud-amd64"
META = "Package: bed-kernel\nVersion: {}\nArchitecture: all\nMaintainer: x\nDescription: x\n{}"
OFFER_THE_KERNEL = """
mkdir /srv/debs; cd /srv/debs; tar -xf /dev/vdd; dpkg -i meta-1.deb
rm -rf /etc/apt/sources.list.d/*; echo 'deb [trusted=yes] file:/srv/debs ./' >/etc/apt/sources.list
"""

IS_WANTED = bool(os.environ.get("KEEL_VM_TRIAL"))
on_request = pytest.mark.skipif(not IS_WANTED, reason="set KEEL_VM_TRIAL=1")


def disk_with_a_kernel(directory):
    """Return QEMU's options for a tar of a repository, in which bed-kernel 2 brings a newer kernel."""
    shown = commands.run("apt-cache", "show", "--no-all-versions", NEW_KERNEL).stdout
    kernel = re.search(r"^Depends: (\S+)", shown, re.MULTILINE)[1]
    commands.run("apt-get", "download", kernel, cwd=directory)
    (directory / "meta/DEBIAN").mkdir(parents=True)
    for version, depends in ((1, ""), (2, f"Depends: {kernel}\n")):
        (directory / "meta/DEBIAN/control").write_text(META.format(version, depends))
        commands.run("dpkg-deb", "--build", "meta", f"meta-{version}.deb", cwd=directory)
    with (directory / "Packages").open("w") as index:
        for file in directory.glob("*.deb"):
            content = file.read_bytes()
            index.write(commands.run("dpkg-deb", "--field", file).stdout)
            index.write(f"Filename: ./{file.name}\nSize: {len(content)}\nSHA256: {sha256(content).hexdigest()}\n\n")
    commands.run("tar", "-cf", disk := directory.with_suffix(".tar"), "-C", directory, ".")
    return vm_disks.drive(disk, "format=raw,readonly=on")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    disk = disk_with_a_kernel(tmp_path_factory.mktemp("kernel")) if IS_WANTED else ()
    with (
        needs.skip_if_missing(),
        fleets.running(tmp_path_factory.mktemp("fleet"), maintenance=True, controller_flags=support.QUICK) as fleet,
        vm_node.running(fleet.plane, fleet.namespace, disk) as guest,
    ):
        second = fleet.join("second")
        (second.root / "usr/sbin").mkdir(parents=True)
        for program in ("update-grub", "grub-mkconfig"):
            (second.root / "usr/sbin" / program).touch()
        fleet.plane.request("POST", "/api/v1/namespaces/default/serviceaccounts", {"metadata": {"name": "default"}})
        yield fleet, guest


@pytest.fixture
def bed(cluster):
    fleet, guest = cluster
    fleet.until(lambda: len(fleet.plane.request("GET", "/api/v1/nodes")["items"]) == 2, "the kubelet", PATIENCE)
    with support.watching(fleet) as witness:
        made = Bed(fleet, guest, witness)
        try:
            yield made
        finally:
            print(made.console())  # pytest shows it if the test failed.
    fleet.plane.request("DELETE", f"/apis/keel.tlspu.io/v1/namespaces/{fleet.namespace}/nodeconfigs")


class Bed:
    def __init__(self, fleet, guest, witness):
        self.fleet, self.guest, self.witness = fleet, guest, witness
        self.second = fleet.agents[0]
        self._shown = len(guest.console())

    def console(self):
        return self.guest.console()[self._shown :]

    def arguments(self):
        return self.guest.output("cat /proc/cmdline").partition(" ")[2]

    def entry(self, name):
        return self.second.stored(name).get("status", {}).get("nodes", {}).get(vm_node.NAME, {})

    def until(self, condition, what):
        return self.fleet.until(condition, what, PATIENCE)

    def ask(self, name, present, reboot_timeout="10m", **spec):
        """Return once both nodes have asked. The budget has room for both, so only the rollout holds `second` back."""
        support.enable(self.fleet, budget=0)
        rollout = {"maxUnavailable": 2, "canary": {"matchLabels": {"kubernetes.io/hostname": vm_node.NAME}}}
        params = {"present": "\n".join(present.split())}
        self.second.create(
            name, type="kernel_arguments", disruption="RebootIfNeeded", params=params, rollout=rollout, **spec
        )
        self.until(lambda: "maintenance" in self.entry(name), "the guest to ask")
        support.await_requests(self.fleet, name)
        support.enable(self.fleet, budget=2, rebootTimeout=reboot_timeout)

    def await_end(self, name):
        """Return the guest's entry once its visit has ended."""
        self.until(lambda: self.entry(name).get("phase") in ("Applied", "Failed", "RolledBack"), f"{name} to end")
        self.until(self.is_in_service, "the guest to be uncordoned")
        return self.entry(name)

    def is_in_service(self):
        return not self.fleet.plane.get("node", vm_node.NAME)["spec"].get("unschedulable")

    def assert_ready_in_this_boot(self):
        status = self.fleet.plane.get("node", vm_node.NAME)["status"]
        assert status["nodeInfo"]["bootID"] == self.guest.boot_id()
        assert {each["type"]: each["status"] for each in status["conditions"]}["Ready"] == "True"

    def assert_fell_back(self, name, before):
        entry = self.await_end(name)
        assert (entry["phase"], entry["reason"]) == ("RolledBack", "TrialBootFailed"), entry
        support.await_reason(self.fleet, name, "Stalled", "RolloutStalled")
        self.until(lambda: not any("visit" in each["spec"] for each in self.fleet.list("nodeadmissions")), "its slot")

        assert (self.arguments(), self.guest.output(LEFTOVERS), self.console().count(TRIAL)) == (before, "", 1)
        self.assert_ready_in_this_boot()
        assert self.witness.history().drains == {vm_node.NAME: 1}
        assert self.second.entry(name)["phase"] == "Waiting"
        assert not list(self.second.root.glob(f"etc/default/grub.d/*_{name}.cfg"))
        return entry


def test_an_argument_that_panics_the_kernel_falls_back_and_no_second_node_tries(bed):
    before = bed.arguments()

    bed.ask("panics", "initcall_blacklist=populate_rootfs")

    entry = bed.assert_fell_back("panics", before)
    assert bed.console().count("Kernel panic - not syncing") == 1
    assert "Keel never ran on it" in entry["message"]
    assert "populate_rootfs" not in bed.guest.output("cat /boot/grub/grub.cfg")


def test_an_argument_that_stops_the_kubelet_falls_back_by_the_timer(bed):
    before = bed.arguments()

    bed.ask("starves", TOO_LITTLE_MEMORY, reboot_timeout="45s")

    bed.assert_fell_back("starves", before)
    assert "Kernel panic" not in bed.console()


def test_good_arguments_are_drained_for_tried_committed_and_survive_a_power_cut(bed):
    # It never starts, as the guest has no image. But only the kubelet ends a pod that has been evicted.
    stays_pending = {"annotations": {workloads.STUCK: ""}}
    workloads.Workloads(bed.fleet.plane).pod("default", "web", vm_node.NAME, metadata=stays_pending)

    bed.ask("hugepages", HUGEPAGES)

    bed.until(lambda: TRIAL in bed.console(), "the trial boot")
    assert bed.fleet.plane.request("GET", "/api/v1/pods")["items"] == []
    assert bed.witness.history().drains == {vm_node.NAME: 1}
    assert (entry := bed.await_end("hugepages"))["phase"] == "Applied", entry
    assert f"{HUGEPAGES} keel.trial=" in bed.arguments()
    assert bed.guest.run("systemctl is-active keel-trial.timer", check=False).stdout == "inactive\n"
    bed.assert_ready_in_this_boot()

    bed.guest.power_cycle()

    assert (bed.arguments().endswith(HUGEPAGES), bed.console().count(TRIAL)) == (True, 1)
    lasting = f"/etc/default/grub.d/zz-keel-{bed.fleet.namespace}_hugepages.cfg"
    assert bed.guest.output(f"sysctl -n vm.nr_hugepages; {LEFTOVERS}").split() == ["4", lasting]
    bed.fleet.wait_for("hugepages", "Ready")
    seen = bed.witness.history()
    assert (seen.drains, seen.most_out) == ({vm_node.NAME: 1, "second": 1}, 1)
    assert HUGEPAGES in bed.fleet.contents(lasting)[0]


@on_request
def test_an_agent_that_has_time_to_commit_does_not_while_the_kubelet_is_down(bed):
    before = bed.arguments()
    bed.guest.run(": >/var/log/kubelet.log")

    bed.ask("waits", TOO_LITTLE_MEMORY, reboot_timeout="2m")

    assert "The Node has not become Ready." in bed.assert_fell_back("waits", before)["message"]
    assert '"result": "success"' in bed.console().partition(TRIAL)[2]
    bed.guest.run("grep -q 'invalid Node Allocatable' /var/log/kubelet.log")


@on_request
def test_a_new_kernel_shares_the_trial_of_an_argument_whose_revert_gets_another(bed):
    before, lasting = bed.arguments(), bed.guest.output(LEFTOVERS)
    bed.guest.run(OFFER_THE_KERNEL)
    guest_only = {"nodeSelector": {"matchLabels": {"kubernetes.io/hostname": vm_node.NAME}}}
    common = {"disruption": "RebootIfNeeded", **guest_only}
    support.enable(bed.fleet, budget=0)
    bed.second.create("kernel", type="package_upgrade", params={"upgrade": "all"}, timeout="30m", **common)
    bed.second.create("smt", type="kernel_arguments", params={"present": "nosmt"}, deletionPolicy="Revert", **common)
    bed.until(lambda: all("maintenance" in bed.entry(name) for name in ("kernel", "smt")), "the guest to ask")

    support.enable(bed.fleet)

    for name in ("kernel", "smt"):
        assert (entry := bed.await_end(name))["phase"] == "Applied", entry
    assert (bed.guest.output("uname -r")[:5], bed.console().count(TRIAL)) == ("6.12.", 1)
    assert " nosmt keel.trial=" in bed.arguments()

    bed.second.delete("smt")

    bed.until(lambda: [each["metadata"]["name"] for each in bed.fleet.list("nodeconfigs")] == ["kernel"], "the revert")
    bed.until(bed.is_in_service, "the guest to be uncordoned")
    assert (bed.arguments().partition(" keel.trial=")[0], bed.guest.output(LEFTOVERS)) == (before, lasting)
    assert (bed.console().count(TRIAL), bed.witness.history().drains) == (2, {vm_node.NAME: 2})
