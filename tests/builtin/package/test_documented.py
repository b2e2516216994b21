"""Debian 12 has no apk, yum 3, tdnf or dnf5, so their output is played back.

That of apk follows what 2.14 and 3.0 print. The rest is model-written, after manuals and reports.
"""

import pytest

from keel.builtin.package import apk, commands, converge, detect, dnf, tdnf, yum
from keel.host import direct
from tests.builtin.package import support

APK_DATABASE = "/lib/apk/db/installed"
APK_WORLD = "/etc/apk/world"
OLD_HTOP = "C:Q1abc=\nP:htop\nV:3.2.2-r1\nA:x86_64\np:cmd:htop=3.2.2-r1 viewer\nF:usr/bin\nR:htop\n\n"
NEW_HTOP = OLD_HTOP.replace("3.2.2-r1", "3.3.0-r0")
NCURSES = "P:ncurses\nV:6.4-r2\n\n"
YUM_PROVIDES = """\
2:vim-enhanced-7.4.629-8.el7_9.x86_64 : A version of the VIM editor which
                                      : includes recent enhancements
Repo        : updates
"""


@pytest.fixture
def play(monkeypatch, tmp_path):
    """Run against a script: a piece of a command line -> its output, or a change to the database."""

    def run(manager, database, script, *packages, world="htop\nncurses\n", **options):
        state = {"database": database}

        def answer(argv, _environment):
            line = " ".join(argv)
            if line.startswith("rpm -qa"):
                return direct.Result(0, state["database"])
            piece = next((piece for piece in script if piece in line), None)
            assert piece, f"unexpected: {line}"
            if isinstance(reply := script[piece], dict):
                state.update(reply)
                return direct.Result(0)
            return reply if isinstance(reply, direct.Result) else direct.Result(0, reply)

        monkeypatch.setattr(direct, "run", answer)
        monkeypatch.setattr(commands, "detached", answer)
        monkeypatch.setattr(commands, "wait_for_unit", lambda: None)
        monkeypatch.setattr(
            commands, "read", lambda path: {APK_DATABASE: state["database"], APK_WORLD: world}.get(path, "")
        )
        monkeypatch.setattr(detect, "manager_of", lambda *_: manager)
        monkeypatch.setattr(manager, "lists", str(tmp_path))
        outcome = converge.ensure(support.request(*packages, **options))
        run.outcome = outcome
        return outcome.error and outcome.error.reason, outcome.before, outcome.after

    return run


def test_apk_installs_pins_and_never_upgrades(play):
    offers = {"search --exact --all htop": "htop-3.3.0-r0\n", "update": "OK: 2 distinct packages available\n"}
    install = offers | {"--simulate add": "(1/1) Installing htop (3.3.0-r0)\n"}
    assert play(apk.Apk, "", install | {"add htop": {"database": NEW_HTOP}}, "htop") == (None, [], ["htop 3.3.0-r0"])
    pinned = play(apk.Apk, OLD_HTOP, install | {"add htop=3.3.0-r0": {"database": NEW_HTOP}}, "htop 3.3.0")
    assert pinned == (None, ["htop 3.2.2-r1"], ["htop 3.3.0-r0"])
    assert play(apk.Apk, OLD_HTOP, {}, "htop") == play(apk.Apk, OLD_HTOP, {}, "htop 3.2.2") == (None, [], [])
    assert play(apk.Apk, OLD_HTOP, {"search": "htop-3.2.2-r1\n"}, "viewer") == (None, [], [])
    assert play(apk.Apk, "", offers, "htop 9.0")[0] == "VersionUnavailable"
    assert play(apk.Apk, "", {"search": "", "update": ""}, "hto")[0] == "PackageNotFound"
    assert play(apk.Apk, OLD_HTOP, {}, "htop", hold=True)[0] == "HoldUnsupported"
    replacing = offers | {"--simulate add": "( 1/12) Purging ncurses (6.4-r2)\n"}
    assert play(apk.Apk, NCURSES, replacing, "htop")[0] == "PackageConflict"


def test_apk_gets_only_options_that_it_has(play):
    script = {"apk --no-progress search --exact --all htop": "", "apk --no-progress update": ""}
    assert play(apk.Apk, "", script, "htop")[0] == "PackageNotFound"


