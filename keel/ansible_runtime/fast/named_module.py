"""The launcher's side of a module that is sent by name. It has Ansible's and Keel's files, so it unpacks nothing.

It relies on `_loader.run_module`, which AnsiballZ's wrapper calls once it has unpacked a module, and on the globals in
which module_utils keep what one module has done. `check` looks for all of these.
"""

import copy
import dataclasses
import functools
import importlib
import inspect
import json
import sys
import types
from importlib import machinery, util
from pathlib import Path
from typing import Any

PROFILE = "legacy"  # How arguments and results are serialized, unless a module asks for another way.
OWN_PACKAGE = "ansible_collections.keel.host.plugins.modules"
OWN_DIRECTORY = Path(__file__).parents[1].joinpath(*OWN_PACKAGE.split("."))
_MARK = b"#keel-module "
_INTERNAL = "ansible.module_utils._internal"
_LOADER, _SECRETS = f"{_INTERNAL}._ansiballz._loader", f"{_INTERNAL}._secrets"
_PARAMETERS = {"json_params", "profile", "module_fqn", "modlib_path", "extensions"}
_GLOBALS = {
    "ansible.module_utils.basic": ("_ANSIBLE_ARGS", "_ANSIBLE_PROFILE", "_PARSED_MODULE_ARGS"),
    "ansible.module_utils.common.warnings": ("_global_warnings", "_global_deprecations"),
    f"{_INTERNAL}._traceback": ("_module_tracebacks_enabled_events",),
}


@dataclasses.dataclass(frozen=True)
class Call:
    name: str
    only_files: bool
    """Whether it may share a process with other such calls."""
    secrets: list[str] | None
    """What Ansible hides in the arguments, in releases that keep such a list."""
    arguments: bytes

    @property
    def is_own(self) -> bool:
        return self.name.startswith(OWN_PACKAGE)

    def encode(self) -> bytes:
        return b"%s%s\n%s" % (_MARK, json.dumps([self.name, self.only_files, self.secrets]).encode(), self.arguments)


def decode(data: bytes) -> Call | None:
    """Return None for a packed module."""
    if not data.startswith(_MARK):
        return None
    head, _, arguments = data.partition(b"\n")
    name, only_files, secrets = json.loads(head.removeprefix(_MARK))
    return Call(name, only_files, secrets, arguments)


def check() -> Any:
    """Return Ansible's list of secrets, if this release has one, or raise LookupError."""
    try:
        parameters = inspect.signature(importlib.import_module(_LOADER).run_module).parameters
        for module, names in _GLOBALS.items():
            for name in names:
                getattr(importlib.import_module(module), name)
        masker = importlib.import_module(_SECRETS)._secret_masker if "secrets" in parameters else None
        for name in ("_secrets", "_lock") if masker else ():
            getattr(masker, name)
    except (ImportError, AttributeError) as error:
        raise LookupError(f"Ansible runs its modules in an unknown way: {error}.") from error
    if parameters.keys() - {"secrets", "init_globals"} != _PARAMETERS:
        raise LookupError(f"Ansible's run_module takes unknown arguments: {', '.join(parameters)}.")
    return masker


def load(name: str) -> None:
    """Outside the host: read a module's code, once for this process and its forks."""
    if name not in _loaded.specs:
        declare(OWN_PACKAGE)
        package, _, leaf = name.rpartition(".")
        file = f"{importlib.import_module(package).__path__[0]}/{leaf}.py"
        _loaded.specs[name] = util.spec_from_file_location(name, file, loader=_Code(name, file))
    if _loaded not in sys.meta_path:
        sys.meta_path.insert(0, _loaded)


def run(call: Call) -> None:
    """Run a loaded module as `__main__`, in a namespace of its own. It ends with SystemExit."""
    secrets = {} if call.secrets is None else {"secrets": frozenset(call.secrets)}
    importlib.import_module(_LOADER).run_module(
        json_params=call.arguments, profile=PROFILE, module_fqn=call.name, modlib_path="", extensions={}, **secrets
    )


def forget() -> None:
    """Clear the arguments, warnings and secrets that a module has left in this process."""
    if not _loaded.specs:  # None is sent by name if `check` has failed, and transfers must still work.
        return
    for module, names in _GLOBALS.items():
        found = vars(sys.modules[module])
        found.update({name: {} if name.startswith("_global_") else None for name in names})
    if (secrets := sys.modules.get(_SECRETS)) and secrets._secret_masker._secrets:
        vars(secrets._secret_masker).update(copy.deepcopy(_empty_masker()))
    if comparisons := sys.modules.get("filecmp"):
        comparisons.clear_cache()


@functools.cache
def _empty_masker() -> dict[str, object]:
    """Return its fields but for the lock, each of which registers fork handlers for good."""
    return {name: each for name, each in vars(sys.modules[_SECRETS].SecretMasker()).items() if name != "_lock"}


@functools.cache
def declare(package: str) -> None:
    """Make a package of Keel's collection importable from its files, which a payload would only repeat."""
    parent, _, leaf = package.rpartition(".")
    if package not in sys.modules:
        module = sys.modules[package] = types.ModuleType(package)
        module.__path__ = [str(Path(__file__).parents[1].joinpath(*package.split(".")))]
        if parent:
            declare(parent)
            setattr(sys.modules[parent], leaf, module)


class _Code(machinery.SourceFileLoader):
    def __init__(self, name: str, path: str) -> None:
        super().__init__(name, path)
        self._code = super().get_code(name)

    def get_code(self, fullname: str) -> types.CodeType | None:
        return self._code


class _Finder:
    def __init__(self) -> None:
        self.specs: dict[str, machinery.ModuleSpec | None] = {}

    def find_spec(self, name: str, path: object = None, target: object = None) -> machinery.ModuleSpec | None:
        return self.specs.get(name)


_loaded = _Finder()
