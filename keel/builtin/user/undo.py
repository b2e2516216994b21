"""What the type notes before each change, and how a revert or a rollback takes that back."""

import os

from keel.builtin.shared import records
from keel.builtin.shared.report import Report
from keel.builtin.user import database, key_file
from keel.builtin.user.database import Account
from keel.errors import KeelError
from keel.state import revert_notes
from keel.state.revert_notes import Note

RECORDS = "user"
USERMOD_FLAGS = {"shell": "--shell", "home": "--home"}


def note_new(name: str, uid: int | None, own_group: database.Group | None) -> None:
    revert_notes.current.keep(f"account:{name}", None, left={"uid": uid, "gid": own_group and own_group.gid})


def note_removal(account: Account) -> None:
    """Only a rollback brings an account back, so no lasting record holds a password's hash."""
    primary = database.group(account.gid)
    whole = [account, primary and primary.name, database.local_groups_of(account.name)]
    noted = revert_notes.current
    noted.keep_for_a_rollback(f"removed_account:{account.name}", [*whole, *database.password_and_expiry(account.name)])
    noted.keep(f"account:{account.name}", account.uid)


def note_keys(account: Account, config: str, old: bytes | None, *, exclusive: bool) -> None:
    noted, where = revert_notes.current, f"{account.name}:{account.home}"
    noted.keep_for_a_rollback(f"key_file:{where}", None if old is None else os.fsdecode(old))
    noted.keep(f"key_block:{revert_notes.digest(config)}:{where}", old is not None, left=config)
    if exclusive:
        others = [line for line in key_file.unmanaged(old) if not noted.data.holds_secret(line)]
        noted.keep(f"other_keys:{where}", others)


def revert(report: Report) -> None:
    noted = revert_notes.current
    for name, note in noted.of_kind("removed_account").items():
        if not database.account(name):
            _bring_back(report, note)
    _revert_keys(report)
    for subject in noted.of_kind("member"):
        name, _, group_name = subject.partition(":")
        if group_name in database.local_groups_of(name):
            database.change("gpasswd", "--delete", name, group_name)
            report.add(f"remove {name} from the group {group_name}\n")
    for field, flag in USERMOD_FLAGS.items():
        for name, note in noted.of_kind(field).items():
            if not (account := database.account(name)) or (now := getattr(account, field)) == note.found:
                continue
            if now == note.left:
                database.change("usermod", flag, note.found, name)
                report.add(f"change the {field} of {name} back to {note.found}\n")
            else:
                report.kept.append(f"The {field} of {name} is left as it is: something else has changed it since.")
    for name, note in noted.of_kind("account").items():
        _revert_account(report, name, note)


def _revert_account(report: Report, name: str, note: Note) -> None:
    account = database.account(name)
    if not account and note.found is not None:
        report.kept.append(f"The account {name} stays removed.")
    if not (account and note.left):
        return
    if note.left["uid"] not in (None, account.uid) or not account.uid:
        report.kept.append(f"The account {name} stays: it no longer has the UID that Keel gave it.")
        return
    database.change("userdel", name)
    report.add(f"remove the account {name}\n")
    if note.left["gid"] is not None and not database.group(name):  # userdel takes it for the account's own.
        database.change("groupadd", "--gid", note.left["gid"], name)
    records.drop(report.root, RECORDS, name)


def _bring_back(report: Report, note: Note) -> None:
    fields, primary, groups, password, expiry = note.found
    was = Account(*fields)
    if not database.group(was.gid):
        database.change("groupadd", "--gid", was.gid, primary or was.name)
    identity = ["--uid", str(was.uid), "--gid", str(was.gid), "--groups", ",".join(groups), "--comment", was.comment]
    login = ["--home-dir", was.home, "--no-create-home", "--shell", was.shell, "--expiredate", expiry]
    database.change("useradd", *identity, *login, was.name)
    report.add(f"bring back the account {was.name}\n")
    database.change("chpasswd", "--encrypted", stdin=f"{was.name}:{password}\n")


def _revert_keys(report: Report) -> None:
    noted = revert_notes.current
    whole, others = noted.of_kind("key_file"), noted.of_kind("other_keys")
    blocks = [(subject.partition(":")[2], note) for subject, note in noted.of_kind("key_block").items()]
    for where in dict.fromkeys([*whole, *others, *(where for where, _ in blocks)]):
        name, _, home = where.partition(":")
        if not (account := database.account(name)):
            continue
        account = account._replace(home=home)
        try:
            content = old = key_file.read(account)
            if where in whole:
                content = None if whole[where].found is None else os.fsencode(whole[where].found)
            else:
                ours = [note for each, note in blocks if each == where]
                content = _without(old, ours, others[where].found if where in others else [], account)
            if content != old and os.path.isdir(home):
                key_file.write(report, account, content)
        except KeelError as error:
            if error.reason in ("DiskFull", "ReadOnlyFilesystem", "WriteFailed"):
                raise
            # The user can cause any other, and must not keep the account alive by that.
            report.kept.append(f"The keys of {name} are left as they are. {error.message}")


def _without(content: bytes | None, blocks: list[Note], others: list[str], account: Account) -> bytes | None:
    """Return the file without those blocks, and with the lines that `exclusive` removed."""
    for note in blocks:
        content = key_file.edited(content, note.left, (), exclusive=False, path=key_file.path_of(account))
    present = key_file.unmanaged(content)
    if missing := "".join(f"{line}\n" for line in others if line not in present):
        return os.fsencode(missing) + (content or b"")
    return None if not content and not all(note.found for note in blocks) else content
