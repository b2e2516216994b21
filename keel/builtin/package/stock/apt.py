"""Ansible's apt module."""

import contextlib
import fnmatch
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from keel.builtin.package import commands, conflicts, converge, model, notes
from keel.builtin.package.model import PackageResult, Wanted, named
from keel.builtin.package.stock.apt_options import AptTask, TaskApt
from keel.builtin.package.stock.task import Fetch, TaskResult, is_glob
from keel.builtin.shared.params import invalid
from keel.errors import KeelError
from keel.host import direct
from keel.state import revert_notes

_UPGRADES = {
    **dict.fromkeys(("yes", "safe"), ("upgrade", "--with-new-pkgs")),
    **dict.fromkeys(("full", "dist"), ("dist-upgrade",)),
}
_ITEM = re.compile(r"([^=>\s]+)\s*(?:(>?=)\s*(\S+))?")
_STEP = re.compile(r"(?m)^(Inst|Remv|Purg) (\S+)(?: \[(\S+)\])?(?: \((\S+))?")


def ensure(task: AptTask, fetch: Fetch, *, check: bool) -> TaskResult:
    outcome = TaskResult()
    with converge.reporting(outcome):
        _validate(task)
        commands.wait_for_unit()
        _Run(TaskApt(task, outcome, check=check), outcome).perform(fetch)
    if outcome.error:  # Roles read these after any failure, also one that Keel finds before apt-get would.
        outcome.keys = {"stdout": "", "stderr": outcome.error.message, "rc": 1} | outcome.keys
    return outcome


def _validate(task: AptTask) -> None:
    if task.upgrade not in ("no", *_UPGRADES):
        raise invalid(f"upgrade cannot be {task.upgrade[:80]!r}. Use no, yes, safe, full or dist.")
    if sum(map(bool, (task.name, task.deb, task.upgrade != "no"))) > 1:
        raise invalid("name, deb and upgrade do not go together. Give each a task of its own.")
    if task.deb and task.state not in (None, "present"):
        raise invalid(f"deb cannot go with state {task.state}. Use present, or name the package.")
    if "*" in task.name and task.state == "latest" and len(task.name) > 1:
        raise invalid('"*" upgrades every package, and does not go with other names. Give it a task of its own.')
    for item in task.name:
        _split(item)


def _split(item: str) -> tuple[str, str, str]:
    """Return the name, the comparison and the version."""
    if match := _ITEM.fullmatch(item):
        name, comparison, version = match.groups("")
        plain_name, plain_version = (re.sub(r"\[[^]]*\]|[*?]", "0", each) for each in (name, version or "0"))
        if model.NAME.fullmatch(plain_name) and model.VERSION.fullmatch(plain_version):
            return name, comparison, version
    raise invalid(f"{item[:80]!r} is not a package. Write name, name=version or name>=version, or use deb for a file.")


