"""What the kernel has loaded, and the host's own modprobe."""

import os
import re
from collections.abc import Container, Mapping
from pathlib import Path

from keel.builtin.kernel_module import programs
from keel.builtin.shared import files
from keel.builtin.shared.kernel import dropins
from keel.errors import KeelError
from keel.host import paths

RULES = "modprobe.d"
_LOADS_NOTHING = re.compile(r"install +(/usr)?(/bin/)?(true|false)\b[^;&|]*")


def canonical(name: str) -> str:
    return name.replace("-", "_")


def name_of(file: str) -> str:
    return canonical(os.path.basename(file).partition(".ko")[0])


def release(root: Path) -> str:
    return (paths.read_text(root, "/proc/sys/kernel/osrelease") or "").strip()


def loaded(root: Path) -> dict[str, bool]:
    """Return each loaded module, and whether it is in use."""
    names = (file.parent.name for file in paths.resolve(root, "/sys/module").glob("*/initstate"))
    return {name: (paths.read_text(root, f"/sys/module/{name}/refcnt") or "0").strip() != "0" for name in names}


def is_built_in(root: Path, name: str) -> bool:
    if name in loaded(root):
        return False
    listed = (paths.read_text(root, f"/lib/modules/{release(root)}/modules.builtin") or "").split()
    return name in map(name_of, listed) or paths.is_directory(root, f"/sys/module/{name}")


def load(root: Path, name: str) -> str:
    """Return modprobe's complaint. Its status proves little, since an `install` line can run anything instead."""
    return programs.complaint(_run(root, "modprobe", name))


def unload(root: Path, name: str) -> str:
    """Return the complaint. `modprobe -r` would also unload the modules that this one uses."""
    return programs.complaint(_run(root, "rmmod", name))


def can_be_run(root: Path) -> bool:
    return bool(programs.find(root, "modprobe")) and (root == Path("/") or os.geteuid() == 0)


def stands_for(root: Path, name: str) -> list[str]:
    """Return the modules that a name is an alias of, unless it is a module's own."""
    found = _ask(root, "--config", "/dev/null", "--resolve-alias", name).stdout.split()
    found = found or _ask(root, "--resolve-alias", name).stdout.split()
    return [] if name in found else [each for each in dict.fromkeys(found) if each not in ("off", "null")]


def dependencies(root: Path, name: str) -> list[str]:
    """Return all the modules without which this one does not load."""
    spelt = re.escape(name).replace("_", "[-_]")
    listing = os.fsdecode(files.read(root, f"/lib/modules/{release(root)}/modules.dep") or b"")
    found = re.search(rf"/{spelt}\.ko[.\w]*:(.*)", listing)
    return [name_of(file) for file in found[1].split()] if found else []


def users_first(root: Path, names: list[str]) -> list[str]:
    """Return them in an order in which they can be unloaded: a module needs more than any that it uses."""
    return sorted(names, key=lambda name: -len(dependencies(root, name))) if names[1:] else names


def is_used_only_by(root: Path, name: str, others: set[str]) -> bool:
    """Judge by its holders. Its count of uses cannot tell, since one holder can take several, as ip_vs_rr does."""
    holders = {each.name for each in paths.resolve(root, f"/sys/module/{name}/holders").glob("*")}
    return bool(holders) and holders <= others


def why_not_loadable(root: Path, name: str, given: Container[str] = ()) -> str:
    """The modules in `given` need not be loaded for it."""
    if cause := _obstacle(root, name):
        return cause
    causes = ((each, _obstacle(root, each)) for each in dependencies(root, name) if each not in given)
    return next((f"it needs {each}, and {cause}" for each, cause in causes if cause), "")


def _obstacle(root: Path, name: str) -> str:
    done = _ask(root, "--show-depends", name)
    if "BusyBox" in done.stderr:
        return ""
    if not (steps := done.stdout.splitlines()):
        return programs.complaint(done) if done.returncode else ""
    return f"modprobe.d has it {steps[-1].strip()!r} instead" if _LOADS_NOTHING.fullmatch(steps[-1]) else ""


def way_past(root: Path, name: str, rules: Mapping[str, bytes | None]) -> str:
    """Return the step by which modprobe would still load the module with these files in place, if there is one."""
    with programs.scratch_directory(root, "/tmp") as scratch:
        for path, content in rules.items():
            Path(scratch, os.path.basename(path)).write_bytes(content or b"")
        directories = [f"/{Path(scratch).relative_to(root)}", *dropins.directories(root, RULES)]
        # A dry run that, unlike --dry-run, also answers for a module that is loaded.
        done = _ask(root, *(word for each in directories for word in ("--config", each)), "--show-depends", name)
    if "BusyBox" in done.stderr:
        message = f"This host's modprobe is BusyBox's, which cannot block {name}. Install the package kmod."
        raise KeelError(reason="HostCommandMissing", message=message)
    steps = [line.strip() for line in done.stdout.splitlines() if line.strip()]
    if inserts := [step for step in steps if step.startswith("insmod ") and name_of(step.split()[1]) == name]:
        return inserts[0]
    # Those before the last are for the modules that it uses.
    return next((step for step in steps[-1:] if step.startswith("install ") and not _LOADS_NOTHING.fullmatch(step)), "")


def option_types(root: Path, name: str) -> dict[str, str]:
    lines = _run(root, "modinfo", "-F", "parmtype", name).stdout.split() if programs.find(root, "modinfo") else []
    return {option: kind for option, _, kind in (line.partition(":") for line in lines)}


def documented_options(root: Path, name: str) -> set[str]:
    lines = _run(root, "modinfo", "-F", "parm", name).stdout.splitlines()
    return {canonical(line.partition(":")[0]) for line in lines}


def _ask(root: Path, *arguments: str) -> programs.Result:
    version = release(root)
    return _run(root, "modprobe", "--dry-run", *(("--set-version", version) if version else ()), *arguments)


def _run(root: Path, program: str, *arguments: str) -> programs.Result:
    return programs.run(root, program, *arguments, package="kmod", reason="ModprobeFailed")
