"""`keel plan` and KeelConfigs."""

import json

import pytest

from keel import manifests
from keel.agent.preview import proposals
from keel.api.effective.config import EffectiveConfig
from keel.api.v1 import nodeconfig
from keel.api.v1.keelconfig import KeelConfigSpec
from keel.api.v1.nodeplan import NodePlanSpec
from keel.cli import keelconfig_change
from keel.fleet.preview import subjects
from keel.fleet.preview.change import Part
from keel.fleet.preview.subjects import KeelConfigChange
from keel.kube import client, resources
from keel.kube.keelconfigs import Location
from tests import samples
from tests.cli import running
from tests.preview import support


def effective(**spec):
    return EffectiveConfig.of("home", {"site": KeelConfigSpec.model_validate(spec)})


def test_render_apply_plan_and_an_agent_agree(lab, tmp_path):
    home = lab.plane.create_namespace()
    flag, metadata = f"--config-namespace={home}", {"name": "site", "namespace": home}

    def keelconfig(mirror):
        spec = {
            "defaultContexts": [{"name": "site"}],
            "specPatch": {"params": {"mode": "0600"}},
            "imageRedirects": [{"oldPrefix": "images.test/", "newPrefix": mirror}],
        }
        return {"apiVersion": nodeconfig.API_VERSION, "kind": "KeelConfig", "metadata": metadata, "spec": spec}

    def context(zone):
        return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"net": f"zone: {zone}"}}

    app = lab.file("app", '{{ .Context.net.zone }} {{ imageRedirect "images.test/pause" }}\n')
    lab.plane.apply(keelconfig("old.test/"), context("north"), app, lab.file("plain"))
    agent = lab.agent("a", flag).start()
    agent.wait_for_entry("app", lastResult="success")
    agent.wait_for_entry("plain", lastResult="success")
    change, wanted = [keelconfig("new.test/"), context("south")], "south new.test/pause\n"

    code, groups = lab.groups(app, flags=[flag])
    assert (code, support.results(groups)) == (0, {"app": [("unchanged", "Unchanged")]})
    code, groups = lab.groups(*change, flags=[flag])
    assert (code, support.results(groups)) == (3, {"app": [("changed", "WouldChange")]})
    assert groups["app"][0]["diff"].endswith(f"-north old.test/pause\n+{wanted}")
    assert (agent.root / "app").read_text() == "north old.test/pause\n"
    assert lab.plane.request("GET", lab.url("nodeplans").replace(lab.namespace, home))["items"] == []

    files = lab.arguments(*change, app)[1:3]
    (root := tmp_path / "local").mkdir()
    (facts := tmp_path / "facts.json").write_text(json.dumps({"Node": {"Labels": {"lab": lab.namespace}}}))
    [rendered] = json.loads(running.keel_here("render", *files, flag, "-o", "json").stdout)
    applied = running.keel("apply", *files, flag, "--root", root, "--facts-file", facts)
    lab.plane.apply(*change)
    agent.wait(lambda: (agent.root / "app").read_text() == wanted, "the agent to follow")

    assert applied.returncode == 0, applied.stderr
    assert (rendered["params"]["content"], rendered["params"]["mode"]) == (wanted, "0600")
    for path in (root / "app", agent.root / "app"):
        assert (path.read_text(), path.stat().st_mode & 0o777) == (wanted, 0o600)
    dumped = running.keel_here("dump", "config", flag, f"--kubeconfig={lab.kubeconfig}").stdout
    assert dumped == running.keel_here("dump", "config", flag, *files).stdout != ""


def test_a_keelconfig_alone_reaches_the_configs_that_it_changes():
    stored = [
        samples.nodeconfig("own", interval="1h"),
        samples.nodeconfig("default"),
        samples.nodeconfig("waits", interval="1h", dependsOn=[{"role": "dns"}]),
    ]
    change = KeelConfigChange(effective(), effective(defaultInterval="5m", clusterRoles=["dns"]), is_proposed=True)
    assert [each.config.ref.name for each in subjects.among([], stored, {}, change)] == ["default", "waits"]


def test_the_nodes_that_a_patch_selects_before_or_after_must_answer():
    before, after = (effective(specPatch={"nodeSelector": {"matchLabels": {"pool": pool}}}) for pool in "ab")
    stored = samples.nodeconfig("motd", nodeSelector={"matchLabels": {"pool": "c"}})
    [subject] = subjects.among([], [stored], {}, KeelConfigChange(before, after, is_proposed=True))
    assert [pool for pool in "abc" if subject.concerns({"pool": pool})] == ["a", "b"]


@pytest.mark.parametrize(("spec", "strategy"), [({}, "rollback"), ({"onFailureStrategy": "retry"}, "retry")])
def test_a_proposal_keeps_an_explicit_default(spec, strategy):
    live = effective(defaultOnFailureStrategy="rollback")
    reached = subjects.among([nodeconfig.parse(samples.nodeconfig("a", **spec))], [], {}, KeelConfigChange(live, live))
    [proposal] = Part("default", reached, [], []).proposals()
    assert proposals.candidate("default", proposal, None, live).config.spec.on_failure_strategy == strategy


def request(**fields):
    return NodePlanSpec(ttl_seconds=1, configs=[], **fields)


PROPOSED = {"clusterRoles": ["dns"]}


@pytest.mark.parametrize(
    ("requested", "home", "roles"),
    [
        pytest.param(
            request(config_namespace="home"),
            request(keel_config=PROPOSED, namespaces=["team"]),
            ["dns"],
            id="from-home",
        ),
        pytest.param(request(keel_config=PROPOSED), None, [], id="its-own-is-not-read"),
        pytest.param(request(keel_config=PROPOSED, config_namespace="team"), None, None, id="another-home"),
        pytest.param(request(keel_config=PROPOSED, config_namespace="home"), None, None, id="none-at-home"),
        pytest.param(request(config_namespace="home"), request(keel_config=PROPOSED), None, id="another-s-plan"),
    ],
)
def test_proposed_keelconfigs_count_only_from_keel_s_namespace(requested, home, roles):
    found = proposals.effective_config_of("team", requested, home, effective())
    assert found.reason == "KeelConfigUnseen" if roles is None else found.spec.cluster_roles == roles


def test_files_can_fix_a_stored_set_that_does_not_load(control_plane, namespace, tmp_path):
    def keelconfig(name, default):
        head = {"apiVersion": nodeconfig.API_VERSION, "kind": "KeelConfig"}
        return head | {
            "metadata": {"name": name, "namespace": namespace},
            "spec": {"defaultOnFailureStrategy": default},
        }

    def change(*objects):
        (path := tmp_path / "change.json").write_text("\n".join(map(json.dumps, objects)))
        return keelconfig_change.change(api, Location(namespace, chosen=True), manifests.load([str(path)]))

    api = client.connect(control_plane.kubeconfig)
    for each in (keelconfig("a", "retry"), keelconfig("b", "rollback")):
        api.create(resources.KEELCONFIGS, each, namespace=namespace)

    assert change().is_broken
    assert change(keelconfig("b", "other")) is None
    fixed = change(keelconfig("b", "retry"))
    assert (fixed.before, fixed.is_proposed, fixed.after.spec.default_on_failure_strategy) == (None, True, "retry")
