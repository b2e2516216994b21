"""Unload modules, or block them."""

from pathlib import Path

from keel.builtin.kernel_module import boot, boot_files, modprobe
from keel.builtin.kernel_module.initramfs import Initramfs
from keel.builtin.shared import files
from keel.builtin.shared.kernel import dropins, values
from keel.builtin.shared.report import Report
from keel.errors import KeelError
from keel.host import paths
from keel.state import revert_notes


def ensure(report: Report, config: str, names: list[str], *, blocked: bool) -> None:
    for name in names:
        _require_dispensable(report, config, name, blocked=blocked)
    own = dropins.own_path(modprobe.RULES, config), dropins.first_path(modprobe.RULES, config)
    rules = _block(report, config, names) if blocked else dict.fromkeys(own)
    initramfs = Initramfs(report)
    outdated = boot_files.outdated(initramfs, names, rules)
    booted_with_rules = blocked and not outdated and _are_older_than_the_boot(report.root, rules)
    boot_files.persist(report, config, rules)
    report.write(dropins.own_path(boot_files.AT_BOOT, config), None)
    values.Values(report, config).remember()
    causes: dict[str, str] = {}
    for name in modprobe.users_first(report.root, names):
        if name in modprobe.loaded(report.root):
            causes[name] = _unload(report, name, gone={each for each, cause in causes.items() if not cause})
    name, cause = next((each for each in causes.items() if each[1]), ("", ""))
    boot_files.rebuild(report, initramfs, outdated, urgent=blocked and bool(cause))
    if not cause:
        return
    if not blocked:
        raise KeelError(reason="ModprobeFailed", message=f"Cannot unload {name}: {cause}. Stop what uses it.")
    fault = f"{name} is blocked from loading, but is still loaded: {cause}."
    if booted_with_rules and initramfs.is_as_booted(name):  # Another boot would end the same way.
        message = f"{fault} The node booted with the block, so something loads it another way. Stop that, then reboot."
        raise KeelError(reason="RebootRequired", message=message)
    report.request_reboot(boot_files.signal(config), f"{fault} Reboot the node.")


def _require_dispensable(report: Report, config: str, name: str, *, blocked: bool) -> None:
    if modprobe.is_built_in(report.root, name):
        message = f"{name} is built into this kernel, so it cannot be unloaded or blocked. Use another kernel."
        raise KeelError(reason="ModuleBuiltIn", message=message)
    if blocked and (mount := boot.mount_that_needs(report.root, name)):
        message = f"The node needs {name} to mount {mount}, and would not boot without it. Leave this node out."
        raise KeelError(reason="ModuleNeededToBoot", message=message)
    for path, words in boot_files.lines(report.root, dropins.others(report.root, boot_files.AT_BOOT, config)):
        if modprobe.canonical(words[0]) == name:
            if dropins.owner(path):
                raise dropins.conflict(path, f"loads {name}")
            if not blocked:
                report.warn(f"{path} loads {name} again at boot. Remove that line, or use state: blocked.")
        elif blocked and dropins.owner(path) and name in modprobe.dependencies(report.root, words[0]):
            raise dropins.conflict(path, f"loads {words[0]}, which needs {name}")


def _are_older_than_the_boot(root: Path, rules: dict[str, bytes | None]) -> bool:
    return all(
        files.read(root, path) == content
        and (content is None or paths.resolve(root, path).stat().st_mtime < boot.began(root))
        for path, content in rules.items()
    )


def _block(report: Report, config: str, names: list[str]) -> dict[str, bytes | None]:
    """Return files that keep modprobe from loading the modules, by its own account.

    `blacklist` stops only loading by an alias. `install` stops the rest, but a `softdep` overrides it, and of both
    the first line counts. Hence a second file that sorts first.
    """
    root = report.root
    last, first = dropins.own_path(modprobe.RULES, config), dropins.first_path(modprobe.RULES, config)

    def content(rule: str) -> bytes | None:
        return dropins.content(
            config, [each.format(name) for name in names for each in (rule, "install {} /bin/false")]
        )

    alone = {last: content("blacklist {}"), first: None}
    both = alone | {first: content("softdep {} pre: post:")}
    # A block that an earlier release wrote stays as it is while it works.
    earlier = all(files.read(root, path) == content for path, content in alone.items())
    if not modprobe.can_be_run(root):
        report.warn(
            f"Keel cannot run the host's modprobe, so it has not confirmed that {' or '.join(names)} is blocked."
        )
        return alone if earlier else both
    if earlier and not any(modprobe.way_past(root, name, alone) for name in names):
        return alone
    for name in names:
        if not (step := modprobe.way_past(root, name, both)):
            continue
        lines = boot_files.lines(root, dropins.others(root, modprobe.RULES, config))
        culprits = (
            path
            for path, words in lines
            if any(boot_files.is_about(words, verb, name) for verb in ("install", "softdep"))
        )
        message = (
            f"modprobe would still load {name}, by {step!r}. "
            f"Remove its install or softdep line from {next(culprits, modprobe.RULES)}."
        )
        raise KeelError(reason="ModuleOverridden", message=message)
    return both


def _unload(report: Report, name: str, gone: set[str]) -> str:
    """Return why the module stays, if it does. In check mode, those that are `gone` still hold it."""
    if modprobe.loaded(report.root)[name] and not (report.check and modprobe.is_used_only_by(report.root, name, gone)):
        return "it is in use"
    if not report.check:
        revert_notes.current.keep(f"module:{name}", True)
        complaint = modprobe.unload(report.root, name)
        if name in modprobe.loaded(report.root):
            return complaint
    values.report_live(report, name, "loaded", "not loaded")
    return ""
