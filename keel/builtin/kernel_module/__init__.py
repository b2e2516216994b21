"""The type kernel_module: keep modules loaded, unloaded or blocked, now and after a boot.

A block has a second file, 00-keel-*.conf, since a softdep or an earlier install line would override it. `absent` and a
revert leave the modules that the named one uses. Where a reboot would not help, as when the node has booted with the
block and the module is loaded all the same, the run fails with RebootRequired at every level of disruption.
"""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from keel.builtin.kernel_module import boot, boot_files, modprobe, module_options, withdraw
from keel.builtin.kernel_module.initramfs import Initramfs
from keel.builtin.shared import files, params
from keel.builtin.shared.kernel import dropins, spelling, values
from keel.builtin.shared.report import Report
from keel.errors import KeelError
from keel.host import paths
from keel.state import revert_notes


def ensure(report: Report, config: str, module: str | Sequence[str], options: str, state: str) -> None:
    given = [module] if isinstance(module, str) else module
    names = list(dict.fromkeys(_own_name(report.root, each) for each in given or [""]))
    if (line := module_options.one_line(options)) and len(names) > 1:
        raise params.invalid("options fit one module, but module lists several. Give that one a config of its own.")
    revert_notes.current.want(*(f"module:{name}" for name in names))
    if state == "present":
        _provide(report, config, names, line)
    else:
        withdraw.ensure(report, config, names, blocked=state == "blocked")


def _own_name(root: Path, module: str) -> str:
    if not re.fullmatch(r"\w[\w-]*", module, re.ASCII):
        raise params.invalid(f"module {module!r} is no module's name. Give one, as in sctp.")
    name = modprobe.canonical(module)
    known = name in modprobe.loaded(root) or modprobe.is_built_in(root, name)
    if not known and modprobe.can_be_run(root) and (meant := modprobe.stands_for(root, name)):
        raise params.invalid(f"{module} is an alias of {', '.join(meant)}. Give the module's own name.")
    return name


def revert(report: Report) -> None:
    modules = revert_notes.current.of_kind("module")
    for name in modprobe.users_first(report.root, list(modules)):
        _restore_module(report, name, loaded=modules[name].found)
    if modules or revert_notes.current.data.type == "kernel_module":  # The files in modprobe.d are back by now.
        initramfs = Initramfs(rebuilt := Report(report.root))
        if advice := initramfs.rebuild(initramfs.outdated(None, {})):
            report.kept.append(advice)
        report.changes += rebuilt.changes
        report.no_restart |= rebuilt.no_restart


def _restore_module(report: Report, name: str, *, loaded: bool) -> None:
    now = modprobe.loaded(report.root)
    if (name in now) == loaded:
        return
    if now.get(name):
        report.kept.append(f"The module {name} is in use, so it stays loaded until the node reboots.")
        return
    verb, act = ("load", modprobe.load) if loaded else ("unload", modprobe.unload)
    complaint = act(report.root, name)
    if (name in modprobe.loaded(report.root)) != loaded:
        raise KeelError(reason="ModprobeFailed", message=f"Cannot {verb} {name}: {complaint}. See dmesg on the node.")
    report.add(f"{verb} {name}\n")


def _provide(report: Report, config: str, names: list[str], line: str) -> None:
    root, wanted = report.root, module_options.parse(line)
    for each_name in names:
        _check_rules(report, config, each_name, wanted)
    name = names[0]  # If there are options, it is the only one.
    overridden = _overridden(root, config, name, wanted)
    rules = {
        dropins.own_path(modprobe.RULES, config): dropins.content(config, [f"options {name} {line}"] if line else []),
        dropins.first_path(modprobe.RULES, config): None,
    }
    built_in, initramfs = modprobe.is_built_in(root, name), Initramfs(report)
    outdated = boot_files.outdated(initramfs, names, rules)
    if wanted and modprobe.can_be_run(root):
        module_options.require_types(report, name, wanted)
    loadable, present = [each for each in names if not modprobe.is_built_in(root, each)], modprobe.loaded(root)
    unloadable = ""
    for loaded in (each for each in loadable if each in present):
        if modprobe.can_be_run(root) and (unloadable := modprobe.why_not_loadable(root, loaded)):
            report.warn(f"{loaded} is loaded, but will not load at boot: {unloadable}.")
    missing = [each for each in loadable if each not in present]
    if loads := bool(missing):
        _load(report, missing, rules)

    live, pending = values.Values(report, config), module_options.Pending(report, config, name, line)
    settings = [] if loads and report.check else module_options.shown(report, name, wanted)
    writable = [each for each in settings if values.is_writable(each.file)]
    for option, origin in overridden.items():
        message = f"{origin} gives {name} another {option}, which wins when it loads. Remove it there."
        if not (loads and report.check) and option not in (each.file.name for each in writable):
            raise KeelError(reason="ModuleOverridden", message=message)
        report.warn(message)
    differing = [each for each in settings if not (live.holds(each) or (loads and not overridden and live.learn(each)))]
    # Never a reload: a network or disk driver can look unused while the node depends on it.
    stuck = [each for each in differing if each not in writable]
    # The command line is as old as the boot, so the module has been given what it says.
    booted = module_options.on_command_line(root, name) if built_in else {}
    stuck = [each for each in stuck if not (each.file.name in booted and live.learn(each))]
    if stuck and built_in:
        message = f"{name} is built into this kernel. Set {_names(stuck)} on the kernel's command line instead."
        raise KeelError(reason="ModuleBuiltIn", message=message)
    # If the module has shown a value in another way before, someone has since loaded it with a different one.
    given = loads or (
        bool(stuck)
        and not any(map(live.knows, stuck))
        and all(files.read(root, path) == content for path, content in rules.items())
        and pending.were_loaded(lambda: _booted_with(root, name, wanted) and initramfs.is_as_booted(name))
        and not outdated
    )
    stuck = [each for each in stuck if not (given and live.learn(each))]
    live.ensure(writable)
    live.remember()

    boot_files.persist(report, config, rules)
    report.write(dropins.own_path(boot_files.AT_BOOT, config), dropins.content(config, names), restart=False)
    boot_files.rebuild(report, initramfs, outdated, urgent=bool(stuck))
    if not stuck:
        pending.end()
        return
    pending.note(loaded=given)
    if given:
        shown = ", ".join(f'"{values.read(each.file)}"' for each in stuck)
        message = f"{name} was loaded with its options, and has {shown} for {_names(stuck)}. Check them, and dmesg."
        raise KeelError(reason="KernelValueRefused", message=message)
    fault = f"{name} is loaded with another {_names(stuck)}, which it reads only when it loads."
    if unloadable:
        message = f"{fault} It may not load again: {unloadable}. Fix that, then reboot."
        raise KeelError(reason="RebootRequired", message=message)
    report.request_reboot(boot_files.signal(config), f"{fault} Reboot, or reload it.")


