"""The type user: keep an account, its groups and its SSH keys."""

import os
from collections.abc import Sequence
from pathlib import Path

from keel.builtin.shared import files, records
from keel.builtin.shared.report import Report
from keel.builtin.user import database, key_file, keys, login, plan, undo
from keel.builtin.user.database import Account, Group
from keel.builtin.user.plan import Wanted
from keel.errors import KeelError
from keel.host import diffs
from keel.state import revert_notes

revert = undo.revert
_LARGEST_LOGGED_UID = 65535  # /var/log/lastlog is indexed by UID, and would grow to gigabytes.


def ensure(
    report: Report,
    *,
    config: str,
    name: str,
    uid: int | None = None,
    system: bool = False,
    groups: Sequence[str] | None = None,
    shell: str | None = None,
    home: str | None = None,
    authorized_keys: str = "",
    exclusive: bool = False,
    state: str = "present",
) -> None:
    home, lines = os.path.normpath(home) if home else "", keys.parse(authorized_keys)
    wanted = Wanted(config, name, uid, system, groups or (), shell or "", home, lines, exclusive, state == "present")
    wanted.validate()
    if wanted.present:
        _want(wanted)
    if found := database.account(name):
        plan.require_same_uid(wanted, found)
    if not wanted.present:
        changed = _remove(report, wanted, found) if found else set()
    else:
        changed = _update(report, wanted, found) if found else _create(report, wanted)
    if not report.check:
        _claim(report, wanted, changed)
    if wanted.present and wanted.keys and (account := database.account(name)):
        if report.check:
            account = account._replace(shell=wanted.shell or account.shell, home=wanted.home or account.home)
        report.notices += login.obstacles(account, exclusive=exclusive)


def _create(report: Report, wanted: Wanted) -> set[str]:
    name, home = wanted.name, wanted.home or database.default_home(wanted.name)
    database.require("useradd")
    plan.require_shell(wanted.shell)
    groups, uid = plan.groups_to_join(wanted, None), plan.uid_of_new(wanted, home)
    shell, own_group = plan.shell_of_new(wanted), database.group(name)
    if needs_home := wanted.needs_home or not (wanted.system or wanted.home):
        plan.require_usable_home(name, home)
    makes_home = needs_home and not os.path.isdir(home)
    keys_before = Report(check=True)
    if uid is not None and not makes_home and needs_home:
        _set_keys(keys_before, wanted, Account(name, uid, uid, "", home, shell))
    elif content := key_file.edited(None, wanted.config, wanted.keys, exclusive=False, path=home):
        keys_before.add(diffs.unified(os.path.join(home, key_file.NAME), None, content, notes=("new file mode 0600",)))
    joined = [each.name for each in (own_group, *groups) if each]
    details = {"UID": uid, "home": needs_home and home, "shell": shell, "groups": " ".join(joined)}
    shown = "".join(f", {label} {value}" for label, value in details.items() if value)
    change = f"add the {'system ' * wanted.system}account {name}{shown}\n"
    if report.check:
        report.changes += [change, *keys_before.changes]
        return set()

    options = ["--password", database.NO_PASSWORD, "--home-dir", home]
    options += ["--create-home" if makes_home else "--no-create-home", *["--system"] * wanted.system]
    options += ["--gid", str(own_group.gid)] if own_group else ["--user-group"]
    options += ["--shell", shell] if shell else []
    options += [] if uid is None else ["--uid", str(uid), *["--no-log-init"] * (uid > _LARGEST_LOGGED_UID)]
    undo.note_new(name, uid, own_group)
    try:
        database.change("useradd", *options, name)
    finally:  # It can fail with the account made, as on a home that it cannot create.
        if made := database.account(name):
            report.add(change)
            undo.note_new(name, made.uid, own_group)
    if not made:
        raise database.failure(f"useradd succeeded, but the host has no account {name}")
    _join(Report(), made, groups)
    return {"state", *_set_keys(report, wanted, made)}


def _update(report: Report, wanted: Wanted, found: Account) -> set[str]:
    home = wanted.home if wanted.home and wanted.home != os.path.normpath(found.home) else found.home
    account = found._replace(shell=wanted.shell or found.shell, home=home)
    fields = [field for field in undo.USERMOD_FLAGS if getattr(account, field) != getattr(found, field)]
    plan.require_shell(wanted.shell)
    groups = plan.groups_to_join(wanted, found)
    if fields or groups:
        database.require("usermod")
    if wanted.needs_home:
        plan.require_usable_home(found.name, home)
    _set_keys(Report(check=True), wanted, account)  # It refuses what the real one would.

    for field in sorted(fields):  # The home comes first, since a user who is logged in bars that change.
        old, new = getattr(found, field), getattr(account, field)
        if not report.check:
            revert_notes.current.keep(f"{field}:{found.name}", old, left=new)
            database.change("usermod", undo.USERMOD_FLAGS[field], new, found.name)
        report.add(f"change the {field} of {found.name} from {old} to {new}\n")
    if wanted.needs_home and not os.path.isdir(home):
        _make_home(report, account)
    _join(report, account, groups)
    changed = {*fields, *_set_keys(report, wanted, account)}
    if "home" in fields and os.path.realpath(found.home) != os.path.realpath(home):
        _drop_keys(report, wanted, found)
        report.warn(f"The files of {found.name} stay in {found.home}. Move those that it needs to {home}.")
    return changed


