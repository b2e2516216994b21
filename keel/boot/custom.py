"""Keel's block in GRUB's custom.cfg, which grub.cfg reads last and update-grub leaves alone."""

import re
from collections.abc import Sequence
from pathlib import Path

from keel.boot import cmdline, machine, script
from keel.boot.menu import Entry
from keel.errors import KeelError

DIRECTORY = "/boot/grub"
PATH = f"{DIRECTORY}/custom.cfg"
_FLAG = f"{DIRECTORY}/keel.env"  # Not grubenv, which the host's own services rewrite.
_FLAG_BYTES = 1024
_BEGIN, _END = "### BEGIN Keel's trial boot ###\n", "### END Keel's trial boot ###\n"

# A GRUB that waits for a key would never fall back.
_PIN = """\
set default=keel-good
if [ "$timeout" = "" -o "$timeout" = "-1" ]; then set timeout=5; fi
"""
# The trial is chosen only once the disk says that it has been, so no fault can make it boot twice.
_ONCE = """\
set keel_trial=
if [ -s "$prefix/keel.env" ]; then load_env -f "$prefix/keel.env" keel_trial; fi
if [ "$keel_trial" = "{id}" ]; then
  set keel_trial=
  if save_env -f "$prefix/keel.env" keel_trial; then set default=keel-trial; fi
fi
"""


def pin(model: Entry, kernel: str, words: Sequence[str], initrds: Sequence[str], *, unrestricted: bool) -> str:
    """Return the script that makes keel-good the default. `model` is the generated entry of the same kernel."""
    lines = [*model.preparation, " ".join([model.linux.command, *map(script.quote, (kernel, *words))])]
    if model.initrd:
        lines.append(" ".join([model.initrd.command, *map(script.quote, initrds)]))
    return _entry("Keel: last good boot", "keel-good", lines, unrestricted) + _PIN


def trial(entry: Entry, trial_id: str, added: Sequence[str]) -> str:
    """Return the script that boots a copy of the entry once. If that cannot load, it reboots into the pin."""
    words = [word.source for word in entry.linux.words]
    end = len(cmdline.for_kernel([word.value for word in entry.linux.words]))
    linux = " ".join([*words[:end], *added, *words[end:]])
    boot = f"if {entry.initrd.source}; then boot; fi" if entry.initrd else "boot"
    # GRUB's own `fallback` takes only a number.
    lines = [*entry.preparation, f"if {linux}; then", f"  {boot}", "fi", "reboot"]
    return _entry("Keel: trial", "keel-trial", lines, entry.unrestricted) + _ONCE.format(id=trial_id)


def block(root: Path) -> str:
    return _split(root)[1]


def others(root: Path) -> str:
    """Return the file as it is without the block."""
    return _split(root)[0]


def publish(root: Path, text: str) -> None:
    """Make the text the block, at the end of the file. With no text, remove the block."""
    rest = others(root)
    whole = "\n".join(filter(None, (rest, text and f"{_BEGIN}{text}{_END}")))
    machine.write(root, PATH, whole or None, 0o600)
    machine.settle(root, DIRECTORY)


def flag(root: Path) -> str:
    """Return the ID of the trial that GRUB has yet to choose."""
    return variables(root, _FLAG).get("keel_trial", "")


def set_flag(root: Path, trial_id: str) -> None:
    text = f"# GRUB Environment Block\nkeel_trial={trial_id}\n".ljust(_FLAG_BYTES, "#")
    machine.write(root, _FLAG, text if trial_id else None)


def variables(root: Path, path: str) -> dict[str, str]:
    """Read one of GRUB's environment blocks."""
    found = re.findall(r"^(\w+)=((?:\\.|[^\\\n])*)$", machine.read(root, path) or "", re.MULTILINE | re.DOTALL)
    return {name: re.sub(r"\\(.)", r"\1", value, flags=re.DOTALL) for name, value in found}


def _entry(title: str, name: str, lines: Sequence[str], unrestricted: bool) -> str:
    body = "".join(f"  {line}\n" for line in lines)
    return f"menuentry '{title}' --id {name}{' --unrestricted' * unrestricted} {{\n{body}}}\n"


def _split(root: Path) -> tuple[str, str]:
    before, begin, rest = (machine.read(root, PATH) or "").partition(_BEGIN)
    own, end, after = rest.partition(_END)
    if bool(begin) != bool(end) or _END in before or _BEGIN in rest:
        message = f"Keel's block in {PATH} has lost a marker, or is there twice. Remove the whole block."
        raise KeelError(reason="BootUpdateFailed", message=message)
    return (before.removesuffix("\n") if begin and not after else before) + after, own
