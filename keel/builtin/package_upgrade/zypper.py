"""zypper excludes only by locks, so it is given a temporary copy of the host's, with more in it."""

import re
from xml.etree import ElementTree

from keel.builtin.package import commands, rpm, zypper
from keel.builtin.package_upgrade import upgrader
from keel.builtin.package_upgrade.upgrader import Plan, Upgrader
from keel.host.direct import Result

_NO_MATCH = 104
_BLOCKED_PATCH = re.compile(r"(?:do not install|Problem:(?: \d+:)?(?: the to be installed)?) (patch:\S+)-[^-\s]+\.\w+")
_LOCKS_SETTING = re.compile(r"(?m)^[ \t]*locksfile\.path[ \t]*=[ \t]*(\S*).*$")


class ZypperUpgrader(Upgrader):
    manager: zypper.Zypper
    security_data = "patches"

    def has_lists(self) -> bool:
        return bool(self.manager.cached())

    def has_security_data(self) -> bool:
        found = self._run(frozenset(), "--xmlout", "search", "--type=patch")
        return found.status != _NO_MATCH and "<solvable " in self.manager.checked(found, "read its patches")

    def simulate(self, frozen: frozenset[str]) -> Plan:
        result = self._run(frozen, "--xmlout", *self._upgrade(), "--dry-run")
        if result.status not in self.manager.good_statuses:
            # One patch that a lock is in the way of stops them all, unless it is locked too.
            if patches := frozenset(_BLOCKED_PATCH.findall(result.output)) - frozen:
                return Plan(to_freeze=patches)
            # Again, for a message that is not XML.
            self.manager.checked(self._run(frozen, *self._upgrade(), "--dry-run"), "upgrade")
        summary = ElementTree.fromstring(self.manager.checked(result, "upgrade"))

        def rows(*kinds: str) -> list[dict[str, str]]:
            return [row.attrib for kind in kinds for row in summary.iterfind(f".//to-{kind}/solvable[@type='package']")]

        arriving = rows("install", "upgrade", "upgrade-change-arch")
        return Plan(
            [rpm.package(row["name"], row["arch"], row["edition"]) for row in arriving],
            frozenset(row["name"] for row in rows("remove", "downgrade", "downgrade-change-arch")),
            sorted(name for name in frozen if name.startswith("patch:")),
            frozen,
        )

    def carry_out(self, plan: Plan, *, download_only: bool) -> None:
        self.manager.checked(self._run(plan.frozen, *self._upgrade(), *["--download-only"] * download_only), "upgrade")

    def _upgrade(self) -> list[str]:
        # A patch that suggests a reboot counts as interactive.
        return [*(("patch", "--category=security") if self.security else ("update",)), "--with-interactive"]

    def _run(self, frozen: frozenset[str], *arguments: str) -> Result:
        settings = commands.read("/etc/zypp/zypp.conf")
        own = commands.read(next(filter(None, _LOCKS_SETTING.findall(settings)), "/etc/zypp/locks"))
        locks = map(_lock, sorted(frozen))
        check = self.manager.request.check
        with (
            upgrader.temporary_file("\n".join([*locks, own])) as file,
            upgrader.temporary_file(f"{_LOCKS_SETTING.sub('', settings)}\n[main]\nlocksfile.path = {file}\n") as config,
        ):
            return self.manager.run(
                *("env", f"ZYPP_CONF={config}", *["ZYPP_LOGFILE=/dev/null"] * check),
                *("zypper", "--non-interactive", "--no-refresh", *arguments, *(self.manager.cached() if check else ())),
            )


def _lock(name: str) -> str:
    kind = "patch" if name.startswith("patch:") else "package"
    return f"type: {kind}\nmatch_type: exact\ncase_sensitive: on\nsolvable_name: {name.removeprefix('patch:')}\n"
