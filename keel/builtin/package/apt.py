"""Debian, Ubuntu and their kin."""

import functools
import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from keel.builtin.package import commands
from keel.builtin.package.manager import Manager
from keel.builtin.package.model import Exclusion, Package, State, Transaction, Wanted
from keel.host import direct

_FORMAT = r"${db:Status-Abbrev}|${Package}|${Architecture}|${Version}|${Provides}\n"
_STATES: dict[str, State] = {"i": "installed", "c": "remains", "H": "damaged"}
_KEEP_CONFIGURATION = ("--force-confdef", "--force-confold")
_EXACT = "-oAPT::Cmd::Pattern-Only=true"
_APT_GET = ("apt-get", "--yes", "--quiet", _EXACT, "-oAPT::Get::AutomaticRemove=false", "-oDpkg::Use-Pty=false")
# A command that sees only some sources must not write the cache, and would fail for want of the default release.
_WITH_SOME_SOURCES = ("-oDir::Cache::pkgcache=", "-oDir::Cache::srcpkgcache=", "-oAPT::Default-Release=")
# Without the sources it is quicker, and a broken source does not stop it.
WITHOUT_SOURCES = ("-oDir::Etc::SourceList=/dev/null", "-oDir::Etc::SourceParts=-", *_WITH_SOME_SOURCES)
_APT_MARK = ("apt-mark", *WITHOUT_SOURCES)


