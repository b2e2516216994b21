"""Read the arguments of Ansible's package modules. What Keel has no counterpart for is refused by name."""

import dataclasses
import os
import stat
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.common import validation

from keel.builtin.package.model import PackageRequest, Wanted
from keel.builtin.package.stock.apt_options import AptTask
from keel.builtin.package.stock.apt_repository import RepositoryTask
from keel.builtin.package.stock.dnf_options import DnfTask
from keel.builtin.package.stock.task import Task
from keel.builtin.shared.params import invalid
from keel.errors import KeelError
from keel.registry import package_arguments, unsupported

_Kind = TypeVar("_Kind", bound=Task | RepositoryTask)

ACCEPTED: Mapping[type, package_arguments.Accepted] = {
    Task: package_arguments.ANY_MANAGER,
    AptTask: package_arguments.APT,
    DnfTask: package_arguments.DNF,
    RepositoryTask: package_arguments.APT_REPOSITORY,
}
_MANAGERS = {"dnf4": "dnf", "dnf5": "dnf", "yum": "dnf", "yum4": "dnf", "apt_repository": "apt"}


def manager_named(module: str, arguments: Mapping[str, Any]) -> str | None:
    """Return the package manager that the task is for, unless any will do."""
    chosen = [arguments.get("use"), arguments.get("use_backend"), None if module == "package" else module]
    name = next((str(each).rpartition(".")[2] for each in chosen if each not in (None, "auto")), None)
    return name and _MANAGERS.get(name, name)


def parse(kind: type[_Kind], module: str, arguments: Mapping[str, Any]) -> _Kind:
    """Return a task of `module`, which is a short name, with each value converted as Ansible would.

    Raises:
        KeelError: UnsupportedTask for what has no counterpart, and InvalidParam for a value of the wrong type.
    """
    types = {each.name: each.type for each in dataclasses.fields(kind)}
    if refusals := package_arguments.refusals(ACCEPTED[kind], module, arguments, " on this host"):
        raise _refusal(" ".join(refusals))
    values: dict[str, Any] = {}
    for spelled, value in arguments.items():
        name = package_arguments.name_of(spelled)
        if value is None or name not in types:
            continue
        try:
            converted = (_BY_NAME.get(name) or _BY_TYPE[types[name]])(value)
        except (TypeError, ValueError) as error:
            raise invalid(f"{module} cannot take {str(value)[:80]!r} for {spelled}. Check its type.") from error
        values[name] = values.get(name, ()) + converted if name == "name" else converted
    return kind(**values)


def plain_request(task: Task, module: str, *, check: bool) -> PackageRequest:
    """Return the request for a manager other than apt and dnf, which gets exact names and versions only."""
    packages = []
    for text in task.name:
        if text.startswith("@") or text.endswith((".deb", ".rpm")) or any(mark in text for mark in "*?<>/"):
            raise _refusal(
                f'Keel\'s {module} cannot take "{text}" on this host: only apt and dnf get patterns, ranges and files. '
                "Write name or name=version."
            )
        name, _, version = text.partition("=")
        packages.append(Wanted(name.strip(), version.strip() or None))
    return dataclasses.replace(task.request(check=check), packages=tuple(packages))


def _items(value: object) -> tuple[str, ...]:
    listed = value if isinstance(value, list | tuple) else [value]
    if any(isinstance(each, list | dict) for each in listed):
        raise TypeError
    texts = (str(each) for each in listed if each is not None)
    return tuple(item for text in texts for part in text.split(",") if (item := part.strip()))


def _text(value: object) -> str:
    return ",".join(_items(value)) if isinstance(value, list | dict) else str(value)


def _upgrade(value: object) -> str:
    """YAML reads a bare yes or no as a boolean."""
    return "no" if package_arguments.is_off(value) else "yes" if str(value).lower() == "true" else str(value)


def _mode(value: object) -> int:
    if isinstance(value, int):
        mode = value
    elif str(value).removeprefix("0o").isdigit():
        mode = int(str(value), 8)
    else:
        mode = AnsibleModule._symbolic_mode_to_octal(os.stat_result((stat.S_IFREG | 0o644, *[0] * 9)), value)
    if mode != stat.S_IMODE(abs(mode)):
        raise ValueError
    return mode


_BY_TYPE: dict[object, Callable[[Any], Any]] = {
    **dict.fromkeys((bool, bool | None), validation.check_type_bool),
    **dict.fromkeys((int, int | None), validation.check_type_int),
    str: _text,
    tuple[str, ...]: _items,
}
_BY_NAME: dict[str, Callable[[Any], Any]] = {
    "state": package_arguments.state_of,
    "upgrade": _upgrade,
    "mode": _mode,
}


def _refusal(message: str) -> KeelError:
    return KeelError(reason=unsupported.REASON, message=message)
