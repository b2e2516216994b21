"""The files of installed packages, kept so that a rollback needs no repository and no network."""

import abc
import contextlib
import itertools
import os
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import ClassVar

from keel.builtin.package import apt, dnf, model, rpm
from keel.builtin.package.manager import Manager
from keel.builtin.package.model import Package, Wanted
from keel.errors import KeelError
from keel.state import revert_notes, store


class Archive(abc.ABC):
    """A directory of package files, and the manager's commands that fill it and install from it."""

    suffix: ClassVar[str]
    cache: ClassVar[str]
    offline: ClassVar[Sequence[str]]  # The manager's options for a run that reads no repository.

    def __init__(self, manager: Manager, directory: Path) -> None:
        self.manager, self._directory = manager, directory

    def file_of(self, package: Package) -> Path:
        return self._directory / (revert_notes.digest(f"{min(package.aliases)} {package.version}") + self.suffix)

    def lacking(self, packages: Iterable[Package]) -> list[Package]:
        return [each for each in packages if not self.file_of(each).exists()]

    def fetch(self, packages: Sequence[Package]) -> None:
        """Take from the manager's cache, and download the rest."""
        partial = self._directory / "partial"
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        try:
            for package in self.lacking(packages):
                for file in Path(self.cache).glob(self._in_cache(package)):
                    self._adopt(Path(shutil.copy(file, partial)), [package])
            if missing := self.lacking(packages):
                try:
                    self._download(missing, partial)
                finally:
                    for file in partial.glob(f"*{self.suffix}"):
                        self._adopt(file, missing)
        finally:
            shutil.rmtree(partial, ignore_errors=True)

    def _adopt(self, file: Path, packages: Sequence[Package]) -> None:
        name, _, version = self._identify(file).removesuffix("\n").partition(" ")
        for package in (each for each in packages if each.is_called(name) and each.version == version):
            with open(file, "rb") as opened:
                os.fsync(opened.fileno())
            file.rename(self.file_of(package))
            store.sync(self._directory)

    @abc.abstractmethod
    def _in_cache(self, package: Package) -> str:
        """Return a glob below `cache`."""

    @abc.abstractmethod
    def _identify(self, file: Path) -> str:
        """Return the name with its architecture, a space and the version, or nothing if the file is damaged."""

    @abc.abstractmethod
    def _download(self, packages: Sequence[Package], directory: Path) -> None: ...

    @abc.abstractmethod
    def repair(self, old: Sequence[Package], new: Sequence[Package]) -> bool:
        """Undo by force what an interrupted transaction left, and tell whether there was any."""

    @abc.abstractmethod
    def replace(self, new: Sequence[Package], old: Sequence[Package]) -> None:
        """Install `old` from their files, and remove `new`. Raise PackageConflict if another package would go."""

    def purge(self, names: Sequence[str], since_ns: int) -> bool:
        """Purge those removed packages that have no configuration from before that time. Tell whether any went."""
        return False

    def _refuse_others(self, removed: set[str], new: Sequence[Package]) -> None:
        if others := removed - {each.name for each in new}:
            raise KeelError(reason="PackageConflict", message=f"It would remove {model.named(sorted(others))}.")


class _Debs(Archive):
    manager: apt.Apt
    suffix, cache, offline = ".deb", "/var/cache/apt/archives", apt.WITHOUT_SOURCES

    def _in_cache(self, package: Package) -> str:
        return f"{package.name.partition(':')[0]}_{package.version.replace(':', '%3a')}_*.deb"

    def _identify(self, file: Path) -> str:
        if self.manager.ask("dpkg-deb", "--contents", str(file)).status:
            return ""
        return self.manager.ask(
            "dpkg-deb", "-W", "--showformat=${Package}:${Architecture} ${Version}", str(file)
        ).stdout

    def _download(self, packages: Sequence[Package], directory: Path) -> None:
        there = ("/bin/sh", "-c", 'cd "$0" && exec "$@"', str(directory))
        items = (f"{each.name}={each.version}" for each in packages)
        self.manager.checked(self.manager.run(*there, *self.manager.get_command(), "download", "--", *items), "get it")

    def repair(self, old: Sequence[Package], new: Sequence[Package]) -> bool:
        if any(Path("/var/lib/dpkg/updates").glob("[0-9]*")):
            # apt refuses to run beside dpkg's journal. This empties it, and runs none of the new version's scripts.
            self._dpkg("--set-selections")
        damaged = {each.name for each in self.manager.query() if each.state == "damaged"}
        if leaving := [each.name for each in new if each.name in damaged - {each.name for each in old}]:
            self._dpkg("--force-remove-reinstreq", "--force-depends", "--remove", "--", *leaving)
        if files := [file for each in old if each.name in damaged and (file := self.file_of(each)).exists()]:
            self._dpkg("--force-depends", "--auto-deconfigure", "--unpack", *map(str, files))
        return bool(leaving or files)

    def replace(self, new: Sequence[Package], old: Sequence[Package]) -> None:
        leaving = {each.name for each in new} - {each.name for each in old}
        items = [*(str(self.file_of(each)) for each in old), *(f"{name}-" for name in sorted(leaving))]
        arguments = ["--allow-downgrades", "--no-install-recommends", "install", "--", *items]
        self._refuse_others(self.manager.simulate("go back", arguments).removed, new)
        self.manager.get("go back", *arguments)

    def purge(self, names: Sequence[str], since_ns: int) -> bool:
        if ours := [name for name in names if not any(_has_older(path, since_ns) for path in self._purgeable(name))]:
            self._dpkg("--purge", "--", *ours)
        return bool(ours)

    def _purgeable(self, name: str) -> Iterable[Path]:
        """dpkg adopts a file that it finds in a conffile's place, and a postrm often deletes whole directories."""
        for line in self.manager.ask("dpkg-query", "-W", "-f", "${Conffiles}", "--", name).stdout.splitlines():
            yield Path(line.strip().removesuffix(" obsolete").rpartition(" ")[0])
        postrm = self.manager.ask("dpkg-query", "--control-show", name, "postrm").stdout
        yield from map(Path, re.findall(r"/(?:etc|home|opt|srv|var)\b(?:/[\w.+-]+(?![\w.+*?$-]))*", postrm))

    def _dpkg(self, *arguments: str) -> None:
        self.manager.checked(self.manager.run("dpkg", *self.manager.dpkg_options, *arguments), "go back")


