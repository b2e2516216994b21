"""The type, on a host with Debian's own grub-mkconfig."""

import pytest

from keel.api.v1 import nodeconfig
from keel.boot import cmdline, grub, lasting
from keel.boot.trial import Trial
from keel.builtin.kernel_arguments import rules
from keel.errors import KeelError
from keel.registry import catalog
from keel.render import validate
from tests import samples
from tests.bed import commands
from tests.boot.boot_support import SITE, ensure, refusal
from tests.reconcile.passes import Passes

HUGEPAGES = "hugepagesz=1G hugepages=32 hugepagesz=2M hugepages=1024"


def try_and_commit(host):
    Trial(host.root).arm(60)
    assert (host.reboot(), Trial(host.root).commit(), host.reboot()) == ("keel-trial", True, "stock")


def requests(report):
    return [(each["message"].partition("command line ")[2], each["trial"]) for each in report.reboots.values()]


def config(disruption="RebootIfNeeded", **params):
    return samples.nodeconfig(type="kernel_arguments", disruption=disruption, params=params)


@pytest.fixture(scope="module")
def registry():
    return catalog.load()


def test_hugepages_arrive_in_order_and_a_second_run_changes_nothing(new_host):
    host = new_host({SITE: 'GRUB_CMDLINE_LINUX="hugepages=8 console=tty0"\n'})
    before = host.files()
    check = ensure(host, HUGEPAGES, "quiet", check=True)
    assert (host.files(), f"+# present: {HUGEPAGES}" in check.diff) == (before, True)

    real = ensure(host, HUGEPAGES, "quiet")
    waiting = ensure(host, HUGEPAGES, "quiet")

    assert (real.diff, real.needs_restart, waiting.changed) == (check.diff, False, False)
    assert requests(check) == requests(real) == requests(waiting) == [("has quiet.", True)]
    try_and_commit(host)
    assert host.arguments == f"console=tty0 {HUGEPAGES}"
    again = ensure(host, HUGEPAGES, "quiet", may_reboot=False)
    assert (again.changed, again.reboots) == (False, {})


def test_an_argument_that_the_config_lets_go_of_needs_a_reboot_too(host):
    ensure(host, "nosmt console=ttyS0")
    try_and_commit(host)
    assert requests(ensure(host, "console=ttyS0", check=True)) == [("still has nosmt.", True)]
    ensure(host)
    host.reboot()
    assert requests(ensure(host)) == [("still has console=ttyS0.", True)]
    try_and_commit(host)
    assert (host.arguments, ensure(host).reboots) == ("console=tty0 quiet", {})
    assert not [path for path in host.files() if "sample" in path]


def test_what_the_node_already_runs_with_reboots_nothing_coming_or_going(host):
    for present in ("quiet", ""):
        for check in (True, False):
            report = ensure(host, present, check=check, may_reboot=False)
            assert (report.changed, report.reboots, Trial(host.root).state()) == (True, {}, "none")


def test_a_trial_needs_leave_to_reboot_and_trial_false_does_not(host):
    assert 'Use --reboot, or trial: "false"' in refusal(host, ensure, host, "nosmt", may_reboot=False)
    assert requests(ensure(host, "nosmt", trial=False, may_reboot=False)) == [("lacks nosmt.", False)]
    assert (host.reboot(), host.arguments) == ("stock", "console=tty0 quiet nosmt")


def test_an_images_file_that_overwrites_the_line_loses_or_is_named(host):
    host.write(SITE, "GRUB_CMDLINE_LINUX_DEFAULT=splash\n")
    ensure(host, "nosmt")
    try_and_commit(host)
    assert host.arguments == "console=tty0 splash nosmt"

    host.write("etc/default/grub.d/zz-site.cfg", "GRUB_CMDLINE_LINUX_DEFAULT=splash\n")
    host.update_grub()
    for check in (True, False):
        said = refusal(host, ensure, host, "nosmt", check=check)
        assert said.startswith("ArgumentsOverridden: GRUB's default entry lacks nosmt, since /etc/default/grub.d/zz-s")


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        pytest.param("echo 'menuentry mine { linux /boot/k; }'", "ArgumentsOverridden", id="a-fixed-entry"),
        pytest.param("echo no room >&2; exit 1", "BootUpdateFailed: grub-mkconfig failed", id="a-failure"),
    ],
)
def test_a_menu_that_is_generated_wrong_is_not_installed_and_all_is_put_back(host, script, reason):
    host.write("etc/grub.d/09_mine", f"#!/bin/sh\n{script}\n")
    assert refusal(host, ensure, host, "nosmt").startswith(reason)


def test_a_run_that_died_before_grub_cfg_is_finished_by_the_next(host, monkeypatch):
    ensure(host, "nosmt", trial=False)
    host.reboot()
    with monkeypatch.context() as patch:
        patch.setattr(grub, "regenerate", lambda *_: pytest.exit("killed"))
        with pytest.raises(pytest.exit.Exception):
            ensure(host)
    assert (requests(ensure(host)), "nosmt" in host.read(grub.CONFIG)) == ([("still has nosmt.", True)], False)


def test_two_configs_that_share_an_argument_both_hold(host):
    both = {"default/a": "nosmt iommu=pt", "default/b": "nosmt"}
    for name, present in both.items():
        ensure(host, present, config=name)
    try_and_commit(host)
    assert host.arguments == "console=tty0 quiet iommu=pt nosmt"
    reports = [ensure(host, present, config=name) for name, present in both.items()]
    assert [(each.changed, each.reboots) for each in reports] == [(False, {})] * 2


