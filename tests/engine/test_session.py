"""Operations that share a launcher cannot tell, and it holds nothing of the host between them."""

import contextlib
import json
import os
import signal
from pathlib import Path

import pytest

from keel.ansible_runtime import session
from keel.ansible_runtime.fast import named_module
from keel.engine import warm
from keel.host import processes
from keel.state import revert_notes
from tests.bed import wait
from tests.engine import support

pytestmark = pytest.mark.skipif(not support.WARM, reason="KEEL_ENGINE is cold")


OWN_STAT = "from ansible.module_utils.basic import AnsibleModule\nAnsibleModule({'path': {}}).exit_json(own=True)\n"


class Client:
    """What the connection does, in this process."""

    def __init__(self, root, address):
        self.root, self.address, self.pids = root, address, []
        self.meanwhile = lambda _pid: None

    def run(self, *operation, data=b"", **changes):
        request = {"user": "", "python": "", "root": str(self.root), "operation": operation, "size": len(data)}
        request |= {"environment": {}, "module_enters": False, "notes_file": "", "scratch": "/"} | changes
        return session.run(json.dumps(request).encode() + b"\n" + data, self.address, self._recorded)

    def module(self, name, notes_file="", **arguments):
        own = name.startswith("keel.")
        name = f"{named_module.OWN_PACKAGE}.{name.removeprefix('keel.')}" if own else f"ansible.modules.{name}"
        secrets = None if named_module.check() is None else []
        call = named_module.Call(name, True, secrets, json.dumps({"ANSIBLE_MODULE_ARGS": arguments}).encode())
        status, output, errors = self.run("module", data=call.encode(), module_enters=own, notes_file=notes_file)
        assert (status, errors) == (0, b""), output
        return json.loads(output)

    @contextlib.contextmanager
    def _recorded(self, pid):
        self.pids.append(pid)
        self.meanwhile(pid)
        yield


@pytest.fixture
def client(entered_root):
    with support.SERVERS.serving(()) as sockets:
        yield Client(entered_root, sockets["module"])
        session.close()


def has_ended(pid):
    return not (found := processes.find(pid)) or found.zombie


def test_a_session_sees_a_new_root_and_new_accounts(client, tmp_path):
    owners = []
    for name in ("first", "second"):
        (client.root / "etc").mkdir(parents=True)
        (client.root / "etc/passwd").write_text(f"{name}:x:0:0::/:/bin/sh\n")
        owners.append(client.module("stat", path="/etc")["stat"]["pw_name"])
        client.root.rename(tmp_path / name)
    assert (owners, len(set(client.pids))) == (["first", "second"], 1)


def test_nothing_of_a_module_reaches_the_next_or_stays_open(client, tmp_path):
    (notes := tmp_path / "notes").write_bytes(revert_notes.RevertNotes(type="line").encode())
    (client.root / "f").write_text("a\n")
    first = client.module("keel.file", path="/g", content="base64:YQ==")
    assert client.module("lineinfile", path="/f", regexp="", line="b")["warnings"]
    client.module("keel.line", str(notes), path="/f", line="base64:Yw==")
    noted = notes.read_bytes()
    assert revert_notes.decode(noted).notes
    client.module("keel.line", path="/f", line="base64:ZA==")
    (client.root / "g").unlink()
    again = client.module("keel.file", path="/g", content="base64:YQ==")
    assert (again | {"keel_verified": {}}, notes.read_bytes()) == (first | {"keel_verified": {}}, noted)

    (pid,) = set(client.pids)
    held = [Path(f"/proc/{pid}/root"), Path(f"/proc/{pid}/cwd"), *Path(f"/proc/{pid}/fd").iterdir()]
    assert [each for each in map(os.readlink, held) if each.startswith(str(tmp_path))] == []
    assert support.tree(client.root) == ["f", "g"]


def test_a_session_that_failed_or_died_at_rest_is_replaced(client):
    assert client.run("fetch", "/f") == (1, b"", b"[Errno 2] No such file or directory: '/f'\n")
    assert client.run("put", "/f", data=b"text")[0] == 0
    os.kill(client.pids[-1], signal.SIGKILL)
    wait.until(lambda: has_ended(client.pids[-1]), "the session to end")
    assert (client.run("fetch", "/f"), len(set(client.pids))) == ((0, b"text", b""), 3)


