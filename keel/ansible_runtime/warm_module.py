"""What the module server loads. Each of its jobs is a launcher: for one operation, or for a session."""

import importlib
from collections.abc import Callable

from keel.ansible_runtime import launcher, session_launcher
from keel.ansible_runtime.fast import named_module
from keel.host import inside

_PRELOADED = (
    "ansible.module_utils._internal._ansiballz._loader",
    "ansible.module_utils._internal._json._profiles._module_legacy_c2m",
    "ansible.module_utils._internal._json._profiles._module_legacy_m2c",
    "encodings.cp437",
    "zipfile",
    "keel.ansible_runtime.adapter",
    "keel.ansible_runtime.module_hooks",
    *(f"keel.builtin.{name}" for name in ("block", "file", "line", "script", "service", "sysctl", "systemd_unit")),
)


def prepare() -> Callable[[bool], int]:
    launcher.preload_libraries()
    named_module.declare(named_module.OWN_PACKAGE)
    for name in _PRELOADED:
        importlib.import_module(name)
    inside.prepare()
    return lambda is_session: session_launcher.serve() if is_session else launcher.main()
