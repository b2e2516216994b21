"""Ansible's dnf and dnf5 modules."""

import dataclasses
import fnmatch
import functools
import re
from collections.abc import Sequence

from keel.builtin.package import commands, conflicts, converge, model, notes, rpm
from keel.builtin.package.dnf import Dnf, Dnf5, transaction_in
from keel.builtin.package.manager import CommandError
from keel.builtin.package.model import Package, Wanted, named
from keel.builtin.package.stock import dnf_names, dnf_options
from keel.builtin.package.stock.dnf_options import DnfTask
from keel.builtin.package.stock.task import Fetch, TaskResult, is_glob
from keel.builtin.shared.params import invalid
from keel.errors import KeelError
from keel.state import revert_notes

_NOT_FOUND = re.compile(r"No match for argument: *(.+)|Module or Group '(.+)' is not available")
_NO_SUCH_GROUP = r"(?i)no groups marked|group .* (is not installed|does not exist)|no groups to remove"
_LISTS = {"installed": ["--installed"], "updates": ["--upgrades"], "upgrades": ["--upgrades"], "available": []}
_LIST_KEYS = ("name", "arch", "epoch", "version", "release", "repo")


def ensure(kind: type[Dnf], task: DnfTask, fetch: Fetch, *, check: bool) -> TaskResult:
    outcome = TaskResult(keys={"results": []})
    with converge.reporting(outcome):
        task = _validated(task)
        commands.wait_for_unit()
        _Run(kind(dataclasses.replace(task.request(check=check), remove_others=True)), outcome, task).perform(fetch)
    outcome.keys["rc"] = int(bool(outcome.error))
    return outcome


def _validated(task: DnfTask) -> DnfTask:
    """Return the task with its state, and with each item as dnf spells it."""
    state = task.state or ("absent" if task.autoremove else "present")
    if task.autoremove and state != "absent":
        raise invalid("autoremove cannot go with an install. Use it alone, or with state: absent.")
    if task.name and task.list:
        raise invalid("name and list do not go together. Give each a task of its own.")
    if task.best is not None and task.nobest is not None:
        raise invalid("best and nobest do not go together. Keep one.")
    if task.list.startswith("-"):
        raise invalid(f"list cannot be {task.list[:80]!r}. Use installed, updates, available, repos or a package.")
    if state == "absent" and (files := list(filter(dnf_names.is_file, task.name))):
        raise invalid(f"A file cannot be absent: {named(files)}. Give the package's name.")
    return dataclasses.replace(task, state=state, name=tuple(map(dnf_names.spelled_for_dnf, task.name)))


