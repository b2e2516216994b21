"""Roles written on the spot, and Ensures run here or in another process."""

import atexit
import dataclasses
import json
import os
import subprocess
import sys
import tempfile
from datetime import timedelta
from pathlib import Path

from keel import resources
from keel.engine import runner, warm
from keel.engine.request import EnsureRequest, EnsureResult
from keel.host import processes

FILE = resources.ROLES / "file"
OWNER = "default/test"
WARM = os.environ.get("KEEL_ENGINE", "warm") == "warm"
# One pair for all of this process's tests: besides being quick, that puts each run after many unlike it.
SERVERS = warm.Servers()
atexit.register(SERVERS.close)


def new_engine(root, *, state_dir=None, roles_paths=()):
    return runner.Engine(root, state_dir=state_dir, roles_paths=roles_paths, servers=SERVERS if WARM else None)


def never():
    return False


def role(parent, *tasks, files=None):
    directory = Path(tempfile.mkdtemp(prefix="role_", dir=parent))
    for name, text in {"tasks/main.yml": json.dumps(tasks), **(files or {})}.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    return directory


def request(role, variables=None, *, seconds=120, facts=None, gather_facts=False, **flags):
    timeout = timedelta(seconds=seconds)
    return EnsureRequest(OWNER, Path(role), variables or {}, facts or {}, gather_facts, timeout, **flags)


def ensure(root, role, variables=None, *, state_dir=None, roles_paths=(), cancelled=never, **options):
    engine = new_engine(Path(root), state_dir=state_dir and Path(state_dir), roles_paths=roles_paths)
    return engine.ensure(request(role, variables, **options), cancelled)


def ensure_command(root, role, variables=None, **options):
    """Return a command line that does what ensure() does, and prints the result."""
    arguments = {"root": root, "role": role, "variables": variables, **options}
    return [sys.executable, __file__, json.dumps(arguments, default=str)]


def result_of(command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == 0, done.stderr
    return EnsureResult(**json.loads(done.stdout))


def assert_succeeded(result, *, changed):
    assert (result.ok, result.changed, result.message) == (True, changed, ""), result


def tree(root):
    return sorted(str(path.relative_to(root)) for path in root.rglob("*"))


def processes_in(root):
    """Return the live processes that have entered `root`."""
    found = []
    for process in processes.table():
        try:
            if Path(f"/proc/{process.pid}/root").samefile(root):
                found.append(process)
        except OSError:
            continue
    return found


def descendants(pid):
    table = processes.table()
    family = [each for each in table if each.parent == pid]
    for process in family:
        family.extend(each for each in table if each.parent == process.pid)
    return family


def run_directory(agent_pid):
    return Path(f"/proc/{playbook_of(agent_pid).pid}/cwd").resolve()


def playbook_of(agent_pid):
    return next(each for each in descendants(agent_pid) if Path(f"/proc/{each.pid}/cwd/variables.json").exists())


def in_mount_namespace(script, *command):
    """Return a command line that runs `script` among private mounts, and then the command."""
    return ["unshare", "--mount", "--propagation=private", "sh", "-ec", f'{script}\nexec "$@"', "sh", *command]


if __name__ == "__main__":
    print(json.dumps(dataclasses.asdict(ensure(**json.loads(sys.argv[1])))))
