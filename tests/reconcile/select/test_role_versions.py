"""A run sees one version of a role, and only what the role uses is part of that version."""

import json
import re
import shutil
import threading
from datetime import timedelta

import grimp
import pytest

from keel.api.v1 import nodeconfig
from keel.facts.snapshot import Facts
from keel.reconcile import local
from keel.reconcile.reconciler import Reconciler
from keel.reconcile.settings import Settings
from keel.registry import catalog, fingerprint, uses
from tests import samples
from tests.bed import wait
from tests.reconcile.passes import Passes
from tests.reconcile.select.test_admission import Controller

APP = samples.nodeconfig(type="app")
NOTHING = {"ansible.builtin.debug": {"msg": "hello"}}


def write_app(roles, path):
    task = {"keel.host.file": {"path": path, "content": "good"}}
    return samples.write_role(roles, "app", task, footprint={"owns": [path], "complete": True})


def test_a_role_that_is_updated_in_place_runs_with_its_new_footprint(tmp_path):
    def run():
        reconciler.run_pass(local.candidates([nodeconfig.parse(APP)]), source)
        return outcomes[-1].reason

    role, outcomes, facts = write_app(tmp_path / "roles", "/old"), [], Facts()
    passes, source = Passes(tmp_path / "root", role.parent), local.LocalSource(facts, lambda _: None, outcomes.append)
    settings = Settings(passes.root, passes.state_dir, timedelta(minutes=2))
    reconciler = Reconciler(settings, catalog.load([role.parent]), passes, lambda: False)
    assert run() == "Changed"
    write_app(role.parent, "/new")
    assert [run(), run()] == ["Changed", "Unchanged"]

    (passes.root / "new").write_text("drift")
    assert (run(), (passes.root / "new").read_text()) == ("Changed", "good")

    (role / "meta/keel.yml").write_text("version: 1\nfootprnt: {}")
    assert (run(), "footprnt" in outcomes[-1].message) == ("InvalidRole", True)
    write_app(role.parent, "/new")
    assert run() == "Unchanged"


def test_a_configmap_that_is_replaced_during_a_run_does_not_reach_that_run(busybox_root, tmp_path):
    def mount(version):
        """As kubelet does it."""
        waits = {"ansible.builtin.raw": "touch /began; until test -e /go; do sleep .1; done"}
        writes = {"ansible.builtin.template": {"src": "t.j2", "dest": "/{{ role_name }}"}}
        data, template = roles / f"..{version}", {"templates/t.j2": version}
        samples.write_role(data, "app", waits, writes, {"include_role": {"name": "part"}}, files=template)
        samples.write_role(data, "part", writes, files=template)
        (roles / "..next").symlink_to(data.name)
        (roles / "..next").rename(roles / "..data")

    roles = tmp_path / "roles"
    mount("first")
    for name in ("app", "part"):
        (roles / name).symlink_to(f"..data/{name}")
    passes, outcomes = Passes(busybox_root, roles), []
    running = threading.Thread(target=lambda: outcomes.extend(passes.apply(APP)))
    running.start()
    wait.until((busybox_root / "began").exists, "the role to begin")
    mount("second")
    shutil.rmtree(roles / "..first")
    (busybox_root / "go").touch()
    running.join()

    def written():
        return [(busybox_root / name).read_text() for name in ("app", "part")]

    assert ([each.message for each in outcomes], written()) == (["configuration applied"], ["first"] * 2)
    passes.apply(APP)
    assert written() == ["second"] * 2


def test_a_role_reaches_its_neighbours_its_links_and_its_large_files_and_is_named_by_its_own_path(
    busybox_root, tmp_path
):
    sources = ["{{ role_path }}/../../site.txt", "linked", "large"]
    copies = [{"ansible.builtin.copy": {"src": each, "dest": f"/{n}"}} for n, each in enumerate(sources)]
    role = samples.write_role(tmp_path / "roles", "app", *copies, files={"files/large": "x" * 300_000})
    (tmp_path / "site.txt").write_text("site")
    (role / "files/linked").symlink_to("../../../site.txt")
    passes = Passes(busybox_root, role.parent)

    assert passes.apply(APP)[0].message == "configuration applied"
    assert [(busybox_root / name).read_text() for name in "012"] == ["site", "site", "x" * 300_000]
    (role / "tasks/main.yml").write_text("- nonesuch: {}")
    assert f"({role}/tasks/main.yml:1" in passes.apply(APP)[0].message


