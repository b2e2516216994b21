"""Tasks of package, apt and dnf run on Keel's own package code."""

import dataclasses
import functools
import json
import os
import subprocess
import sys

import pytest

from keel.ansible_runtime import stock_arguments
from keel.builtin.package import commands
from keel.builtin.package.dnf import Dnf
from keel.builtin.package.model import PackageRequest, Wanted
from keel.builtin.package.stock import apt, apt_repository, dnf
from keel.builtin.package.stock.apt_options import AptTask
from keel.builtin.package.stock.apt_repository import RepositoryTask
from keel.builtin.package.stock.dnf_options import DnfTask
from keel.builtin.package.stock.task import Task
from keel.builtin.shared.report import Report
from keel.engine import invocation
from keel.errors import KeelError
from tests.bed import janitor, packages, roots
from tests.engine import support


@pytest.mark.parametrize(
    ("kind", "arguments", "expected"),
    [
        (Task, {"name": "a, b", "use": "auto"}, {"name": ("a", "b")}),
        (
            Task,
            {"name": [], "state": "removed", "allow-downgrades": "on"},
            {"state": "absent", "allow_downgrade": True},
        ),
        (Task, {"default_release": "", "autoremove": "no", "force_apt_get": True, "deb": None}, {}),
        (Task, {"dpkg_options": "force-confdef,force-confold", "purge": True}, {"purge": True}),
        (DnfTask, {"installroot": ""}, {}),
        (AptTask, {"pkg": ["a", 7], "update-cache": "yes"}, {"name": ("a", "7"), "update_cache": True}),
        (AptTask, {"upgrade": True, "policy_rc_d": "0"}, {"upgrade": "yes", "policy_rc_d": 0}),
        (AptTask, {"upgrade": False, "state": "build-dep"}, {"state": "build-dep"}),
        (DnfTask, {"install_weak_deps": False, "enablerepo": "", "installroot": "/"}, {"install_recommends": False}),
        *((RepositoryTask, {"mode": mode}, {"mode": 0o640}) for mode in (0o640, "0640", "640", "u=rw,g=r,o=")),
    ],
)
def test_arguments_are_read_as_ansible_reads_them(kind, arguments, expected):
    assert stock_arguments.parse(kind, "package", arguments) == kind(**expected)


@pytest.mark.parametrize(
    ("module", "arguments", "manager"),
    [
        ("package", {"use": "auto"}, None),
        ("package", {"use": "ansible.builtin.yum"}, "dnf"),
        ("dnf5", {}, "dnf"),
        ("apt_repository", {}, "apt"),
    ],
)
def test_a_task_may_be_for_one_manager(module, arguments, manager):
    assert stock_arguments.manager_named(module, arguments) == manager


def test_other_managers_get_exact_names_and_never_a_downgrade_unasked():
    request = stock_arguments.plain_request(Task(name=("a", "b=1:2-3")), "package", check=True)
    assert request == PackageRequest((Wanted("a"), Wanted("b", "1:2-3")), allow_downgrade=False, check=True)


@pytest.mark.parametrize(
    ("kind", "arguments", "named"),
    [
        (Task, {"upgrade": "dist", "autoremove": True}, "autoremove, upgrade"),
        (Task, {"policy_rc_d": 0}, "policy_rc_d"),
        (Task, {"validate_certs": False}, "validate_certs"),
        (AptTask, {"enablerepo": "epel"}, "enablerepo"),
        (AptTask, {"nmae": "a"}, "nmae"),
        (DnfTask, {"installroot": "/mnt", "download_only": True}, "download_only, installroot"),
        (DnfTask, {"state": "build-dep"}, "build-dep"),
        (RepositoryTask, {"state": "latest"}, "latest"),
        (RepositoryTask, {"repo": "ppa:nginx/stable"}, "ppa:"),
        *((Task, {"name": name}, name) for name in ("*", "@group", "a>=1", "a=1.*", "/tmp/a.rpm")),
    ],
)
def test_the_rest_is_refused_by_name(kind, arguments, named):
    with pytest.raises(KeelError) as refusal:
        stock_arguments.plain_request(stock_arguments.parse(kind, "package", arguments), "package", check=False)
    assert (refusal.value.reason, named in refusal.value.message) == ("UnsupportedTask", True)


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [(AptTask, {"purge": "perhaps"}), (AptTask, {"name": [["a"]]}), (RepositoryTask, {"mode": "rw"})],
)
def test_a_value_of_the_wrong_type_is_named(kind, arguments):
    with pytest.raises(KeelError, match=f"for {min(arguments)}"):
        stock_arguments.parse(kind, "apt", arguments)


@pytest.mark.parametrize(
    "task",
    [
        *(AptTask(name=(name,)) for name in ("-oA=b", "a-", "a b", "a=1=2", "a<2", "?name(a)", "/tmp/a.deb")),
        AptTask(name=("a", "*"), state="latest"),
        AptTask(name=("a",), upgrade="dist"),
        AptTask(deb=("/a.deb",), state="absent"),
        AptTask(upgrade="all"),
        *(DnfTask(name=(name,)) for name in ("--nogpgcheck", "a b", "a >=")),
        DnfTask(name=("a",), state="present", autoremove=True),
        DnfTask(name=("/a.rpm",), state="absent"),
    ],
    ids=lambda task: " ".join(task.name),
)
def test_a_task_that_makes_no_sense_runs_no_command(task, monkeypatch):
    monkeypatch.setattr(commands, "wait_for_unit", lambda: pytest.fail("It went on to the host."))
    ensure = apt.ensure if isinstance(task, AptTask) else functools.partial(dnf.ensure, Dnf)
    assert ensure(task, None, check=True).error.reason == "InvalidParam"


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("deb [arch=amd64 signed-by=/a.asc] https://download.example.com/linux/debian bookworm stable", None),
        ("deb-src https://me:secret@download.example.com/linux/debian/ /", None),
        ("deb file:/srv/a-b ./", "file_srv_a_b"),
    ],
)
def test_a_source_gets_the_file_that_the_stock_module_gives_it(source, name):
    assert apt_repository.default_name(source) == (name or "download_example_com_linux_debian")


