"""The power fails in each step of a change, forward and back. KEEL_VM_CUTS=all tries every point."""

import os
import re

import pytest

from tests import samples

FORWARD = ("package", "validating", "restarting", "sysctl", "applying", "applied", "starting", "checking")
BACK = ("stopping", "reverting", "reverted", "sysctl", "package", "restarting")
POINTS = (*FORWARD, *(f"back-{each}" for each in BACK))
SAMPLE = ("back-reverting",)  # Every step has run by then, one is back, and the others are not.

# The test names one point in /run, so nothing stops after the boot.
CUT_AT = """#!/bin/sh
[ -e /run/point ] && [ "$(cat /run/way)$1" = "$(cat /run/point)" ] || exit 0
echo CUT THE POWER >/dev/ttyS0
sleep 3600
"""
# sysctl runs nothing of the user's, so this watches for its write.
WATCH_SYSCTL = """#!/bin/sh
wait_for() { until read -r now </proc/sys/vm/swappiness && [ "$now" = "$1" ]; do sleep 0.2; done; }
wait_for 7; cut-at sysctl; wait_for 6; cut-at sysctl
"""
UNITS = {
    "reader": "ExecStartPre=cut-at restarting\nExecStartPre=cp /etc/app.conf /run/seen\n",
    "daemon": "ExecStartPre=cut-at starting\nExecStop=cut-at stopping\n",
}
UNIT = "[Service]\n{}ExecStart=sleep infinity\nTimeoutSec=1h\n[Install]\nWantedBy=multi-user.target\n"
OFFER_THE_PACKAGE = """
mkdir -p /srv/debs/tree/DEBIAN; cd /srv/debs
printf '#!/bin/sh\\n/usr/local/bin/cut-at package\\n' >tree/DEBIAN/postinst; chmod 755 tree/DEBIAN/postinst
for version in 1.0 2.0; do
    printf 'Package: app\\nVersion: %s\\nArchitecture: all\\nMaintainer: x\\nDescription: x\\n' \\
        $version >tree/DEBIAN/control
    dpkg-deb -Znone --build tree $version.deb
    cat tree/DEBIAN/control >>Packages
    printf 'Filename: ./%s\\nSize: %s\\nSHA256: %.64s\\n\\n' \\
        $version.deb $(stat -c %s $version.deb) "$(sha256sum $version.deb)" >>Packages
done
rm -rf /etc/apt/sources.list.d/*; echo 'deb [trusted=yes] file:/srv/debs ./' >/etc/apt/sources.list
apt-get update; dpkg -i 1.0.deb
"""
# For each step: a command, and what it prints on the old host and on the new.
LOOKS = {
    "package": (
        "dpkg-query --show --showformat='${Version} ${db:Status-Status}' app",
        "1.0 installed",
        "2.0 installed",
    ),
    "file": ("cat /etc/app.conf /run/seen; systemctl is-active reader", "old old active", "new new active"),
    "sysctl": ("sysctl -n vm.swappiness; ls /etc/sysctl.d | grep -c keel", "6 0", "7 1"),
    "script": ("cat /etc/scripted", "old", "new"),
    "service": ("systemctl is-active daemon; systemctl is-enabled daemon", "inactive disabled", "active enabled"),
}


def config(point):
    """Only its own points have the package, since apt is slow under emulation."""
    file = {"path": "/etc/app.conf", "content": "new\n", "validate": "/usr/local/bin/cut-at validating %s"}
    script = {
        "check": "grep -q new /etc/scripted",
        "apply": "cut-at applying; echo new >/etc/scripted; sync /etc/scripted; cut-at applied",
        "revert": "cut-at reverting; echo old >/etc/scripted; sync /etc/scripted; cut-at reverted",
    }
    steps = [
        *[("package", "package", {"package_name": "app", "version": "2.0"})] * point.endswith("package"),
        ("file", "file", file, {"services": ["reader"]}),
        ("sysctl", "sysctl", {"settings": "vm.swappiness = 7"}),
        ("script", "script", script),
        ("service", "service", {"unit": "daemon", "enabled": "true", "state": "started"}),
    ]
    check = {"command": "cut-at checking", "timeout": "20m"}
    if point.startswith("back-"):
        check = {"command": "echo back- >/run/way; false", "timeout": "1ms"}
    return samples.with_steps(*steps, healthCheck=check, onFailureStrategy="rollback")


def prepare(vm, point):
    vm.write("/usr/local/bin/cut-at", CUT_AT)
    for name, lines in UNITS.items():
        vm.write(f"/etc/systemd/system/{name}.service", UNIT.format(lines))
    vm.run(
        "chmod +x /usr/local/bin/cut-at; echo old | tee /etc/app.conf /etc/scripted;"
        "echo vm.swappiness=6 >/etc/sysctl.d/site.conf; sysctl vm.swappiness=6; systemctl enable --now reader"
    )
    if point.endswith("package"):
        vm.run(OFFER_THE_PACKAGE)
    if point.endswith("sysctl"):
        vm.write("/run/watch", WATCH_SYSCTL)
        vm.run("systemd-run sh /run/watch")
    vm.run(f"sync; : >/run/way; echo {point} >/run/point")


def look(vm, steps):
    """Return "old" or "new" for each step, or else what the host shows."""

    def age(command, old, new):
        shown = " ".join(vm.run(f"set +e; {command}", check=False).stdout.split())
        return {old: "old", new: "new"}.get(shown, shown)

    return {step: age(*LOOKS[step]) for step in steps}


@pytest.mark.parametrize("point", POINTS if os.environ.get("KEEL_VM_CUTS") == "all" else SAMPLE)
def test_the_host_ends_wholly_old_or_wholly_new_or_the_result_names_what_is_left(vm, point):
    prepare(vm, point)
    steps = [step["name"] for step in config(point)["spec"]["steps"]]
    vm.apply(config(point), wait=False)
    vm.wait_for_console("CUT THE POWER")
    vm.power_cycle()
    assert look(vm, ["file", "sysctl"]) == {"file": "old", "sysctl": "old"}

    outcome = vm.apply(config(point)).outcomes["sample"]

    found = look(vm, steps)
    print(f"{point}: {outcome.reason}: {outcome.message} {found}")
    if outcome.reason in ("RollbackFailed", "RollbackIncomplete"):
        assert point.endswith("package"), "Only a dpkg that was cut off may keep a step from going back."
        named = re.search(r"(?:Not back yet|Not rolled back): (.*?)\.", outcome.message)[1]
        assert set(named.split(", ")) == {f"step {step}" for step, age in found.items() if age != "old"}
    else:
        assert outcome.rolled_back or (outcome.result == "success" and point in FORWARD)
        assert found == dict.fromkeys(steps, "old" if outcome.rolled_back else "new")
        assert vm.output("find /etc /var/lib/keel -name '*keel-undo-*' -o -path '*/undo/*'") == ""