class _Run(converge.Run):
    manager: Dnf
    outcome: TaskResult

    def __init__(self, manager: Dnf, outcome: TaskResult, task: DnfTask) -> None:
        super().__init__(manager, outcome)
        self.task, self.results = task, outcome.keys["results"]
        self.named: set[str] = set()  # The packages that the items stand for, as far as that is known.

    def perform(self, fetch: Fetch) -> None:
        task = self.task
        self.manager.options = dnf_options.of(task, newer=isinstance(self.manager, Dnf5))
        self.manager.options += self._repository_options()
        self.offers.refresh_if_asked()
        if task.list:
            self.results += self._list()
            self.outcome.keys["msg"] = ""
            return
        self.database.query()
        steps = self._removals() if task.state == "absent" else self._installs(fetch)
        revert_notes.current.want(*(f"package:{name}" for name in self.named))
        if steps and self.request.check:
            for step in steps:
                self._predict_step(step)
        elif steps:
            self._carry_out(steps)
        self.database.wanted = [Wanted(item) for item in task.name if model.NAME.fullmatch(item)]
        if task.state != "absent" and (automatic := self.database.automatic()):
            self._mark(automatic)
        if self.outcome.changed:
            message = "Check mode: No changes made, but would have if not in check mode" if self.request.check else ""
        else:
            message = "Cache updated" if task.update_cache and not task.name else "Nothing to do"
        self.outcome.keys["msg"] = message

    def _repository_options(self) -> list[str]:
        """The stock module passes over a repository that the host lacks, where the command would fail."""
        asked = {"--disablerepo": self.task.disablerepo, "--enablerepo": self.task.enablerepo}
        known = self._repositories("--all") if any(asked.values()) else []
        return [f"{option}={each}" for option, given in asked.items() for each in given if fnmatch.filter(known, each)]

    def _repositories(self, which: str) -> list[str]:
        return re.findall(r"(?m)^(?!repo id )(\S+)", self._read("repolist", which))

    def _read(self, *arguments: str) -> str:
        return self.manager.checked(self.manager.run(*self.manager.command(), "-y", "-q", *arguments), "read its lists")

    def _list(self) -> list[dict[str, str]]:
        if self.task.list in ("repos", "repositories"):
            return [{"repoid": each, "state": "enabled"} for each in self._repositories("--enabled")]
        one = self.task.list
        found = []
        for question in [_LISTS[one]] if one in _LISTS else [["--installed", one], [one]]:
            shown = self._read(
                "repoquery", "--qf", "%{name} %{arch} %{epoch} %{version} %{release} %{repoid}\n", *question
            )
            for row in (line.split() for line in shown.splitlines()):
                if len(row) == len(_LIST_KEYS):
                    entry = dict(zip(_LIST_KEYS, row, strict=True))
                    envra = "{epoch}:{name}-{version}-{release}.{arch}".format_map(entry)
                    state = "installed" if "--installed" in question else "available"
                    found.append(entry | {"envra": envra, "nevra": envra, "yumstate": state})
        return found

    def _installed(self, item: str) -> list[Package]:
        """Return what the item names, or else what provides it."""
        packages = self.database.packages
        found = [each for each in packages if dnf_names.is_spelled(each, item)]
        if not found and (" " in item or item.startswith("/")):
            question = ["repoquery", "--installed", "--whatprovides", item, "--qf", "%{name} %{arch} %{evr}\n"]
            shown = self.manager.checked(self.manager.ask(*self.manager.offline(), *question), "list the packages")
            providers = {
                dnf_names.nevra_of(rpm.package(*row)) for row in map(str.split, shown.splitlines()) if len(row) == 3
            }
            found = [each for each in packages if dnf_names.nevra_of(each) in providers]
        elif not found:
            providing = [each for each in packages if item in each.provides]
            found = [] if providing and self.offers.real(Wanted(item)) else providing
        self.named.update(each.name for each in found)
        return found

    def _removals(self) -> list[list[str]]:
        groups = [item for item in self.task.name if item.startswith("@")]
        leaving = [
            dnf_names.nevra_of(each) for item in self.task.name if item not in groups for each in self._installed(item)
        ]
        steps = [["remove", group] for group in groups]
        steps += [["remove", *dict.fromkeys(leaving)]] if leaving else []
        return [*steps, ["autoremove"]] if self.task.autoremove else steps

    def _installs(self, fetch: Fetch) -> list[list[str]]:
        task = self.task
        filters = [flag for flag, wanted in (("--security", task.security), ("--bugfix", task.bugfix)) if wanted]
        erasing = ["--allowerasing"] if task.allowerasing else []
        if task.name == ("*",) and (task.state == "latest" or task.update_only):
            return [["upgrade", *erasing, *filters]]
        upgrading = task.state == "latest" or task.update_only
        install, upgrade, groups = [], [], []
        for item in task.name:
            if dnf_names.is_file(item):
                file = fetch(item) if "://" in item else item
                install += [file] if self._wants_file(file) else []
            elif item.startswith("@"):
                install += [] if task.update_only else [item]
                groups += [item] if task.state == "latest" else []
            else:
                present = self._installed(item)
                upgrade += [item] if present and upgrading else []
                if task.update_only and not present:
                    self.results.append(f"Packages providing {item} not installed due to update_only specified")
                elif not task.update_only and self._is_lacking(item, present):
                    install.append(item)
        steps = [["install", *erasing, *install]] if install else []
        steps += [["upgrade", *erasing, *filters, *upgrade]] if upgrade else []
        return steps + [["upgrade", *erasing, *filters, group] for group in groups]

    def _is_lacking(self, item: str, present: Sequence[Package]) -> bool:
        """An install would also upgrade what a pattern matches, so it is left out if every match is there."""
        if not present:
            return not self._is_refused_downgrade(item)
        if not is_glob(item):
            return False
        question = ["repoquery", "--qf", "%{name}\n", item]
        # Check mode fetches no lists, so there may be none to read.
        offered = (self.manager.look_up(*question) if self.request.check else self._read(*question)).split()
        return not {each.name for each in present}.issuperset(offered)

    def _wants_file(self, file: str) -> bool:
        question = ["rpm", "-qp", "--nosignature", "--qf", "%{NAME} %{ARCH} %{EPOCHNUM}:%{VERSION}-%{RELEASE}", file]
        offered = rpm.package(*self.manager.checked(self.manager.ask(*question), "read a package's file").split())
        self.named.add(offered.name)
        present = [each for each in self.database.packages if each.aliases == offered.aliases]
        if not present:
            return not self.task.update_only
        return all(each.version != offered.version for each in present) and not self._stays(present, offered.version)

    def _is_refused_downgrade(self, item: str) -> bool:
        """Tell whether the item is an older version of an installed package."""
        present = [each for each in self.database.packages if re.match(rf"{re.escape(each.name)}-\d", item)]
        for name in {each.name for each in present}:
            if offers := [each for each in self.offers.real(Wanted(name)) if dnf_names.is_spelled(each, item)]:
                self.named.add(name)
                return self._stays([each for each in present if each.name == name], self.manager.newest(offers))
        return False

    def _stays(self, present: Sequence[Package], version: str) -> bool:
        """As in the stock module, a newer package stays unless allow_downgrade is set, and that is no failure."""
        if self.task.allow_downgrade or not all(self.manager.is_older(version, each.version) for each in present):
            return False
        self.outcome.warnings.append(
            f"{present[0]} is newer than {version}, and stays. Set allow_downgrade to go back."
        )
        return True

    def _proposal(self, step: Sequence[str]) -> str:
        try:
            return self.manager.proposal(step[0], step)
        except CommandError as error:
            if step[0] != "install" and step[-1].startswith("@") and re.search(_NO_SUCH_GROUP, error.output):
                return ""
            missing = [package or f"@{group}" for package, group in _NOT_FOUND.findall(error.output)]
            if not missing or error.reason != "PackageManagerFailed":
                raise
            if self.offers.refresh():
                return self._proposal(step)
            failures = [f"No package {each} available." for each in missing]
            self.outcome.keys["failures"] = failures
            message = f"{' '.join(failures)} Check the name and the host's repositories."
            raise self.offers.refresh_error or KeelError(reason="PackageNotFound", message=message) from error

    def _predict_step(self, step: Sequence[str]) -> None:
        try:
            table = self._proposal(step)
        except KeelError as error:
            if error.reason != "PackageNotFound" and "ache-only enabled but no cache" not in error.message:
                raise
            self.outcome.keys.pop("failures", None)
            self.outcome.warnings.append(f"The host's lists lack what dnf is to {step[0]}. A real run refreshes them.")
            self.outcome.after += [f"{each} (newest)" for each in step[1:] if step[0] == "install" and each[0] != "-"]
        else:
            rows, change = list(dnf_names.rows_of(table)), transaction_in(table)
            arriving = [each for heading, each in rows if not heading.startswith("Removing")]
            leaving = [each for each in self.database.packages if each.name in change.removed | change.moved]
            self._report(leaving, arriving)
            self.outcome.before = sorted({*self.outcome.before, *map(str, leaving)})
            self.outcome.after = sorted({*self.outcome.after, *map(str, arriving)})
        self.outcome.needs_restart = self.outcome.changed

    def _carry_out(self, steps: Sequence[Sequence[str]]) -> None:
        before = self._settled()
        try:
            with conflicts.explained(self.database), self._recorded(before):
                for step in steps:
                    self._again_with_fresh_lists(functools.partial(self._take, step))
        finally:
            after = self.database.packages
            self._report([each for each in before if each not in after], [each for each in after if each not in before])

    def _take(self, step: Sequence[str]) -> None:
        if not (table := self._proposal(step)):
            return
        rows, removed = list(dnf_names.rows_of(table)), transaction_in(table).removed
        if self.task.name not in ((), ("*",)):  # A revert does not undo the upkeep of the whole host.
            asked = ("Installing", "Installing group/module packages")
            names = {each.name for heading, each in rows if heading in asked or each.name in self.named}
            revert_notes.current.want(*(f"package:{name}" for name in names))
            notes.versions(self.database, [Wanted(name) for name in sorted(names)])
            notes.leaving(self.database, removed)
        self.manager.checked(self.manager.run(*self.manager.command(), "-y", *step), step[0])
        installed = set(map(dnf_names.nevra_of, self.database.query()))
        if wrong := [
            str(each) for head, each in rows if head.startswith("Removing") == (dnf_names.nevra_of(each) in installed)
        ]:
            raise self._state_wrong(wrong)

    def _report(self, leaving: Sequence[Package], arriving: Sequence[Package]) -> None:
        lines = [
            *(f"Installed: {dnf_names.nevra_of(each)}" for each in arriving),
            *(f"Removed: {dnf_names.nevra_of(each)}" for each in leaving),
        ]
        self.results += [line for line in lines if line not in self.results]
