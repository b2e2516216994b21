"""The kernels that an upgrade brings, and those that wait for a boot."""

import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from keel.boot import grub
from keel.boot.trial import Trial
from keel.builtin.package import commands
from keel.builtin.package.model import Package, split_epoch
from keel.builtin.shared.report import Report
from keel.errors import KeelError
from keel.host import enter

_ROOT, _BOOT = Path("/"), Path("/boot")
# It exists once the running kernel's files have been replaced by a build of the same release, until the next boot.
_REPLACED = Path("/run/keel-kernel-replaced")
_CONTAINER_MARKS = ("/run/systemd/container", "/run/.containerenv", "/.dockerenv")
_DEBIAN = re.compile(
    r"(?:linux-image(?:-unsigned)?|p(?:roxmox|ve)-kernel)-(\d+\.\d+\.\d.*?)(?:-(?:un)?signed)?(?<!-dbg)"
)
_RED_HAT = re.compile(r"kernel(\d+\.\d+|-uek|-lt|-ml|-rt|-64k)?(-core)?")
_SUSE = re.compile(r"kernel-(default|azure|kvmsmall|64kb)(-base)?")
_MIB = 1 << 20


def release_of(package: Package) -> str | None:
    """Return what `uname -r` will say, if the package holds a kernel."""
    version = split_epoch(package.version)[1]
    if debian := _DEBIAN.fullmatch(package.name.partition(":")[0]):
        return None if package.name.endswith("-dbgsym") else debian[1]
    if suse := _SUSE.fullmatch(package.name):
        return f"{version.rpartition('.')[0] if '.' in version.partition('-')[2] else version}-{suse[1]}"
    if _RED_HAT.fullmatch(package.name):
        return version + min(package.aliases, default="").removeprefix(package.name)
    return None


def order(release: str) -> list[list[int]]:
    """Return the numbers of the version, the build and the distribution's tag. The flavour does not count."""
    parts = re.match(r"([\d.]*)(-[\d.]*\d)?([.+](?:el|fc|deb|amzn)[\d._+]*)?", release)
    return [[int(each) for each in re.findall(r"\d+", part)] for part in (parts.groups("") if parts else ())]


class Kernels:
    """A container, a root that is not booted and a host with no kernel in /boot have none to boot."""

    def __init__(self, report: Report, *, trial: bool, may_reboot: bool) -> None:
        self._report, self._with_trial, self._may_reboot = report, trial, may_reboot
        self._trial = Trial(_ROOT)
        own = enter.is_live(_ROOT) and not any(map(os.path.exists, _CONTAINER_MARKS)) and _in_boot()
        self._running = commands.read("/proc/sys/kernel/osrelease").strip() if own else ""

    def is_on_trial(self) -> bool:
        return bool(self._running) and self._trial.state() == "booted"

    def among(self, packages: Iterable[Package]) -> set[str]:
        return set(filter(None, map(release_of, packages))) if self._running else set()

    def prepare(self, arriving: set[str]) -> None:
        """Refuse what cannot be done safely, and else make sure that the running kernel can still be booted."""
        if arriving:
            _require_room(len(arriving))
        if self._with_trial and (release := self._next(arriving)):
            if not self._may_reboot:
                raise KeelError(
                    reason="RebootRequired",
                    message=f"The kernel {release} needs a trial boot, and this run may not reboot. "
                    'Run keel apply with --reboot, or set trial: "false".',
                )
            self._require_support(release)
            if not self._report.check:
                self._trial.pin()
        if self._running in arriving and not self._report.check:
            _REPLACED.touch()

    def request_reboot(self, arriving: set[str]) -> None:
        if release := self._next(arriving):
            fact = "is newer than" if release != self._running else "has been updated in place of"
            message = f"The kernel {release} {fact} the running {self._running}."
            self._report.request_reboot(f"kernel:{release}", message, trial=self._with_trial)

    def _require_support(self, release: str) -> None:
        try:
            self._trial.check_supported()
        except KeelError as error:
            advice = "" if "trial:" in error.message else ' Or set trial: "false", to boot it with no way back.'
            message = f"The kernel {release} needs a trial boot. {error.message}{advice}"
            raise KeelError(reason=error.reason, message=message) from error

    def _next(self, arriving: set[str]) -> str | None:
        """Return the release that a reboot should bring, if there is one."""
        if not self._running:
            return None
        default = self._default()
        release = max(sorted({default, *arriving}), key=order)
        if order(release) <= order(self._running):
            if default != self._running or not (default in arriving or _REPLACED.exists()):
                return None
            release = default
        if release not in arriving and release == self._trial.failed_kernel():
            self._note(f"The kernel {release} has failed its trial boot. {self._running} stays until another passes.")
        elif not self._with_trial and self._trial.is_guarding():
            self._note(
                f"A trial boot has failed, so {self._running} stays until another passes. Let {release} have one."
            )
        else:
            return release
        return None

    def _default(self) -> str:
        # Other boot loaders take the newest. If /boot lacks the running kernel, the host boots from elsewhere.
        releases = _in_boot()
        guess = max([self._running, *releases], key=order) if self._running in releases else self._running
        return grub.default_kernel(_ROOT) or guess

    def _note(self, notice: str) -> None:
        if notice not in self._report.notices:
            self._report.notices.append(notice)


def _in_boot() -> list[str]:
    files = (file for pattern in ("vmlinu[xz]-[0-9]*", "Image-[0-9]*") for file in _BOOT.glob(pattern))
    return sorted(file.name.partition("-")[2] for file in files if "-rescue-" not in file.name)


def _require_room(kernels: int) -> None:
    def largest(*patterns: str) -> int:
        files = (file for pattern in patterns for file in _BOOT.glob(pattern) if "-rescue-" not in file.name)
        return max((file.stat().st_size for file in files if file.is_file()), default=0)

    # An initrd is built beside the one that it replaces.
    need = kernels * (largest("vmlinu[xz]-*", "Image-*") + largest("System.map-*"))
    need += (kernels + 1) * largest("initrd*", "initramfs*")
    if (free := shutil.disk_usage(_BOOT).free) < need:
        raise KeelError(
            reason="DiskFull",
            message=f"/boot has {free // _MIB} MiB free, and the new kernel needs about {-(-need // _MIB)} MiB. "
            "Remove an old kernel, which an upgrade never does.",
        )
