"""Ansible's package and repository modules, as public roles use them, against the real apt and dnf."""

import re
from pathlib import Path

import pytest

from tests import samples
from tests.bed import host, janitor, packages, roots, supply
from tests.engine import support
from tests.public_roles import package_hosts
from tests.reconcile.passes import Passes

CASES = Path(__file__).parents[1] / "data/roles"
LOOSE = f"{package_hosts.REPOSITORY}/loose"
ABSENT, LATEST = {"state": "absent"}, {"state": "latest"}

# The arguments, and then what they do to the installed packages, or the reason for which they fail.
APT_NAMES = [
    ({"name": "hello=1.*"}, "+hello=1.0"),
    ({"name": "hello>=1.0"}, ""),
    ({"name": "hello>=3"}, "VersionUnavailable"),
    ({"name": "hello=2.1-*", **LATEST}, "-hello=1.0 +hello=2.1"),
    ({"name": "hello>=2.2"}, "-hello=2.1 +hello=2.10"),
    ({"name": "hello", "default_release": "backports", **LATEST}, "-hello=2.10 +hello=3.0"),
    ({"name": "hello=1.0-1"}, "DowngradeRefused"),
    ({"name": "hello=1.0-1", "allow_downgrade": True}, "-hello=3.0 +hello=1.0"),
    "apt-mark hold hello; echo mine >/etc/hello.conf",
    ({"name": "hello", **LATEST}, "PackageHeld"),
    (
        {"name": "hello,sl", "only_upgrade": True, "allow_change_held_packages": True, **LATEST}
        | {"dpkg_options": "force-confnew"},
        "-hello=1.0 +hello=2.10",
    ),
    "grep -x 2.10 /etc/hello.conf",
    ({"name": "hello=1.*", **ABSENT}, ""),
    ({"name": "keel-[cl][+i]*"}, "+keel-c++=1.0 +keel-lib1.2=1.0"),
    ({"name": "no-such-*"}, "PackageNotFound"),
    ({"name": "keel-virtual"}, "+keel-extra=1.0"),
    ({"name": "keel-app"}, "+keel-app=1.0 +keel-demo=2.0"),
    ({"name": "keel-rival", "fail_on_autoremove": True}, "PackageConflict"),
    ({"name": "keel-demo", **ABSENT}, "-keel-app=1.0 -keel-demo=2.0"),
    ({"name": "keel-*", "purge": True, **ABSENT}, "-keel-c++=1.0 -keel-extra=1.0 -keel-lib1.2=1.0"),
    "test ! -e /etc/keel-demo.conf; echo 'exit 7' >/usr/sbin/policy-rc.d",
    ({"name": "daemon", "policy_rc_d": 101}, "+daemon=1.0"),
    "grep -x 101 /var/tmp/policy; grep -x 'exit 7' /usr/sbin/policy-rc.d; rm /usr/sbin/policy-rc.d; "
    f"dpkg --unpack {package_hosts.REPOSITORY}/stable/daemon_*",
    ({"name": "daemon", "policy_rc_d": 104}, "+daemon=1.0"),
    "grep -x 104 /var/tmp/policy",
    ({"name": "hello", "state": "build-dep"}, "+build-essential=1 +keel-headers=1"),
    "apt-get install -y keel-app; dpkg --force-depends -r keel-demo",
    ({"name": "sl", "state": "fixed", "policy_rc_d": 101}, "+keel-demo=2.0 +sl=5.0"),
    "test ! -e /usr/sbin/policy-rc.d",
]
APT_HOST = [
    "apt-get install -y grows=1.0-1 pushes=1.0-1 sl hello=1.0-1",
    ({"upgrade": "safe"}, "-grows=1.0 -hello=1.0 +grows=2.0 +hello=2.10 +keel-lib1.2=1.0"),
    ({"name": "*", **LATEST}, ""),
    ({"upgrade": "dist", "fail_on_autoremove": True}, "PackageConflict"),
    ({"upgrade": "full"}, "-pushes=1.0 -sl=5.0 +pushes=2.0"),
    "apt-get remove -y grows",
    ({"autoremove": True, "purge": True}, "-keel-lib1.2=1.0"),
    ({"deb": f"{LOOSE}/loose_2.0-1_all.deb"}, "+keel-c++=1.0 +loose=2.0"),
    ({"deb": f"{LOOSE}/loose_1.0-1_all.deb"}, "DowngradeRefused"),
    ({"deb": f"file://{LOOSE}/loose_1.0-1_all.deb", "allow_downgrade": True}, "-loose=2.0 +loose=1.0"),
    ({"deb": f"{LOOSE}/rude_1.0-1_all.deb"}, "PackageConflict"),
    ({"name": "loose", "autoremove": True, **ABSENT}, "-keel-c++=1.0 -loose=1.0"),
]
DNF_NAMES = [
    ({"name": "keel-demo < 2"}, "+keel-demo=1.0"),
    (
        {
            "name": ["keel-demo", "keel-demo-1.0", "keel-demo >= 1", "/usr/share/keel-demo/version", "keel-dem*"],
            "best": True,
        },
        "",
    ),
    ({"name": "keel-demo,keel-extra", "update_only": True, **LATEST}, "-keel-demo=1.0 +keel-demo=2.0"),
    ({"name": ["keel-demo-1.0", "keel-demo-1.*"]}, ""),
    ({"name": "keel-demo-1.0", "allow_downgrade": True}, "-keel-demo=2.0 +keel-demo=1.0"),
    ({"name": ["keel-virtual", "keel-li*", "keel-app"]}, "+keel-app=1.0 +keel-extra=1.0 +keel-lib1.2=1.0"),
    ({"name": "keel-rival"}, "PackageConflict"),
    ({"name": "keel-rival", "allowerasing": True}, "-keel-app=1.0 -keel-demo=1.0 +keel-rival=1.0"),
    ({"name": ["keel-[lr]*", "no-such", "keel-virtual"], **ABSENT}, "-keel-extra=1.0 -keel-lib1.2=1.0 -keel-rival=1.0"),
    ({"name": "@Some Tools", **LATEST}, "+member=1.0"),
    ({"name": "@tools", **ABSENT}, "-member=1.0"),
    ({"name": "rare"}, "PackageNotFound"),
    ({"name": "rare", "enablerepo": "extra,no-such", "disablerepo": "*"}, "+rare=1.0"),
    ({"name": ["orphan", "no-such", "old"], "skip_broken": True, "nobest": True}, "+old=1.0"),
]
DNF_HOST = [
    "dnf -y install old patched-1.0 keel-demo-1.0",
    ({"name": "*", "bugfix": True, **LATEST}, ""),
    ({"name": "*", "security": True, **LATEST}, "-patched=1.0 +patched=1.1"),
    ({"name": "*", "exclude": "keel-d*", "enablerepo": "extra", **LATEST}, "-old=1.0 +new=1.0"),
    "echo exclude=keel-demo >>/etc/dnf/dnf.conf",
    ({"name": "*", "disable_excludes": "main", **LATEST}, "-keel-demo=1.0 +keel-demo=2.0"),
    ({"name": f"{LOOSE}/noarch/loose-2.0-1.noarch.rpm"}, "PackageManagerFailed"),
    ({"name": f"file://{LOOSE}/noarch/loose-2.0-1.noarch.rpm", "disable_gpg_check": True}, "+keel-c++=1.0 +loose=2.0"),
    ({"name": [f"{LOOSE}/noarch/loose-1.0-1.noarch.rpm", "loose"], **LATEST}, ""),
    ({"name": "loose", **ABSENT}, "-loose=2.0"),
    ({"autoremove": True}, "-keel-c++=1.0"),
]