def _remove(report: Report, wanted: Wanted, found: Account) -> set[str]:
    plan.require_removable(found)
    _drop_keys(report, wanted, found)  # First, so that a user who is still logged in cannot come back with them.
    if not report.check:
        undo.note_removal(found)
        database.change("userdel", found.name)
    report.add(f"remove the account {found.name}, and leave its home {found.home}\n")
    return {"state"}


def _make_home(report: Report, account: Account) -> None:
    if not report.check:
        with files.explained("create", account.home):
            for parent in reversed(Path(account.home).parents):
                if not parent.exists():
                    parent.mkdir()
                    parent.chmod(0o755)
            os.mkdir(account.home, 0o700)
            os.chown(account.home, account.uid, account.gid, follow_symlinks=False)
    report.add(f"create the home {account.home}\n")


def _join(report: Report, account: Account, groups: Sequence[Group]) -> None:
    for group in groups:
        if not report.check:
            revert_notes.current.keep(f"member:{account.name}:{group.name}", False)
            database.change("usermod", "--append", "--groups", group.name, account.name)
            if not ((now := database.group(group.name)) and now.has(account)):
                raise database.failure(f"usermod did not add {account.name} to {group.name}, which /etc/group lacks")
        report.add(f"add {account.name} to the group {group.name}\n")


def _set_keys(report: Report, wanted: Wanted, account: Account) -> set[str]:
    if not wanted.keys:
        if _claims(report, wanted).get(wanted.config, {}).get("keys"):
            key_file.read(account)  # Its earlier keys may still work through a link, which is then a failure.
        _drop_keys(report, wanted, account)
        return set()
    old = key_file.read(account)
    new = key_file.edited(old, wanted.config, wanted.keys, exclusive=wanted.exclusive, path=key_file.path_of(account))
    if new != old:
        _write_keys(report, wanted, account, old, new)
    key_file.protect(report, account)
    return {"keys"} if new != old else set()


def _drop_keys(report: Report, wanted: Wanted, account: Account) -> None:
    """Remove the block of an earlier revision. A file that Keel cannot read as the user is passed over."""
    try:
        old = key_file.read(account)
    except KeelError:
        return
    try:
        new = key_file.edited(old, wanted.config, (), exclusive=False, path=key_file.path_of(account))
        if new != old:
            _write_keys(report, wanted, account, old, new)
    except KeelError as error:
        if wanted.present:
            raise
        report.warn(error.message)  # What a user does to their own file must not keep the account alive.


def _write_keys(report: Report, wanted: Wanted, account: Account, old: bytes | None, new: bytes | None) -> None:
    key_file.require_writable(account)
    if not report.check:
        undo.note_keys(account, wanted.config, old, exclusive=wanted.exclusive)
    key_file.write(report, account, new)


def _want(wanted: Wanted) -> None:
    """Say what another config's revert must leave to this one."""
    subjects = [f"{field}:{wanted.name}" for field in undo.USERMOD_FLAGS if getattr(wanted, field)]
    subjects += [f"member:{wanted.name}:{group.name}" for group in map(database.group, wanted.groups) if group]
    if wanted.exclusive and (account := database.account(wanted.name)):
        subjects.append(f"other_keys:{wanted.name}:{wanted.home or account.home}")
    revert_notes.current.want(f"account:{wanted.name}", *subjects)


def _claims(report: Report, wanted: Wanted) -> dict[str, dict[str, str]]:
    return dict((records.load(report.root, undo.RECORDS, wanted.name) or {}).get("configs", {}))


def _claim(report: Report, wanted: Wanted, changed: set[str]) -> None:
    """Record what the config asks of the account, and report the configs whose wishes this run has gone against."""
    keys_claim = f"only {wanted.config}" if wanted.exclusive else "shared" if wanted.keys else ""
    asked = {"state": "present", "shell": wanted.shell, "home": wanted.home, "keys": keys_claim}
    ours = {facet: value for facet, value in asked.items() if value} if wanted.present else {"state": "absent"}
    claims = _claims(report, wanted)
    for config, theirs in claims.items():
        if config != wanted.config and any(theirs.get(facet) not in (None, ours.get(facet)) for facet in changed):
            report.undone.add(config)
    if claims.get(wanted.config) != ours:
        records.save(report.root, undo.RECORDS, wanted.name, configs=claims | {wanted.config: ours})
