"""Accounts on a booted host, judged by its id and getent, and by its sshd, which runs without PAM."""

import json
import shutil

import pytest

from tests import samples
from tests.bed import commands, host, wait
from tests.builtin import inside, reverting
from tests.cli import running

pytestmark = pytest.mark.slow

CHANGED, SAME = (None, True), (None, False)
FAILING = {"onFailureStrategy": "rollback", "healthCheck": {"command": "false", "timeout": "1ms"}}
ACCOUNTS = "cat /etc/passwd /etc/group; cut -d: -f1,2,8 /etc/shadow"


@pytest.fixture(scope="module")
def node(debian_root, pairs):
    def prepare(root):
        (root / "etc/ssh/sshd_config.d/bed.conf").write_text("UsePAM no\nKexAlgorithms curve25519-sha256\n")
        shutil.copytree(pairs.directory, root / "srv/keys")

    with (
        host.running(debian_root, prepare=prepare) as booted,
        inside.calling_in(booted) as call,
        reverting.passes_in(booted) as booted.keel,
    ):
        booted.run("systemctl", "start", "ssh")
        booted.user = lambda name, config="default/a", **params: call("user", name=name, config=config, **params)
        yield booted


def sh(node, script):
    return node.run("sh", "-c", script, check=False).stdout.strip()


def logs_in(node, name, key):
    options = f"-oBatchMode=yes -oStrictHostKeyChecking=no -oIdentitiesOnly=yes -i /srv/keys/{key}"
    return sh(node, f"ssh {options} {name}@127.0.0.1 id -un")


def everything(node):
    return sh(node, f"({ACCOUNTS}) | sort; find /home -printf '%p %U %m %s\\n'; cat /home/*/.ssh/authorized_keys")


def config(name, user_name, **params):
    return samples.nodeconfig(name, type="user", params={"user_name": user_name, **params})


def test_a_new_account_logs_in_by_key_and_loses_a_key_that_leaves_the_list(node, pairs):
    params = {"uid": 2001, "groups": ["adm", "ann"], "shell": "/bin/bash"}
    pasted = f'\ufeff{pairs.one}\r\ncommand="echo \\"a  b\\"",no-pty {pairs.two}\r\n'
    before, checked = everything(node), node.user("ann", dry=True, authorized_keys=pasted, **params)
    assert everything(node) == before
    made = node.user("ann", authorized_keys=pasted, **params)
    assert (made.outcome, made.changes, made.notices) == (CHANGED, checked.changes, [])
    assert sh(node, "id ann") == "uid=2001(ann) gid=2001(ann) groups=2001(ann),4(adm)"
    assert sh(node, "cd ~ann; stat -c '%U %a' .ssh .ssh/*") == "ann 700\nann 600"
    assert [logs_in(node, "ann", key) for key in ("one", "two")] == ["ann", "a  b"]
    assert node.user("ann", authorized_keys=pasted, **params).outcome == SAME

    sh(node, "chmod 666 ~ann/.ssh/authorized_keys")
    assert node.user("ann", authorized_keys=pairs.two).outcome == CHANGED
    assert [logs_in(node, "ann", key) for key in ("one", "two")] == ["", "ann"]
    assert node.user("ann").outcome == CHANGED
    assert sh(node, "cat ~ann/.ssh/authorized_keys") == ""


def test_a_system_account_has_no_shell_and_no_home(node):
    assert [node.user("daemon2", system=True).outcome for _ in range(2)] == [CHANGED, SAME]
    _, _, uid, _, _, home, shell = sh(node, "getent passwd daemon2").split(":")
    assert (int(uid) < 1000, shell, sh(node, f"ls -d {home}")) == (True, "/usr/sbin/nologin", "")


