"""No run can tell what ran before it."""

import json
import re
import uuid
from pathlib import Path

import pytest

from tests.engine import support

MODULE = """
from ansible.module_utils.basic import AnsibleModule
from {utilities} import WORD
AnsibleModule({{}}).exit_json(words=["{word}", WORD])
"""
FILTERS = """
class FilterModule:
    def filters(self):
        return {{"own": lambda _: "{word}", "basename": lambda _: "{word}"}}
"""
# Reports the state of its process, and then spoils it.
SPOILER = """
import os, tempfile
from ansible import constants
from ansible.plugins.vars import BaseVarsPlugin
SEEN = {
    "environment": os.environ.get("SPOILED"), "umask": os.umask(0o077), "constant": hasattr(constants, "SPOILED"),
    "files": [os.path.exists(f"{each}/spoiled") for each in (".", tempfile.gettempdir(), constants.DEFAULT_LOCAL_TMP)],
    "private": all(each.startswith(os.environ["HOME"]) for each in (os.getcwd(), constants.DEFAULT_LOCAL_TMP)),
}
os.environ["SPOILED"] = constants.SPOILED = "yes"
for each in (".", tempfile.gettempdir(), constants.DEFAULT_LOCAL_TMP):
    open(f"{each}/spoiled", "w").close()
os.chdir("/")
class VarsModule(BaseVarsPlugin):
    def get_vars(self, *_, **__):
        return {"process": SEEN}
"""


def report(expression):
    return {"keel.host.file": {"path": "/report", "content": f"{{{{ {expression} | to_json }}}} "}}


def reported(root, role, variables=None, **options):
    result = support.ensure(root, role, variables, **options)
    assert result.ok, result
    return json.loads((root / "report").read_text())


def write(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


def test_a_roles_and_a_collections_code_is_read_anew(entered_root, role, tmp_path, monkeypatch):
    monkeypatch.setenv("ANSIBLE_COLLECTIONS_PATH", str(tmp_path / "collections"))
    stock = role(report("('/a/b' | basename)"))
    assert reported(entered_root, stock) == "b"  # The collections' directory does not exist yet.

    tasks = (
        {"own": {}, "register": "of_role"},
        {"some.things.own": {}, "register": "of_collection"},
        report("(of_role.words + of_collection.words + [0 | own, '/a/b' | basename, 0 | some.things.own, default])"),
    )
    first, second = role(*tasks), role(*tasks)
    for directory, word in ((first, "one"), (second, "two"), (second, "six")):
        for place, modules, filters, utilities in (
            (directory, "library", "filter_plugins", "ansible.module_utils.own"),
            (
                tmp_path / "collections/ansible_collections/some/things/plugins",
                "modules",
                "filter",
                "ansible_collections.some.things.plugins.module_utils.own",
            ),
        ):
            files = {
                f"{modules}/own.py": MODULE.format(word=word, utilities=utilities),
                f"{filters}/core.py": FILTERS.format(word=word),
                "module_utils/own.py": f"WORD = '{word}'",
            }
            write(place, files)
        write(directory, {"defaults/main.yml": f"default: {word}"})
        assert reported(entered_root, directory) == [word] * 8
    assert reported(entered_root, stock) == "b"


def test_variables_facts_and_the_process_start_afresh(root, role):
    tasks = role(
        report("[process, param | default(none), fact | default(none), ansible_facts, ansible_check_mode]"),
        {"set_fact": {"fact": "set", "cacheable": True}},
        files={"vars_plugins/spoiler.py": SPOILER},
    )
    assert support.ensure(root, tasks, {"param": "given"}, check=True).ok
    process = {"environment": None, "umask": 0o022, "constant": False, "files": [False] * 3, "private": True}
    assert reported(root, tasks) == [process, None, None, {}, False]


def memory_holds(pid, text):
    with open(f"/proc/{pid}/mem", "rb", 0) as memory:
        for start, end in re.findall(r"^(\w+)-(\w+) rw", Path(f"/proc/{pid}/maps").read_text(), re.MULTILINE):
            memory.seek(int(start, 16))
            if text.encode() in memory.read(int(end, 16) - int(start, 16)):
                return True
    return False


@pytest.mark.skipif(not support.WARM, reason="KEEL_ENGINE is cold")
def test_no_param_stays_in_a_servers_memory_or_directory(root):
    marker = uuid.uuid4().hex
    assert support.ensure(root, support.FILE, {"path": f"/{marker}", "content": marker}).ok
    for kind in ("playbook", "module"):
        pid = support.SERVERS.pids()[kind]
        home = Path(f"/proc/{pid}/cwd").resolve()
        assert (memory_holds(pid, home.name), memory_holds(pid, marker)) == (True, False)
        assert [path for path in home.rglob("*") if path.is_file() and marker.encode() in path.read_bytes()] == []
