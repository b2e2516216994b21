"""The pin and the trial, on menus from Debian's own grub-mkconfig."""

import os
import re
import shutil

import pytest

from keel.boot import cmdline, custom, grub, lasting, machine
from keel.boot.trial import Trial
from keel.host import direct
from tests.bed import commands
from tests.bed.grub import NEW, OLD, Host
from tests.boot.boot_support import SITE, ensure, refusal

BEFORE, AFTER = "console=tty0 quiet", "console=tty0 quiet nosmt"


def leftovers(host):
    return [path for path in host.files() if "keel" in path and not re.search(r"zz-keel|\.committed", path)]


def test_a_committed_trial_leaves_the_stock_entry_and_the_users_own_file(new_host):
    mine = "menuentry 'Rescue {disk}' { linux /rescue }"
    quoted = r"""GRUB_CMDLINE_LINUX="'acpi_osi=Windows 2020' memmap=4G\\\$4G" """
    host = new_host({custom.PATH: mine, "etc/separate-boot": "", "boot/intel-ucode.img": "microcode", SITE: quoted})
    trial, first = Trial(host.root), host.arguments
    assert first == '"acpi_osi=Windows 2020" memmap=4G$4G quiet'
    ensure(host, "nosmt")
    assert f"initrd /keel/intel-ucode.img /keel/initrd.img-{OLD}" in host.read(custom.PATH)
    assert (host.reboot(), host.arguments, trial.state()) == ("keel-good", first, "pinned")  # Someone else's reboot.

    assert ensure(host, "nosmt").reboots
    trial.arm(60)
    armed = host.files()
    trial.arm(60)
    host.run("grub-script-check", custom.PATH)
    assert (trial.state(), host.files(), trial.commit()) == ("armed", armed, False)
    assert (host.reboot(), trial.state()) == ("keel-trial", "booted")
    assert not ensure(host, "nosmt", "panic oops").reboots

    assert (trial.commit(), trial.commit(), trial.state()) == (True, True, "none")
    assert (host.read(custom.PATH), leftovers(host)) == (mine, [])
    assert (host.reboot(), host.arguments) == ("stock", f"{first} nosmt")


@pytest.mark.parametrize("outcome", ["fell_back", "not_started"])
def test_a_failed_trial_is_not_booted_again_and_is_put_back(host, outcome):
    trial, before = Trial(host.root), host.files()
    ensure(host, "nosmt")
    trial.arm(60)
    if outcome == "fell_back":
        assert host.reboot() == "keel-trial"
    assert (host.reboot(can_save=outcome == "fell_back"), host.arguments) == ("keel-good", BEFORE)
    trial.pin()
    assert (trial.state(), trial.commit()) == (outcome, False)
    assert "the last one has failed" in refusal(host, trial.arm, 60)

    trial.restore()

    assert (trial.state(), host.files()) == ("none", before)


@pytest.mark.parametrize("first", ["timer", "commit"])
def test_the_timer_and_the_commit_never_both_win(host, first):
    trial = Trial(host.root)
    trial.pin()
    trial.arm(60)
    host.reboot()
    script = re.search(r"ExecStart=/bin/sh -c '(.*)'", host.read("etc/systemd/system/keel-trial.service"))[1]
    if first == "commit":
        assert trial.commit()
        trial.pin()
        trial.arm(60)  # Nor may the next trial wake this boot's timer.

    reboots = commands.run("chroot", host.root, "sh", "-c", script, check=False).returncode != 0

    assert (reboots, trial.commit()) == (first == "timer", first == "commit")