@pytest.mark.parametrize(
    ("name", "params", "reason"),
    [
        pytest.param("new", {"groups": ["adm", "absent"]}, "UnknownAccount", id="missing-group"),
        pytest.param("games", {"groups": ["absent"], "shell": "/bin/sh"}, "UnknownAccount", id="and-a-good-shell"),
        pytest.param("new", {"uid": 1}, "AccountConflict", id="uid-taken"),
        pytest.param("games", {"uid": 2500}, "AccountConflict", id="another-uid"),
        pytest.param("new", {"home": "/srv"}, "AccountConflict", id="anothers-home"),
        pytest.param("new", {"shell": "/bin/absent"}, "HostCommandMissing", id="missing-shell"),
        pytest.param("games", {"groups": ["adm"]}, "PermissionDenied", id="home-is-roots"),
        pytest.param("nobody", {}, "InvalidPath", id="no-home"),
        pytest.param("games", {"state": "absent"}, "AccountConflict", id="system-account"),
        pytest.param("new", {"authorized_keys": "ssh-rsa AAAA"}, "InvalidParam", id="malformed-key"),
    ],
)
def test_a_refusal_leaves_the_host_as_it_was(node, pairs, name, params, reason):
    before = everything(node)
    assert node.user(name, **{"authorized_keys": pairs.one} | params).outcome == (reason, False)
    assert everything(node) == before


@pytest.mark.parametrize(
    ("name", "link", "reason"),
    [
        ("lin", "mkdir .ssh; ln -s /srv/lin/authorized_keys .ssh/", "PathIsSymlink"),
        ("lind", "ln -s /srv/lind .ssh", "PathIsSymlink"),
        ("linh", "mkdir .ssh; chown linh .ssh; ln /srv/linh/authorized_keys .ssh/", "PermissionDenied"),
    ],
)
def test_a_link_to_anothers_file_is_not_followed_and_does_not_save_the_account(node, pairs, name, link, reason):
    target = f"/srv/{name}/authorized_keys"
    node.run("sh", "-ec", f"useradd -m {name}; mkdir /srv/{name}; echo theirs >{target}; cd ~{name}; {link}")
    assert node.user(name, authorized_keys=pairs.one).outcome == (reason, False)
    assert node.user(name, state="absent").outcome == CHANGED
    assert sh(node, f"id {name}; stat -c '%U %a' {target}; cat {target}") == "root 644\ntheirs"
    sh(node, f"rm -r /home/{name}")


def test_keys_are_kept_in_a_home_behind_a_group_and_not_taken_for_gone_behind_a_link(node, pairs):
    node.run("sh", "-ec", "install -d -m750 -g adm /srv/team; useradd -m -p '*' -d /srv/team/tim -G adm tim")
    assert node.user("tim", authorized_keys=pairs.one).outcome == CHANGED
    sh(node, "cd ~tim; mv .ssh moved; ln -s moved .ssh")
    assert (node.user("tim").outcome, logs_in(node, "tim", "one")) == (("PathIsSymlink", False), "tim")


def test_a_home_is_made_if_it_is_missing_unless_it_stands_for_none(node):
    assert [node.user("homeless", system=True, home="/nonexistent").outcome for _ in range(2)] == [CHANGED, SAME]
    sh(node, "usermod --home /srv/half homeless")  # As a run leaves it that is killed there.
    assert node.user("homeless", home="/srv/half").outcome == CHANGED
    assert sh(node, "stat -c %U /srv/half /nonexistent") == "homeless"


def test_a_revert_removes_the_account_that_it_made_whatever_the_user_did(node, pairs):
    made = config("made", "made", authorized_keys=pairs.one)
    assert node.keel("apply", made).reason == "Changed"
    sh(node, "rm -r ~made/.ssh; touch ~made/.ssh")
    assert (node.keel("revert", made).reason, sh(node, "id made; rm -r /home/made")) == ("PartlyReverted", "")


def test_a_locked_account_stays_locked_and_the_status_says_so(node, pairs):
    node.run("useradd", "-m", "locked")
    [notice] = node.user("locked", authorized_keys=pairs.one).notices
    assert ("is locked" in notice, logs_in(node, "locked", "one")) == (True, "")


def test_a_user_with_a_process_keeps_home_and_account_until_it_ends(node, pairs):
    node.user("busy", uid=2100, authorized_keys=pairs.one)
    node.run("systemd-run", "--unit=busy", "--uid=busy", "--service-type=exec", "sleep", "infinity")
    moved = {"home": "/home/new/busy", "shell": "/bin/bash", "authorized_keys": pairs.one}
    assert node.user("busy", **moved).outcome == ("AccountInUse", False)
    assert node.user("busy", config="default/b", state="absent").outcome == ("AccountInUse", False)
    node.run("systemctl", "stop", "busy")
    assert [node.user("busy", **moved).outcome for _ in range(2)] == [CHANGED, SAME]
    assert (logs_in(node, "busy", "one"), sh(node, "cat /home/busy/.ssh/authorized_keys")) == ("busy", "")
    wait.until(lambda: not sh(node, "pgrep -u busy"), "the session to end")
    assert [node.user("busy", state="absent").outcome for _ in range(2)] == [CHANGED, SAME]
    assert sh(node, "id busy; stat -c %u /home/new/busy") == "2100"
    assert (node.user("busy", **moved).outcome, sh(node, "id -u busy")) == (CHANGED, "2100")


