"""apt has no security upgrade and no exclusions, so both are pins in a temporary preferences file."""

import contextlib
import functools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from keel.builtin.package import apt, commands
from keel.builtin.package.manager import CommandError
from keel.builtin.package.model import Package
from keel.builtin.package_upgrade import upgrader
from keel.builtin.package_upgrade.upgrader import Plan, Upgrader

_SECURITY = re.compile(r"(^|,)([an]=[^,]*-security(/updates)?|l=Debian-Security)(,|$)")
_NO_CACHE = ("-oDir::Cache::pkgcache=", "-oDir::Cache::srcpkgcache=")
_SIMULATE = ("--simulate", "-oDir::Log::Planner=")


@dataclass(frozen=True)
class Version:
    version: str
    sources: frozenset[str]
    allowed: bool  # It is not above the candidate, and the host does not rank it below the installed one.


class AptUpgrader(Upgrader):
    manager: apt.Apt
    security_data = "a security suite, such as bookworm-security"

    def has_lists(self) -> bool:
        return bool(self._sources.keys() - {"/var/lib/dpkg/status"})

    def has_security_data(self) -> bool:
        return any(self._sources.values())

    def simulate(self, frozen: frozenset[str]) -> Plan:
        newer = self._newer_versions(self._installed().keys() - frozen)
        wanted = {name: version for name, versions in newer.items() if (version := self._choose(versions))}
        # APT::Default-Release alone can hide every security update, which must not pass for being up to date.
        offered = {name for name, versions in newer.items() if any(map(self._is_for_security, versions))}
        if upgrader.unfinished_in(self.database):  # What dpkg could not configure may lack a dependency.
            with self._pinned(frozen, wanted) as options:
                wanted |= _versions(self._arrivals(*options, "--fix-broken", "install"))
        if not wanted:
            return Plan(kept_back=sorted(offered))
        arriving = self._upgrade_to(wanted, frozen)
        # A security update may need an ordinary update of another package.
        if self.security and (stuck := wanted.keys() - {each.name for each in arriving}):
            needed: dict[str, str] = {}
            with self._pinned(frozen, wanted) as options:
                for name in sorted(stuck):
                    with contextlib.suppress(CommandError):
                        needed |= _versions(self._arrivals(*options, "install", "--", name))
            if needed:
                arriving = self._upgrade_to(needed | wanted, frozen)
        kept_back = offered.union(wanted) - {each.name for each in arriving}
        return Plan(arriving, kept_back=sorted(kept_back), frozen=frozen)

    def carry_out(self, plan: Plan, *, download_only: bool) -> None:
        with self._upgrading(_versions(plan.arriving), plan.frozen) as command:
            self.manager.get("upgrade", *["--download-only"] * download_only, "--no-remove", *command)

    def _upgrade_to(self, versions: Mapping[str, str], frozen: frozenset[str]) -> list[Package]:
        with self._upgrading(versions, frozen) as command:
            return self._arrivals(*command)

    @contextlib.contextmanager
    def _upgrading(self, versions: Mapping[str, str], frozen: frozenset[str]) -> Iterator[list[str]]:
        """Unlike install, upgrade leaves out what it cannot do, and keeps the marks that autoremove goes by."""
        with self._pinned(frozen | (self._installed().keys() - versions.keys()), versions) as options:
            yield [
                *options,
                *["--fix-broken"] * bool(upgrader.unfinished_in(self.database)),
                "--with-new-pkgs",
                "upgrade",
            ]

    def _installed(self) -> dict[str, str]:
        return {each.name: each.version for each in self.database if each.state != "remains"}

    def _choose(self, newer: Sequence[Version]) -> str | None:
        fitting = (each for each in newer if each.allowed and (not self.security or self._is_for_security(each)))
        return next((each.version for each in fitting), None)

    def _is_for_security(self, version: Version) -> bool:
        return any(map(self._sources.get, version.sources))

    def _newer_versions(self, names: Iterable[str]) -> dict[str, list[Version]]:
        return newer_versions(self._policy("--", *sorted(names)))

    @functools.cached_property
    def _sources(self) -> dict[str, bool]:
        return sources_in(self._policy())

    def _policy(self, *arguments: str) -> str:
        shown = self.manager.ask("apt-cache", *self._cache_options(), "policy", *arguments)
        return self.manager.checked(shown, "read its lists")

    def _arrivals(self, *arguments: str) -> list[Package]:
        steps = self.manager.get("upgrade", *_SIMULATE, *self._cache_options(), "--no-remove", *arguments)
        return [Package(*row) for row in re.findall(r"(?m)^Inst (\S+) (?:\[\S+\] )?\((\S+)", steps)]

    def _cache_options(self) -> Sequence[str]:
        return _NO_CACHE if self.manager.request.check else ()

    @contextlib.contextmanager
    def _pinned(self, frozen: Iterable[str], versions: Mapping[str, str]) -> Iterator[list[str]]:
        """Yield the options under which apt sees these versions as the candidates. The first pin that matches wins."""
        installed = self._installed()
        pins = [(name, installed[name], 1001) for name in frozen if name in installed]
        pins += [(name, "*", -1) for name in frozen]
        pins += [(name, version, 32767) for name, version in versions.items()]
        stanzas = [f"Package: {name}\nPin: version {version}\nPin-Priority: {rank}\n" for name, version, rank in pins]
        with upgrader.temporary_file("\n".join([*stanzas, commands.read("/etc/apt/preferences")])) as file:
            # apt keeps a new kernel back if something that it only recommends cannot be had.
            yield [f"-oDir::Etc::Preferences={file}", "--no-install-recommends"]


def _versions(packages: Iterable[Package]) -> dict[str, str]:
    return {each.name: each.version for each in packages}


def sources_in(policy: str) -> dict[str, bool]:
    """Return each list that `apt-cache policy` shows, and whether it is a security suite that apt may use."""
    rows = re.findall(r"(?m)^ *(-?\d+) (\S.*?) *\n(?: +release (.*))?", policy.partition("Pinned packages:")[0])
    return {source: int(priority) > 0 and bool(_SECURITY.search(release)) for priority, source, release in rows}


def newer_versions(policy: str) -> dict[str, list[Version]]:
    """Return the versions above the installed one, the newest first, as the table has them."""
    found = {}
    for name, body in re.findall(r"(?m)^(\S+):\n((?: .*\n)+)", policy):
        rows = re.findall(r"(?m)^ (\*\*\*|   ) (\S+) (-?\d+).*\n((?: {6,}-?\d+ .*\n)*)", body)
        installed = next((index for index, row in enumerate(rows) if row[0] == "***"), 0)
        candidate = next((index for index, row in enumerate(rows) if f"Candidate: {row[1]}\n" in body), len(rows))
        found[name] = [
            Version(
                version,
                frozenset(re.findall(r"(?m)^ +-?\d+ (.*?) *$", sources)),
                allowed=index >= candidate and int(priority) >= int(rows[installed][2]),
            )
            for index, (_, version, priority, sources) in enumerate(rows[:installed])
        ]
    return found
