"""The webhook, under the cluster's KeelConfigs."""

from keel.registry import catalog
from keel.webhook import review
from tests.webhook import support
from tests.webhook.support import GOOD

NAMED = GOOD | {"onFailureStrategy": "calm"}
PATHLESS = {"type": "file", "params": {"content": "text"}}


def test_without_a_cluster_a_strategy_is_only_warned_of():
    result = review.check(review.read(support.review(NAMED)), catalog.load())
    assert (result.problems, '"calm", which is no strategy' in result.warnings[0]) == ([], True)


def test_a_spec_is_judged_under_the_keelconfigs_of_that_moment(control_plane, namespace, tmp_path):
    def create(name, **spec):
        body = {"apiVersion": "keel.tlspu.io/v1", "kind": "KeelConfig", "metadata": {"name": name}, "spec": spec}
        control_plane.request("POST", f"/apis/keel.tlspu.io/v1/namespaces/{namespace}/keelconfigs", body)

    def answer(spec):
        return webhook.client.post(support.review(spec))[1]["response"]

    flags = f"--config-namespace={namespace}", f"--kubeconfig={control_plane.kubeconfig}"
    with support.running(tmp_path, *flags) as webhook:
        assert [answer(each)["allowed"] for each in (GOOD, NAMED, PATHLESS)] == [True, False, False]

        create("a", onFailureStrategies=[{"name": "calm"}], specPatch={"params": {"path": "/etc/motd"}})
        assert [answer(each) for each in (NAMED, PATHLESS)] == 2 * [{"uid": "u-1", "allowed": True}]
        assert not answer(GOOD | {"onFailureStrategy": "clam"})["allowed"]

        create("b", defaultOnFailureStrategy="missing")
        assert answer(PATHLESS)["allowed"]
        assert "could not use the KeelConfigs" in answer(PATHLESS)["warnings"][0]