@pytest.fixture
def root_with(debian_root):
    with janitor.Janitor() as cleaner:
        yield lambda manager: roots.writable_copy(package_hosts.root(manager), cleaner)


def run(root, tmp_path, *tasks, **options):
    result = support.ensure(root, support.role(tmp_path, *tasks), seconds=900, **options)
    assert result.ok, result
    return result


def that(*conditions):
    return {"assert": {"that": conditions}}


def test_the_cases_from_public_roles_pass_on_a_host_without_python(root_with, tmp_path):
    root = root_with("apt")
    names = ("apt_arguments", "apt_result", "apt_source", "apt_source_line", "conflicting_package", "stays_automatic")
    run(root, tmp_path, *({"import_tasks": str(CASES / name / "tasks/main.yml")} for name in names))
    listed = packages.inside(root, "dpkg-query", "-W", "-f", "${db:Status-Abbrev}${Package}=${Version}\n").stdout
    assert {"ii hello=2.10-1", "ii chrony=4.3-1", "ii sl=5.0-1"} <= set(listed.splitlines())
    assert not re.search("ii (systemd-timesyncd|python)", listed)
    assert "URIs: copy:/srv/repo\n" in (root / "etc/apt/sources.list.d/case.sources").read_text()
    assert (root / "etc/apt/sources.list.d/case-line.list").read_text() == "deb [trusted=yes] file:/srv/repo ./\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("manager", "steps"),
    [("apt", APT_NAMES), ("apt", APT_HOST), ("dnf", DNF_NAMES), ("dnf", DNF_HOST)],
    ids=["apt-names", "apt-host", "dnf-names", "dnf-host"],
)
def test_a_task_has_its_effect_once_and_check_mode_foresees_it(root_with, tmp_path, manager, steps):
    root = root_with(manager)
    run(root, tmp_path, *package_hosts.tasks_for(manager, steps))
    wrong = []
    for number, step in enumerate(steps):
        if not isinstance(step, str):
            results, effect = package_hosts.outcome(root, number)
            reason = re.match(r"\[keel:(\w+)", results["real"].get("msg", ""))
            changed = {"check": bool(effect), "real": bool(effect), "again": False}
            seen = {name: (each["changed"], bool(each.get("failed"))) for name, each in results.items()}
            expected = {name: (changed[name], bool(reason)) for name in results}
            if (reason[1] if reason else "") + effect != step[1] or seen != expected:
                wrong.append((step, effect, results))
    assert not wrong, "\n\n".join(map(str, wrong))


