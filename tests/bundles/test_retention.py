"""When a fetch is repeated, and which bundles a node keeps."""

import contextlib
import queue
from datetime import timedelta

import pytest

from keel.api.v1 import nodeconfig
from keel.bundles import fetcher as fetching
from keel.bundles.retention import Retention
from keel.bundles.sources import Downloader
from keel.bundles.store import Store
from keel.facts.snapshot import Facts
from keel.reconcile import local
from keel.reconcile.reconciler import Reconciler
from keel.reconcile.select.admission import Completed
from keel.reconcile.settings import Settings
from keel.registry import catalog
from keel.state.originals import Originals
from keel.state.revert_record import RevertRecord, Role
from tests import samples
from tests.bundles import support
from tests.reconcile.passes import Passes
from tests.reconcile.select.test_admission import Controller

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


@contextlib.contextmanager
def node(tmp_path, files, *roles_paths, admissions=None):
    """Yield a function that runs a pass of one long-lived reconciler, and the store."""
    passes = Passes(tmp_path / "root", *roles_paths)
    with contextlib.closing(Store(passes.state_dir / "bundles")) as store:
        settings = Settings(passes.root, passes.state_dir, timedelta(minutes=2))
        fetcher = fetching.Fetcher(store, Downloader(None, files=files))
        reconciler = Reconciler(settings, catalog.load(roles_paths), passes, lambda: False, admissions, fetcher)

        def run(*candidates):
            reported = []

            class Source(local.LocalSource):
                def report(self, resolved, outcome):
                    reported.append((resolved, outcome))

            reconciler.run_pass(candidates, Source(Facts(), lambda _: None, lambda _: None))
            return reported

        yield run, store


def candidate(file, **spec):
    source = {"url": "https://example.invalid/b", "sha256": file.sha256}
    return local.candidates([nodeconfig.parse(samples.nodeconfig(source=source, **spec))])[0]


def test_a_new_node_keeps_the_completed_revisions_bundle_until_that_has_run(tmp_path):
    files = one, two = [support.bundle(tmp_path, version) for version in ("v1", "v2")]
    spec, controller = {"type": "mark", "params": {}, "rollout": {}}, Controller()
    controller.admits = False
    controller.stored = Completed(candidate(one, **spec), node_is_new=True)
    with node(tmp_path, files, admissions=controller) as (run, store):
        run(candidate(two, **spec))
        run()  # Other configs' passes come between a fetch and its run.
        assert store.names() == {one.sha256, two.sha256}


def test_an_added_role_has_a_version_even_if_its_config_has_a_source(tmp_path):
    def write_role(content):
        samples.write_role(tmp_path / "roles", "app", {"keel.host.file": {"path": "/app", "content": content}})

    def version(type_name):
        [(resolved, _)] = run(candidate(file, type=type_name, params={}))
        return resolved.role_digest

    file = support.bundle(tmp_path)
    write_role("old")
    with node(tmp_path, [file], tmp_path / "roles") as (run, _):
        old = version("app")
        write_role("new")
        assert len({None, old, version("app")}) == 3
        assert version("mark") is None
