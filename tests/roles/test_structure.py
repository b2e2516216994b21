"""The ways in which roles are put together."""

import json

from tests import samples
from tests.bed import needs
from tests.engine import support

MODULE = """
from ansible.module_utils.basic import AnsibleModule
from ansible_collections.sample.tools.plugins.module_utils import outer
AnsibleModule({}).exit_json(word=outer.WORD)
"""
ROLES_MODULE = """
from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils import own_words
AnsibleModule({"name": {}}).exit_json(word=own_words.WORD)
"""
COLLECTION = {
    "plugins/modules/speak.py": MODULE,
    "plugins/module_utils/outer.py": "from .nested.inner import WORD",
    "plugins/module_utils/nested/inner.py": "WORD = 'collection'",
    "plugins/filter/loud.py": "class FilterModule:\n    def filters(self): return {'loud': str.upper}",
    "roles/shipped/tasks/main.yml": "- keel.host.file: {path: /shipped, content: ''}",
}


def write(path, content=""):
    return {"keel.host.file": {"path": path, "content": content}}


def handler(name, task, **keywords):
    return {"name": name, **task, **keywords}


def test_dependencies_includes_and_collections_work_and_jinja_in_a_value_stays_text(tmp_path, role, monkeypatch):
    needs.root()
    root, roles = tmp_path / "root", tmp_path / "roles"
    root.mkdir()
    for name, text in COLLECTION.items():
        path = tmp_path / "collections/ansible_collections/sample/tools" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ANSIBLE_COLLECTIONS_PATH", "missing:collections")
    samples.write_role(roles, "base", write("/base", "{{ passed }}"))
    handlers = json.dumps([handler("Follow up", write("/handled", "{{ copied }}"))])
    included = {"template": "src=t.j2 dest=/included", "become": True, "become_user": "root", "notify": "Follow up"}
    template = "{{ copied }} {{ keel_facts.Node.Name }} {{ spoken.word | sample.tools.loud }} {{ own.word }}"
    samples.write_role(roles, "extra", included, files={"handlers/main.yml": handlers, "templates/t.j2": template})
    tasks = role(
        {"set_fact": {"copied": "<{{ text }}>"}},
        {"sample.tools.speak": {}, "register": "spoken"},
        {"apt": {"name": "a role's own module is not routed"}, "register": "own"},
        {"include_role": {"name": "extra"}, "when": "a_list"},
        {"import_role": {"name": "sample.tools.shipped"}},
        {"assert": {"that": ["ansible_system == 'Linux'", "ansible_python.executable is undefined"]}},
        files={
            "meta/main.yml": json.dumps({"dependencies": [{"role": "base", "vars": {"passed": "{{ text }}"}}]}),
            "library/apt.py": ROLES_MODULE,
            "module_utils/own_words.py": "WORD = 'role'",
        },
    )
    variables, facts = {"text": "{{ 6 * 7 }}", "a_list": ["x"]}, {"Node": {"Name": "{% raw %}"}}
    result = support.ensure(root, tasks, variables, facts=facts, roles_paths=[roles], gather_facts=True)
    support.assert_succeeded(result, changed=True)
    assert {name: (root / name).read_text() for name in support.tree(root)} == {
        "base": "{{ 6 * 7 }}",
        "handled": "<{{ 6 * 7 }}>",
        "included": "<{{ 6 * 7 }}> {% raw %} COLLECTION role",
        "shipped": "",
    }


def test_a_handler_that_failed_is_pending_until_it_has_run(tmp_path, role):
    root, state, roles = tmp_path / "root", tmp_path / "state", tmp_path / "roles"
    root.mkdir()
    late = [handler("Late", {"include_tasks": "late.yml"})]
    files = {"handlers/main.yml": json.dumps(late), "tasks/late.yml": json.dumps([write("/blocked/late")])}
    samples.write_role(roles, "extra", write("/b") | {"notify": "Late"}, files=files)
    handlers = [
        handler("Works", write("/works"), listen="topic"),
        handler("Fails", write("/blocked/handled"), listen="topic"),
        handler("Removed", write("/blocked/removed")),
    ]
    tasks = role(
        write("/a") | {"notify": ["topic", "Removed"]},
        {"include_role": {"name": "extra"}},
        files={"handlers/main.yml": json.dumps(handlers)},
    )

    def ensure(**flags):
        return support.ensure(root, tasks, state_dir=state, roles_paths=[roles], **flags)

    (root / "blocked").touch()
    assert not ensure().ok
    for name in ("blocked", "works"):
        (root / name).unlink()
    (tasks / "handlers/main.yml").write_text(json.dumps(handlers[:2]))
    (tasks / "tasks/main.yml").write_text((tasks / "tasks/main.yml").read_text().replace(', "Removed"', ""))
    support.assert_succeeded(ensure(check=True), changed=True)
    support.assert_succeeded(ensure(), changed=True)
    assert support.tree(root) == ["a", "b", "blocked", "blocked/handled", "blocked/late"]
    support.assert_succeeded(ensure(), changed=False)


def test_a_handler_survives_a_cancelled_run_and_runs_at_the_roles_own_flush(tmp_path, role):
    root, state = tmp_path / "root", tmp_path / "state"
    root.mkdir()
    tasks = role(
        write("/a") | {"notify": "{{ 'Follow up' }}"},
        write("/reached"),
        {"pause": {"seconds": 100}, "when": "stall"},
        {"meta": "flush_handlers"},
        write("/handled", "after the flush"),
        files={"handlers/main.yml": json.dumps([handler("Follow up", write("/handled", "by the handler"))])},
    )
    first = support.ensure(root, tasks, {"stall": True}, state_dir=state, cancelled=(root / "reached").exists)
    assert (first.reason, (root / "handled").exists()) == ("Cancelled", False)
    second = support.ensure(root, tasks, {"stall": False}, state_dir=state, diff=True)
    assert (second.ok, "-by the handler" in second.diff) == (True, True), second
    assert (root / "handled").read_text() == "after the flush"


def test_a_handler_during_which_the_run_ended_is_not_repeated(tmp_path, role):
    root, state = tmp_path / "root", tmp_path / "state"
    root.mkdir()
    files = {
        "handlers/main.yml": json.dumps([handler("End the pod", {"include_tasks": "end.yml"})]),
        "tasks/end.yml": json.dumps([write("/reached"), {"pause": {"seconds": 100}}]),
    }
    tasks = role(write("/a") | {"notify": "End the pod"}, files=files)
    assert support.ensure(root, tasks, state_dir=state, cancelled=(root / "reached").exists).reason == "Cancelled"
    support.assert_succeeded(support.ensure(root, tasks, state_dir=state), changed=False)
