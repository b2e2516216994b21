"""Arch and its kin. A repository holds one version of a package, so others come from the host's cache."""

import fnmatch
import os
import re
from collections.abc import Sequence
from pathlib import Path

from keel.builtin.package.manager import Manager
from keel.builtin.package.model import Exclusion, Package, Transaction, Wanted

_LOCK = "/var/lib/pacman/db.lck"
_PACMAN = ("pacman", "--noconfirm", "--color=never")


class Pacman(Manager):
    name = "pacman"
    program = "pacman"
    lists = "/var/lib/pacman/sync"
    locked = r"could not lock database: File exists|unable to lock database\)\s*\Z"
    download_failed = r"failed retrieving file|failed to retrieve|failed to synchronize"
    conflict = r"in conflict|conflicting|breaks dependency|could not satisfy dependencies"
    excluded = r"warning: ignoring package "

    def query(self) -> list[Package]:
        result = self.ask(*_PACMAN, "-Qi")
        if result.status == 1 and "error" not in result.stderr:  # Its answer for an empty database.
            return []
        ignored = {"Name": self._setting("IgnorePkg"), "Groups": self._setting("IgnoreGroup")}
        found = []
        for entry in self.checked(result, "list the packages").strip().split("\n\n"):
            if fields := dict(re.findall(r"(?m)^(Name|Version|Provides|Groups) *: (.*(?:\n +.*)*)", entry)):
                provides = frozenset(each.partition("=")[0] for each in fields["Provides"].split()) - {"None"}
                held = any(fnmatch.filter(fields[key].split(), pattern) for key in ignored for pattern in ignored[key])
                found.append(Package(fields["Name"], fields["Version"], provides=provides, held=held))
        return found

    def offers(self, name: str) -> list[Package]:
        return self._in_repositories(name) + [Package(name, version) for version in self._cached(name)]

    def latest(self, name: str, offers: Sequence[Package]) -> str:
        return self.newest([each for each in self._in_repositories(name) if each.name == name] or offers)

    def is_older(self, version: str, other: str) -> bool:
        return int(self.checked(self.ask("vercmp", version, other), "compare versions")) < 0

    def refresh(self) -> None:
        self.checked(self.run(*_PACMAN, "-Sy"), "refresh its lists")

    def install(self, targets: Sequence[Wanted]) -> None:
        names, files = self._names_and_files(targets)
        if names and files:  # One transaction takes either, so these are downloaded and verified first.
            self.checked(self.run(*_PACMAN, "-Sddw", "--", *names), "install")
            files += [self._cached(each.name)[each.version] for name in names for each in self._in_repositories(name)]
        self.checked(self.run(*_PACMAN, "-U" if files else "-S", "--", *(files or names)), "install")

    def remove(self, names: Sequence[str]) -> None:
        self.checked(self.run(*_PACMAN, "-Rn" if self.request.purge else "-R", "--", *names), "remove")

    def simulate_install(self, targets: Sequence[Wanted]) -> Transaction:
        """Return what would move. pacman asks before a removal, and --noconfirm answers no, here as in a real run."""
        installed: set[str] = set()
        for operation, words in zip(("-S", "-U"), self._names_and_files(targets), strict=True):
            if words:
                listed = self.ask(*_PACMAN, operation, "--print-format=%n", "--", *words).stdout
                installed.update(re.findall(r"(?m)^\S+$", listed))
        return Transaction(set(), installed & {each.name for each in self.query()})

    def removed_by_removal(self, names: Sequence[str]) -> set[str]:
        result = self.ask(*_PACMAN, "-R", "--cascade", "--print-format=%n", "--", *names)
        return set(self.checked(result, "remove").split())

    def automatic(self) -> set[str]:
        return set(self.ask(*_PACMAN, "-Qqd").stdout.split())  # It exits with 1 if there is none.

    def set_automatic(self, names: Sequence[str], automatic: bool) -> None:
        self.checked(self.run(*_PACMAN, "-D", "--asdeps" if automatic else "--asexplicit", *names), "mark a package")

    def exclusions(self) -> list[Exclusion]:
        return [Exclusion(each, f"IgnorePkg = {each} in /etc/pacman.conf") for each in self._setting("IgnorePkg")]

    def why_no_hold(self) -> str | None:
        return "pacman's holds are IgnorePkg and IgnoreGroup in /etc/pacman.conf. Edit that file, and leave out hold."

    def taken_lock(self) -> str | None:
        return _LOCK if os.path.exists(_LOCK) else None

    def _names_and_files(self, targets: Sequence[Wanted]) -> tuple[list[str], list[str]]:
        """Return the targets that a repository has, and the files of those that only the cache has."""
        names, files = [], []
        for target in targets:
            if target.version and Package(target.name, target.version) not in self._in_repositories(target.name):
                files.append(self._cached(target.name)[target.version])
            else:
                names.append(target.name)
        return names, files

    def _in_repositories(self, name: str) -> list[Package]:
        result = self.ask(*_PACMAN, "-Sdd", "--print-format=%n %v", "--", name)
        found = [] if result.status else [Package(*row) for row in re.findall(r"(?m)^(\S+) (\S+)$", result.stdout)]
        if found and found[0].name != name and self.ask(*_PACMAN, "-Sg", "--", name).status == 0:
            return []  # A group, which is no package.
        return found

    def _cached(self, name: str) -> dict[str, str]:
        pattern = re.compile(rf"{re.escape(name)}-([^-]+-[^-]+)-[^-]+\.pkg\.tar(\.(?!sig|part)\w+)?")
        files = (file for directory in self._setting("CacheDir") for file in Path(directory).glob(f"{name}-*"))
        return {match[1]: str(file) for file in files if (match := pattern.fullmatch(file.name))}

    def _setting(self, name: str) -> list[str]:
        return self.checked(self.ask("pacman-conf", name), "read its settings").splitlines()
