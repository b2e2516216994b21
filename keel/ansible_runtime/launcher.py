"""Run one operation inside a root that may have no Python and no shell.

Standard input holds the request as a line of JSON, and then the operation's data: a module or a file.
"""

import importlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from keel.errors import KeelError
from keel.host import enter, inside, scratch, selinux
from keel.state import revert_notes

CANNOT_ENTER = 125  # The exit status. Standard error then has the marked message.
ROOT_VARIABLE = "KEEL_ROOT"


def marked(reason: str, message: str) -> str:
    """Return a message from which the engine can read the reason, whatever Ansible wraps it in."""
    return f"[keel:{reason}] {message}"


def move_into(root: Path, *, user_namespace: bool = True) -> None:
    finder = inside.ImageFinder()
    inside.pin_name_services()
    selinux.library()
    enter.enter(root, user_namespace=user_namespace)
    finder.install()
    # libselinux settled whether SELinux is on when it was loaded, from the agent's own files.
    if selinux.follow_host() and (binding := sys.modules.get("ansible.module_utils.compat.selinux")):
        vars(binding)["is_selinux_enabled"] = lambda: 1


def _run_module(source: bytes, assignments: list[str]) -> None:
    os.environ.update(assignment.partition("=")[::2] for assignment in assignments)
    sys.argv = ["module"]
    exec(compile(source, "<module>", "exec"), {"__name__": "__main__"})


def host_temporary_directory() -> str:
    usable = (name for name in ("/tmp", "/var/tmp", "/run", "/dev/shm") if os.path.isdir(name))
    return next((name for name in usable if os.access(name, os.W_OK) and shutil.disk_usage(name).free), "/")


def _operate(operation: list[str], data: bytes) -> int:
    match operation:
        case ["module", *assignments]:
            with importlib.import_module("keel.ansible_runtime.module_hooks").installed():  # It imports Ansible.
                _run_module(data, assignments)
        case ["mkdtemp", name]:
            print(f"{name}={scratch.make_directory(name)}")
        case ["remove", path]:
            (shutil.rmtree if os.path.isdir(path) else os.unlink)(path)
        case ["chmod", "u+rwx" | "u+x", *paths]:
            for path in paths:
                os.chmod(path, os.stat(path).st_mode | 0o700)
        case ["exists", path]:
            return int(not os.path.exists(path))
        case ["home", path]:
            print(os.path.expanduser(path))
        case ["put", path]:
            Path(path).write_bytes(data)
        case ["fetch", path]:
            sys.stdout.buffer.write(Path(path).read_bytes())
        case ["sh", command]:  # raw, script and modules that are not Python do need the host's shell.
            return subprocess.run(["/bin/sh", "-c", command], input=data, check=False).returncode
        case _:
            sys.exit(f"Keel's connection has no operation {operation[:2]}.")
    return 0


def main() -> int:
    request = json.loads(sys.stdin.buffer.readline())
    data = sys.stdin.buffer.read()
    if len(data) != request["size"]:
        sys.exit("The run ended before the operation had arrived.")
    kind, *arguments = request["operation"]
    if kind == "module":
        inside.preload_libraries()
        revert_notes.current.attach(request.get("notes_file", ""))
    os.environ.clear()
    os.environ.update(request["environment"])
    os.umask(0o022)
    if kind == "module" and request["module_enters"]:
        # Ansible unpacks the module outside the host, so a full or read-only host still gets an answer.
        tempfile.tempdir = request["scratch"]
        _run_module(data, [*arguments, f"{ROOT_VARIABLE}={request['root']}"])
        return 0
    try:
        move_into(Path(request["root"]))
    except KeelError as error:
        sys.stderr.write(marked(error.reason, error.message))
        return CANNOT_ENTER
    tempfile.tempdir = host_temporary_directory()
    try:
        with scratch.in_use(Path("/")):
            return _operate(request["operation"], data)
    except OSError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    sys.exit(main())
