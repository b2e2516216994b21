"""The trial boot's rarer paths, with no cluster. Each test boots several times, so KEEL_VM_TRIAL=1 turns them on."""

import os
from pathlib import Path

import pytest

from keel.boot.trial import Trial
from keel.builtin import kernel_arguments
from keel.builtin.shared.report import Report
from keel.host import inside
from tests import samples
from tests.bed import wait

pytestmark = pytest.mark.skipif(not os.environ.get("KEEL_VM_TRIAL"), reason="set KEEL_VM_TRIAL=1")

HOST = Path("/host")
LEFTOVERS = "find /boot /etc/default /etc/systemd/system -name '*keel*' -o -name custom.cfg"


def run_the_module(present):
    inside.move_into(HOST)
    kernel_arguments.ensure(report := Report(), "default/sample", present.split(), [], True, True)
    return report.changed, bool(report.reboots)


def as_the_agent(*calls):
    trial = Trial(HOST)
    return [getattr(trial, name)(*arguments) for name, *arguments in calls]


def arm(vm, present, seconds):
    assert vm.call(run_the_module, present) == (True, True)
    assert vm.call(as_the_agent, ["arm", seconds], ["state"]) == [None, "armed"]


def arguments(vm):
    return vm.output("cat /proc/cmdline").partition(" ")[2]


def fall_back(vm, first):
    assert (vm.output("cat /proc/cmdline").startswith("BOOT_IMAGE=/boot/keel/"), arguments(vm)) == (True, first)
    assert vm.call(as_the_agent, ["state"], ["commit"], ["restore"], ["state"]) == ["fell_back", False, None, "none"]
    assert vm.output(LEFTOVERS) == ""


def test_a_panic_falls_back_to_the_same_arguments_past_a_password_and_a_saved_default(vm):
    site = r"""GRUB_CMDLINE_LINUX="'acpi_osi=Windows 2020' a.b=\\\"c\\\$d\\\"" GRUB_DEFAULT=saved"""
    vm.write("/etc/default/grub.d/60-site.cfg", f"{site}\n")
    vm.write("/etc/grub.d/01_users", "#!/bin/sh\necho 'set superusers=admin; password admin secret'\n")
    vm.run(
        "chmod +x /etc/grub.d/01_users; sed -i '/^CLASS=/s/--class os/& --unrestricted/' /etc/grub.d/10_linux\n"
        "update-grub; grub-set-default 0"
    )
    vm.reboot()
    first = arguments(vm)
    assert r'"acpi_osi=Windows 2020" a.b=\"c$d\"' in first
    arm(vm, "initcall_blacklist=populate_rootfs", 900)

    vm.reboot()

    assert vm.console().count("Kernel panic - not syncing") == 1
    fall_back(vm, first)


def test_the_timer_falls_back_from_emergency_mode(vm):
    first = arguments(vm)
    unit = "[Unit]\nConditionKernelCommandLine=bed.broken\nDefaultDependencies=no\n[Service]\nExecStart=systemctl {}\n"
    vm.write("/etc/systemd/system/broken.service", unit.format("--no-block emergency"))
    vm.run("systemctl add-wants sysinit.target broken.service")
    arm(vm, "bed.broken", 30)

    vm.run("sync")
    vm.power_off()
    vm.power_on(wait=False)
    wait.until(lambda: "reboot: Restarting system" in vm.console(), "the timer's reboot", 600)
    vm.wait_for_boot()

    assert "emergency mode" in vm.console()
    assert vm.output("ls /var/lib/keel/boot | grep -c undoing") == "1"
    fall_back(vm, first)


def test_keel_apply_reboots_only_if_told_to_and_the_next_one_commits(vm):
    config = samples.nodeconfig(type="kernel_arguments", disruption="RebootIfNeeded", params={"present": "nosmt"})
    assert (vm.apply(config).outcomes["sample"].reason, vm.output(LEFTOVERS)) == ("RebootRequired", "")

    vm.write("/etc/sysctl.d/50-site.conf", "kernel.panic = 0\n")
    live = "systemctl is-active keel-trial.timer || :; sysctl -n kernel.panic kernel.panic_on_oops"
    first = vm.boot_id()
    vm.apply(config, options=["--reboot"], wait=False)
    vm.wait_for_console("Booting `Keel: trial'", timeout=300)
    vm.wait_for_boot(other_than=first)
    assert vm.output(live).split() == ["active", "10", "1"]
    second = vm.apply(config)

    assert second.returncode == 0, second
    assert vm.output(live).split() == ["inactive", "0", "0"]
    assert " nosmt keel.trial=" in arguments(vm)
    assert vm.output(LEFTOVERS) == "/etc/default/grub.d/zz-keel-default_sample.cfg"
