"""What a release has stored opens in every later one. The samples are never rewritten: a new format gets a new one."""

import contextlib
import copy
import json
import uuid
from pathlib import Path

import pytest

from keel.agent import spread
from keel.api.crd import generate
from keel.api.effective.config import EffectiveSpec
from keel.api.v1 import revision
from keel.api.v1.nodeadmission import CompletedRevisionSpec
from keel.bundles.retention import Retention
from keel.bundles.store import Store
from keel.errors import KeelError
from keel.rollback.transaction import Transaction
from keel.state import visit
from keel.state.journal import Journal
from keel.state.originals import Originals
from keel.state.secret_values import SecretValues
from tests import samples
from tests.bed import controlplane, needs, wait
from tests.reconcile.passes import Passes
from tests.samples import holds

STORED = Path(__file__).parent / "data/stored"
OBJECTS = json.loads((STORED / "objects-v1.json").read_text())


def lay_out(root, files):
    needs.root()  # The records name their files' owner.
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@pytest.mark.parametrize("kind", OBJECTS)
def test_an_object_of_version_1_opens_whole(kind):
    [model] = [each.model for each in generate.RESOURCES if each.model.__name__ == kind]
    read = model.model_validate({"spec": OBJECTS[kind]}).spec
    assert holds(read.model_dump(mode="json", by_alias=True), OBJECTS[kind])


def test_a_completed_revision_of_version_1_still_has_its_digest():
    stored = CompletedRevisionSpec.model_validate(OBJECTS["CompletedRevision"])
    inputs = [each.version() for each in stored.inputs]
    assert revision.of(stored.config_uid, EffectiveSpec.model_validate(stored.config), inputs) == stored.revision


def test_originals_of_version_1_are_put_back(tmp_path):
    sample, root = json.loads((STORED / "originals-v1.json").read_text()), tmp_path / "root"
    lay_out(root, sample["after"])
    names = [each["metadata"]["name"] for each in sample["configs"]]

    outcomes = Passes(root, state_dir=root / "var/lib/keel").apply(*sample["configs"], reverting=names)

    assert [each.reason for each in outcomes] == ["Reverted"] * len(names)
    assert {f"etc/{each.name}": each.read_text() for each in (root / "etc").iterdir()} == sample["before"]


def test_an_open_change_of_version_1_is_undone_and_keeps_its_originals(tmp_path):
    sample, root = json.loads((STORED / "open-change-v1.json").read_text()), tmp_path / "root"
    lay_out(root, sample["files"])
    passes = Passes(root, state_dir=root / "var/lib/keel")
    [terms] = [json.loads(text) for name, text in sample["files"].items() if name.endswith("/change.json")]
    [change] = Transaction.all(root, None, passes.state_dir)
    migrated = terms | {"version": 2, "filesOnly": list(terms["footprint"])}
    assert holds(change.terms.model_dump(mode="json", by_alias=True), migrated)

    passes.apply()

    assert (root / "etc/app.conf").read_text() == "good\n"
    assert Journal(passes.state_dir).read("default/app").rolled_back.revision == terms["revision"]
    assert passes.revert(sample["config"]).reason == "Reverted"
    assert (root / "etc/app.conf").read_text() == "vendor\n"


def test_an_open_change_of_version_2_is_undone_with_its_steps_and_their_restarts_stay_pending(busybox_root):
    sample, root = json.loads((STORED / "open-change-v2.json").read_text()), busybox_root
    lay_out(root, sample["files"])
    passes = Passes(root, state_dir=root / "var/lib/keel")
    [change], journal = Transaction.all(root, None, passes.state_dir), Journal(passes.state_dir)
    read = {
        "/change.json": change.terms,
        "/step.json": change.step("mark").read(),
        "/journal/default_other": journal.read("default/other"),
    }
    for part, whole in read.items():
        [text] = [text for name, text in sample["files"].items() if part in name]
        assert holds({"version": 1} | whole.model_dump(mode="json", by_alias=True), json.loads(text))

    [outcome] = passes.apply(sample["pending"], restart=False)

    assert outcome.message == "no changes, restart still pending: own.service, shared.service"
    assert ((root / "etc/app.conf").read_text(), (root / "etc/mark").exists()) == ("vendor\n", False)
    assert journal.read("default/app").rolled_back.is_whole


