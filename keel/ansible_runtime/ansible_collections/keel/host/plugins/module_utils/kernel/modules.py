"""Keep a kernel module loaded, unloaded or blocked, now and after a boot."""

import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from keel.errors import KeelError
from keel.host import notebook, paths

from .. import files
from . import dropins, modprobe, values
from .change import Change

_AT_BOOT, _RULES = "modules-load.d", "modprobe.d"
_OPTION = re.compile(r'(\w[\w.-]*)(?:=("[^"\\\x00-\x1f]*"|[^"\\\x00-\x20]*))?(?:\s+|\Z)', re.ASCII)


def ensure(change: Change, config: str, module: str, options: str, state: str) -> None:
    if not re.fullmatch(r"\w[\w-]*", module, re.ASCII):
        raise KeelError(reason="InvalidParam", message=f"module {module!r} is no module's name. Give one, as in sctp.")
    if _OPTION.sub("", options.strip()):
        message = 'options is not a list of name=value. Write it as in max_part=8 label="a b".'
        raise KeelError(reason="InvalidParam", message=message)
    notebook.current.want(f"module:{modprobe.canonical(module)}")
    if state == "present":
        _provide(change, config, modprobe.canonical(module), options)
    else:
        _withdraw(change, config, modprobe.canonical(module), blocked=state == "blocked")


def _provide(change: Change, config: str, name: str, options: str) -> None:
    wanted = _settings(options)
    _check_rules(change, config, name, wanted)
    line = " ".join(match[0].strip() for match in _OPTION.finditer(options))
    rules = dropins.content(config, [f"options {name} {line}"] if line else [])
    built_in = modprobe.is_built_in(change.root, name)
    if built_in:
        if stuck := _set_options(change, name, wanted):
            message = f"{name} is built into this kernel. Set {stuck} on the kernel's command line instead."
            raise KeelError(reason="ModuleBuiltIn", message=message)
    elif name not in modprobe.loaded(change.root):
        _load(change, dropins.own_path(_RULES, config), rules, name)
    change.persist(dropins.own_path(_RULES, config), rules)
    change.persist(dropins.own_path(_AT_BOOT, config), dropins.content(config, [name]))
    # Never a reload: a network or disk driver can look unused while the node depends on it.
    if name in modprobe.loaded(change.root) and (stuck := _set_options(change, name, wanted)):
        message = f"{name} is loaded with another {stuck}, which it reads only when it loads. Reboot, or reload it."
        raise KeelError(reason="RebootRequired", message=message)


def _load(change: Change, path: str, rules: bytes | None, name: str) -> None:
    """modprobe reads the options from the file, which is put back if the module does not load."""
    old, before = files.read(change.root, path), modprobe.loaded(change.root)
    change.persist(path, rules)
    if not change.check:
        try:
            notebook.current.keep(f"module:{name}", False)
            complaint = modprobe.run(change.root, name)
            if name not in modprobe.loaded(change.root):
                message = (
                    f"{name} did not load: {complaint}. "
                    "Check that this is its own name and no alias, that modprobe.d allows it, and dmesg."
                )
                raise KeelError(reason="ModprobeFailed", message=message)
        except KeelError:
            change.persist(path, old)
            change.changed, change.diff = modprobe.loaded(change.root).keys() != before.keys(), ""
            raise
    change.note(name, "not loaded", "loaded")


def _set_options(change: Change, name: str, wanted: dict[str, str]) -> str:
    """Return the names of those that differ and cannot be set live."""
    stuck = []
    for option, value in wanted.items():
        file = paths.resolve(change.root, f"/sys/module/{name}/parameters/{option}")
        if not os.path.isfile(file) or not file.stat().st_mode & stat.S_IRUSR:
            change.warnings.append(
                f"{name} does not show its option {option}, so Keel cannot check it. It counts when the module loads."
            )
        elif file.stat().st_mode & stat.S_IWUSR:
            values.ensure(change, file, f"{name}.{option}", value)
        elif not values.holds(file, f"{name}.{option}", value):
            stuck.append(option)
    return ", ".join(stuck)


def _withdraw(change: Change, config: str, name: str, *, blocked: bool) -> None:
    if modprobe.is_built_in(change.root, name):
        message = f"{name} is built into this kernel, so it cannot be unloaded or blocked. Use another kernel."
        raise KeelError(reason="ModuleBuiltIn", message=message)
    for path, words in _other_lines(change.root, _AT_BOOT, config):
        if modprobe.canonical(words[0]) == name:
            if dropins.owner(path):
                raise dropins.conflict(path, f"loads {name}")
            if not blocked:
                change.warnings.append(f"{path} loads {name} again at boot. Remove that line, or use state: blocked.")
    # blacklist alone stops only loading by an alias.
    rules = [f"blacklist {name}", f"install {name} /bin/false"] if blocked else []
    change.persist(dropins.own_path(_RULES, config), dropins.content(config, rules))
    change.persist(dropins.own_path(_AT_BOOT, config), None)
    if name in modprobe.loaded(change.root):
        _unload(change, name, blocked=blocked)


def _unload(change: Change, name: str, *, blocked: bool) -> None:
    in_use = modprobe.loaded(change.root)[name]
    if not (in_use or change.check):
        notebook.current.keep(f"module:{name}", True)
    cause = "it is in use" if in_use or change.check else modprobe.run(change.root, "-r", name)
    if not in_use and (change.check or name not in modprobe.loaded(change.root)):
        change.note(name, "loaded", "not loaded")
    elif blocked:
        message = f"{name} is blocked from loading, but is still loaded: {cause}. Reboot the node."
        raise KeelError(reason="RebootRequired", message=message)
    else:
        raise KeelError(reason="ModprobeFailed", message=f"Cannot unload {name}: {cause}. Stop what uses it.")


def _check_rules(change: Change, config: str, name: str, wanted: dict[str, str]) -> None:
    for path, words in _other_lines(change.root, _RULES, config):
        if len(words) < 2 or modprobe.canonical(words[1]) != name:
            continue
        if words[0] == "blacklist":
            if dropins.owner(path):
                raise dropins.conflict(path, f"blocks {name}")
            change.warnings.append(f"{path} blacklists {name}, so it will not load at boot until Keel runs.")
        elif words[0] == "options" and dropins.owner(path):
            for option, value in _settings(" ".join(words[2:])).items():
                if wanted.get(option, value) != value:
                    raise dropins.conflict(path, f"gives {name} another {option}")


def _other_lines(root: Path, directory: str, config: str) -> Iterator[tuple[str, list[str]]]:
    for path in dropins.others(root, directory, config):
        for line in dropins.lines(paths.read_text(root, path)):
            yield path, line.split(maxsplit=2)


def _settings(options: str) -> dict[str, str]:
    """A name alone turns a flag on."""
    matches = _OPTION.finditer(options)
    return {modprobe.canonical(each[1]): "1" if each[2] is None else each[2].strip('"') for each in matches}
