"""Today's agent and controller take over from an earlier release. The tests of one upgrade share it, in this order."""

import dataclasses
import json

import pytest

from tests.bed import commands, needs
from tests.upgrade import installation, releases, scenario, stored

pytestmark = pytest.mark.slow

UPGRADES = [
    *(pytest.param((each, installation.restored), id=f"{each}-sample") for each in releases.ALL),
    *(
        pytest.param((each, installation.written_by), id=f"{each}-history")
        for each in releases.ALL
        if releases.is_in_history(each)
    ),
]
RUNNING = ("app", "restarted", "started", "own")
PACKAGE = "usr/share/keel-vendor/version"


@dataclasses.dataclass
class Observed:
    configs: dict
    completed: dict
    invocations: dict
    files: dict


@dataclasses.dataclass
class Upgrade:
    release: str
    installed: installation.Installation
    before: Observed
    after: Observed


def observe(installed):
    root = installed.host.root
    patterns = [each for each in stored.FILES if not each.startswith("var/lib/keel")]
    files = (file for pattern in (*patterns, PACKAGE) for file in root.glob(pattern))
    return Observed(
        installed.configs(),
        {each["metadata"]["name"]: each["spec"] for each in installed.list("completedrevisions")},
        {unit: installed.host.invocation_id(unit) for unit in RUNNING},
        {str(file.relative_to(root)): (file.read_bytes(), file.stat().st_ctime_ns) for file in files},
    )


def entry_of(config):
    return config["status"]["nodes"][scenario.NODE]


@pytest.fixture(scope="module", params=UPGRADES)
def upgrade(request, debian_root, tmp_path_factory):
    """Upgrade, and have every config run once."""
    needs.control_plane()
    release, left_by = request.param
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("KEEL_ALWAYS_RUN")
        with left_by(release, tmp_path_factory.mktemp("upgrade")) as installed:
            installed.plane.install_crds()
            before = observe(installed)
            installed.host.run("touch", scenario.GATE)
            installed.start()
            installed.wait_for(before.configs, installation.is_ready, "what was pending to be done")
            requests = {name: installed.agent.request_run(name) for name in before.configs}
            installed.wait_for(
                requests,
                lambda config, entry: entry.get("runRequestedAt") == requests[config["metadata"]["name"]],
                "every config to run",
            )
            installed.wait_for(before.configs, installation.is_ready, "every config to be Ready")
            yield Upgrade(release, installed, before, observe(installed))


def test_no_unit_is_restarted(upgrade):
    assert all(upgrade.before.invocations.values())
    assert upgrade.after.invocations == upgrade.before.invocations


def test_no_file_is_written(upgrade):
    assert upgrade.after.files == upgrade.before.files


def test_every_revision_stays(upgrade):
    def revisions(observed):
        return {
            name: (each["status"]["revision"], entry_of(each)["revision"], entry_of(each).get("triggerDigest"))
            for name, each in observed.configs.items()
        }

    assert revisions(upgrade.after) == revisions(upgrade.before)
    assert upgrade.after.completed == upgrade.before.completed


def test_a_config_with_no_rollout_that_was_ready_never_stops_being_so(upgrade):
    def ready_since(observed):
        return {
            name: condition["lastTransitionTime"]
            for name, each in observed.configs.items()
            for condition in each["status"]["conditions"]
            if condition["type"] == "Ready" and name not in (*scenario.PENDING, *scenario.ROLLOUTS)
        }

    assert ready_since(upgrade.after) == ready_since(upgrade.before)


def test_every_config_succeeds_with_nothing_to_change(upgrade):
    entries = {name: entry_of(each) for name, each in upgrade.after.configs.items()}
    results = {name: (each["lastResult"], each["changed"], each["phase"]) for name, each in entries.items()}
    assert results == {name: ("success", False, "Drifted" if name == "audit" else "Applied") for name in entries}


def test_a_pending_restart_is_made_once(upgrade):
    assert entry_of(upgrade.before.configs["pending-restart"])["restartPending"]
    assert upgrade.installed.host.run("cat", "/run/gated").stdout == "keel\n"


def test_a_pending_handler_runs_once(upgrade):
    assert upgrade.installed.host.run("cat", "/run/handled").stdout == "ran\n"


def test_a_secrets_value_stays_in_its_file_alone(upgrade):
    installed = upgrade.installed
    assert upgrade.after.files["etc/site/login"][0].decode() == f"{scenario.PASSWORD}\n"
    assert installed.host.run("grep", "-rl", scenario.PASSWORD, "/var/lib/keel", check=False).stdout == ""
    assert scenario.PASSWORD not in json.dumps([installed.agent.logged(), upgrade.after.configs])


def test_drift_is_repaired_after_a_completed_rollout_with_no_further_admission(upgrade):
    """The upgrade itself takes one, since the new code may do something else."""
    installed, names = upgrade.installed, sorted(upgrade.before.completed)
    assert names == ([] if upgrade.release == releases.OLDEST else sorted(scenario.ROLLOUTS))
    for name in names:
        file = installed.host.root / "etc/site" / name
        file.write_text("drift\n")
        installed.agent.wait(lambda file=file: file.read_text() == "keel\n", f"the repair of {name}")
        installed.agent.wait_for_entry(name, phase="Applied", changed=True)

    tickets = {name: installed.agent.entry(name).get("rollout") for name in names}
    assert tickets == {name: entry_of(upgrade.after.configs[name]).get("rollout") for name in names}


def test_a_revert_puts_back_the_originals_that_the_release_saved_and_touches_nothing_without_them(upgrade):
    installed, host = upgrade.installed, upgrade.installed.host
    names = upgrade.before.configs.keys() - {*scenario.PENDING, "audit"}
    for name in names:
        installed.agent.edit(name, deletionPolicy="Revert")
    installed.wait_for(names, lambda config, _: config["metadata"].get("finalizers"), "the finalizers")

    for name in names:
        installed.agent.delete(name)
    installed.wait_for(names, lambda *_: False, "the reverted configs to go")

    left = observe(installed)
    if upgrade.release == releases.OLDEST:  # It saved no originals.
        assert (left.files, left.invocations) == (upgrade.before.files, upgrade.before.invocations)
        return
    kept = {"etc/site/pending": "keel\n", "etc/site/handled": "keel\n"}
    assert {path: content.decode() for path, (content, _) in left.files.items()} == scenario.VENDOR_FILES | kept
    assert host.run("sysctl", "--values", "net.ipv4.ip_default_ttl").stdout == "64\n"
    assert host.run("systemctl", "is-active", "own", "started", check=False).stdout.split() == ["inactive"] * 2
    assert left.invocations["app"] not in ("", upgrade.before.invocations["app"])


@pytest.mark.parametrize("release", releases.ALL)
def test_a_sample_is_of_the_present_scenario(release):
    objects = json.loads(stored.path(release).read_text())["objects"].values()
    specs = {each["metadata"]["name"]: each["spec"] for each in objects if each["kind"] == "NodeConfig"}
    wanted = scenario.configs(release, specs["certificate"]["params"]["content"])
    assert {name: {key: spec[key] for key in wanted[name]} for name, spec in specs.items()} == wanted


def test_a_source_archive_and_a_clone_without_the_commit_have_no_history(tmp_path):
    assert not releases.is_in_history(releases.LAST, tmp_path)
    commands.run(needs.tool("git"), "init", tmp_path)
    assert not releases.is_in_history(releases.LAST, tmp_path)
