"""What the playbook server loads, and what each of its jobs must not share.

It loads only Ansible's and Keel's own code, and its one play has no host. A job starts where no role has been.
"""

import atexit
import contextlib
import importlib
import os
import shutil
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from keel import deferring
from keel.ansible_runtime import playbook

_PLAIN = Path("playbook.plain").absolute()  # Says why the fast path is off. The agent reads it.

with contextlib.nullcontext() if _PLAIN.exists() else deferring.absent("cryptography"):  # See fast/vault_on_demand.py.
    from ansible.cli import playbook as cli  # First: it sets Ansible up as a controller.

    # isort: split
    from ansible import constants, release
    from ansible.plugins import loader

Invocation = tuple[list[str], dict[str, str], str]

_KNOWN_RELEASES = ("2.19.", "2.20.", "2.21.", "2.22.")
_PLUGINS = {
    "action": ["ansible.legacy.normal", "keel.host.builtin"],
    "become": ["sudo"],
    "cache": ["memory"],
    "callback": [
        "awx_display",
        *(f"keel.host.{name}" for name in ("events", "pending_handlers", "reboots", "unchecked")),
    ],
    "connection": ["keel.host.root"],
    "inventory": ["yaml"],
    "shell": ["keel.host.root"],
    "strategy": ["linear"],
}
_MODULES = (
    "ansible.module_utils._internal._json._profiles._module_legacy_c2m",
    "ansible.module_utils._internal._json._profiles._module_legacy_m2c",
    "ansible.playbook.handler_task_include",
    "multiprocessing.popen_fork",
    "multiprocessing.synchronize",
)
# Ansible keeps a built module by name alone. Only these cannot differ between roles, or be edited between runs.
_SHARED_MODULES = ("ansible.modules.", "ansible_collections.keel.host.")
_BUILT = "ansiballz_cache"


def prepare() -> Callable[[Invocation], None]:
    """Raise if Ansible or ansible-runner lacks something that a job relies on."""
    if not release.__version__.startswith(_KNOWN_RELEASES):
        raise LookupError(f"Keel does not know the internals of ansible-core {release.__version__}.")
    if _PLAIN.exists():
        _load_plugins()
    else:
        _take_the_fast_path()
    callback = sys.modules[loader.callback_loader.get("awx_display", class_only=True).__module__]
    events = callback.event_context.cache
    for holder, name in ((events, "private_data_dir"), (constants, "DEFAULT_LOCAL_TMP"), (constants, "ANSIBLE_HOME")):
        getattr(holder, name)
    atexit.unregister(sys.modules["ansible.utils.path"].cleanup_tmp_file)  # It would remove the server's files.
    shared = Path(_BUILT).absolute()
    shared.mkdir()
    server = os.getpid()
    return lambda request: _run(request, server, events, shared)


def _load_plugins() -> None:
    loader.init_plugin_loader()
    warnings.filterwarnings("ignore", "AnsibleCollectionFinder has already been configured")
    for kind, names in _PLUGINS.items():
        for name in names:
            if getattr(loader, f"{kind}_loader").get(name, class_only=True) is None:
                raise LookupError(f"Ansible has no {kind} plugin {name}.")
    for name in constants.VARIABLE_PLUGINS_ENABLED:  # Once one is loaded, Ansible looks for no other.
        loader.vars_loader.get(name)
    loader.filter_loader.get("default")  # Loads all the stock filters. A role's own directory resets the loader.
    for name in _MODULES:
        importlib.import_module(name)


def _take_the_fast_path() -> None:
    """If it fails its check, note why and start again without it, since it has left Ansible changed."""
    environment, directory = dict(os.environ), os.getcwd()
    try:
        importlib.import_module("keel.ansible_runtime.fast.startup").install(_load_plugins)
    except Exception as error:
        _PLAIN.write_text(" ".join(f"{type(error).__name__}: {error}".split()))
        os.chdir(directory)
        for descriptor in (0, 1, 2, int(sys.argv[2])):  # The streams, which Ansible closes on exec, and the socket.
            os.set_inheritable(descriptor, True)
        os.execve(sys.executable, sys.orig_argv, environment)


def stays() -> bool:
    """After a run, tell whether another may follow in this process. If so, the process has forgotten the run."""
    resident = sys.modules.get("keel.ansible_runtime.fast.resident")
    if resident and os.environ.get("KEEL_RESIDENT"):
        resident.forget_the_run()
        return True
    return False


def _run(request: Invocation, server: int, events: Any, shared: Path) -> None:
    command, environment, directory = request
    playbook.set_up_process(server)
    playbook.set_up_streams()
    for name in os.environ.keys() - environment.keys():
        del os.environ[name]
    os.environ.update(environment)
    os.chdir(directory)
    tempfile.tempdir = environment["TMPDIR"]
    events.private_data_dir = os.environ["AWX_ISOLATED_DATA_DIR"]
    constants.ANSIBLE_HOME = os.path.expanduser("~/.ansible")
    constants.DEFAULT_LOCAL_TMP = tempfile.mkdtemp(prefix="ansible-local-")
    built = Path(constants.DEFAULT_LOCAL_TMP, _BUILT)
    built.mkdir()
    with contextlib.suppress(OSError):
        for module in shared.iterdir():
            (built / module.name).symlink_to(module)
    sys.argv = ["ansible-playbook", *command[command.index(playbook.__name__) + 2 :]]
    try:
        cli.main()
    finally:
        _share(built, shared)


def _share(built: Path, shared: Path) -> None:
    """Keep built modules for later runs. They hold code only: a task's arguments are added to a copy."""
    with contextlib.suppress(OSError):
        for module in built.iterdir():
            if module.name.startswith(_SHARED_MODULES) and module.name.endswith("-none") and not module.is_symlink():
                shutil.copyfile(module, shared / "partial").replace(shared / module.name)
