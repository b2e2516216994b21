"""The history's files: bounded, and readable whatever has happened to them."""

import os
from pathlib import Path

import pytest

from keel.state import history
from keel.state.history import Entry, PackageChange

SAMPLE = Path(__file__).parents[1] / "data/stored/history-v1.jsonl"


def read(state_dir):
    return history.parse(history.lines(state_dir))


def add(state_dir, name, **options):
    history.append(state_dir, Entry(name, f"default/{name}", "changed", paths=(f"/etc/{name}" + "x" * 200,)), **options)


def test_a_history_of_version_1_opens_with_the_lines_of_each_run_as_one_entry(tmp_path):
    (tmp_path / "history.jsonl").write_bytes(SAMPLE.read_bytes())
    cut_off, whole = read(tmp_path).entries
    assert (cut_off.action, cut_off.paths) == ("unfinished", ("/etc/other",))
    assert whole == Entry(
        *("a1", "default/app", "changed", "2026-01-01T00:00:03.000000Z", "abc", 2, "steps", "Drift", "Changed"),
        paths=("/etc/app.conf",),
        packages=(PackageChange("app", "1.0", "3.0"),),
        restarted=("app.service",),
    )


def test_the_oldest_changes_go_and_a_config_that_flaps_pushes_out_only_repeats(tmp_path):
    for number in range(1000):
        add(tmp_path, f"change-{number}")
    changes = [each.id for each in read(tmp_path).entries]
    for number in range(1000):
        add(tmp_path, f"repair-{number}", repeat=True)

    assert 250 < len(changes) < 1000
    assert changes == [f"change-{number}" for number in range(1000 - len(changes), 1000)]
    assert [each.id for each in read(tmp_path).entries][: len(changes)] == changes
    assert sum(each.stat().st_size for each in tmp_path.iterdir()) < 4 * (history.FILE_BYTES + 1024)
    assert {each.stat().st_mode & 0o777 for each in tmp_path.iterdir()} == {0o600}


def test_a_huge_change_keeps_some_of_each_list_and_counts_the_rest(tmp_path):
    packages = tuple(PackageChange(f"package-{number}", "1.0", "2.0") for number in range(5000))
    history.append(tmp_path, Entry("a", "default/all", paths=("/etc/a",), packages=packages))
    [entry] = read(tmp_path).entries
    assert (entry.paths, len(entry.packages) + entry.omitted) == (("/etc/a",), 5000)
    assert 500 < len(entry.packages) < 5000


@pytest.mark.parametrize(
    ("damage", "damaged", "newer"),
    [
        pytest.param(b'\n{"version": 1, "id": "torn', 1, 0, id="torn"),
        pytest.param(b"\0" * 300, 0, 0, id="zeros-after-a-power-cut"),
        pytest.param(b"\n\xff\xfe\x1b[2J\n[]\n" + b"[" * 5000, 3, 0, id="garbage"),
        pytest.param(b'\n{"version": 1, "id": "x", "config": "a/b", "time": "noon"}', 1, 0, id="no-time"),
        pytest.param(b'\n{"version": 1, "id": [], "config": "a/b", "time": "2026-01-01T00:00:00.0Z"}', 1, 0, id="type"),
        pytest.param(b'\n{"version": 1, "id": "x", "config": "a/b", "time": "2026-1-1T0:0:0.0Z"}', 1, 0, id="short"),
        pytest.param(b'\n{"version": 2}', 0, 1, id="later-release"),
    ],
)
def test_a_bad_line_is_counted_and_costs_no_other(tmp_path, damage, damaged, newer):
    add(tmp_path, "before")
    with (tmp_path / "history.jsonl").open("ab") as file:
        file.write(damage)
    add(tmp_path, "after")
    found = read(tmp_path)
    assert ([each.id for each in found.entries], found.damaged, found.newer) == (["before", "after"], damaged, newer)


@pytest.mark.parametrize("make", [os.mkfifo, lambda path: path.symlink_to("other")], ids=["fifo", "link"])
def test_what_is_no_regular_file_is_replaced_and_not_written_through(tmp_path, make):
    make(tmp_path / "history.jsonl")
    add(tmp_path, "first")
    assert [each.id for each in read(tmp_path).entries] == ["first"]
    assert not (tmp_path / "other").exists()
