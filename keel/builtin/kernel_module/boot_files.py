"""The files from which a boot loads or blocks modules: read, written, and copied to the initramfs."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from keel.builtin.kernel_module import modprobe
from keel.builtin.kernel_module.initramfs import Initramfs
from keel.builtin.shared import files
from keel.builtin.shared.kernel import dropins
from keel.builtin.shared.report import Report
from keel.errors import KeelError
from keel.host import paths

AT_BOOT = "modules-load.d"


def signal(config: str) -> str:
    """The module's name may come from a Secret."""
    return f"kernel_module:{config}"


def persist(report: Report, config: str, rules: dict[str, bytes | None]) -> None:
    """A new file alone restarts nothing, since it may only have another name. An edit is for whatever reloads."""
    for path, content in rules.items():
        is_edit = path == dropins.own_path(modprobe.RULES, config) and files.read(report.root, path) is not None
        report.write(path, content, restart=is_edit)


def rebuild(report: Report, initramfs: Initramfs, images: list[str], *, urgent: bool) -> None:
    """Rebuild, or warn. With `urgent` fail, as the reboot that is about to be requested would change nothing."""
    if advice := initramfs.rebuild(images):
        if urgent:
            raise KeelError(reason="InitramfsNotRebuilt", message=advice)
        report.warn(advice)


def outdated(initramfs: Initramfs, names: list[str], rules: dict[str, bytes | None]) -> list[str]:
    return list(dict.fromkeys(image for name in names for image in initramfs.outdated(name, rules)))


def is_about(words: list[str], verb: str, name: str) -> bool:
    return len(words) > 1 and words[0] == verb and modprobe.canonical(words[1]) == name


def lines(root: Path, found: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    for path in found:
        for line in dropins.lines((paths.read_text(root, path) or "").replace("\\\n", "")):
            yield path, line.split(maxsplit=2)