class _Rpms(Archive):
    manager: dnf.Dnf
    suffix, cache, offline = ".rpm", "/var/cache/dnf", ("--disablerepo=*", dnf.Dnf.no_excludes)

    def _in_cache(self, package: Package) -> str:
        return f"*/packages/{package.name}-{model.split_epoch(package.version)[1]}.*.rpm"

    def _identify(self, file: Path) -> str:
        if self.manager.ask("rpm", "--checksig", str(file)).status and not self._is_trusted_unsigned(file):
            return ""
        return self.manager.ask("rpm", "-qp", "--qf", "%{NAME}.%{ARCH} %{EVR}", str(file)).stdout.replace(" 0:", " ")

    def _is_trusted_unsigned(self, file: Path) -> bool:
        """A host may lack the key. The file is then good if it is whole, and has the installed package's header."""
        digest = self.manager.ask("rpm", "-qp", "--qf", "%{SHA1HEADER}", str(file)).stdout
        whole = not self.manager.ask("rpm", "--checksig", "--nosignature", str(file)).status
        return whole and not self.manager.ask("rpm", "-q", "--hdrid", digest).status

    def _download(self, packages: Sequence[Package], directory: Path) -> None:
        options = ("-y", "--disableplugin=versionlock", dnf.Dnf.no_excludes, "--downloadonly", f"--destdir={directory}")
        command = [*self.manager.command(), *options, "reinstall", *map(_nevra, packages)]
        self.manager.checked(self.manager.run(*command), "get it")

    def repair(self, old: Sequence[Package], new: Sequence[Package]) -> bool:
        """rpm writes a package's files, then records it, and only then drops the old version's record."""
        present = set(map(_nevra, self.manager.query()))
        listed = [each for each in old if _nevra(each) in present and self.file_of(each).exists()]
        verify = ("rpm", "--verify", "--noconfig", "--noghost", "--nodeps", "--noscripts", "--nomtime")
        doubled = {min(each.aliases) for each in new}
        broken = [x for x in listed if min(x.aliases) in doubled or self.manager.ask(*verify, _nevra(x)).status]
        if broken:
            files = (str(self.file_of(each)) for each in broken)
            forced = self.manager.run("rpm", "--upgrade", "--oldpackage", "--replacepkgs", "--nodeps", *files)
            self.manager.checked(forced, "go back")
        return bool(broken)

    def replace(self, new: Sequence[Package], old: Sequence[Package]) -> None:
        if old:
            files = (str(self.file_of(each)) for each in old)
            self._transact(new, "--allowerasing", "--setopt=localpkg_gpgcheck=0", "install", *files)
        if leaving := sorted(set(map(_nevra, new)) & set(map(_nevra, self.manager.query()))):
            self._transact(new, "remove", *leaving)

    def _transact(self, new: Sequence[Package], *arguments: str) -> None:
        arguments = ("--disableplugin=versionlock", *arguments)
        self._refuse_others(dnf.transaction_in(self.manager.proposal("go back", arguments)).removed, new)
        self.manager.checked(self.manager.run(*self.manager.command(), "-y", *arguments), "go back")


def _has_older(path: Path, since_ns: int) -> bool:
    for each in itertools.chain([path], path.rglob("*")):
        with contextlib.suppress(OSError):
            if each.lstat().st_ctime_ns < since_ns:
                return True
    return False


def _nevra(package: Package) -> str:
    return rpm.nevra(Wanted(min(package.aliases), package.version))


_BY_MANAGER: dict[type[Manager], type[Archive]] = {apt.Apt: _Debs, dnf.Dnf: _Rpms}


def of(manager: Manager) -> Archive:
    """Return the archive of the open change."""
    if (kind := _BY_MANAGER.get(type(manager))) is None:
        raise refusal(f"Keel cannot roll back packages with {type(manager).__name__.lower()}, only with apt and dnf 4")
    if not (directory := revert_notes.current.data.rollback_directory):
        raise refusal("The host cannot reach the state directory, where a rollback keeps the old packages")
    return kind(manager, Path(directory))


def refusal(fault: str, fix: str = "Set") -> KeelError:
    return KeelError(reason="BackupFailed", message=f"{fault}. {fix} another onFailureStrategy.")
