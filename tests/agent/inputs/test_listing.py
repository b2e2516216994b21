"""The specs behind the metadata, and the waits that grow with the fleet."""

import threading
from datetime import timedelta

import pytest

from keel.agent import spread
from keel.agent.inputs.listing import Listing
from keel.kube import client as kube
from keel.kube.errors import ApiError
from keel.kube.resources import NODECONFIGS
from keel.state.journal import Journal, PendingRestarts, Record
from tests import samples
from tests.bed import wait


class Flaky(kube.Client):
    """Its watches work while its reads of one object fail."""

    failing = True

    def get(self, *args, **options):
        if self.failing:
            raise ApiError(reason="ServerError", message="It is busy.", status=503)
        return super().get(*args, **options)


def test_a_config_whose_fetch_fails_is_neither_gone_nor_current_and_holds_up_the_first_pass(control_plane, namespace):
    client, key = Flaky(kube.credentials.find(control_plane.kubeconfig, None), 30), f"{namespace}/sample"
    client.create(NODECONFIGS, samples.nodeconfig("sample", namespace), namespace=namespace)
    listing = Listing(client, "node", [namespace], lambda _: None)
    threading.Thread(target=listing.run, daemon=True).start()
    try:
        wait.until(lambda: listing.unready() == "It is busy.", "the failure")
        assert (listing.is_listing(), listing.get(key), listing.is_gone(key)) == (True, None, False)
        client.failing = False
        wait.until(lambda: listing.get(key) and not listing.is_listing(), "the retry")

        client.failing = True
        client.merge_patch(NODECONFIGS, "sample", {"spec": {"suspend": True}}, namespace=namespace)
        wait.until(lambda: not listing.is_healthy(), "the second failure")
        assert (listing.is_listing(), listing.get(key), listing.is_gone(key)) == (False, None, False)
        client.failing = False
        assert wait.until(lambda: listing.get(key), "the second retry").spec["suspend"]
    finally:
        listing.stop()


def test_a_config_that_was_read_before_its_first_summary_is_read_again(control_plane, namespace, monkeypatch):
    monkeypatch.setattr("keel.agent.inputs.listing._SUMMED_UP_AFTER", timedelta(0))
    client = kube.connect(control_plane.kubeconfig)
    client.create(NODECONFIGS, samples.nodeconfig("sample", namespace), namespace=namespace)

    def sum_up(key):
        if key and listing.get(key):
            summary = {"status": {"summary": {"matched": 5000}}}
            client.merge_patch(NODECONFIGS, "sample", summary, namespace=namespace, subresource="status")

    listing = Listing(client, "node", [namespace], sum_up)
    threading.Thread(target=listing.run, daemon=True).start()
    try:
        wait.until(lambda: listing.fleet() == 5000, "the size of the fleet")
    finally:
        listing.stop()


@pytest.mark.parametrize(("nodes", "seconds"), [(0, 0), (20, 0), (520, 5), (5020, 50), (10**6, 300)])
def test_the_window_grows_with_the_fleet_and_is_bounded(nodes, seconds):
    assert spread.window(nodes, spread.STARTS) == timedelta(seconds=seconds)


def test_only_an_agent_of_a_large_fleet_with_nothing_pending_waits_to_start(tmp_path):
    def delays():
        return {spread.FleetSize(tmp_path).start_delay() for _ in range(3)}

    spread.FleetSize(tmp_path).note(10)
    assert (delays(), list(tmp_path.iterdir())) == ({timedelta(0)}, [])
    spread.FleetSize(tmp_path).note(5000)
    assert len(delays()) == 3
    Journal(tmp_path).write(Record(config="a/b", restarts=PendingRestarts()))
    assert delays() == {timedelta(0)}


@pytest.mark.parametrize("text", ["", "[]", '{"version": 1, "nodes": "many"}', '{"version": 2, "nodes": 5000}'])
def test_an_unreadable_fleet_size_is_no_reason_to_wait(tmp_path, text):
    (tmp_path / "fleet.json").write_text(text)
    assert spread.FleetSize(tmp_path).start_delay() == timedelta(0)