def test_apt_returns_what_roles_read_and_cleans_its_cache(root_with, tmp_path):
    root = root_with("apt")
    archives = root / "var/cache/apt/archives"
    (archives / "gone_1.0-1_all.deb").touch()
    run(
        root,
        tmp_path,
        {"apt": {"name": "sl", "update_cache": True}, "register": "new", "diff": True},
        that("'Setting up sl (5.0-1) ...' in new.stdout_lines", "new.stderr is string", "new.cache_updated"),
        that("new.cache_update_time > 0", "new.diff.prepared is match('The following NEW packages')"),
        {"apt": {"upgrade": True}, "register": "idle"},
        that("idle is not changed", "'0 upgraded, 0 newly installed' in idle.stdout", "idle.msg == idle.stdout"),
        {"apt": {"name": "no-such"}, "register": "missing", "ignore_errors": True},
        that("'No package matching' in missing.msg", "'no-such' in missing.stderr"),
        {"shell": "apt-mark hold htop"},
        {"apt": {"name": "htop", "allow_change_held_packages": True}},
        {"apt": {"name": "hello>=3"}, "check_mode": True, "register": "kept_back", "ignore_errors": True},
        that("'default_release' in kept_back.msg"),
        {"apt": {"autoclean": True}, "register": "stale"},
        {"shell": "cd /var/cache/apt/archives; test ! -e gone_* && test -e sl_*"},
        {"apt": {"clean": True}, "register": "cleaned", "loop": [1, 2]},
        that("stale is changed", "cleaned.results | map(attribute='changed') == [true, false]"),
    )
    assert not list(archives.glob("*.deb"))


@pytest.mark.slow
def test_dnf_returns_what_roles_read(root_with, tmp_path):
    run(
        root_with("dnf"),
        tmp_path,
        {"package": {"name": "patched=1.0"}},
        {"yum": {"list": "{{ item }}"}, "loop": ["updates", "repos", "patched"], "register": "lists"},
        that(
            "lists.results[0].results | map(attribute='envra') == ['0:patched-1.1-1.noarch']",
            "lists.results[1].results | map(attribute='repoid') == ['keel-demo', 'stable']",
            "lists.results[2].results | map(attribute='yumstate') == ['installed', 'available', 'available']",
        ),
        {"dnf": {"name": "patched", **LATEST}, "register": "foreseen", "check_mode": True},
        {"dnf": {"name": "patched", **LATEST}, "register": "real"},
        that(
            "real.results == foreseen.results == ['Installed: patched-1.1-1.noarch', 'Removed: patched-1.0-1.noarch']"
        ),
        {"dnf": {"name": "patched"}, "register": "idle"},
        that("idle.rc == 0", "idle.msg == 'Nothing to do'", "idle.results == []"),
        {"dnf": {"name": "no-such"}, "register": "missing", "ignore_errors": True},
        that("missing.rc == 1", "missing.failures == ['No package no-such available.']"),
    )