def test_apk_removes_only_what_it_is_told_to(play):
    script = {
        "--simulate del htop": "(1/2) Purging htop (3.2.2-r1)\n(2/2) Purging ncurses (6.4-r2)\nOK: 7 MiB\n",
        "add ncurses": {"kept": True},
        "del htop": {"database": NCURSES},
    }
    assert play(apk.Apk, OLD_HTOP + NCURSES, script, "htop", state="absent") == (None, ["htop 3.2.2-r1"], [])
    del script["add ncurses"]
    with pytest.raises(AssertionError, match="add ncurses"):
        play(apk.Apk, OLD_HTOP + NCURSES, script, "htop", state="absent")

    needed = "World updated, but the following packages are not removed due to:\n  ncurses: htop\n\nOK: 7 MiB\n"
    refused = play(apk.Apk, OLD_HTOP + NCURSES, {"--simulate del": needed}, "ncurses", state="absent")
    assert refused == ("PackageConflict", [], [])


def test_apk_removes_a_provider_with_the_virtual_name_that_brought_it(play):
    kept = "World updated, but the following packages are not removed due to:\n  htop: viewer\n\nOK: 7 MiB\n"
    script = {
        "--simulate del htop viewer": "(1/1) Purging htop (3.2.2-r1)\nOK: 7 MiB\n",
        "--simulate del htop": kept,
        "del htop viewer": {"database": ""},
    }
    assert play(apk.Apk, OLD_HTOP, script, "htop", state="absent", world="viewer\n") == (None, ["htop 3.2.2-r1"], [])


def test_apk_names_the_packages_of_a_conflict(play):
    error = "ERROR: unable to select packages:\n  ncurses-6.4-r2:\n    breaks: htop-3.3.0-r0[!ncurses]\n"
    script = {"search": "htop-3.3.0-r0\n", "--simulate add": direct.Result(3, "", error)}
    assert play(apk.Apk, NCURSES, script, "htop")[0] == "PackageConflict"
    assert "ncurses-6.4-r2: breaks: htop-3.3.0-r0" in play.outcome.error.message


@pytest.mark.parametrize(
    ("world", "marked"), [("other\n", ["htop"]), ("htop@edge>=3\n", []), ("viewer\n", []), ("!htop\n", ["htop"])]
)
def test_apk_counts_a_package_as_a_dependency_unless_the_world_asks_for_it(play, world, marked):
    assert play(apk.Apk, OLD_HTOP, {}, "htop", world=world, check=True) == (None, [], [])
    assert play.outcome.marked == marked


def test_tdnf_is_named_when_there_is_work_for_it(play):
    database = "vim-enhanced x86_64 2:9.0-1 vim-enhanced vim\n"
    assert play(tdnf.Tdnf, database, {}, "vim-enhanced 9.0", "vim") == (None, [], [])
    work = {"present": ("htop", "vim 9.0", "vim-enhanced 8"), "absent": ("vim-enhanced",), "latest": ("vim-enhanced",)}
    for name, state in ((name, state) for state, names in work.items() for name in names):
        assert play(tdnf.Tdnf, database, {}, name, state=state) == ("NoPackageManager", [], [])
        assert "tdnf" in play.outcome.error.message


@pytest.mark.parametrize(("installed", "verb"), [("", "install"), ("vim-enhanced x86_64 2:9.0-1 vim\n", "downgrade")])
def test_yum_needs_another_verb_to_go_back(play, installed, verb):
    script = {
        "provides vim-enhanced": YUM_PROVIDES,
        'vercmp("7.4.629", "9.0")': "-1\n",
        "--assumeno": direct.Result(1, "Installing:\n vim-enhanced x86_64\n", "Exiting on user command\n"),
        f"-y {verb} vim-enhanced-2:7.4.629-8.el7_9": {"database": "vim-enhanced x86_64 2:7.4.629-8.el7_9 vim\n"},
    }
    reason, _, after = play(yum.Yum, installed, script, "vim-enhanced 7.4.629")
    assert (reason, after) == (None, ["vim-enhanced 2:7.4.629-8.el7_9"])


@pytest.mark.parametrize(
    ("table", "removed"),
    [
        pytest.param("Installing:\n new noarch 1-1\n     replacing  old.noarch 1-1\n", {"old"}, id="obsoleted"),
        pytest.param("Upgrading:\n a x86_64 2-1\n   replacing a x86_64 1-1\n", set(), id="dnf5-upgrade"),
        pytest.param("Removing:\n a noarch\nRemoving for dependencies:\n b\n      noarch\n", {"a", "b"}, id="yum"),
    ],
)
def test_a_transactions_table_shows_what_it_removes(table, removed):
    whole = f" Package Arch Version\n{table}\nTransaction Summary:\n Installing: 1 package\n"
    assert dnf.transaction_in(whole).removed == removed