class _Run(converge.Run):
    manager: TaskApt
    outcome: TaskResult

    def perform(self, fetch: Fetch) -> None:
        task = self.manager.task
        has_packages = task.name or task.deb or task.upgrade != "no"
        first = PackageResult(before=self._clean() if task.clean else [])  # What changes before the main transaction.
        try:
            # With no packages, the stock module does only the first of clean, the refresh, autoclean and autoremove.
            if has_packages or not task.clean:
                due = self.offers.refresh_is_due()
                self.offers.refresh_if_asked()
                self.outcome.refreshed |= due and self.request.check
                if task.state == "fixed":
                    self._fix(first)
                    if self.request.check and first.needs_restart:
                        return  # apt cannot simulate more while the dependencies are broken.
                if has_packages or not (task.update_cache or task.cache_valid_time):
                    self._dispatch(task, fetch)
        finally:
            self.outcome.before += first.before
            self.outcome.after += first.after
            self.outcome.needs_restart |= first.needs_restart
            lists = Path(self.manager.lists)
            self.outcome.keys["cache_update_time"] = int(lists.stat().st_mtime) if lists.exists() else 0

    def _dispatch(self, task: AptTask, fetch: Fetch) -> None:
        items = [item for item in task.name if item != "*"]
        if task.upgrade != "no" or (task.state == "latest" and "*" in task.name):
            self._transact("upgrade", *_UPGRADES.get(task.upgrade, _UPGRADES["yes"]))
            self.outcome.keys["msg"] = self.outcome.keys["stdout"]
        elif task.deb:
            self._install_files([fetch(each) if "://" in each else os.path.expanduser(each) for each in task.deb])
        elif items and task.state == "build-dep":
            self._transact(
                "install what a build needs", *self._recommends(task.install_recommends), "build-dep", *items
            )
        elif items:
            self.database.query()
            self.database.wanted = list(dict.fromkeys(wanted for item in items for wanted in self._resolve(item)))
            self.converge()
        elif task.autoclean:
            shown = self.manager.get("clean its cache", *(["--simulate"] if self.request.check else []), "autoclean")
            self.outcome.before = [f"download of {each}" for each in re.findall(r"(?m)^Del (\S+ \S+)", shown)]
        elif task.autoremove:
            self._transact("remove", *(["--purge"] if task.purge else []), "autoremove")

    def _fix(self, first: PackageResult) -> None:
        self._transact("fix the dependencies", "--fix-broken", "install")
        first.before += self.outcome.before
        first.after, first.needs_restart = self.outcome.after, self.outcome.needs_restart
        self.outcome.before, self.outcome.after = [], []

    def _clean(self) -> list[str]:
        downloads = [f"download {file.name}" for file in sorted(Path("/var/cache/apt/archives").glob("*.deb"))]
        self.manager.shown(direct.Result(0) if self.request.check else self.manager.run("apt-get", "clean"), "clean")
        return downloads

    def _resolve(self, item: str) -> Iterator[Wanted]:
        """Turn an item into exact names. A version stays only if it decides something."""
        pattern, comparison, version = _split(item)
        only_installed = self.request.state == "absent" or self.manager.task.only_upgrade
        for name in self._expand(pattern, only_installed=only_installed) if is_glob(pattern) else [pattern]:
            present = self.database.called(Wanted(name))
            if comparison == ">=":
                met = any(not self.manager.is_older(each.version, version) for each in present)
            else:
                met = any(each.has_version(version or None) for each in present)
            if self.request.state == "absent":
                yield from [Wanted(name)] if met or not version else []
            elif present or not only_installed:
                if comparison == ">=":
                    yield Wanted(name) if met else self._at_least(name, version)
                elif (
                    self.request.state == "latest"
                    and version
                    and (offers := self.offers.matching(Wanted(name, version)))
                ):
                    yield Wanted(name, self.manager.newest([*offers, *(present if met else [])]))
                else:
                    yield Wanted(name, version or None)

    def _expand(self, pattern: str, *, only_installed: bool) -> list[str]:
        if only_installed:  # Without an architecture, a pattern is for the host's own.
            names = {name for each in self.database.packages for name in (each.name, *each.aliases)}
            return sorted(name for name in fnmatch.filter(names, pattern) if (":" in name) == (":" in pattern))
        glob, colon, architecture = pattern.partition(":")
        listed = self.manager.checked(self.manager.ask("apt-cache", "pkgnames"), "read its lists").split()
        matches = (name + colon + architecture for name in sorted(set(fnmatch.filter(listed, glob))))
        if found := [name for name in matches if self.database.called(Wanted(name)) or self.offers.real(Wanted(name))]:
            return found
        if self.offers.refresh():
            return self._expand(pattern, only_installed=False)
        if self.request.check:
            return [pattern]  # It is reported as a name that the lists lack.
        raise self.offers.refresh_error or KeelError(
            reason="PackageNotFound",
            message=f"No package(s) matching '{pattern}' available. Check the pattern and the host's repositories.",
        )

    def _at_least(self, name: str, version: str) -> Wanted:
        offers = self.offers.real(Wanted(name))
        if offers and not self.manager.is_older(candidate := self.manager.latest(name, offers), version):
            return Wanted(name, candidate)
        if offers and not self.manager.is_older(self.manager.newest(offers), version):
            raise KeelError(
                reason="VersionUnavailable",
                message=f"apt's candidate for {name} is older than {version}, as a pin or a release holds the newer "
                "versions back. Give name=version, or set default_release.",
            )
        # No version is equal to that text, so it is reported as one that is not on offer.
        return self._at_least(name, version) if self.offers.refresh() else Wanted(name, f">={version}")

    def _install(self, unmet: Sequence[Wanted]) -> None:
        try:
            super()._install(unmet)
        except KeelError as error:
            if error.reason != "PackageNotFound":
                raise
            name = next(wanted.name for wanted in unmet if not self.offers.of(wanted))
            # Roles look for the stock module's words.
            message = f"No package matching '{name}' is available: {error.message}"
            raise KeelError(reason=error.reason, message=message) from error

    def _refuse_held(self) -> None:
        held = self.database.held(self.database.unmet())
        if held and not self.manager.changes_held:
            raise KeelError(
                reason="PackageHeld",
                message=f"{named(held)} is held on this host. Release it, or set allow_change_held_packages.",
            )

    def _install_files(self, files: Sequence[str]) -> None:
        self.database.query()
        fields = {file: self._fields_of(file) for file in files}
        wanted = {file: Wanted(_name_in(each), each["Version"]) for file, each in fields.items()}
        revert_notes.current.want(*(f"package:{each.name}" for each in wanted.values()))
        self.database.wanted = list(wanted.values())
        self.outcome.keys |= {"stdout": "", "stderr": ""}
        if not (unmet := {file: each for file, each in wanted.items() if not self._has_exactly(each)}):
            return
        self._refuse_held()
        for each in unmet.values():
            self._refuse_downgrade(each, each.version or "")
        replaced = {name for each in fields.values() for name in re.findall(r"(?:^|,)\s*([\w.+-]+)", each["Replaces"])}
        with _named_as_debs(list(unmet)) as paths:
            arguments = [*self._recommends(bool(self.request.install_recommends)), "--reinstall", "install", *paths]
            removed = self.manager.simulate("install", arguments).removed
            if (others := removed - replaced) and not self.manager.task.force:
                raise conflicts.conflict(
                    f"Installing {named(map(str, unmet.values()))} would remove {named(sorted(others))}. "
                    "If that is meant, remove that first, or set force."
                )
            notes.versions(self.database, list(unmet.values()))
            notes.leaving(self.database, removed)
            self._transact("install", *arguments)
        if not self.request.check and (wrong := [str(each) for each in unmet.values() if not self._has_exactly(each)]):
            raise self._state_wrong(wrong)

    def _has_exactly(self, wanted: Wanted) -> bool:
        version = (wanted.version or "").removeprefix("0:")
        return any((each.version, each.state) == (version, "installed") for each in self.database.called(wanted))

    def _fields_of(self, file: str) -> dict[str, str]:
        names = ("Package", "Architecture", "Version", "Replaces")
        shown = self.manager.ask(
            "dpkg-deb", "--show", "--showformat=" + "|".join(f"${{{n}}}" for n in names), "--", file
        )
        return dict(zip(names, self.manager.checked(shown, "read a package's file").split("|", 3), strict=True))

    def _recommends(self, wanted: bool | None) -> list[str]:
        return [] if wanted is None else [f"-oAPT::Install-Recommends={int(wanted)}"]

    def _transact(self, action: str, *arguments: str) -> None:
        """Run a transaction whose packages apt chooses."""
        if self.request.check:
            steps = _STEP.findall(self.manager.get(action, "--simulate", *arguments))
            self.outcome.before = [f"{name} {old}".strip() for verb, name, old, _ in steps if old or verb != "Inst"]
            self.outcome.after = [f"{name} {new}" for _, name, _, new in steps if new]
            self.outcome.needs_restart = bool(steps)
            return
        with self._recorded(self._settled()):
            self.manager.recover(self.database.packages)
            self._again_with_fresh_lists(lambda: self.manager.get(action, *arguments))


def _name_in(fields: dict[str, str]) -> str:
    return fields["Package"] + ("" if fields["Architecture"] == "all" else f":{fields['Architecture']}")


@contextlib.contextmanager
def _named_as_debs(files: Sequence[str]) -> Iterator[list[str]]:
    """Yield paths that apt takes for files: absolute, and with the suffix that a download may lack."""
    with tempfile.TemporaryDirectory() as directory:
        paths = [f"{directory}/{number}.deb" for number in range(len(files))]
        for file, path in zip(files, paths, strict=True):
            os.symlink(os.path.abspath(file), path)
        yield paths
