"""When a fetch is repeated, and which bundles a node keeps."""

import queue

import pytest

from keel.api.v1 import nodeconfig
from keel.bundles import fetcher as fetching
from keel.bundles.retention import Retention
from keel.bundles.sources import Downloader
from keel.bundles.store import Store
from keel.state.originals import Originals
from keel.state.revert_record import RevertRecord, Role
from tests import samples
from tests.bundles import support

A, B, C, D = (letter * 64 for letter in "abcd")


def test_a_failed_fetch_is_repeated_after_a_growing_pause_or_on_request(tmp_path, monkeypatch):
    now, ended = [0.0], queue.SimpleQueue()
    monkeypatch.setattr(fetching, "time", type("Clock", (), {"monotonic": staticmethod(lambda: now[0])}))
    with support.web_server({}) as server:
        config = nodeconfig.parse(samples.nodeconfig(source={"url": f"{server.url}/b", "sha256": A}))
        fetcher = fetching.Fetcher(Store(tmp_path), Downloader(None), ended.put)

        def fetches_by(seconds, run_request=None):
            now[0] = seconds
            while not fetcher.request(config, lambda: False, run_request):
                assert ended.get(timeout=60) == config.ref.key
            assert fetcher.get(config).reason == "BundleUnavailable"
            return len(server.asked)

        assert [fetches_by(seconds) for seconds in (0, 0.9, 1, 2.9, 3, 6.9)] == [1, 1, 2, 2, 3, 3]
        assert [fetches_by(6.9, "now"), fetches_by(6.9, "now")] == [4, 4]


@pytest.mark.parametrize(
    ("rolls_out", "role", "kept"),
    [
        pytest.param(False, Role(), {C, D}, id="the-wanted-and-the-last-good"),
        pytest.param(True, Role(), {B, C, D}, id="and-the-one-before-in-a-rollout"),
        pytest.param(False, Role(changed=True, reverts=True, bundle=A), {A, C, D}, id="and-a-reverts"),
        pytest.param(False, Role(changed=True, bundle=A), {C, D}, id="no-revert-tasks"),
    ],
)
def test_a_node_keeps_only_what_it_needs(tmp_path, rolls_out, role, kept):
    store = Store(tmp_path / "bundles")
    for digest in (A, B, C, D):
        store.add(digest, lambda file: file.write(support.tarball(("roles/a", {}))))
    stored = f'{{"version": 1, "configs": {{"ns/a": {{"wanted": "{C}", "good": ["{B}", "{A}"]}}}}}}'
    support.write(store.directory, {"uses.json": stored})
    Originals(tmp_path).write(RevertRecord("ns/a", roles={"earlier": role}))
    retention = Retention(store, tmp_path)
    retention.succeeded("ns/a", C, rolls_out=rolls_out)
    retention.want("ns/a", D)
    retention.tidy(lambda: False)
    assert store.names() == kept