def test_a_host_with_no_useradd_says_what_to_install(busybox_root):
    with inside.calling(inside.command(busybox_root)) as call:
        done = call("user", name="new", config="default/a")
    assert (done.outcome, "shadow" in done.message) == (("HostCommandMissing", False), True)


def test_two_configs_share_an_account_which_goes_with_the_last(node, pairs):
    first = config("first", "both", authorized_keys=pairs.one, groups="adm")
    second = config("second", "both", authorized_keys=pairs.two)
    node.run("groupadd", "both")
    assert (done := node.keel("apply", first, second)).reason == "Changed", done.message
    assert sh(node, "id -Gn both; ssh-keygen -lf ~both/.ssh/authorized_keys | cut -d' ' -f3") == "both adm\none\ntwo"
    assert node.keel("revert", first, second).reason == "Reverted"
    assert sh(node, "id -Gn both; ssh-keygen -lf ~both/.ssh/authorized_keys | cut -d' ' -f3") == "both\ntwo"
    assert node.keel("revert", second).reason == "Reverted"
    assert sh(node, "id both; cat /home/both/.ssh/*; getent group both | cut -d: -f1; ls -d /home/both").split() == [
        "both",
        "/home/both",
    ]


def test_two_configs_that_disagree_end_in_a_conflict(node):
    older, newer = config("older", "torn", shell="/bin/sh"), config("newer", "torn", shell="/bin/bash")
    for _ in range(3):
        node.keel("apply", older, newer)
    assert sh(node, "getent passwd torn").endswith(":/bin/sh")


def test_a_revert_of_exclusive_gives_an_existing_account_all_that_it_had(node, pairs):
    keys = f"mkdir ~old/.ssh; echo {pairs.two} >~old/.ssh/authorized_keys; chown -R old ~old/.ssh"
    node.run("sh", "-ec", f"useradd -m -p '*' -G games old; {keys}")
    before = everything(node)
    ours = config("only", "old", authorized_keys=pairs.one, exclusive="true", groups="games\nadm", shell="/bin/bash")
    assert node.keel("apply", ours).reason == "Changed"
    assert [logs_in(node, "old", key) for key in ("one", "two")] == ["old", ""]
    assert (node.keel("revert", ours).reason, everything(node)) == ("Reverted", before)


def test_a_rollback_returns_to_what_the_change_found(node, pairs):
    node.run("useradd", "-m", "-p", "$6$salt$hash", "-G", "adm", "-c", "Lee Ver", "-e", "2099-01-01", "leaver")
    node.user("stays", config="default/team-stays", authorized_keys=pairs.one)
    before = everything(node)
    change = samples.with_steps(
        ("stays", "user", {"user_name": "stays", "authorized_keys": pairs.two, "groups": "adm"}),
        ("joins", "user", {"user_name": "joins", "system": "true"}),
        ("leaves", "user", {"user_name": "leaver", "state": "absent"}),
        name="team",
        **FAILING,
    )
    done = node.keel("apply", change)
    assert (done.reason, done.rolled_back) == ("HealthCheckFailed", True), done.message
    assert everything(node) == before


def test_a_later_step_or_config_can_name_the_new_user_as_an_owner(node):
    owned = {"path": "/srv/owned", "content": "", "owner": "owner", "group": "owner"}
    manifest = samples.with_steps(
        ("user", "user", {"user_name": "owner", "system": "true"}), ("file", "file", owned), name="owned"
    )
    later = samples.nodeconfig("later", params=owned | {"path": "/srv/later"}, dependsOn=[{"name": "owned"}])
    argv = node.pod(*running.KEEL, "apply", "-f-", "--root=/host", "--check")
    checked = commands.run(*argv, stdin=json.dumps(manifest), check=False)
    assert (checked.returncode, sh(node, "id owner")) == (3, ""), checked.stdout + checked.stderr
    assert node.keel("apply", manifest, later).reason == "Changed"
    assert sh(node, "stat -c %U:%G /srv/owned /srv/later").split() == ["owner:owner"] * 2
