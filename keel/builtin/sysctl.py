"""The type sysctl: set sysctls, live and for the next boot."""

import os
import re
from pathlib import Path

from keel.builtin.shared import params
from keel.builtin.shared.kernel import dropins, spelling, values
from keel.builtin.shared.report import Report
from keel.errors import KeelError
from keel.host import paths

_DIRECTORY = "sysctl.d"
_LEGACY = "/etc/sysctl.conf"
_SWAP = str.maketrans("./", "/.")
_SETTING = re.compile(r"([a-z][\w:@+-]*(?:[./][\w:@+-]+)+)[ \t]*=[ \t]*([^\x00-\x08\x0a-\x1f]*)", re.ASCII)


def ensure(report: Report, config: str, settings: str, state: str) -> None:
    live = values.Values(report, config)
    if state == "absent":
        report.write(dropins.own_path(_DIRECTORY, config), None)
        live.remember()
        return
    wanted = _parse(settings)
    located = [values.Setting(_locate(report.root, key), key, value) for key, value in wanted.items()]
    live.want(located)
    _check_other_files(report, config, wanted)
    live.ensure(located)  # The kernel comes first, so that nothing is persisted that it refuses.
    live.remember()
    lines = [f"{key} = {value}".rstrip(" ") for key, value in wanted.items()]
    # Only a boot reads the file, so it is no reason for a restart.
    report.write(dropins.own_path(_DIRECTORY, config), dropins.content(config, lines), restart=False)


revert = values.revert


def _parse(settings: str) -> dict[str, str]:
    wanted: dict[str, str] = {}
    for line in dropins.lines(settings):
        if not (match := _SETTING.fullmatch(line)):
            message = f"settings has the line {line!r}. Write one exact key and its value, as in vm.swappiness = 10."
            raise params.invalid(message)
        if wanted.setdefault(_dotted(match[1]), match[2]) != match[2]:
            raise params.invalid(f"settings gives {match[1]} two values. Remove one.")
    if not wanted:
        raise params.invalid("settings has no key. Give one, or set state: absent.")
    return wanted


def _dotted(key: str) -> str:
    """Return the key with dots. Its first separator is its own, and the other kind is a dot, as in eth0.100."""
    return key.translate(_SWAP) if re.match(r"[^.]*/", key) else key


def _locate(root: Path, key: str) -> Path:
    file = paths.resolve(root, f"/proc/sys/{key.translate(_SWAP)}")
    if not os.path.isfile(file):
        message = f"This kernel has no sysctl {key}. Check its spelling, or load its module first with dependsOn."
        raise KeelError(reason="KernelSettingMissing", message=message)
    return file


def _check_other_files(report: Report, config: str, wanted: dict[str, str]) -> None:
    own_name = os.path.basename(dropins.own_path(_DIRECTORY, config))
    later = []
    for path in dropins.others(report.root, _DIRECTORY, config):
        if dropins.owner(path) and (keys := _differences(report.root, path, wanted)):
            raise dropins.conflict(path, f"sets {keys} to another value")
        if os.path.basename(path) > own_name:
            later.append(path)
    # systemd reads sysctl.conf only through a link in sysctl.d. Other init systems read it last.
    if not any(paths.resolve(report.root, f"{lib}/systemd/systemd-sysctl").exists() for lib in ("/usr/lib", "/lib")):
        later.append(_LEGACY)
    elif keys := _differences(report.root, _LEGACY, wanted):
        report.warn(f"{_LEGACY} sets {keys} to another value, which sysctl --system would put back.")
    for path in later:
        if keys := _differences(report.root, path, wanted):
            message = f"{path} sets {keys} to another value, and would win at boot. Remove the key from that file."
            raise KeelError(reason="SysctlOverridden", message=message)


def _differences(root: Path, path: str, wanted: dict[str, str]) -> str:
    """Name the keys that a file sets otherwise. A pattern never applies to a key that some file names."""
    pairs = (line.partition("=") for line in dropins.lines(paths.read_text(root, path)))
    theirs = {_dotted(key.strip().removeprefix("-")): value.strip() for key, equals, value in pairs if equals}
    return ", ".join(key for key, value in wanted.items() if not spelling.agree(theirs.get(key, value), value))
