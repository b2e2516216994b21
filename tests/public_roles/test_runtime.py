"""What stock modules and task keywords need of the engine: become, async, the host's Python and localhost."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from keel.ansible_runtime import host_python
from keel.engine.request import Inventory
from keel.reconcile.actions import masking
from keel.registry import unsupported
from tests.bed import commands, host, needs, roots
from tests.engine import support

CASES = Path(__file__).parents[1] / "data/roles"
AS_APP = {"become": True, "become_user": "app"}
TRIED = {"ignore_errors": True}


def claims(*that):
    return {"assert": {"that": list(that)}}


def module(body, imports=""):
    head = "from ansible.module_utils.basic import AnsibleModule, missing_required_lib\nimport os, sys\n"
    return f"{head}{imports}\nmodule = AnsibleModule({{}})\n{body}\n"


def apply(node, *cases, roles=CASES):
    files = [word for case in cases for word in ("-f", roles / case / "example.yaml")]
    keel = Path(sys.executable).with_name("keel")
    command = node.pod(keel, "apply", *files, "--roles-path", roles, "--root", "/host")
    return commands.run(*command, check=False, timeout=300)


def run_on(node, role, **options):
    return support.result_of(node.pod(*support.ensure_command("/host", role, **options)))


@pytest.fixture
def role(tmp_path):
    return lambda *tasks, files=None: support.role(tmp_path, *tasks, files=files)


@pytest.fixture
def root(busybox_root):
    with (busybox_root / "etc/passwd").open("a") as users, (busybox_root / "etc/group").open("a") as groups:
        users.write("app:x:4000:4001::/srv:/bin/false\n")
        groups.write("app:x:4001:\nextra:x:4002:app\n")
    (busybox_root / "srv").mkdir()
    commands.run("chown", "4000:4001", busybox_root / "srv")
    busybox_root.chmod(0o755)
    return busybox_root


@pytest.fixture(scope="module")
def python_host():
    needs.root()
    with host.running(roots.debian(["acl", "python3-packaging", "python3-pip", "python3-systemd"])) as node:
        yield node


@pytest.mark.slow
def test_the_cases_pass_on_a_host_with_no_python(fresh_host):
    fresh_host.run("mount", "-o", "remount,bind,noexec", "/tmp")
    done = apply(
        fresh_host, "as_user", "async_poll", "c_extension", "localhost_then_copy", "noexec_tmp", "python_minor"
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert (fresh_host.root / "home/keelcase/note").read_text() == "mine\n"
    assert (fresh_host.root / "etc/keel-case").read_text() == "hello\n"
    assert (fresh_host.root / "etc/keel-case-async").exists()
    assert fresh_host.run("find", "/tmp", "/var/tmp", "-name", ".keel-scratch-*").stdout == ""


@pytest.mark.slow
def test_the_cases_pass_on_a_host_with_python(python_host):
    done = apply(python_host, "python_minor", "python_interpreter", "pip_default", "host_library", "acl_kept")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.slow
def test_python_is_described_once_a_role_has_installed_it(python_host, role):
    python_host.run("mv", "/usr/bin/python3", "/usr/bin/not-yet")
    tasks = role(
        claims("ansible_python_interpreter is undefined", "discovered_interpreter_python is undefined"),
        {"raw": "mv /usr/bin/not-yet /usr/bin/python3"},
        {"command": "{{ ansible_python_interpreter }} -V", "register": "said"},
        claims(
            "said.stdout == 'Python ' ~ ansible_python_version",
            "said.stdout.split('.')[1] == ansible_facts.python.version.minor | string",
            "ansible_python.executable == ansible_facts.discovered_interpreter_python == '/usr/bin/python3'",
        ),
        {"command": "{{ ansible_python_interpreter }} -m venv --without-pip --system-site-packages /opt/venv"},
        {"set_fact": {"ansible_python_interpreter": "/opt/venv/bin/python"}},
        {"pip": {"name": "pip", "extra_args": "--no-index"}, "register": "pip"},
        {"keel.host.file": {"path": "/etc/still-works", "content": ""}},
        claims("'/opt/venv/bin/python' in pip.cmd"),
    )
    support.assert_succeeded(run_on(python_host, tasks, gather_facts=True), changed=True)


@pytest.mark.slow
def test_a_module_moves_to_the_hosts_python_only_if_it_has_changed_nothing(python_host, role):
    guarded = "try:\n    import systemd.daemon\n    found = True\nexcept ImportError:\n    found = False"
    finish = "\nmodule.exit_json(uid=os.getuid(), given=os.environ.get('GIVEN'))"
    ask = "if not found: module.fail_json(msg=missing_required_lib('systemd'))"
    respawn = "if not found: respawn_module(probe_interpreters_for_module(['/usr/bin/python3'], 'systemd.daemon'))"
    api = "\nfrom ansible.module_utils.common.respawn import probe_interpreters_for_module, respawn_module"
    library = {
        "asks": module(ask + finish, guarded),
        "in_its_own_words": module("if not found: module.fail_json('python-systemd is required')" + finish, guarded),
        "respawns": module(respawn + finish, guarded + api),
        "writes_first": module(f"open('/etc/once', 'a').write('x')\n{ask}{finish}", guarded),
        "runs_first": module(f"module.run_command(['sh', '-c', 'printf y >>/etc/once'])\nimport systemd{finish}"),
        "nowhere": module(finish, "import no_such_library"),
    }
    tasks = role(
        *({name: {}, "register": name, "environment": {"GIVEN": "a b"}} | TRIED for name in library),
        {"asks": {}, "become": True, "become_user": "daemon", "register": "as_daemon"},
        claims(
            "asks.given == in_its_own_words.given == respawns.given == 'a b' and as_daemon.uid == 1",
            "'library systemd, and said so too late' in writes_first.msg and writes_first is changed",
            "'library systemd, and said so too late' in runs_first.msg",
            "'no_such_library' in nowhere.msg",
        ),
        files={f"library/{name}.py": text for name, text in library.items()},
    )
    support.assert_succeeded(run_on(python_host, tasks), changed=True)
    assert (python_host.root / "etc/once").read_text() == "xy"


def test_what_needs_python_fails_by_name_on_a_host_with_none(root, role):
    uses = ("ansible_python_interpreter", "ansible_python.executable", "ansible_facts.python.version.minor")
    tasks = role(
        {"copy": {"dest": "/script", "content": "#!{{ lookup('template', item) }}"}, "loop": uses, "register": "wrote"}
        | TRIED,
        {"pip": "name=six", "register": "pip"} | TRIED,
        claims("wrote.results | select('failed') | length == 3", "'pip needs to be installed' in pip.msg"),
        {"own": {}},
        files={"library/own.py": module("", "import dbus")} | {f"templates/{use}": f"{{{{ {use} }}}}" for use in uses},
    )
    result = support.ensure(root, tasks, gather_facts=True)
    assert (result.reason, result.changed) == ("UnsupportedTask", False), result
    assert "library dbus, and the host has no Python" in result.message
    assert not (root / "script").exists()


@pytest.mark.parametrize(
    ("release", "version"),
    [
        ("ID=debian\nVERSION_ID=12", (3, 11)),
        ('ID=ubuntu\nVERSION_ID="24.04"', (3, 12)),
        ('ID=ubuntu\nVERSION_ID="24.10"', (3,)),
        ('ID="rocky"\nVERSION_ID="9.4"', (3, 9)),
        ("ID=flatcar\nVERSION_ID=12", (3,)),
    ],
)
def test_a_release_tells_which_python_it_would_install(tmp_path, release, version):
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/os-release").write_text(release)
    assert host_python.version_of_release(tmp_path) == version


@pytest.mark.slow
def test_that_python_is_the_one_that_the_release_installs(python_host):
    said = python_host.run("python3", "-c", "import sys; print(sys.version_info[:2])").stdout
    assert said == f"{host_python.version_of_release(python_host.root)}\n"


def test_an_inventorys_connection_settings_are_harmless_and_all_variables_can_be_printed(root, role):
    settings = {
        "ansible_connection": "ssh",
        "ansible_host": "127.0.0.9",
        "ansible_port": 2222,
        "ansible_user": "app",
        "ansible_become": True,
        "ansible_become_password": "unused",
        "ansible_shell_type": "sh",
        "ansible_shell_executable": "/bin/none",
        "ansible_pipelining": False,
        "ansible_remote_tmp": "/srv/tmp",
    }
    other = {"vars": {"ansible_python_interpreter": "/opt/none/python", "ansible_shell_type": "powershell"}}
    tasks = role(
        {"copy": {"dest": "/all", "content": "{{ [hostvars, vars] | to_json }}"}},
        {"shell": "id -u", "register": "user", "delegate_to": "localhost"} | other,
        {"keel.host.file": "path=/own content=x", "delegate_to": "{{ ansible_host }}"},
        {"ping": {}, "delegate_to": "127.0.0.10", "register": "elsewhere"} | TRIED,
        claims("user.stdout == '0' and elsewhere is failed"),
    )
    support.assert_succeeded(support.ensure(root, tasks, inventory=Inventory("n", (), settings)), changed=True)
    hostvars, variables = json.loads((root / "all").read_text())
    assert (hostvars["n"]["ansible_user"], "ansible_python_interpreter" in variables) == ("app", False)
    assert ((root / "own").read_text(), support.tree(root / "srv")) == ("x", [])


def test_every_operation_runs_as_the_user_with_no_way_back(root, role):
    inspect = "module.exit_json(ids=[*os.getresuid(), *os.getresgid()], key=bool(ed25519.Ed25519PrivateKey.generate()))"
    crypto = "from cryptography.hazmat.primitives.asymmetric import ed25519"
    # The shell can duplicate only a descriptor that it has. It keeps its own from 10 up.
    descriptors = "for n in 3 4 5 6 7 8 9; do (: <&$n) 2>/dev/null && echo $n; done; id -G; echo $HOME $USER"
    tasks = role(
        {
            "block": [
                {"template": "src=t.j2 dest=~/made"},
                {"script": "s.sh", "register": "script"},
                {"raw": descriptors, "register": "raw"},
                {"shell": descriptors, "register": "shell", "become_method": "su", "become_flags": "-s /bin/sh"},
                {"own": {}, "register": "own", "become_user": 4000},
                {"command": "id -u", "register": "plain", "become": False},
                {"copy": "content=x dest=/etc/denied", "register": "denied"} | TRIED,
                {"ping": {}, "become_flags": "-i", "register": "login"} | TRIED,
                {"keel.host.file": "path=/srv/own content=x", "register": "keels"} | TRIED,
            ],
            "vars": {"ansible_user": "app"},
            **AS_APP,
        },
        claims(
            "raw.stdout_lines == shell.stdout_lines == ['4001 4002', '/srv app']",
            "script.stdout | trim == '4000' and plain.stdout == '0' and denied is failed",
            "own.ids == [4000] * 3 + [4001] * 3 and own.key",
            "'become_flags: -i' in login.msg and 'become_user app' in keels.msg",
        ),
        files={"templates/t.j2": "text", "files/s.sh": "#!/bin/sh\nid -u", "library/own.py": module(inspect, crypto)},
    )
    support.assert_succeeded(support.ensure(root, tasks), changed=True)
    assert ((root / "srv/made").stat().st_uid, support.tree(root / "srv")) == (4000, ["made"])
    assert not list(root.rglob(".keel-scratch-*"))


def test_an_async_task_is_ended_at_its_limit_unless_a_package_manager_is_at_work(root, role):
    (root / "bin/dpkg").unlink(missing_ok=True)
    (root / "bin/dpkg").write_text("#!/bin/sh\nsleep 3; touch /installed\n")
    (root / "bin/dpkg").chmod(0o755)
    tasks = role(
        {"shell": "echo >>/tries; wc -l </tries", "async": 60, "register": "job", "until": "job.stdout == '2'"}
        | {"delay": 0},
        {"shell": "sleep 600 & sleep 600", "async": 1, "register": "late"} | TRIED,
        {"shell": "/bin/dpkg; sleep 600", "async": 2, "register": "spared"} | TRIED,
        {"copy": "content=x dest=/copied", "async": 9, "register": "copy"} | TRIED,
        claims(
            "job is finished and job.ansible_job_id and job.rc == 0",
            "late is failed and 'within the requested time - 1s' in late.msg and spared is failed",
            "'does not support async' in copy.msg",
        ),
    )
    support.assert_succeeded(support.ensure(root, tasks), changed=True)
    assert (support.processes_in(root), (root / "installed").exists(), (root / "copied").exists()) == ([], True, False)


def test_a_role_reads_what_it_wrote_on_localhost(root, role, tmp_path):
    both = tmp_path / "both"
    both.write_text("agent")
    (root / both.parent.relative_to("/")).mkdir(parents=True)
    (root / both.relative_to("/")).write_text("node")
    make = "mkdir -p /cache/d {{ role_path }}/files; echo node >{{ role_path }}/files/own; cd /cache; echo 1 >d/f; "
    make += "ln -s /cache/d/f link; ln -s .. d/up; "
    make += "echo '{''{ 1 + 1 }''}' >t.j2; printf '#!/bin/sh\\necho ran' >s.sh; echo h >~/h"
    tasks = role(
        claims(f"lookup('file', '{both}') == 'agent'"),
        {"local_action": {"module": "shell", "cmd": make}, "run_once": True},
        {"copy": "src=/cache/d/f dest=/srv", "delegate_to": "{{ inventory_hostname }}"},
        {"copy": "src=/cache/link dest=/srv/"},
        {"copy": "src=~/h dest=/srv/"},
        {"copy": "src={{ role_path }}/files/own dest=/srv/"},
        {"template": "src=/cache/t.j2 dest=/srv/t"},
        {"script": "/cache/s.sh", "register": "script"},
        {"fetch": "src=/srv/t dest=/fetched/ flat=true", "register": "fetched"},
        {"copy": "src={{ fetched.dest }} dest=/srv/again"},
        {"copy": "src=/cache/ dest=/whole"},
        {"raw": "touch /srv/elsewhere", "delegate_to": "another", "register": "elsewhere"} | TRIED,
        claims(
            f"lookup('file', '{both}') == 'node' and script.stdout | trim == 'ran' and fetched.dest == '/fetched/t'",
            "'cannot reach another' in elsewhere.msg",
        ),
        files={"files/own": "role"},
    )
    support.assert_succeeded(support.ensure(root, tasks), changed=True)
    copied = {path.name: path.read_text().strip() for path in (root / "srv").rglob("*") if path.is_file()}
    assert copied == {"f": "1", "link": "1", "h": "h", "own": "role", "t": "2", "again": "2"}
    assert (root / "fetched/t").exists()
    assert ((root / "whole/link").read_text(), (root / "whole/d/up").readlink()) == ("1\n", Path(".."))


def test_a_relative_path_is_the_nodes_only_if_a_task_on_localhost_named_it(root, role):
    tasks = role(
        {"shell": "mkdir out; echo node | tee ./out/made both; cat /etc/passwd", "delegate_to": "localhost"},
        {"copy": "src={{ item }} dest=/srv/", "loop": ["out/made", "both", "etc/passwd"], "register": "copy"} | TRIED,
        claims("copy.results[2] is failed and lookup('file', './out/made') == 'node'"),
        files={"files/both": "role"},
    )
    support.assert_succeeded(support.ensure(root, tasks), changed=True)
    assert {path.name: path.read_text() for path in (root / "srv").iterdir()} == {"made": "node\n", "both": "role"}


def test_fetch_into_a_directory_that_both_have_is_seen_by_both(root, role, tmp_path):
    (on_the_node := root / tmp_path.relative_to("/")).mkdir(parents=True)
    assert support.ensure(root, role({"fetch": f"src=/etc/passwd dest={tmp_path}/users flat=true"})).ok
    assert (tmp_path / "users").read_text() == (on_the_node / "users").read_text() == (root / "etc/passwd").read_text()


def test_fetch_still_writes_to_a_directory_that_only_the_agent_has(root, role, tmp_path):
    tasks = role({"fetch": f"src=/etc/passwd dest={tmp_path}/new/users flat=true"})
    support.assert_succeeded(support.ensure(root, tasks), changed=True)
    assert "app:x:4000" in (tmp_path / "new/users").read_text()
    assert not (root / tmp_path.relative_to("/")).exists()


def test_a_task_that_reports_no_change_shows_no_diff(root, role):
    tasks = role(
        {"file": "path=/etc/passwd state=touch access_time=preserve modification_time=preserve"},
        {"copy": "content={{ item }} dest=/{{ item }}", "loop": ["quiet", "loud"], "changed_when": "item == 'loud'"},
    )
    diff = support.ensure(root, tasks, diff=True).diff
    assert [word for word in ("touch", "quiet", "loud") if word in diff] == ["loud"]


def test_connection_local_counts_as_localhost(root, role):
    tasks = role({"ping": {}, "connection": "local"}, claims("'app:x:4000' in lookup('file', '/etc/passwd')"))
    support.assert_succeeded(support.ensure(root, tasks), changed=False)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("main", "other", "origin"),
    [
        pytest.param("- import_tasks: other.yml", "\n\n- fail:\n  no_log: true", "other.yml:3", id="no-log"),
        pytest.param("\n- template: src=../tasks/other.yml dest=/a", "{{ unset }}", "main.yml:2", id="template"),
        pytest.param("- import_tasks: other.yml", "\n- no_such_module:", "other.yml:2", id="does-not-load"),
        pytest.param("- include_tasks: other.yml", "- ping:\n- a: b: c", "other.yml:2", id="include-does-not-parse"),
    ],
)
def test_a_failure_gives_the_users_own_file_and_line(root, role, tmp_path, main, other, origin):
    tasks = role(files={"tasks/main.yml": main, "tasks/other.yml": other})
    spec = {"type": tasks.name}
    config = {"apiVersion": "keel.tlspu.io/v1", "kind": "NodeConfig", "metadata": {"name": "a"}, "spec": spec}
    keel = Path(sys.executable).with_name("keel")
    command = [keel, "apply", "-f", "-", "--root", root, "--roles-path", tmp_path]
    done = subprocess.run(command, input=json.dumps(config), capture_output=True, text=True, check=False)
    assert f"Origin: {tasks}/tasks/{origin}" in done.stdout + done.stderr


@pytest.mark.parametrize("task", ["fail: {msg: 'Origin: /{{ word }}:1'}", "no_such_module:"])
def test_hiding_the_output_leaves_the_file_and_line(root, role, task):
    tasks = role(files={"tasks/main.yml": f"\n- {task}"})
    result = masking.without_output(support.ensure(root, tasks, {"word": "hunter2"}), built_in=False)
    assert re.fullmatch(rf"Origin: {tasks}/tasks/main.yml:2(:3)?", result.detail)


@pytest.mark.parametrize(
    ("keyword", "value", "honoured"),
    [
        ("become_method", "ansible.builtin.su", True),
        ("become_method", "community.general.machinectl", False),
        ("become_flags", "-H -S -n", True),
        ("become_flags", "--shell=/bin/bash", True),
        ("become_flags", "-s /usr/bin/python3", False),
        ("become_flags", "-g adm", False),
        ("become_flags", "'", False),
        ("become_exe", "/usr/bin/sudo", True),
        ("become_exe", "sudo su -", False),
    ],
)
def test_become_is_honoured_only_where_it_just_changes_user(keyword, value, honoured):
    assert unsupported.honours_become(keyword, value) == honoured
