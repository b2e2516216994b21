"""The type sysctl: set sysctls, live and for the next boot."""

import fnmatch
import os
import re
from dataclasses import dataclass
from pathlib import Path

from keel.builtin.shared import params
from keel.builtin.shared.kernel import dropins, patterns, spelling, values
from keel.builtin.shared.report import Report
from keel.errors import KeelError
from keel.host import paths

_DIRECTORY = "sysctl.d"
_LEGACY = "/etc/sysctl.conf"
_SWAP = str.maketrans("./", "/.")
_SETTING = re.compile(r"(-?)([a-z][\w:@+-]*(?:[./][\w:@+*-]+)+)(?:[ \t]*=[ \t]*([^\x00-\x08\x0a-\x1f]*))?", re.ASCII)


@dataclass(frozen=True)
class _Line:
    key: str
    value: str | None  # Without one, the line only keeps patterns off its key.
    optional: bool

    def __str__(self) -> str:
        return "-" * self.optional + self.key + ("" if self.value is None else f" = {self.value}".rstrip(" "))


def ensure(report: Report, config: str, settings: str, state: str) -> None:
    live = values.Values(report, config)
    if state == "absent":
        report.write(dropins.own_path(_DIRECTORY, config), None)
        live.remember()
        return
    wanted = _parse(settings)
    located = _settings(report, config, wanted)
    live.want(located)
    _check_other_files(report, config, wanted, located)
    live.ensure(located)  # The kernel comes first, so that nothing is persisted that it refuses.
    live.remember()
    content = dropins.content(config, list(map(str, wanted.values())))
    # Only a boot reads the file, so it is no reason for a restart.
    report.write(dropins.own_path(_DIRECTORY, config), content, restart=False)


revert = values.revert


def _parse(settings: str) -> dict[str, _Line]:
    wanted: dict[str, _Line] = {}
    for text in dropins.lines(settings):
        match = _SETTING.fullmatch(text)
        if not match or (match[3] is None and (not match[1] or "*" in match[2])):
            raise params.invalid(
                f"settings has the line {text!r}. Write a key and its value, as in vm.swappiness = 10."
            )
        line = _Line(_dotted(match[2]), match[3], optional=bool(match[1]))
        if wanted.setdefault(line.key, line).value != line.value:
            raise params.invalid(f"settings gives {match[2]} two values. Remove one.")
    if not wanted:
        raise params.invalid("settings has no key. Give one, or set state: absent.")
    return wanted


def _settings(report: Report, config: str, wanted: dict[str, _Line]) -> list[values.Setting]:
    """Return what systemd-sysctl would set: a pattern skips each key that any file names, and a later pattern wins."""
    others = dropins.others(report.root, _DIRECTORY, config) if any("*" in key for key in wanted) else []
    named = {key: (path, value) for path in others for key, value in _read(report.root, path).items()}
    found: dict[str, values.Setting] = {}
    for line in wanted.values():
        if line.value is None:
            continue
        for path in _locate(report, line):
            key = path.removeprefix("/proc/sys/").translate(_SWAP)
            if (matched := key != line.key) and key in wanted:
                continue
            if matched and key in named:
                origin, theirs = named[key]
                if theirs is None or not spelling.agree(theirs, line.value):
                    report.warn(f"{line.key} leaves out {key}, which {origin} names. To set it, name it here too.")
                continue
            found[key] = values.Setting(paths.resolve(report.root, path), key, line.value, matched, line.optional)
    return list(found.values())


def _dotted(key: str) -> str:
    """Return the key with dots. Its first separator is its own, and the other kind is a dot, as in eth0.100."""
    return key.translate(_SWAP) if re.match(r"[^.]*/", key) else key


def _locate(report: Report, line: _Line) -> list[str]:
    found = patterns.expand(report.root, f"/proc/sys/{line.key.translate(_SWAP)}")
    if not found and not line.optional:
        advice = (
            "start the line with - if it may be missing" if "*" in line.key else "load its module first with dependsOn"
        )
        message = f"This kernel has no sysctl {line.key}. Check its spelling, or {advice}."
        raise KeelError(reason="KernelSettingMissing", message=message)
    return found


def _check_other_files(report: Report, config: str, lines: dict[str, _Line], located: list[values.Setting]) -> None:
    own_name = os.path.basename(dropins.own_path(_DIRECTORY, config))
    wanted = {key: line.value for key, line in lines.items() if line.value is not None}
    matched = {each.name: each.wanted for each in located if each.matched}
    later = []
    for path in dropins.others(report.root, _DIRECTORY, config):
        if dropins.owner(path):
            theirs = _read(report.root, path)
            if keys := _differences(theirs, wanted, matched):
                raise dropins.conflict(path, f"sets {keys} to another value")
            for key in sorted(theirs.keys() & lines.keys()):  # At boot, a later -key cancels an earlier value.
                if (theirs[key] is None) != (lines[key].value is None):
                    raise dropins.conflict(path, f"leaves out {key}" if theirs[key] is None else f"sets {key}")
        if os.path.basename(path) > own_name:
            later.append(path)
    # systemd reads sysctl.conf only through a link in sysctl.d. Other init systems read it last.
    if not any(paths.resolve(report.root, f"{lib}/systemd/systemd-sysctl").exists() for lib in ("/usr/lib", "/lib")):
        later.append(_LEGACY)
    elif keys := _differences(_read(report.root, _LEGACY), wanted, matched):
        report.warn(f"{_LEGACY} sets {keys} to another value, which sysctl --system would put back.")
    for path in later:
        if keys := _differences(_read(report.root, path), wanted, matched):
            message = f"{path} sets {keys} to another value, and would win at boot. Remove the key from that file."
            raise KeelError(reason="SysctlOverridden", message=message)


def _read(root: Path, path: str) -> dict[str, str | None]:
    pairs = (line.partition("=") for line in dropins.lines(paths.read_text(root, path)))
    return {
        _dotted(key.strip().removeprefix("-")): value.strip() if equals else None
        for key, equals, value in pairs
        if equals or key.startswith("-")
    }


def _differences(theirs: dict[str, str | None], wanted: dict[str, str], matched: dict[str, str]) -> str:
    """Name the keys that a file sets otherwise. Its patterns reach only the keys that no file names."""
    reached = {key: value for pattern, value in theirs.items() for key in matched if _covers(pattern, key)}
    found = reached | theirs
    return ", ".join(
        key
        for key, value in (wanted | matched).items()
        if (other := found.get(key)) is not None and not spelling.agree(other, value)
    )


def _covers(pattern: str, key: str) -> bool:
    return pattern.count(".") == key.count(".") and all(map(fnmatch.fnmatchcase, key.split("."), pattern.split(".")))
