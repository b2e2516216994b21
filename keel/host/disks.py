"""The host's disks, from what the kernel and udev have noted. No device is opened, or asked anything."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from keel.facts.snapshot import DiskFacts
from keel.host import paths

_SECTOR_BYTES = 512  # The unit of `size`, whatever the disk's own sectors are.
_SYSTEM_MOUNTS = {"/", "/usr", "/boot", "/boot/efi", "/efi", "/sysroot"}
_NO_DISK = re.compile(r"(sr|fd)[0-9]+|mmcblk[0-9]+(boot[0-9]+|rpmb)")
_BY_ID = "S:disk/by-id/"
_DEEPEST_STACK = 8


def read(root: Path) -> tuple[DiskFacts, ...]:
    """Return the whole disks by name, with sdz before sdaa. Loop, RAM and mapped devices have no `device`."""
    names = [
        name
        for name in _names(root, "/sys/block")
        if not _NO_DISK.fullmatch(name) and "device" in _names(root, f"/sys/block/{name}")
    ]
    system = set(_system_devices(root)) if names else set()
    found = (_disk(root, name, system) for name in names)
    return tuple(filter(None, found))


def _disk(root: Path, name: str, system: set[str]) -> DiskFacts | None:
    directory = f"/sys/block/{name}"

    def attribute(path: str) -> str:
        return _line(root, f"{directory}/{path}")

    sectors = attribute("size")
    if not sectors.isdecimal() or not int(sectors) or attribute("hidden") == "1":
        return None
    # Reading a virtio disk's own `serial` sends it a request, so that comes from udev too.
    noted = (paths.read_text(root, f"/run/udev/data/b{attribute('dev')}") or "").splitlines()
    properties = dict(each[2:].partition("=")[::2] for each in noted if each.startswith("E:"))
    links = sorted(each[2:] for each in noted if each.startswith(_BY_ID))
    partitions = _partitions(root, directory)
    parts = [directory, *(f"{directory}/{each}" for each in partitions)]
    return DiskFacts(
        name=name,
        path=f"/dev/{name.replace('!', '/')}",
        links=[f"/dev/{each}" for each in links],
        size=int(sectors) * _SECTOR_BYTES,
        model=attribute("device/model"),
        serial=properties.get("ID_SERIAL_SHORT") or properties.get("ID_SERIAL") or attribute("device/serial"),
        rotational=attribute("queue/rotational") == "1",
        removable=attribute("removable") == "1",
        read_only=attribute("ro") == "1",
        system=any(each in system for each in _stack(root, directory, _DEEPEST_STACK)),
        partitions=partitions,
        holders=sorted({each for part in parts for each in _names(root, f"{part}/holders")}),
        fs_type=properties.get("ID_FS_TYPE", ""),
        label=properties.get("ID_FS_LABEL", ""),
    )


def _stack(root: Path, directory: str, depth: int) -> Iterator[str]:
    """Yield each name and number by which a mount may know this device, or one that is built on it."""
    yield _line(root, f"{directory}/dev")
    yield f"/dev/{directory.rpartition('/')[2]}"
    if mapped := _line(root, f"{directory}/dm/name"):
        yield f"/dev/mapper/{mapped}"
    if depth:
        above = [f"/sys/block/{each}" for each in _names(root, f"{directory}/holders")]
        for each in (*above, *(f"{directory}/{each}" for each in _partitions(root, directory))):
            yield from _stack(root, each, depth - 1)


def _partitions(root: Path, directory: str) -> list[str]:
    name = directory.rpartition("/")[2]
    return [each for each in _names(root, directory) if each.startswith(name)]


def _system_devices(root: Path) -> Iterator[str]:
    """Yield the number and the source of each mount that holds the OS. Btrfs's number is that of no device."""
    try:
        with open(paths.resolve(root, "/proc/1/mountinfo"), errors="replace") as lines:
            for line in lines:
                before, _, after = line.partition(" - ")
                if (fields := before.split())[4:] and fields[4] in _SYSTEM_MOUNTS:
                    yield from (fields[2], *after.split()[1:2])
    except OSError:
        return


def _names(root: Path, directory: str) -> list[str]:
    try:
        return sorted(os.listdir(paths.resolve_as_text(root, directory)), key=lambda name: (len(name), name))
    except OSError:  # A disk can go while it is read.
        return []


def _line(root: Path, path: str) -> str:
    return (paths.read_text(root, path) or "").strip()