def test_a_session_that_dies_at_work_gives_its_signal(client):
    os.mkfifo(client.root / "fifo")
    client.meanwhile = lambda pid: os.kill(pid, signal.SIGTERM)
    assert (client.run("fetch", "/fifo"), len(client.pids)) == ((-signal.SIGTERM, b"", b""), 1)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_has_its_own_session_and_each_ends_with_its_process(client):
    client.run("home", "~")
    if not (worker := os.fork()):
        try:
            client.run("put", "/pid", data=b"")
            (client.root / "pid").write_text(str(client.pids[-1]))
        finally:
            os._exit(0)
    os.waitpid(worker, 0)
    workers = int(client.run("fetch", "/pid")[1])
    (own,) = set(client.pids)
    assert workers != own
    session.close()
    wait.until(lambda: has_ended(workers) and has_ended(own), "both sessions to end")


def test_a_task_that_times_out_in_a_session_holds_up_no_other(entered_root, role):
    os.mkfifo(entered_root / "fifo")
    stuck = {"slurp": "src={{ item }}", "loop": ["/fifo", "/f"], "timeout": 1, "register": "read"}
    check = {"assert": {"that": ["read.results[0] is failed", "read.results[1].content | b64decode == 'a'"]}}
    try:
        result = support.ensure(
            entered_root, role({"copy": "content=a dest=/f"}, stuck | {"ignore_errors": True}, check)
        )
        assert len(support.processes_in(entered_root)) == 1
    finally:
        processes.kill(support.processes_in(entered_root))
    assert result.ok, result


def test_programs_and_a_roles_own_modules_stay_out_of_the_session(shell_root, role):
    (shell_root / "check").write_text("#!/bin/sh\necho $PPID >>/launchers\n")
    (shell_root / "check").chmod(0o755)
    tasks = role(
        {"lineinfile": "path=/f line={{ item }} create=true validate='/check %s'", "loop": ["a", "b"]},
        {"stat": "path=/f", "register": "seen", "failed_when": "not seen.own"},
        files={"library/stat.py": OWN_STAT},
    )
    support.assert_succeeded(support.ensure(shell_root, tasks), changed=True)
    assert len(set((shell_root / "launchers").read_text().split())) == 2


def test_a_session_leaves_a_live_host_and_sees_its_mounts_come_and_go(systemd_host, role):
    # The launcher that runs this is in the host. The server and the session are not.
    count = """
        for each in $(grep -al '[f]orkserver.module' /proc/[0-9]*/cmdline); do
            if [ ${each%cmdline}root/etc -ef /etc ]; then echo in; else echo out; fi
        done | sort | xargs
    """
    tasks = role(
        {"command": "mount -t tmpfs session /mnt"},
        {"copy": "content=a dest=/mnt/f"},
        {"shell": {"cmd": count}, "register": "found", "failed_when": "found.stdout != 'in out out'"},
        {"command": "umount /mnt"},
        {"stat": "path=/mnt/f", "register": "seen", "failed_when": "seen.stat.exists"},
    )
    support.assert_succeeded(support.result_of(systemd_host.pod(*support.ensure_command("/host", tasks))), changed=True)


def test_backups_made_within_a_second_all_stay(entered_root, role):
    (entered_root / "f").write_text("")
    tasks = role({"lineinfile": "path=/f line={{ item }} backup=true", "loop": ["a", "b", "c", "d"]})
    support.assert_succeeded(support.ensure(entered_root, tasks), changed=True)
    assert sorted(each.read_text() for each in entered_root.glob("f.*~")) == ["", "a\n", "a\nb\n", "a\nb\nc\n"]


def test_transfers_need_none_of_ansibles_internals(entered_root, sabotage):
    sabotage("from keel.ansible_runtime.fast import named_module; named_module._GLOBALS['ansible.gone'] = ('name',)")
    with contextlib.closing(warm.Servers()) as servers, servers.serving(()) as sockets, contextlib.closing(session):
        assert Client(entered_root, sockets["module"]).run("put", "/f", data=b"text") == (0, b"", b"")