def test_drift_is_repaired_with_no_admission_after_an_unrelated_role_is_added_and_the_roles_move(tmp_path):
    config, controller = samples.nodeconfig(type="app", rollout={}), Controller()
    write_app(tmp_path / "roles", "/app")
    Passes(tmp_path / "root", tmp_path / "roles").apply(config, admissions=controller)
    controller.admits = False
    samples.write_role(tmp_path / "roles", "unrelated", NOTHING)
    (tmp_path / "root/app").write_text("drift")

    Passes(tmp_path / "root", (tmp_path / "roles").rename(tmp_path / "moved")).apply(config, admissions=controller)

    assert (tmp_path / "root/app").read_text() == "good"


@pytest.mark.parametrize(
    ("task", "meta", "used"),
    [
        pytest.param(NOTHING, {}, set(), id="nothing"),
        pytest.param({"debug": {"msg": "one, two"}}, {}, set(), id="only-mentioned"),
        pytest.param(NOTHING, {"dependencies": ["one"]}, {"one", "deep"}, id="dependency"),
        pytest.param(NOTHING, {"dependencies": [{"role": "two"}]}, {"two"}, id="dependency-with-params"),
        pytest.param({"block": [{"ansible.builtin.import_role": {"name": "two"}}]}, {}, {"two"}, id="imported"),
        pytest.param({"include_role": "name=two"}, {}, {"two"}, id="included-inline"),
        pytest.param({"include_role": {"name": "{{ item }}"}}, {}, {"one", "two", "deep"}, id="any-role"),
        pytest.param({"include_tasks": "{{ role_path }}/../two/tasks/main.yml"}, {}, {"two"}, id="by-path"),
        pytest.param({"acme.node.thing": {}}, {}, {"acme/node", "acme/base"}, id="collection-and-its-needs"),
        pytest.param({"sysctl": {}}, {}, {"ansible/posix"}, id="short-name-of-a-collections-module"),
    ],
)
def test_a_roles_version_covers_what_it_uses_and_nothing_else(tmp_path, monkeypatch, task, meta, used):
    monkeypatch.setenv("ANSIBLE_COLLECTIONS_PATH", str(tmp_path))
    roles = tmp_path / "roles"
    app = samples.write_role(roles, "app", task, files={"meta/main.yml": json.dumps(meta)})
    files = {name: samples.write_role(roles, name, NOTHING) / "tasks/main.yml" for name in ("two", "deep")}
    files["one"] = samples.write_role(roles, "one", {"include_role": {"name": "deep"}}) / "tasks/main.yml"
    for name, needs in {"acme/node": {"acme.base": "*"}, "acme/base": {}, "ansible/posix": {}}.items():
        files[name] = tmp_path / "ansible_collections" / name / "MANIFEST.json"
        files[name].parent.mkdir(parents=True)
        files[name].write_text(json.dumps({"collection_info": {"dependencies": needs}}))

    def counts(file):
        before = uses.read(app, [roles]).digest
        file.write_text(file.read_text() + "\n")
        return uses.read(app, [roles]).digest != before

    assert {name for name, file in files.items() if counts(file)} == used


def test_the_digest_of_keel_covers_all_that_its_modules_import():
    graph = grimp.build_graph("keel", cache_dir=None)
    runtime = "\n".join(each.read_text() for each in fingerprint.resources.ANSIBLE_RUNTIME.rglob("*.py"))
    named = {
        module
        for package, names in re.findall(r"^\s*from (keel[\w.]*) import (.+)", runtime, re.MULTILINE)
        for module in {package, *(f"{package}.{name.strip()}" for name in names.split(","))} & graph.modules
    }
    imported = named.union(*map(graph.find_upstream_modules, named)) - {"keel"}
    assert "keel.host.atomic" in imported
    covered = tuple(f"keel.{each.removesuffix('.py').replace('/', '.')}." for each in fingerprint.RUN_BY_MODULES)
    assert {each for each in imported if not f"{each}.".startswith(covered)} <= {
        "keel.facts",
        "keel.registry",
        "keel.state",
    }  # Docstrings.