@pytest.mark.parametrize(
    ("theirs", "ours", "said"),
    [
        ((["a-b=1"], []), (["a_b=2"], []), "gives the kernel a_b=1"),
        ((["a=1"], []), ([], ["a"]), "gives the kernel a=1"),
        (([], ["a=1"]), (["a=1"], []), "keeps a=1 from the kernel"),
        ((["hugepagesz=1G"], []), (["hugepages=4"], []), "gives the kernel hugepagesz=1G"),
    ],
)
def test_two_configs_that_differ_on_a_name_conflict(theirs, ours, said):
    files = {lasting.path_of("other/one"): lasting.render("other/one", rules.parse(*theirs))}
    with pytest.raises(KeelError, match=f"The NodeConfig other/one {said}") as caught:
        rules.among(rules.parse(*ours), "default/sample", files)
    assert caught.value.reason == "Conflict"


@pytest.mark.parametrize(
    ("line", "present", "absent", "result"),
    [
        ('a="x y" "a=p q" b="x a=1" a_c', "a=1", "", 'b="x a=1" a_c a=1'),
        ("a-b a_b=1 aXb a.b", "", "a_b", "aXb a.b"),
        ("a.b=1.2 a.b=1x2 aXb=1.2", "", "a.b=1.2", "a.b=1x2 aXb=1.2"),
        ("a=/(x)[1]*^+ a=2 *", "b=*!", "a=/(x)[1]*^+", "a=2 * b=*!"),
        ("m=4G\\$4G $vt_handoff\n a -- a", "", "a", "m=4G\\$4G $vt_handoff -- a"),
        ("", "a", "", " a"),
    ],
)
def test_the_lasting_file_removes_only_its_own_names(line, present, absent, result):
    wanted = rules.parse(present.split(), absent.split())
    text = lasting.render("default/sample", wanted)
    script = f'GRUB_CMDLINE_LINUX_DEFAULT=$0\n{text}printf %s "$GRUB_CMDLINE_LINUX_DEFAULT"'
    assert (commands.run("sh", "-ec", script, line).stdout, lasting.parse(text)) == (result, wanted)


@pytest.mark.parametrize(
    "word",
    [
        *("root=/dev/sda", "init=/bin/sh", "rdinit", "rw", "systemd.unit=rescue.target", "single", "keel.trial=1"),
        *("--", "1", "115200n8", "a b", 'a="b"', "a='b'", "a=$b", "a=`b`", "a;b", "a=b\\", "a={", "#a", "=a", "é"),
    ],
)
def test_a_dangerous_argument_is_refused_at_validation_and_on_the_host(registry, word):
    for param in ("present", "absent"):
        problems = validate.problems(nodeconfig.parse(config(**{param: f"quiet\n{word}"})), registry)
        assert [(each.reason, each.field[-1]) for each in problems] == [("InvalidParam", param)]
    with pytest.raises(KeelError):
        rules.parse([word], [])


def test_ordinary_arguments_are_valid_with_a_rebooting_level(registry):
    words = ["rootflags=pquota", "8250.nr_uarts=4", "console=ttyS0,115200n8", "acpi_osi=!", "isolcpus=1-3,5", "rodata="]
    for level, reasons in {"Reboot": [], "Drain": ["DisruptionTooLow"]}.items():
        problems = validate.problems(nodeconfig.parse(config(level, present="\n".join(words))), registry)
        assert [each.reason for each in problems] == reasons
    assert rules.parse(words, []) == cmdline.Wanted(tuple(words))
    with pytest.raises(KeelError, match="which absent forbids"):
        rules.parse(["a=1"], ["a"])


def test_a_line_that_the_kernel_would_cut_is_refused(host):
    assert "over 2047 bytes" in refusal(host, ensure, host, "a=" + "1" * 2000)


@pytest.mark.slow
def test_a_root_that_is_not_booted_is_only_written_to_and_reverted(host, tmp_path):
    (host.root / "proc/1/root").unlink()
    passes, before = Passes(host.root, state_dir=tmp_path), host.files()
    wanted = config(present="nosmt")

    [outcome] = passes.apply(wanted)

    assert (outcome.result, outcome.changed) == ("success", True), outcome
    assert {path for path, _ in host.files().items() - before.items()} == {lasting.path_of("default/sample")[1:]}
    assert (passes.revert(wanted).reason, host.files()) == ("Reverted", before)


@pytest.mark.slow
def test_a_revert_refuses_or_pins_before_its_file_goes(host, tmp_path):
    passes, wanted = Passes(host.root, state_dir=tmp_path), config(present="nosmt")
    [outcome] = passes.apply(wanted, reboot=True)
    assert outcome.reboot_pending, outcome.message
    try_and_commit(host)
    applied = host.files()
    assert (passes.revert(wanted, reboot=False).reason, host.files()) == ("RebootRequired", applied)

    assert passes.revert(wanted, reboot=True).reboot_pending

    assert "nosmt" not in host.read(grub.CONFIG)
    Trial(host.root).arm(60)
    assert (host.reboot(), host.reboot()) == ("keel-trial", "keel-good")
    Trial(host.root).restore()
    assert (host.reboot(), host.arguments) == ("stock", "console=tty0 quiet nosmt")
    assert passes.revert(wanted, reboot=False).reason == "RebootRequired"  # It has not been forgotten.
