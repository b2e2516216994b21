"""Alpine and Wolfi."""

import fcntl
import re
from collections.abc import Sequence
from pathlib import Path

from keel.builtin.package import commands
from keel.builtin.package.manager import Manager
from keel.builtin.package.model import Package, Transaction, Wanted
from keel.host import atomic

_APK = ("apk", "--no-progress")
_WORLD = "/etc/apk/world"


class Apk(Manager):
    name = "apk"
    program = "apk"
    lists = "/var/cache/apk"
    locked = r"Unable to lock database: (Resource temporarily|temporary error)"
    download_failed = r"package mentioned in index not found|temporary error|network error|remote server|DNS"
    conflict = r"conflicts:|breaks:"
    complaint = r"ERROR|WARNING|\s"  # The packages follow an error in indented lines.

    def query(self) -> list[Package]:
        found = []
        for entry in commands.read("/lib/apk/db/installed").split("\n\n"):
            if fields := dict(re.findall(r"(?m)^([PVpf]):(.*)", entry)):
                provides = frozenset(each.partition("=")[0] for each in fields.get("p", "").split())
                # `f` lists what went wrong: files or scripts.
                broken = {"f", "s"} & set(fields.get("f", ""))
                found.append(
                    Package(fields["P"], fields["V"], provides=provides, state="damaged" if broken else "installed")
                )
        return found

    def offers(self, name: str) -> list[Package]:
        listed = self.ask(*_APK, "search", "--exact", "--all", name).stdout
        return [Package(*row) for row in re.findall(r"(?m)^(\S+)-([^-\s]+-r\d+)$", listed)]

    def is_older(self, version: str, other: str) -> bool:
        return self.checked(self.ask("apk", "version", "-t", version, other), "compare versions").strip() == "<"

    def refresh(self) -> None:
        self.checked(self.run(*_APK, "update"), "refresh its lists")

    def install(self, targets: Sequence[Wanted]) -> None:
        damaged = {each.name for each in self.query() if each.state == "damaged"} & {each.name for each in targets}
        if damaged:
            self.checked(self.run(*_APK, "fix", *sorted(damaged)), "repair")
        self.checked(self.run(*_APK, *self._add(targets)), "install")

    def remove(self, names: Sequence[str]) -> None:
        # apk drops the dependencies that nothing else needs, unless they are asked for by name.
        entries = self._entries(names)
        if orphans := _purged(self._simulate("remove", "del", *entries)) - set(names):
            self.checked(self.run(*_APK, "add", *sorted(orphans)), "keep the dependencies")
        self.checked(self.run(*_APK, "del", *(["--purge"] if self.request.purge else []), *entries), "remove")

    def simulate_install(self, targets: Sequence[Wanted]) -> Transaction:
        steps = self._simulate("install", *self._add(targets))
        return Transaction(_purged(steps), _steps("Upgrading|Downgrading", steps))

    def removed_by_removal(self, names: Sequence[str]) -> set[str]:
        """Return the dependents. apk would keep a package for their sake, and exit with 0."""
        kept = re.search(r"not removed due to:\n((?: .*\n)+)", self._simulate("remove", "del", *self._entries(names)))
        return {word for word in kept[1].split() if not word.endswith(":")} if kept else set()

    def automatic(self) -> set[str]:
        world = _world()
        return {each.name for each in self.query() if world.isdisjoint({each.name, *each.provides})}

    def set_automatic(self, names: Sequence[str], automatic: bool) -> None:
        if automatic:  # apk removes at once what nothing needs, so such a package stays wanted.
            names = [name for name in names if not _purged(self._simulate("mark a package", "del", name))]
        # apk add and apk del would also carry out whatever else the file has come to ask for.
        with open("/lib/apk/db/lock", "ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            others = [entry for entry in commands.read(_WORLD).split() if _name_in(entry) not in names]
            entries = others if automatic else sorted([*others, *names])
            atomic.write(Path(_WORLD), "".join(f"{entry}\n" for entry in entries).encode(), 0o644)

    def why_no_hold(self) -> str | None:
        return "apk has no holds. Give a version, which apk keeps, and remove hold."

    def _entries(self, names: Sequence[str]) -> list[str]:
        """Return the names, and the virtual names in the world that only they provide. Those would keep them."""
        database = self.query()
        leaving = {name for each in database if each.name in names for name in each.provides}
        staying = {name for each in database if each.name not in names for name in (each.name, *each.provides)}
        return [*names, *sorted(_world() & (leaving - staying))]

    def _add(self, targets: Sequence[Wanted]) -> list[str]:
        if self.request.state == "latest":  # A version would stay in /etc/apk/world as a pin.
            return ["add", "--upgrade", *(each.name for each in targets)]
        return ["add", *(f"{each.name}={each.version}" if each.version else each.name for each in targets)]

    def _simulate(self, action: str, *arguments: str) -> str:
        return self.checked(self.ask(*_APK, "--simulate", *arguments), action)


def _purged(output: str) -> set[str]:
    return _steps("Purging", output)


def _steps(verbs: str, output: str) -> set[str]:
    return set(re.findall(rf"(?m)^\( *\d+/\d+\) (?:{verbs}) ([^\s@]+)", output))


def _world() -> set[str]:
    return set(map(_name_in, commands.read(_WORLD).split()))


def _name_in(entry: str) -> str:
    """Return the name of an entry such as htop@edge>=3."""
    return re.split(r"[@<>=~]", entry)[0]