def test_a_template_that_names_its_own_file_changes_nothing_in_a_second_run(busybox_root, tmp_path):
    header = "# {{ template_fullpath }} {{ template_mtime }} {{ role_path }} {{ playbook_dir }}\n"
    task = {"ansible.builtin.template": {"src": "t.j2", "dest": "/app"}}
    role = samples.write_role(tmp_path / "roles", "app", task, files={"templates/t.j2": header})
    passes = Passes(busybox_root, role.parent)
    assert [passes.apply(APP)[0].reason for _ in range(2)] == ["Changed", "Unchanged"]


INCLUDES_TWO = json.dumps([{"include_role": {"name": "two"}}])


@pytest.mark.parametrize(
    ("task", "files", "edited"),
    [
        pytest.param({"include_role": {"name": "group/inner"}}, {}, "group/inner/tasks/main.yml", id="nested-role"),
        pytest.param({"include_role": {"name": "group/inner"}}, {}, "two/tasks/main.yml", id="through-a-nested-role"),
        pytest.param({"include_tasks": "{{ role_path }}/../shared.yml"}, {}, "shared.yml", id="file-beside-the-roles"),
        pytest.param({"include_tasks": "../../shared.yml"}, {}, "two/tasks/main.yml", id="through-that-file"),
        pytest.param({"include_tasks": "{{ role_path | dirname }}/shared.yml"}, {}, "shared.yml", id="by-dirname"),
        pytest.param(NOTHING, {"steps/a.yml": INCLUDES_TWO}, "two/tasks/main.yml", id="tasks-in-another-directory"),
        pytest.param(NOTHING, {"tasks/a.yml": INCLUDES_TWO + " " * 300_000}, "two/tasks/main.yml", id="long-tasks"),
        pytest.param(
            {"include_role": {"name": "two"}},
            {f"files/{n}": "x" * (256 << 10) for n in range(16)},
            "two/tasks/main.yml",
            id="many-files",
        ),
    ],
)
def test_a_roles_version_covers_what_it_reaches_in_a_less_usual_way(tmp_path, task, files, edited):
    app = samples.write_role(tmp_path, "app", task, files=files)
    samples.write_role(tmp_path, "two", NOTHING)
    samples.write_role(tmp_path / "group", "inner", *json.loads(INCLUDES_TWO))
    (tmp_path / "shared.yml").write_text(INCLUDES_TWO)
    before = uses.read(app, [tmp_path]).digest
    (tmp_path / edited).write_text("[]")
    assert uses.read(app, [tmp_path]).digest != before


def test_a_nested_role_and_a_file_beside_the_roles_run(busybox_root, tmp_path):
    def writes(path):
        return {"keel.host.file": {"path": path, "content": "x"}}

    roles = tmp_path / "roles"
    samples.write_role(roles / "group", "inner", writes("/inner"))
    tasks = {"include_role": {"name": "group/inner"}}, {"include_tasks": "{{ role_path }}/../shared.yml"}
    samples.write_role(roles, "app", *tasks)
    (roles / "shared.yml").write_text(json.dumps([writes("/shared")]))
    assert Passes(busybox_root, roles).apply(APP)[0].message == "configuration applied"
    assert [(busybox_root / name).exists() for name in ("inner", "shared")] == [True, True]


def test_a_link_that_is_pointed_at_another_of_the_roles_directories_is_a_new_version(tmp_path):
    app = samples.write_role(tmp_path, "app", NOTHING, files={"files/v1/a": "1", "files/v2/a": "2"})
    digests = set()
    for target in ("v1", "v2"):
        (app / "files/current").unlink(missing_ok=True)
        (app / "files/current").symlink_to(target)
        digests.add(uses.read(app, [tmp_path]).digest)
    assert len(digests) == 2
