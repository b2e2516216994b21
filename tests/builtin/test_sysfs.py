"""tests/vm has the rest, on a kernel of its own."""

import pytest

from keel import resources
from keel.builtin.shared.kernel import spelling
from tests import samples
from tests.bed import kernel
from tests.builtin.kernel_support import AWKWARD, set_sysfs
from tests.engine import support
from tests.reconcile.passes import Passes


@pytest.mark.parametrize(
    ("live", "wanted", "changed"),
    [
        ("always [madvise] never", "madvise", False),
        ("always [madvise] never", "always", True),
        ("always [defer+madvise] madvise", "madvise", True),
        ("[none] mq-deadline ", "none\n", False),
        ("Y", "1", False),
        ("N", "y", True),
        ("16", "0x10", False),
        ("10", "1", True),
        ("4\t4\t1\t7", "4 4", False),
        ("4\t4", "4 4 1", True),
        ("00000000,0000000f", "f", False),
        ("00000010", "8", True),
        ("0-2,5", "5,0,1,2", False),
        ("1,2", "2,1", True),
    ],
)
def test_a_value_differs_only_if_it_means_something_else(live, wanted, changed):
    assert spelling.is_same("knob", live.strip(), wanted.strip()) != changed


@pytest.mark.parametrize(
    ("name", "wanted", "shown", "same", "altered"),
    [
        ("rps_cpus", "000000fe", "fe", True, False),
        ("knob", "000000fe", "fe", True, False),
        ("rps_cpus", "00000010", "10", True, False),
        ("rps_cpus", "00000010", "8", False, True),
        ("rps_cpus", "1,0", "00000001,00000000", True, False),
        ("cpumask", "ff", "0f", False, True),
        ("knob", "010", "10", False, False),
        ("max_part", "16", "31", False, False),
        ("knob", "1", "4096", False, False),
        ("knob", "2000", "1024", False, True),
        ("knob", "5", "1", False, True),
        ("knob", "1", "0", False, True),
        ("nr_hugepages", "607", "606", False, True),
        ("knob", "1G", "1073741824", False, False),
        ("knob", "1G", "1", False, True),
        ("knob", "b a", "a b", False, False),
        ("knob", "0-7", "0-3", False, True),
        ("watchdog_cpumask", "0,2", "2", False, True),
        ("watchdog_cpumask", "2,0", "0,2", True, False),
        ("cpuset.cpus", "0,2", "2", False, True),
        ("rq_affinity", "3", "2", False, True),
        ("read_ahead_kb", "15", "12", False, False),
        ("current_clocksource", "tsc", "kvm-clock", False, True),
        ("knob", "a b", "b", False, True),
        ("knob", "on", "enabled", True, False),
        ("knob", "1", "false", False, True),
        ("knob", "A-b", "0000000a-0000000b", False, False),
        ("energy_perf_bias", "performance", "0", False, False),
        ("cpu.max", "max", "max 100000", False, False),
        ("scheduler", "bogus", "none [mq-deadline]", False, True),
        ("scheduler", "deadline", "none [mq-deadline]", False, False),
        ("scheduler", "none", "none [mq-deadline]", False, True),
    ],
)
def test_the_kernels_own_spelling_is_told_from_a_value_that_it_has_cut(name, wanted, shown, same, altered):
    assert (spelling.is_same(name, shown, wanted), spelling.is_altered(name, shown, wanted)) == (same, altered)


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("/etc/motd", "InvalidPath"),
        ("/sys/../etc/motd", "InvalidPath"),
        ("/sys/link", "InvalidPath"),
        ("/sys/missing", "KernelSettingMissing"),
        ("/sys/kernel", "KernelSettingMissing"),
    ],
)
def test_only_a_file_that_is_under_sys_is_written(tmp_path, path, reason):
    motd = kernel.put(kernel.prepare(tmp_path), "/etc/motd", "hello")
    (tmp_path / "sys/link").symlink_to("/etc/motd")

    assert set_sysfs(tmp_path, path, "1").result == (reason, False)
    assert motd.read_text() == "hello"


def test_awkward_text_is_written_exactly_or_refused(tmp_path):
    for name, text in AWKWARD.items():
        file, value = kernel.put(tmp_path, "/sys/knob", "old\n"), text.strip(" \t\r\n")
        if set_sysfs(tmp_path, "/sys/knob", text).result == ("InvalidParam", False):
            assert not (value and value.isprintable()), name
        else:
            assert file.read_bytes().decode() == f"{value}\n", name


def test_the_role_shows_a_diff_and_evaluates_nothing(tmp_path):
    variables = {"path": kernel.HUGE_PAGES, "value": "{{ 1 + 1 }}"}

    result = support.ensure(kernel.prepare(tmp_path), resources.ROLES / "sysfs", variables, check=True, diff=True)

    support.assert_succeeded(result, changed=True)
    assert "-always [madvise] never\n+{{ 1 + 1 }}\n" in result.diff


def test_a_pattern_sets_each_file_once_and_a_revert_gives_each_its_own_value(tmp_path):
    cpus, root = "/sys/devices/system/cpu", kernel.prepare(tmp_path / "root")
    was = ["powersave\n", "schedutil\n"]
    governors = [kernel.put(root, f"{cpus}/cpufreq/policy{n}/scaling_governor", text) for n, text in enumerate(was)]
    for number in range(4):
        (cpu := root / cpus[1:] / f"cpu{number}").mkdir()
        (cpu / "cpufreq").symlink_to(f"../cpufreq/policy{number // 2}")
    path = f"{cpus}/cpu*/cpufreq/scaling_governor"
    config, node = samples.nodeconfig(type="sysfs", params={"path": path, "value": "performance"}), Passes(root)

    assert set_sysfs(root, path, "performance", check=True).diff.count("+performance") == 2
    failing = {"onFailureStrategy": "rollback", "healthCheck": {"command": "false", "timeout": "1ms"}}
    assert node.apply(config | {"spec": config["spec"] | failing})[0].rolled_back
    assert [each.read_text() for each in governors] == was
    assert node.apply(config)[0].reason == "Changed"
    assert [each.read_text() for each in governors] == ["performance\n"] * 2
    assert set_sysfs(root, path, "performance", check=True).result == (None, False)
    assert node.revert(config).reason == "Reverted"
    assert [each.read_text() for each in governors] == was
    assert set_sysfs(root, f"{cpus}/gpu*/online", "1").result == ("KernelSettingMissing", False)
