import pytest

from keel.api.validation import units


@pytest.mark.parametrize(
    ("name", "unit"),
    [
        ("containerd", "containerd.service"),
        ("containerd.service", "containerd.service"),
        ("foo.bar", "foo.bar.service"),
        ("docker.socket", "docker.socket"),
        ("getty@tty1", "getty@tty1.service"),
        (r"mnt-my\x2ddisk.mount", r"mnt-my\x2ddisk.mount"),
        pytest.param("a" * 247, "a" * 247 + ".service", id="longest"),
    ],
)
def test_a_name_without_a_unit_suffix_is_a_service(name, unit):
    assert units.normalize(name) == unit


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("--now", "an option"),
        ("a*", "a pattern"),
        ("a[12]", "a pattern"),
        ("/x", "a path"),
        ("a b", 'holds " "'),
        ("a\n", r'holds "\n"'),
        ("é", 'holds "é"'),
        ("", "empty"),
        (".service", "nothing comes before"),
        ("@x", "nothing comes before"),
        ("getty@.service", "no instance"),
        pytest.param("a" * 248, "longer than 255", id="too-long"),
    ],
)
def test_only_the_literal_name_of_one_unit_is_accepted(name, fault):
    with pytest.raises(units.InvalidUnitError) as raised:
        units.normalize(name)
    assert fault in raised.value.message