@pytest.mark.parametrize(
    ("text", "present", "expected"),
    [
        pytest.param("# x\n# deb  u s c # why\n", True, "# x\ndeb  u s c # why\n", id="enabled-in-place"),
        pytest.param("deb\tu s c\r\n#deb u s c", True, "deb\tu s c\r\n#deb u s c", id="already-there"),
        pytest.param("deb u s c\ndeb u s c d\n#deb u s c\ndeb u s c", False, "deb u s c d\n#deb u s c\n", id="removed"),
    ],
)
def test_only_the_sources_own_lines_change(text, present, expected):
    assert apt_repository.edited(text, "deb u s c", present=present) == expected


@pytest.mark.parametrize("repo", ["", "# deb u s c", "deb u s", "deb u ./ c", "deb [a=b u s c", "rpm u s c"])
def test_a_line_that_would_break_apt_is_refused(repo):
    with pytest.raises(KeelError) as refusal:
        apt_repository.ensure(Report(check=True), RepositoryTask(repo=repo))
    assert refusal.value.reason == "InvalidParam"


def test_a_line_in_a_file_with_an_absolute_name_is_found_again(tmp_path):
    (tmp_path / "mine.list").write_text("deb copy:/no/such ./\n")
    task = RepositoryTask(repo="deb copy:/no/such ./", filename=str(tmp_path / "mine"))
    apt_repository.ensure(report := Report(check=True), task)
    assert not report.changed


@pytest.mark.parametrize("kind", stock_arguments.ACCEPTED)
def test_every_accepted_argument_reaches_the_task(kind):
    assert stock_arguments.ACCEPTED[kind].arguments == {each.name for each in dataclasses.fields(kind)}


@pytest.fixture
def root_with(debian_root):
    with janitor.Janitor() as cleaner:
        yield lambda manager: roots.writable_copy(packages.root(manager), cleaner)


def test_apt_tasks_install_what_they_name_and_nothing_else(root_with, role):
    root = root_with("apt")

    def names():
        return set(packages.inside(root, "dpkg-query", "--show", "--showformat=${Package}\n").stdout.split())

    tasks = role(
        {"apt": "update_cache=yes cache_valid_time=3600"},
        {"ansible.builtin.apt": {"name": "keel-demo=1.0-1", "default_release": ""}, "notify": "More"},
        {"package": {"name": "{{ item }}"}, "with_items": ["keel-c++", "htop"]},
        {"package_facts": {}},
        {"assert": {"that": "ansible_facts.packages['keel-demo'][0].version == '1.0-1'"}},
        files={"handlers/main.yml": "- {name: More, ansible.builtin.package: {name: keel-extra}}"},
    )
    before = names()
    support.assert_succeeded(support.ensure(root, tasks), changed=True)
    assert names() - before == {"keel-demo", "keel-c++", "htop", "keel-extra"}
    support.assert_succeeded(support.ensure(root, tasks), changed=False)


def test_dnf_and_yum_tasks_are_routed_under_a_plain_ansible_playbook(root_with, tmp_path):
    root = root_with("dnf")
    tasks = [
        {"ansible.builtin.yum": {"name": "keel-demo"}},
        {"yum": {"name": "keel-demo"}, "register": "again"},
        {"ansible.builtin.dnf5": {"name": ["keel-extra"]}},
        {"dnf": {"name": "keel-base", "state": "absent"}},
        {"package_facts": {}},
        {"assert": {"that": ["again is not changed", "ansible_facts.packages['keel-demo'][0].release == '1'"]}},
    ]
    variables = {"keel_root": str(root), "ansible_python_interpreter": sys.executable}
    play = {"hosts": "all", "connection": "keel.host.root", "gather_facts": False, "vars": variables, "tasks": tasks}
    (tmp_path / "play.yml").write_text(json.dumps([play]))
    done = subprocess.run(
        [sys.executable, "-m", "ansible.cli.playbook", "--inventory=node,", tmp_path / "play.yml"],
        env=os.environ | invocation.plugin_environment([]) | {"HOME": str(tmp_path), "PYTHONPATH": ":".join(sys.path)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert [packages.installed(root, f"keel-{name}") for name in ("demo", "extra", "base")] == ["2.0", "1.0", None]


def test_what_cannot_work_is_refused_by_name_before_it_touches_the_host(busybox_root, role):
    refused = {
        "reboot": {"reboot": {"reboot_command": "no-such-command", "search_paths": ["/nowhere"]}},
        "elsewhere": {"file": "path=/delegated state=touch", "delegate_to": "elsewhere"},
    }
    tasks = role(
        *(task | {"register": name, "ignore_errors": True} for name, task in refused.items()),
        {"assert": {"that": [f"{name}.msg is search('UnsupportedTask.*{name}')" for name in refused]}},
        {"name": "Install it", "package": {"name": "htop"}},
    )
    before = support.tree(busybox_root)
    result = support.ensure(busybox_root, tasks)
    assert (result.reason, result.changed, support.tree(busybox_root)) == ("NoPackageManager", False, before), result
    assert result.message.startswith('Task "Install it" failed: ')
