"""The last good boot: the running kernel and its initrds, linked where no package replaces or removes them."""

import contextlib
import errno
import filecmp
import os
import posixpath
from pathlib import Path

from keel.boot import custom, grub, machine
from keel.boot.menu import Entry
from keel.boot.record import Good
from keel.errors import KeelError
from keel.host import atomic, paths
from keel.state import store

DIRECTORY = "/boot/keel"


def describe(root: Path) -> Good:
    """Return this boot, with no write."""
    release, words = machine.kernel_value(root, "osrelease"), machine.booted(root).words
    model = grub.read_menu(root).entry_for(release)
    names = [posixpath.basename(path) for path in (model.kernel, *model.initrds)] if model else []
    if not model or not all(_is_kept(root, name) or machine.exists(root, grub.file_of(name)) for name in names):
        message = (
            f"The running kernel, {release}, is no longer whole in /boot and in GRUB's menu, so a trial boot has "
            'nothing to fall back on. Install it again, reboot the node, or set trial: "false".'
        )
        raise KeelError(reason="UnsupportedBootloader", message=message)
    kernel, *initrds = (posixpath.join(posixpath.dirname(model.kernel), "keel", name) for name in names)
    unrestricted = grub.default_entry(root).unrestricted
    return Good(release, list(words), names, custom.pin(model, kernel, words, initrds, unrestricted=unrestricted))


def is_running(root: Path) -> bool:
    return posixpath.basename(posixpath.dirname(machine.booted(root).image)) == "keel"


def keep(root: Path, good: Good) -> None:
    home = paths.resolve(root, DIRECTORY)
    with machine.explained("write", DIRECTORY):
        store.make_directory(home)
        for name in good.files:
            if not _is_kept(root, name):
                _link(paths.resolve(root, grub.file_of(name)), home / name)
        store.sync(home)
    machine.settle(root, DIRECTORY)


def prune(root: Path, good: Good | None) -> None:
    home = paths.resolve(root, DIRECTORY)
    with machine.explained("write", DIRECTORY):
        for name in set(machine.names_in(root, DIRECTORY)) - set(good.files if good else ()):
            (home / name).unlink()
        if not good:
            with contextlib.suppress(FileNotFoundError):
                home.rmdir()


def is_whole(root: Path, good: Good) -> bool:
    return all(machine.exists(root, f"{DIRECTORY}/{name}") for name in good.files)


def is_booted_by(root: Path, good: Good, entry: Entry) -> bool:
    """Return whether the entry has the same kernel, initrds and arguments."""
    names = [posixpath.basename(path) for path in (entry.kernel, *entry.initrds)]
    pairs = ((paths.resolve(root, grub.file_of(name)), paths.resolve(root, f"{DIRECTORY}/{name}")) for name in names)
    try:
        return names == good.files and entry.gives(good.words) and all(filecmp.cmp(*pair) for pair in pairs)
    except OSError:
        return False


def _is_kept(root: Path, name: str) -> bool:
    """Return whether this boot came from the link, which is then better known than the file in /boot."""
    return is_running(root) and machine.exists(root, f"{DIRECTORY}/{name}")


def _link(source: Path, target: Path) -> None:
    temporary = target.with_name(".new")
    temporary.unlink(missing_ok=True)
    try:
        os.link(source, temporary)
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.EXDEV, errno.ENOTSUP):  # FAT has no links.
            raise
        with source.open("rb") as file:
            atomic.write(target, iter(lambda: file.read(1 << 20), b""), 0o600)
    else:
        os.rename(temporary, target)
        temporary.unlink(missing_ok=True)  # A rename leaves both names if they are of one file.
