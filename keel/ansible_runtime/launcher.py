"""Run one operation inside a root that may have no Python and no shell.

Standard input holds the request as a line of JSON, and then the operation's data: a module or a file.
"""

import functools
import importlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from keel.ansible_runtime import become
from keel.ansible_runtime.fast import named_module
from keel.errors import KeelError
from keel.host import inside, scratch
from keel.state import revert_notes

CANNOT_ENTER = 125  # The exit status. Standard error then has the marked message.
CANNOT_BECOME = 124  # Likewise.
_EXTENSIONS_FOR_MODULES = ("cryptography", "_cffi_backend", "bcrypt")  # What community.crypto imports.


def marked(reason: str, message: str) -> str:
    """Return a message from which the engine can read the reason, whatever Ansible wraps it in."""
    return f"[keel:{reason}] {message}"


@functools.cache
def preload_libraries() -> None:
    """Load all that needs dlopen: inside the host it would find the host's libraries, or none."""
    inside.load_standard_extensions()
    importlib.import_module("_ssl")  # OpenSSL reads its settings as it starts.
    importlib.import_module("ansible.module_utils.basic")  # It opens libselinux.


def _prepare_module(request: dict[str, Any], source: bytes) -> None:
    preload_libraries()
    if call := named_module.decode(source):
        named_module.load(call.name)
    else:
        inside.load_extensions(*_EXTENSIONS_FOR_MODULES)
    if not request["user"] and (call is None or call.is_own):
        revert_notes.current.attach(request["notes_file"])


def _export(assignments: list[str]) -> None:
    os.environ.update(assignment.partition("=")[::2] for assignment in assignments)


def _run_module(source: bytes) -> None:
    sys.argv = ["module"]
    if call := named_module.decode(source):
        named_module.run(call)
    else:
        exec(compile(source, "<module>", "exec"), {"__name__": "__main__"})


def _operate_as_user(request: dict[str, Any], data: bytes) -> int:
    """Make and remove scratch directories as root, and do all else as the user, if there is one."""
    user = become.find(request["user"]) if request["user"] else None
    make_scratch: Callable[..., str] = scratch.make_directory
    if user:
        make_scratch = functools.partial(scratch.make_directory_for, user.pw_uid, user.pw_gid)
    match request["operation"]:
        case ["mkdtemp", name]:
            print(f"{name}={make_scratch(name)}")
        case ["remove", path] if scratch.is_directory_of_a_user(path):
            shutil.rmtree(Path(path).parent)
        case ["module", *assignments]:
            hooks = importlib.import_module("keel.ansible_runtime.module_hooks")  # It imports Ansible.
            private = scratch.OnDemand(make_scratch)
            if user:  # Only root can make it.
                private.path()
            become.switch_to(user)
            _export(assignments)
            with hooks.installed(private, None if named_module.decode(data) else data, request["python"]):
                _run_module(data)
        case operation:
            become.switch_to(user)
            return _operate(operation, data)
    return 0


def _operate(operation: list[str], data: bytes) -> int:
    match operation:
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
    return serve(sys.stdin.buffer)


def serve(requests: IO[bytes]) -> int:
    request = json.loads(requests.readline())
    data = requests.read(request["size"])
    if len(data) != request["size"]:
        sys.exit("The run ended before the operation had arrived.")
    kind, *arguments = request["operation"]
    if kind == "module":
        _prepare_module(request, data)
    os.environ.clear()
    os.environ.update(request["environment"])
    os.umask(0o022)
    if kind == "module" and request["module_enters"]:
        # Ansible unpacks the module outside the host, so a full or read-only host still gets an answer.
        tempfile.tempdir = request["scratch"]
        _export([*arguments, f"{inside.ROOT_VARIABLE}={request['root']}"])
        _run_module(data)
        return 0
    try:
        inside.move_into(Path(request["root"]))
    except KeelError as error:
        sys.stderr.write(marked(error.reason, error.message))
        return CANNOT_ENTER
    tempfile.tempdir = inside.temporary_directory()
    try:
        with scratch.in_use(Path("/")):
            return _operate_as_user(request, data)
    except KeelError as error:
        sys.stderr.write(marked(error.reason, error.message))
        return CANNOT_BECOME
    except OSError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    sys.exit(main())