@pytest.mark.parametrize(
    ("live", "present", "after"),
    [
        pytest.param(["0", "0"], "nosmt", ["0", "0"], id="plain"),
        pytest.param(["10", "1"], "nosmt", ["10", "1"], id="kubelet"),
        pytest.param(["0", "0"], "panic=30", ["30", "0"], id="the-configs-own"),
    ],
)
def test_a_commit_puts_back_the_panic_values(host, live, present, after):
    files = ["proc/sys/kernel/panic", "proc/sys/kernel/panic_on_oops"]
    for path, value in zip(files, live, strict=True):
        host.write(path, value)
    ensure(host, present)
    Trial(host.root).arm(60)
    host.reboot()
    Trial(host.root).commit()
    assert [host.read(path).strip() for path in files] == after


@pytest.mark.slow
def test_a_kernel_that_comes_after_the_edit_is_tried_and_pinned_against_until_a_trial_passes(host):
    trial = Trial(host.root)
    ensure(host, "nosmt")
    host.install_kernel(NEW)
    host.update_grub()
    trial.arm(60)
    assert (host.reboot(), host.read("proc/sys/kernel/osrelease")) == ("keel-trial", f"{NEW}\n")
    assert host.arguments.startswith(AFTER)
    host.reboot()
    trial.restore()
    assert (trial.state(), grub.default_kernel(host.root), host.reboot()) == ("none", NEW, "keel-good")
    assert refusal(host, ensure, host, "nosmt", trial=False).startswith("BootPinned")
    assert [NEW in each for each in ensure(host, "nosmt", check=True).notices] == [True]
    trial.pin()
    trial.release()
    assert (trial.state(), host.reboot()) == ("none", "keel-good")

    trial.pin()
    trial.arm(60)
    assert (host.reboot(), trial.commit(), host.reboot(), leftovers(host)) == ("keel-trial", True, "stock", [])


def test_a_pin_outlives_an_initrd_that_was_replaced_and_did_not_boot(host):
    trial = Trial(host.root)
    trial.pin()
    host.write(f"boot/initrd.img-{OLD}", "junk")
    trial.arm(60)
    host.reboot()
    host.reboot()
    trial.restore()
    assert (host.reboot(), host.read(f"boot/keel/initrd.img-{OLD}")) == ("keel-good", f"initrd {OLD}")


@pytest.mark.slow
def test_a_change_during_the_trials_own_boot_is_not_committed_with_it(host):
    trial = Trial(host.root)
    ensure(host, "nosmt")
    trial.arm(60)
    host.reboot()
    ensure(host, "nosmt untried")
    assert (trial.commit(), trial.state()) == (True, "pinned")
    assert (host.reboot(), host.arguments) == ("keel-good", AFTER)


def test_an_entry_that_has_lost_the_arguments_since_the_edit_is_not_armed(host):
    ensure(host, "nosmt")
    host.write("etc/default/grub.d/zzz.cfg", "GRUB_CMDLINE_LINUX_DEFAULT=splash\n")
    host.update_grub()
    assert "default entry lacks nosmt, against the NodeConfig default/sample" in refusal(host, Trial(host.root).arm, 60)


def test_only_a_pin_for_which_nothing_has_changed_is_released(host):
    trial, before = Trial(host.root), host.files()
    trial.pin()
    trial.release()
    assert host.files() == before
    ensure(host, "nosmt")
    trial.release()
    assert trial.state() == "pinned"


@pytest.mark.parametrize(
    ("path", "edit", "cause"),
    [
        (grub.CONFIG, lambda text: "set superusers=admin\n" + text, "asks for a password"),
        (grub.CONFIG, lambda text: text.replace("insmod ext2", "insmod lvm"), "is on LVM"),
        (grub.CONFIG, lambda text: text.replace("custom.cfg", "other.cfg"), "does not read custom.cfg"),
        (grub.CONFIG, lambda text: text + "set default=0\n", "does not read custom.cfg after"),
        (custom.PATH, lambda _: "menuentry mine {\n", "in custom.cfg, the { on line 1"),
        ("proc/sys/kernel/osrelease", lambda _: "5.10.0", "nothing to fall back on"),
        ("proc/cmdline", lambda _: "root=/dev/vda1", "not booted by GRUB"),
    ],
)
def test_a_host_that_could_not_fall_back_is_refused_before_any_write(host, path, edit, cause):
    host.write(path, edit(host.read(path)))
    for call in (Trial(host.root).check_supported, Trial(host.root).pin):
        assert re.match(f"UnsupportedBootloader: .*{re.escape(cause)}", refusal(host, call))


