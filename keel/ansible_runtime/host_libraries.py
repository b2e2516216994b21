"""Inside the host: hand a module to the host's Python when it needs a library that the agent lacks.

A module shows that need only by running. So it is watched, and is run again only if it has done nothing but read.
"""

import contextlib
import functools
import json
import os
import re
import subprocess
import sys
import types
from collections.abc import Callable, Iterator
from importlib import machinery
from typing import Any, NoReturn

from ansible.module_utils import basic
from ansible.module_utils._internal._ansiballz import _loader
from ansible.module_utils.common import respawn

from keel.ansible_runtime import launcher
from keel.registry import unsupported

# Python's audit events for whatever can have an effect outside the process.
_ON_A_PATH = frozenset(
    f"os.{name}"
    for name in ("chmod", "chown", "mkdir", "remove", "removexattr", "rmdir", "setxattr", "truncate", "utime")
)
_OTHER_EFFECTS = frozenset(
    {
        *("os.exec", "os.fork", "os.forkpty", "os.kill", "os.killpg", "os.link", "os.posix_spawn", "os.rename"),
        *("os.symlink", "os.system", "subprocess.Popen", "fcntl.ioctl", "ctypes.dlsym", "sqlite3.connect"),
        *("socket.connect", "socket.sendmsg", "socket.sendto", "socket.sethostname"),
    }
)
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_STOCK_MESSAGE = re.compile(r"Failed to import the required Python library \((.+?)\) on ")
_ABOUT_A_LIBRARY = re.compile(r"import|librar|module|python|binding|require|install", re.IGNORECASE)


class Watch:
    """One run of a module on the agent's Python. As the last of Python's finders, it sees each import that fails."""

    def __init__(self, source: bytes, python: str | None, scratch: str) -> None:
        self._source, self._python, self._scratch = source, python, scratch
        self._environment = dict(os.environ)
        self._missed: list[str] = []
        self._may_have_changed = False

    def install(self) -> None:
        run = _loader._run_module

        def run_watched(**keywords: Any) -> None:
            if keywords["module_fqn"].startswith("ansible_collections.keel.host."):
                run(**keywords)
                return
            if keywords["module_fqn"] == "ansible.modules.pip":
                self._show_the_hosts_pip()
            self._begin(keywords["modlib_path"])
            try:
                run(**keywords)
            except ModuleNotFoundError as error:
                self._hand_over(error.name or str(error), self._python)

        _loader._run_module = run_watched

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if path is None and name not in sys.stdlib_module_names:
            self._missed.append(name)

    def _begin(self, payload: str) -> None:
        fail, probe = basic.AnsibleModule.fail_json, respawn.probe_interpreters_for_module

        @functools.wraps(fail)
        def hand_over_or_fail(module: Any, msg: object, **keywords: Any) -> None:
            if not keywords.get("changed") and (library := self._library_in(str(msg))):
                self._hand_over(library, self._python)
            fail(module, msg, **keywords)

        basic.AnsibleModule.fail_json = hand_over_or_fail
        respawn._ANSIBLE_PARENT_PATH = payload  # The probe imports Ansible from there.
        respawn.probe_interpreters_for_module = self._harmless(probe)
        respawn.respawn_module = lambda python: self._hand_over(self._missed[-1] if self._missed else "", python)
        sys.meta_path.append(self)
        sys.addaudithook(self._audit)

    def _library_in(self, message: str) -> str | None:
        """Return the library whose absence a failure reports. Older modules word that in their own ways."""
        if stock := _STOCK_MESSAGE.search(message):
            return stock[1]
        if self._may_have_changed or not _ABOUT_A_LIBRARY.search(message):
            return None
        return next((name for name in self._missed if name.lower() in message.lower()), None)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _ON_A_PATH or (event == "open" and arguments[2] & _WRITING):
            path = "" if isinstance(arguments[0], int) else os.path.normpath(os.fsdecode(arguments[0]))
            self._may_have_changed |= not (path == os.devnull or path.startswith(f"{self._scratch}/"))
        elif event in _OTHER_EFFECTS:
            self._may_have_changed = True

    def _harmless(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **keywords: Any) -> Any:
            with self._unwatched():
                return function(*arguments, **keywords)

        return call

    @contextlib.contextmanager
    def _unwatched(self) -> Iterator[None]:
        before = self._may_have_changed
        try:
            yield
        finally:
            self._may_have_changed = before

    def _hand_over(self, library: str, python: str | None) -> NoReturn:
        need = f"The module needs the Python library {library}" if library else "The module needs the host's Python"
        oldest = ".".join(map(str, basic._PY_MIN))
        if self._may_have_changed:
            self._refuse(f"{need}, and said so too late to be run again safely. Call the host's program with command.")
        if not python:
            self._refuse(f"{need}, and the host has no Python. Install python3 and that library on the host first.")
        if not _succeeds(python, f"import sys; sys.exit(sys.version_info < {basic._PY_MIN})"):
            self._refuse(f"{need}, and Ansible cannot run on the host's {python}. Install Python {oldest} or later.")
        # Its parameters stay out of files and command lines.
        done = subprocess.run(
            [python, "-B", "-"], input=self._source, env=self._environment, cwd="/", umask=0o022, check=False
        )
        if done.returncode < 0:
            os.kill(os.getpid(), -done.returncode)  # The connection then reports that the host's state is unknown.
        sys.exit(done.returncode)

    def _refuse(self, message: str) -> NoReturn:
        marked = launcher.marked(unsupported.REASON, message)
        print(json.dumps({"failed": True, "changed": self._may_have_changed, "msg": marked}))
        sys.exit(1)

    def _show_the_hosts_pip(self) -> None:
        """Make `pip` importable just if the host's Python has it. Without it, the module looks for pip3."""
        modules: dict[str, Any] = sys.modules
        modules["pip"] = None
        if self._python and _succeeds(self._python, "import pip"):
            modules["pip"] = types.ModuleType("pip")
            modules["pip"].__spec__ = machinery.ModuleSpec("pip", None)


def _succeeds(python: str, code: str) -> bool:
    return not subprocess.run([python, "-B", "-c", code], capture_output=True, cwd="/", check=False).returncode
