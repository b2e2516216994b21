"""Tell which boot loader a host has. Keel drives only GRUB as Debian and Ubuntu set it up."""

import re
from pathlib import Path

from keel.boot import machine
from keel.errors import KeelError
from keel.host import paths

_LOADER_INFO = "/sys/firmware/efi/efivars/LoaderInfo-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"


def require_grub(root: Path) -> None:
    """Raise KeelError, which names the boot loader, for any other."""
    if other := _other(root):
        message = f"This host {other}, and Keel changes only the GRUB of Debian and Ubuntu. Leave this node out."
        raise KeelError(reason="UnsupportedBootloader", message=message)


def _other(root: Path) -> str:
    release = paths.read_text(root, "/etc/os-release") or paths.read_text(root, "/usr/lib/os-release") or ""
    if re.search(r"""^ID=["']?flatcar""", release, re.MULTILINE):
        return "boots as Flatcar does"
    if machine.exists(root, "/run/ostree-booted") or machine.exists(root, "/ostree/repo"):
        return "boots through rpm-ostree"
    # GRUB's files may be left over, so the loader's own word comes first. It is in UTF-16.
    if "systemd-boot" in (paths.read_text(root, _LOADER_INFO) or "").replace("\0", ""):
        return "boots with systemd-boot"
    has_entries = any(machine.exists(root, f"{top}/loader/entries") for top in ("/boot", "/efi", "/boot/efi"))
    if machine.exists(root, "/boot/grub2/grub.cfg"):
        return "boots with GRUB and BLS entries" if has_entries else "boots with the GRUB of /boot/grub2"
    if re.search(r"^\s*blscfg\b", paths.read_text(root, "/boot/grub/grub.cfg") or "", re.MULTILINE):
        return "boots with GRUB and BLS entries"
    if not all(machine.exists(root, f"/usr/sbin/{program}") for program in ("update-grub", "grub-mkconfig")):
        if machine.exists(root, "/boot/grub/grub.cfg"):
            return "has a GRUB with no update-grub"
        return "boots with systemd-boot" if has_entries else "has no boot loader that Keel knows"
    if machine.is_booted(root) and not (machine.exists(root, "/boot/grub/grub.cfg") and machine.booted(root).image):
        return "has GRUB's programs but was not booted by GRUB"
    return ""
