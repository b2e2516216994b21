"""The host's grub.cfg: read its default entry, and generate it anew. Functions raise KeelError."""

import contextlib
import posixpath
from collections.abc import Callable, Iterator
from pathlib import Path

from keel.boot import custom, loaders, machine
from keel.boot.menu import Entry, Menu
from keel.errors import KeelError

CONFIG = f"{custom.DIRECTORY}/grub.cfg"
_CANDIDATE = f"{custom.DIRECTORY}/keel-candidate.cfg"
_NOT_WRITABLE = {
    "lvm": "LVM",
    "diskfilter": "RAID",
    "cryptodisk": "an encrypted disk",
    "btrfs": "Btrfs",
    "zfs": "ZFS",
}


def default_kernel(root: Path) -> str | None:
    """Return the release that the generated default entry boots, whatever is pinned, or None if that is unknown."""
    try:
        loaders.require_grub(root)
        return default_entry(root).release or None
    except KeelError:
        return None


def default_entry(root: Path, generated: str | None = None) -> Entry:
    with _understood():
        return read_menu(root, generated).default()


def read_menu(root: Path, generated: str | None = None) -> Menu:
    """Return the menu without Keel's own entries."""
    text = machine.read(root, CONFIG) if generated is None else generated
    with _understood():
        return Menu(text or "", custom.others(root), custom.variables(root, f"{custom.DIRECTORY}/grubenv"))


def file_of(path: str) -> str:
    """Return the host's name for a kernel or initrd. GRUB's begins at the top of whichever file system holds it."""
    return f"/boot/{posixpath.basename(path)}"


def regenerate(root: Path, approve: Callable[[Entry], None] = lambda _: None) -> None:
    """Do as update-grub does, but replace the file whole, and only if `approve` does not raise for its default."""
    try:
        if (done := machine.run(root, ["/usr/sbin/grub-mkconfig", "-o", _CANDIDATE])).status:
            message = f"grub-mkconfig failed: {machine.complaint(done)}. Make update-grub work on the node."
            raise KeelError(reason="BootUpdateFailed", message=message)
        generated = machine.read(root, _CANDIDATE) or ""
    finally:
        for path in (_CANDIDATE, f"{_CANDIDATE}.new"):
            machine.write(root, path, None)
    approve(default_entry(root, generated))
    machine.write(root, CONFIG, generated, 0o600)
    machine.settle(root, custom.DIRECTORY)


def obstacle_to_a_trial(root: Path) -> str:
    """Return why GRUB would not boot Keel's entries unattended and once, if it would not."""
    menu, entry = read_menu(root), default_entry(root)
    if not menu.custom_is_last:
        return "grub.cfg does not read custom.cfg after it has set its default, as /etc/grub.d/41_custom does"
    if machine.exists(root, f"{CONFIG}.sig"):
        return "GRUB reads only signed files"
    if menu.has_passwords and not entry.unrestricted:
        return "GRUB's default entry asks for a password, as it lacks --unrestricted"
    if medium := next((name for module, name in _NOT_WRITABLE.items() if module in entry.modules), ""):
        return f"/boot is on {medium}, where GRUB cannot note that it has tried an entry"
    return ""


@contextlib.contextmanager
def _understood() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        message = f"Keel cannot tell what GRUB boots: {error}. Check GRUB_DEFAULT and {custom.DIRECTORY} on the node."
        raise KeelError(reason="UnsupportedBootloader", message=message) from None