def test_bundles_of_version_1_and_originals_of_version_2_keep_what_a_run_and_a_revert_need(tmp_path):
    for name in ("bundles-v1.json", "originals-v2.json"):
        lay_out(tmp_path, json.loads((STORED / name).read_text()))
    role = Originals(tmp_path).read("default/app").roles["earlier"]
    assert (role.node_name, role.groups) == ("worker-1", ["web"])
    assert (role.host_vars, role.defaults) == ({"users": ["ops"]}, {"port": 22})

    with contextlib.closing(Store(tmp_path / "bundles")) as bundles:
        Retention(bundles, tmp_path).tidy(lambda: False)
        assert [letter for letter in "abcd" if bundles.find(letter * 64)] == ["a", "b", "c"]


def test_a_visit_of_version_1_and_its_journal_open_whole(tmp_path):
    files = json.loads((STORED / "visit-v1.json").read_text())
    lay_out(tmp_path, files)
    found, record = visit.read(tmp_path), Journal(tmp_path).read("default/app")

    for part, whole in {"maintenance/": found, "journal/": record}.items():
        [text] = [text for name, text in files.items() if name.startswith(part)]
        assert holds({"version": 1} | whole.model_dump(mode="json", by_alias=True), json.loads(text))
    assert (list(found.batch), record.needs_a_reboot(found.boot_id)) == (["default/app"], True)


def test_a_visit_from_a_later_release_is_refused_and_a_damaged_one_is_dropped(tmp_path):
    lay_out(tmp_path, {"maintenance/visit.json": '{"version": 2, "ticket": "t"}'})
    with pytest.raises(KeelError, match="Upgrade Keel"):
        visit.read(tmp_path)
    lay_out(tmp_path, {"maintenance/visit.json": '{"version": 1, "tic'})
    assert visit.read(tmp_path) is None


def test_a_fleet_size_of_version_1_still_spreads_the_start(tmp_path):
    (tmp_path / "fleet.json").write_text('{"version": 1, "nodes": 5000}')
    assert spread.FleetSize(tmp_path).start_delay()


def test_secret_values_of_version_1_are_still_hidden(tmp_path):
    (tmp_path / "secret-values.json").write_bytes((STORED / "secret-values-v1.json").read_bytes())
    shown = SecretValues(tmp_path).hide("https://example.test/made-up/token/deb bWFkZS11cC90b2tlbg== made-up/to...")
    assert shown == "https://example.test/[hidden]/deb [hidden] [hidden]..."


def test_a_status_from_before_its_nodes_were_atomic_keeps_its_entries_and_takes_both_kinds_of_patch():
    needs.control_plane()
    current = generate.definition(generate.RESOURCES[0])
    earlier = copy.deepcopy(current)
    properties = earlier["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]
    del properties["status"]["properties"]["nodes"]["x-kubernetes-map-type"]
    url = "/apis/keel.tlspu.io/v1/namespaces/default/nodeconfigs/sample/status"

    with controlplane.running() as plane:

        def report(node, reason):
            return plane.request("PATCH", url, {"status": {"nodes": {node: {"reason": reason}}}})

        def apply(*objects):
            plane.kubectl("apply", "--server-side", "-f", "-", stdin="\n".join(map(json.dumps, objects)))

        apply(earlier)
        plane.kubectl("wait", "--for=condition=Established", f"crd/{current['metadata']['name']}")
        apply(samples.nodeconfig())
        assert "f:old-node" in json.dumps(report("old-node", "Kept")["metadata"])

        apply(current)
        wait.until(lambda: "f:old-node" not in json.dumps(report("b", uuid.uuid4().hex)["metadata"]), "the new schema")
        apply(samples.nodeconfig(interval="1h"))
        added = [{"op": "add", "path": "/status/nodes/c", "value": {"reason": "Added"}}]
        nodes = plane.request("PATCH", url, added, "application/json-patch+json")["status"]["nodes"]
        assert (sorted(nodes), nodes["old-node"]) == (["b", "c", "old-node"], {"reason": "Kept"})