def _load(report: Report, names: list[str], rules: dict[str, bytes | None]) -> None:
    """Write the files from which modprobe reads the options, and load. If that fails, the files are put back."""
    old, before = {path: files.read(report.root, path) for path in rules}, modprobe.loaded(report.root)
    own_block = any(b"\nblacklist " in (content or b"") for content in old.values())
    can_ask = not own_block and modprobe.can_be_run(report.root)
    for name in names if can_ask else ():
        if cause := modprobe.why_not_loadable(report.root, name, before):
            message = f"{name} cannot load: {cause}. Check its name, and modprobe.d."
            raise KeelError(reason="ModprobeFailed", message=message)
    if not report.check:
        try:
            for path, content in rules.items():
                report.write(path, content)
            for name in names:  # All first, since one can bring in another.
                revert_notes.current.keep(f"module:{name}", False)
            for name in names:
                complaint = modprobe.load(report.root, name)
                if name not in modprobe.loaded(report.root):
                    advice = "Check its options, that modprobe.d allows it, and dmesg."
                    raise KeelError(reason="ModprobeFailed", message=f"{name} did not load: {complaint}. {advice}")
        except KeelError:
            for path, content in old.items():
                report.write(path, content)
            report.changes = [] if modprobe.loaded(report.root).keys() == before.keys() else [""]
            raise
    for name in names:
        values.report_live(report, name, "not loaded", "loaded")


def _booted_with(root: Path, name: str, wanted: dict[str, str]) -> bool:
    """Return whether files that are older than this boot give the module these options."""
    given: dict[str, str] = {}
    for path, words in boot_files.lines(root, dropins.all_files(root, modprobe.RULES)):
        if boot_files.is_about(words, "options", name):
            if paths.resolve(root, path).stat().st_mtime >= boot.began(root):
                return False
            given |= module_options.parse(words[-1])
    return wanted.items() <= (given | module_options.on_command_line(root, name)).items()


def _check_rules(report: Report, config: str, name: str, wanted: dict[str, str]) -> None:
    # One that is loaded stays usable, and the config that blocks it is the one in conflict.
    needed = set(modprobe.dependencies(report.root, name)) - modprobe.loaded(report.root).keys()
    for path, words in boot_files.lines(report.root, dropins.others(report.root, modprobe.RULES, config)):
        if dropins.owner(path) and any(boot_files.is_about(words, "blacklist", each) for each in needed):
            raise dropins.conflict(path, f"blocks {words[1]}, which {name} needs")
        if boot_files.is_about(words, "blacklist", name):
            if dropins.owner(path):
                raise dropins.conflict(path, f"blocks {name}")
            report.warn(f"{path} blacklists {name}, so it will not load at boot until Keel runs.")
        elif boot_files.is_about(words, "options", name) and dropins.owner(path):
            for option, value in module_options.parse(" ".join(words[2:])).items():
                if not spelling.agree(wanted.get(option, value), value):
                    raise dropins.conflict(path, f"gives {name} another {option}")


def _overridden(root: Path, config: str, name: str, wanted: dict[str, str]) -> dict[str, str]:
    """Return the options that modprobe takes from a later origin, and that origin."""
    own_name = os.path.basename(dropins.own_path(modprobe.RULES, config))
    later: dict[str, tuple[str, str]] = {}
    for path, words in boot_files.lines(root, dropins.others(root, modprobe.RULES, config)):
        if boot_files.is_about(words, "options", name) and os.path.basename(path) > own_name:
            later |= {option: (value, path) for option, value in module_options.parse(" ".join(words[2:])).items()}
    booted = module_options.on_command_line(root, name)
    later |= {key: (value, "The kernel's command line") for key, value in booted.items()}
    return {key: origin for key, (value, origin) in later.items() if not spelling.agree(wanted.get(key, value), value)}


def _names(settings: Sequence[values.Setting]) -> str:
    return ", ".join(each.file.name for each in settings)