def test_apt_repository_edits_one_line_and_takes_it_back_if_the_refresh_fails(root_with, tmp_path):
    root = root_with("apt")
    parts = root / "etc/apt/sources.list.d"
    line, dead = "deb [trusted=yes] copy:/srv/repo ./", "deb [trusted=yes] copy:/no/such ./"
    (parts / "mine.list").write_text(mine := f"#Mine  \n\n#  {dead} # why")
    run(
        root,
        tmp_path,
        {"apt_repository": {"repo": line}, "check_mode": True, "register": "foreseen"},
        {"apt_repository": {"repo": line, "mode": "0600"}, "register": "added", "loop": [1, 2]},
        that("foreseen is changed", "added.results | map(attribute='changed') == [true, false]"),
        that("added.results[0].sources_added == ['/etc/apt/sources.list.d/copy_srv_repo.list']"),
        {"shell": "test $(stat -c %a /etc/apt/sources.list.d/copy_srv_repo.list) = 600"},
        {"apt_repository": {"repo": line, **ABSENT, "update_cache": False}},
        {"apt_repository": {"repo": "{{ item }}"}, "loop": [dead, dead.replace("such", "other")], "register": "failed"}
        | {"ignore_errors": True},
        that("failed.results | selectattr('msg', 'search', 'RefreshFailed') | length == 2", "failed is not changed"),
    )
    assert sorted(file.name for file in parts.iterdir()) == ["mine.list", "roles.list"]
    assert (parts / "mine.list").read_text() == mine


@pytest.mark.slow
def test_files_and_repositories_come_over_http_and_transactions_run_in_the_unit(debian_root, tmp_path):
    base = package_hosts.root("apt")
    with supply.signing() as signer, host.running(base) as node:
        files = supply.apt_repository(signer) | {"/key": signer.key.encode()}
        files["/latest"] = (base / f"{LOOSE[1:]}/loose_1.0-1_all.deb").read_bytes()
        with supply.serving(files, node) as server:
            source = {"uris": f"{server.url}/apt", "suites": "stable", "components": "main"}
            role = support.role(
                tmp_path,
                {"deb822_repository": {"name": "vendor", "signed_by": f"{server.url}/key", **source}},
                {"debconf": {"name": "daemon", "question": "daemon/word", "value": "yes", "vtype": "string"}},
                {"apt": {"name": ["keel-vendor", "daemon"], "update_cache": True, "policy_rc_d": 101}},
                {"apt": {"deb": f"{server.url}/latest"}},
                {"dpkg_selections": {"name": "loose", "selection": "hold"}},
            )
            for changed in (True, False):
                result = support.result_of(node.pod(*support.ensure_command("/host", role)))
                support.assert_succeeded(result, changed=changed)
        shown = node.run("sh", "-c", "apt-mark showhold; cat /var/tmp/policy /usr/share/keel-vendor/version").stdout
        assert shown.split() == ["loose", "101", "2.0"]
        assert "package transaction" in node.run("journalctl", "-u", "keel-package.service").stdout


def test_a_revert_brings_back_what_made_way_as_it_was_marked(root_with, tmp_path, tmp_path_factory):
    root = root_with("apt")
    packages.inside(root, "apt-get", "install", "-y", "keel-app")
    before = packages.inside(root, "apt-mark", "showauto").stdout
    role = support.role(tmp_path, {"apt": {"name": "keel-rival"}}, files={"tasks/revert.yml": "- keel.host.undo:"})
    passes = Passes(root, tmp_path, state_dir=tmp_path_factory.mktemp("state"))
    config = samples.nodeconfig("rival", type=role.name, params={})

    def versions():
        return [packages.installed(root, f"keel-{name}") for name in ("rival", "app", "demo")]

    assert (passes.apply(config)[0].reason, versions()) == ("Changed", ["1.0", None, None])
    assert (passes.revert(config).reason, versions()) == ("Reverted", [None, "1.0", "2.0"])
    assert "keel-demo" in packages.inside(root, "apt-mark", "showauto").stdout == before


@pytest.mark.slow
def test_the_stock_modules_for_rpm_repositories_and_keys_work(root_with, tmp_path):
    root = root_with("dnf")
    with supply.signing() as signer:
        (root / "srv/key.asc").write_text(signer.key)
    repository = {"name": "vendor", "description": "x", "baseurl": "file:///srv/repo/extra", "gpgcheck": False}
    tasks = [{"rpm_key": {"key": "/srv/key.asc"}}, {"yum_repository": repository}, {"package": {"name": "rare"}}]
    assert [run(root, tmp_path, *tasks).changed for _ in range(2)] == [True, False]
    packages.inside(root, "rpm", "-q", "gpg-pubkey", "rare")