def test_with_passwords_keels_entries_are_as_open_as_the_default(host):
    generated = host.read(grub.CONFIG).replace("--class os", "--class os --unrestricted")
    host.write(grub.CONFIG, "set superusers=admin\n" + generated)
    Trial(host.root).pin()
    Trial(host.root).arm(60)
    assert re.findall(r"--id (\S+) --unrestricted", host.read(custom.PATH)) == ["keel-good", "keel-trial"]


def copy_of(host, directory):
    """Return a host with the files that a trial reads."""
    directory.mkdir()
    kept = ("boot", "etc/default", "proc", "run/systemd", "usr/sbin/update-grub", "usr/sbin/grub-mkconfig")
    later = (
        "var/lib/keel",
        *(f"etc/systemd/system/{each.name}" for each in host.root.glob("etc/systemd/system/keel*")),
    )
    commands.run(
        "cp",
        "-a",
        "--parents",
        *kept,
        *(each for each in later if (host.root / each).exists()),
        directory,
        cwd=host.root,
    )
    return Host(directory)


@pytest.mark.parametrize("method", ["pin", "release", "arm", "commit", "restore"])
@pytest.mark.slow
def test_a_crash_between_any_two_writes_leaves_a_host_that_boots_and_can_go_on(host, tmp_path, monkeypatch, method):
    trial, generated = Trial(host.root), host.read(grub.CONFIG)
    steps = {
        "pin": [],
        "release": [trial.pin],
        "arm": [lambda: ensure(host, "nosmt")],
        "commit": [lambda: ensure(host, "nosmt"), lambda: trial.arm(60), host.reboot],
        "restore": [lambda: ensure(host, "nosmt"), lambda: trial.arm(60), host.reboot, host.reboot],
    }
    for step in steps[method]:
        step()

    def call(root):
        return getattr(Trial(root), method)(*[60] * (method == "arm"))

    def generate_without_keel(root, argv):
        assert not lasting.read_all(root)
        Host(root).write(argv[-1], generated)
        return direct.Result(0)

    crashes = []

    def copying_first(function):
        def wrapper(*arguments, **options):
            crashes.append(copy_of(host, tmp_path / str(len(crashes))))
            return function(*arguments, **options)

        return wrapper

    monkeypatch.setattr(machine, "run", generate_without_keel)
    with monkeypatch.context() as patch:
        for name in ("rename", "link", "unlink", "rmdir"):
            patch.setattr(os, name, copying_first(getattr(os, name)))
        call(host.root)
    assert len(crashes) >= 4
    expected = {path for path in host.files() if "keel" in path and not path.endswith(".armed")}

    for crashed in crashes:
        cut = copy_of(crashed, tmp_path / "cut")
        call(crashed.root)
        assert Trial(crashed.root).state() == Trial(host.root).state(), crashed.root
        assert {path for path in crashed.files() if "keel" in path and not path.endswith(".armed")} == expected

        passed = any(cut.root.glob("var/lib/keel/boot/*.committed"))
        assert (cut.reboot(), cut.arguments) in [("stock", AFTER if passed else BEFORE), ("keel-good", BEFORE)]
        if method == "commit":
            assert Trial(cut.root).state() in (("pinned", "none") if passed else ("fell_back",)), crashed.root
        else:
            call(cut.root)
            assert (Trial(cut.root).state(), cut.reboot()) == (Trial(host.root).state(), crashed.reboot()), crashed.root
            assert cmdline.parse(cut.read("proc/cmdline")).words == cmdline.parse(crashed.read("proc/cmdline")).words
        shutil.rmtree(cut.root)
