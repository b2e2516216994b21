"""What in a role cannot work on Keel, as far as its text shows. A task may never run, so these are warnings."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from keel.errors import InputError, KeelError
from keel.parsing import yaml_reader
from keel.registry import collections, files, package_arguments, tasks, types, unsupported
from keel.registry.catalog import Registry
from keel.registry.tasks import Task
from keel.registry.types import ConfigType

_PLUGIN_IN_JINJA = re.compile(r"""(?:\|\s*|\b(?:lookup|query|q)\(\s*['"])([a-z]\w*\.[a-z]\w*)\.\w+""")
_EXPRESSION = re.compile(r"\{\{.*?\}\}|\{%.*?%\}")
_QUOTED = re.compile(r""""[^"]*"|'[^']*'""")
_CONDITIONS = ("when", "until", "changed_when", "failed_when")
_NULLS = ("", "~", "null", "Null", "NULL")


def warnings(config_type: ConfigType, registry: Registry, *, may_reboot: bool = False) -> list[InputError]:
    """Return the findings in the role, and in the roles that it names."""
    if config_type.built_in:
        return []
    found = dict.fromkeys(_Reader(registry, may_reboot).findings(config_type))
    shown = map(registry.bundle.with_own_paths, found) if registry.bundle else found
    return [InputError(reason=unsupported.REASON, message=each, field=("spec", "type")) for each in shown]


class _Reader:
    def __init__(self, registry: Registry, may_reboot: bool) -> None:
        self._may_reboot = may_reboot
        self._registry = registry
        self._installed = registry.installed_collections()
        self._missing: set[str] = set()
        self._roles: dict[Path, list[str]] = {}  # Each with the collections in which it looks for a short name.
        self._queue: list[Path] = []

    def findings(self, config_type: ConfigType) -> Iterator[str]:
        self._add(config_type.role, config_type.name)
        read: list[tuple[Path, Path, Task]] = []
        for role in self._queue:
            yield from self._dependencies(role)
            for path in tasks.files_of(role):
                try:
                    found = list(tasks.parse(path.read_bytes()))
                except (OSError, yaml_reader.YAMLError) as error:
                    yield _unreadable(path, error)
                    continue
                read += [(role, path, task) for task in found]
                for task in found:
                    if task.included_role:
                        yield from self._follow(task.included_role, role, f"{path}:{task.line}")
            yield from self._plugins(role)
        for role, path, task in read:  # Only now are all the roles known whose library/ a task can use.
            yield from (f"{path}:{task.line}: {fault}" for fault in self._faults(task, role))

    def _add(self, role: Path, name: str) -> None:
        if role not in self._roles and not types.is_built_in(role):
            self._queue.append(role)
            self._roles[role] = [own] if name != role.name and (own := collections.of_role(name)) else []

    def _dependencies(self, role: Path) -> Iterator[str]:
        path = files.find(role / "meta", "main")
        try:
            meta = files.read(path)
        except KeelError as error:
            yield error.message
            return
        self._roles[role] += _names(meta.get("collections"))
        for name in tasks.dependencies(meta):
            assert path
            lines = enumerate(path.read_text(errors="replace").split("\n"), 1)
            yield from self._follow(name, role, f"{path}:{next((n for n, line in lines if name in line), 1)}")

    def _follow(self, name: str, user: Path, where: str) -> Iterator[str]:
        if "{{" in name:
            return
        for full in (name, *(f"{each}.{name}" for each in self._roles[user])):
            if role := collections.find_role(full, self._installed):
                return self._add(role, full)
        bundled = [self._registry.bundle.path / "roles"] if self._registry.bundle else []
        for directory in (*bundled, *self._registry.roles_paths, user.parent):
            if os.path.isdir(role := Path(os.path.normpath(directory / name))):
                return self._add(role, role.name)
        if (collection := collections.of_role(name)) and collection not in self._installed:
            yield from (f"{where}: {fault}" for fault in self._lacking(collection))
        else:
            yield f"{where}: the role {name} is not found. Add it beside this one, or to a bundle's requirements.yml."

    def _plugins(self, role: Path) -> Iterator[str]:
        """Yield the missing collections that filters and lookups need."""
        for top in ("tasks", "handlers", "defaults", "vars", "templates"):
            for path in sorted(filter(Path.is_file, (role / top).rglob("*"))):
                with contextlib.suppress(OSError):
                    for number, line in enumerate(path.read_text(errors="replace").split("\n"), 1):
                        code = "" if line.lstrip().startswith("#") else " ".join(_EXPRESSION.findall(line))
                        for collection in _PLUGIN_IN_JINJA.findall(code):
                            yield from (f"{path}:{number}: {fault}" for fault in self._lacking(collection))

    def _faults(self, task: Task, role: Path) -> Iterator[str]:
        searched = [*_names(task.keywords.get("collections")), *self._roles[role]]
        name = task.action.removeprefix("ansible.legacy.").removeprefix("ansible.builtin.")
        is_short = name == task.action and "." not in name
        is_own = self._is_in_a_library(name) and not task.action.startswith("ansible.builtin.")
        is_own |= is_short and any(self._has_module(each, name) for each in searched)
        yield from _refused_keywords(task.keywords)
        for collection in _collections_in_keywords(task.keywords):
            yield from self._lacking(collection)
        if name == "reboot" and self._may_reboot and not is_own:
            literal = [key for key, value in task.arguments.items() if "{{" not in str(value)]  # Jinja may give omit.
            yield from unsupported.reboot_refusals(literal)
        elif name in unsupported.MODULES and not is_own:
            yield unsupported.module_message(name)
        if name in package_arguments.BY_MODULE and not is_own:
            yield from _refused_package_arguments(name, task.arguments)
        if is_own or not name or "{{" in name or _is_stock(name):
            return
        collection, _, module = name.rpartition(".")
        collection = collection or collections.redirects().get(name, "")
        if lacking := [each for each in (collection, *(searched if is_short else ())) if self._lacks(each)]:
            yield from self._lacking(lacking[0])
        elif not (name in collections.redirects() or self._has_module(collection, module)):
            yield f"there is no module or keyword {task.action}. Check its spelling, and its collection's version."

    def _lacks(self, collection: str) -> bool:
        return collection.count(".") == 1 and collection not in (*self._installed, *collections.ALWAYS_THERE)

    def _lacking(self, collection: str) -> Iterator[str]:
        if self._lacks(collection) and collection not in self._missing:
            self._missing.add(collection)
            yield f"the collection {collection} is not installed here. {collections.how_to_add(collection)}"

    def _is_in_a_library(self, name: str) -> bool:
        tops = [*self._roles, *([self._registry.bundle.path] if self._registry.bundle else [])]
        return any(_holds(top / each, name) for top in tops for each in ("library", "action_plugins"))

    def _has_module(self, collection: str, name: str) -> bool:
        if collection in collections.ALWAYS_THERE or collection.count(".") > 1:  # The latter is in a subdirectory.
            return True
        if (top := self._installed.get(collection)) is None:
            return False
        if any(_holds(top / "plugins" / each, name) for each in ("modules", "action")):
            return True
        routing = top / "meta/runtime.yml"
        return routing.is_file() and f" {name}:" in routing.read_text(errors="replace")


def _refused_keywords(keywords: Mapping[str, object]) -> Iterator[str]:
    literal = {key: value for key, value in keywords.items() if isinstance(value, str) and "{{" not in value}
    refused = []
    if literal.get("poll") == "0" and keywords.get("async", "0") != "0":
        refused.append("poll")
    if literal.get("delegate_to", "") not in ("", *unsupported.LOCALHOST):
        refused.append("delegate_to")
    if keywords.get("become_user", "root") != "root":
        ways = ("become_method", "become_flags", "become_exe")
        refused += [key for key in ways if key in literal and not unsupported.honours_become(key, literal[key])]
    return (unsupported.keyword_message(key, literal[key]) for key in refused)


def _refused_package_arguments(module: str, arguments: Mapping[str, object]) -> list[str]:
    """Jinja may give a default or omit, so only a repo's beginning is judged in spite of it."""
    literal = {
        key: value
        for key, value in arguments.items()
        if value not in _NULLS and (key == "repo" or not re.search(r"\{[{%]", f"{key} {value}"))
    }
    return package_arguments.refusals(package_arguments.BY_MODULE[module], module, literal)


def _collections_in_keywords(keywords: Mapping[str, object]) -> Iterator[str]:
    """Conditions are Jinja without the braces, and with_ names a lookup."""
    for key, value in keywords.items():
        if key in _CONDITIONS:
            for condition in _names(value) or [str(value)]:
                yield from _PLUGIN_IN_JINJA.findall(_QUOTED.sub("", condition))
        elif key.startswith("with_"):
            yield key.removeprefix("with_").rpartition(".")[0]


def _is_stock(name: str) -> bool:
    package = collections.ansible_package()
    return name == "yum" or any(os.path.isfile(package / each / f"{name}.py") for each in ("modules", "plugins/action"))


def _holds(directory: Path, module: str) -> bool:
    return os.path.isdir(directory) and any(each.stem == module for each in directory.rglob("*"))


def _names(listed: object) -> list[str]:
    return list(map(str, listed)) if isinstance(listed, list) else []


def _unreadable(path: Path, error: OSError | yaml_reader.YAMLError) -> str:
    if isinstance(error, OSError):
        return f"{path}: cannot be read: {error.strerror}. Check its permissions."
    return f"{path}:{error.line or 1}: {error.message}"