class Apt(Manager):
    name = "apt"
    program = "apt-get"
    lists = "/var/lib/apt/lists"
    environment: ClassVar[Mapping[str, str]] = {
        "DEBIAN_FRONTEND": "noninteractive",
        "APT_LISTCHANGES_FRONTEND": "none",
        "UCF_FORCE_CONFFOLD": "1",
        "NEEDRESTART_SUSPEND": "1",
        "NEEDRESTART_MODE": "l",  # For a needrestart that predates the other variable.
    }
    record_locks = ("/var/lib/dpkg/lock-frontend", "/var/lib/dpkg/lock")
    locked = r"(?m)^E: Could not get lock|^dpkg: error: .* locked by another process"
    download_failed = r"Failed to fetch|Unable to fetch|index files failed"
    conflict = r"(?i)unmet dependencies|remove is disabled|Held packages were changed"
    dpkg_options: Sequence[str] = _KEEP_CONFIGURATION
    policy_options: Sequence[str] = ()  # Those that decide which version is the candidate.
    changes_held = False

    def query(self) -> list[Package]:
        found = []
        for line in self.checked(self.ask("dpkg-query", "-W", "-f", _FORMAT), "list the packages").splitlines():
            status, name, architecture, version, provides = line.split("|", 4)
            wish, letter, error = status[0], status[1], status[2:]
            if letter == "n":
                continue
            aliases = {f"{name}:{architecture}"}
            if architecture in ("all", self._native):
                aliases.add(f"{name}:{self._native}")
            else:
                name = f"{name}:{architecture}"
            provided = frozenset(each.split()[0] for each in provides.split(",") if each.strip())
            state = "damaged" if error == "R" else _STATES.get(letter, "unconfigured")
            found.append(Package(name, version, frozenset(aliases), provided, wish == "h", state))
        return found

    def offers(self, name: str) -> list[Package]:
        shown = self.checked(self.ask("apt-cache", _EXACT, "showpkg", "--", name), "read its lists")
        plain = name.removesuffix(f":{self._native}").removesuffix(":all")
        # An apt before 2.0 answers for every name that matches as a regular expression.
        section = next((part for part in re.split(r"(?m)^Package: ", shown) if part.startswith(f"{plain}\n")), "")
        versions = re.findall(r"(?m)^(\S+) \((?!/var/lib/dpkg/status\)\s*$)/", section)
        providers = re.findall(r"(?m)^(\S+) (\S+)", section.partition("Reverse Provides:")[2])
        return [
            *(Package(plain, version, frozenset({name})) for version in versions),
            *(Package(provider, version) for provider, version in providers),
        ]

    def latest(self, name: str, offers: Sequence[Package]) -> str:
        """Return apt's candidate, which respects the host's preferences, and passes over backports."""
        candidate = re.search(r"Candidate: (\d\S*)", self._policy(name))
        return candidate[1] if candidate else self.newest(offers)

    def is_older(self, version: str, other: str) -> bool:
        return self.ask("dpkg", "--compare-versions", version, "lt", other).status == 0

    def refresh(self) -> None:
        # Without that mode, an unreachable repository is only a warning.
        self.checked(self.run(*_APT_GET, "-oAPT::Update::Error-Mode=any", "update"), "refresh its lists")

    def is_interrupted(self) -> bool:
        return any(Path("/var/lib/dpkg/updates").glob("[0-9]*"))

    def recover(self, database: Sequence[Package]) -> bool:
        unfinished = any(package.state in ("unconfigured", "damaged") for package in database)
        if interrupted := unfinished or self.is_interrupted():
            # What this cannot fix, the install or removal that follows may.
            self.run_with_scripts("dpkg", *_KEEP_CONFIGURATION, "--configure", "--pending")
        return interrupted

    def run_with_scripts(self, *command: str) -> direct.Result:
        """Run a command in which packages' scripts can start daemons."""
        return self.run(*command)

    def install(self, targets: Sequence[Wanted]) -> None:
        self.get("install", *([] if self.request.remove_others else ["--no-remove"]), *self._install(targets))

    def remove(self, names: Sequence[str]) -> None:
        self.get("remove", "purge" if self.request.purge else "remove", "--", *names)

    def get(self, action: str, *arguments: str) -> str:
        """Run apt-get for a transaction, or its simulation, and return what it printed."""
        return self.checked(self.run(*self.get_command(), *arguments), action)

    def get_command(self) -> list[str]:
        for_dpkg = (f"-oDpkg::Options::={option}" for option in self.dpkg_options)
        return [*_APT_GET, *for_dpkg, *self.policy_options, *self.options]

    def simulate_install(self, targets: Sequence[Wanted]) -> Transaction:
        return self.simulate("install", self._install(targets))

    def removed_by_removal(self, names: Sequence[str]) -> set[str]:
        return self.simulate("remove", ["remove", "--", *names]).removed

    def set_hold(self, names: Sequence[str], held: bool) -> None:
        self.checked(self.run(*_APT_MARK, "hold" if held else "unhold", "--", *names), "change a hold")

    def automatic(self) -> set[str]:
        return set(self.checked(self.ask(*_APT_MARK, "showauto"), "list the dependencies").split())

    def set_automatic(self, names: Sequence[str], automatic: bool) -> None:
        self.checked(self.run(*_APT_MARK, "auto" if automatic else "manual", "--", *names), "mark a package")

    def exclusions(self) -> list[Exclusion]:
        found = []
        for file in (Path("/etc/apt/preferences"), *sorted(Path("/etc/apt/preferences.d").glob("*"))):
            if file.is_file() and file.suffix in ("", ".pref"):
                for stanza in re.split(r"\n\s*\n", commands.read(file)):
                    priority = re.search(r"(?mi)^Pin-Priority: *(-\d+)", stanza)
                    if priority and (names := re.search(r"(?mi)^Package:(.*)", stanza)):
                        setting = f"Pin-Priority: {priority[1]} in {file}"
                        found += [Exclusion(pattern, setting) for pattern in names[1].split()]
        return found

    def why_excluded(self, wanted: Wanted, *, offered: bool) -> list[str]:
        if self.request.state == "absent" or not offered:
            return []
        status = self.ask("dpkg-query", "-W", "-f", "${db:Status-Abbrev}", "--", wanted.name).stdout
        if status.startswith(("hn", "hc")) and not self.changes_held:
            return ["a hold that apt-mark showhold lists"]
        # A version that is asked for outranks a pin. A virtual name has no candidate either, but also no versions.
        if not wanted.version and re.search(r"Candidate: \(none\)\n.*\n +\S+ -\d", self._policy(wanted.name)):
            return self.settings_for(wanted.name.partition(":")[0]) or ["a Pin-Priority in /etc/apt/preferences.d"]
        return []

    def sources_complaint(self, *options: str) -> str:
        with tempfile.TemporaryDirectory() as empty:  # It would otherwise index every package in the lists.
            nothing = (f"-oDir::State::lists={empty}", "-oDir::State::status=/dev/null", *_WITH_SOME_SOURCES)
            result = self.ask("apt-get", *options, *nothing, "indextargets", "--no-release-info", "--format=-")
        return result.stderr if result.status else ""

    def _policy(self, name: str) -> str:
        return self.checked(self.ask("apt-cache", _EXACT, *self.policy_options, "policy", "--", name), "read its lists")

    @functools.cached_property
    def _native(self) -> str:
        return self.checked(self.ask("dpkg", "--print-architecture"), "name the architecture").strip()

    def _install(self, targets: Sequence[Wanted]) -> list[str]:
        # Only that fixes a damaged package. For an unconfigured one it ends in an internal error that hides the cause.
        options = ["--reinstall"] if any(package.state == "damaged" for package in self.query()) else []
        if self.request.allow_downgrade:
            options.append("--allow-downgrades")
        if self.request.install_recommends is not None:
            options.append(f"-oAPT::Install-Recommends={int(self.request.install_recommends)}")
        return [*options, "install", "--", *(f"{t.name}={t.version}" if t.version else t.name for t in targets)]

    def simulate(self, action: str, arguments: Sequence[str]) -> Transaction:
        steps = self.get(action, "--simulate", "--allow-change-held-packages", *arguments)
        removed = re.findall(r"(?m)^(?:Remv|Purg) (\S+)", steps)
        moved, arriving = (set(re.findall(rf"(?m)^Inst (\S+) {rest}", steps)) for rest in (r"\[", ""))
        return Transaction(set(removed), moved, arriving=arriving)
