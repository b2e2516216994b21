import itertools
import threading

import pytest

from keel.api.v1 import nodeconfig
from keel.kube import client as kube
from keel.kube.resources import CONFIGMAPS, NODECONFIGS
from tests.bed import proxy, wait
from tests.kube import support

EMPTY_LIST = {"apiVersion": "v1", "kind": "ConfigMapList", "metadata": {"resourceVersion": "7"}, "items": []}
READ_CONFIGMAPS = {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list", "watch"]}


def test_only_a_change_to_the_transformed_object_is_reported(client, namespace, start_watch):
    support.put(client, namespace, "a")
    watch = start_watch(client, namespace)
    watch.wait_for("a", "")
    assert watch.synced.is_set()
    client.merge_patch(CONFIGMAPS, "a", {"metadata": {"labels": {"not": "data"}}}, namespace=namespace)
    support.put(client, namespace, "b")
    support.edit(client, namespace, "b", "2")
    client.delete(CONFIGMAPS, "a", namespace=namespace)
    watch.wait_for("b", "b", "a")
    assert watch.values() == {"b": "2"}


def test_an_event_as_large_as_etcd_allows_arrives_whole(client, namespace, start_watch):
    watch = start_watch(client, namespace, NODECONFIGS, transform=lambda raw: raw["spec"]["params"])
    watch.wait_for("")
    params = {"path": "/x", "content": "é\n" * 375_000}
    body = {"apiVersion": nodeconfig.API_VERSION, "kind": "NodeConfig", "metadata": {"name": "big"}}
    client.create(NODECONFIGS, {**body, "spec": {"type": "file", "params": params}}, namespace=namespace)
    watch.wait_for("big")
    assert watch.get(f"{namespace}/big") == params
    client.delete(NODECONFIGS, "big", namespace=namespace)


def test_many_named_watches_share_a_client_and_hold_no_data(client, namespace, start_watch):
    names = [f"map-{number}" for number in range(30)]
    watches = [start_watch(client, namespace, name=name, metadata_only=True, transform=dict) for name in names]
    for watch in watches:
        watch.wait_for("")
    for name in names:
        support.put(client, namespace, name)
    for name, watch in zip(names, watches, strict=True):
        watch.wait_for(name)
        assert watch.get(f"{namespace}/{name}").keys() == {"apiVersion", "kind", "metadata"}


def test_a_failing_callback_does_not_end_the_watch(client, namespace, start_watch):
    def fail(_key):
        raise RuntimeError

    support.put(client, namespace, "a")
    watch = start_watch(client, namespace, transform=lambda raw: {"value": int(raw["data"]["value"])}, on_change=fail)
    wait.until(watch.synced.is_set, "the first list")
    support.edit(client, namespace, "a", "not a number")
    support.put(client, namespace, "b", "2")
    wait.until(lambda: watch.values() == {"a": 1, "b": 2}, "the last readable values")
    assert watch.error is None


def test_stop_ends_a_thread_that_waits_on_a_quiet_connection(client, namespace, start_watch):
    watch = start_watch(client, namespace, silence=3600)
    support.put(client, namespace, "a")
    wait.until(watch.items, "the first object")
    support.edit(client, namespace, "a", "2")
    wait.until(lambda: watch.values() == {"a": "2"}, "an event")
    (thread,) = [each for each in threading.enumerate() if namespace in each.name]
    watch.stop()
    wait.until(lambda: not thread.is_alive(), "the thread to end", timeout=20)
    assert watch.error is None


def test_a_quiet_watch_resumes_on_its_connection_without_listing(control_plane, namespace, start_watch, monkeypatch):
    with proxy.Proxy(control_plane) as link:
        client = kube.connect(link.kubeconfig)
        lists, watches = spy(monkeypatch, client, "pages"), spy(monkeypatch, client, "watch")
        watch = start_watch(client, namespace, silence=2.4)
        wait.until(lambda: len(watches) >= 3, "two renewals")
        assert (len(lists), link.accepted, watch.error) == (1, 1, None)


@pytest.mark.parametrize(("fault", "reason"), [("go_silent", "ServerSilent"), ("refuse", "ServerUnreachable")])
def test_edits_during_an_outage_are_reported(control_plane, client, namespace, start_watch, fault, reason):
    for name in ("deleted", "edited", "same"):
        support.put(client, namespace, name)
    with proxy.Proxy(control_plane) as link:
        watch = start_watch(kube.connect(link.kubeconfig, timeout=2), namespace, silence=2, transform=dict)
        watch.wait_for("deleted", "edited", "same", "")
        support.edit(client, namespace, "same", "last seen in an event")
        watch.wait_for("same")
        getattr(link, fault)()
        support.put(client, namespace, "added")
        client.delete(CONFIGMAPS, "deleted", namespace=namespace)
        support.edit(client, namespace, "edited", "2")
        assert wait.until(lambda: watch.error, "the fault to show").reason == reason
        link.recover()
        watch.wait_for("added", "deleted", "edited")
        wait.until(lambda: watch.error is None, "the fault to clear")


def test_an_expired_version_leads_to_a_new_list(control_plane, client, namespace, start_watch, monkeypatch):
    support.put(client, namespace, "a")
    real_watch = client.watch

    def fall_behind(query, since, **options):
        monkeypatch.setattr(client, "watch", real_watch)
        support.edit(client, namespace, "a", "2")
        control_plane.restart_api_server()  # A new server knows no earlier version, and says so in an ERROR event.
        return real_watch(query, since, **options)

    monkeypatch.setattr(client, "watch", fall_behind)
    lists = spy(monkeypatch, client, "pages")
    watch = start_watch(client, namespace)
    wait.until(lambda: watch.values() == {"a": "2"}, "the edit")
    assert (len(lists), watch.error) == (2, None)


def test_a_watch_outlives_the_api_server(control_plane, client, namespace, start_watch):
    support.put(client, namespace, "a")
    watch = start_watch(client, namespace)
    watch.wait_for("a", "")
    control_plane.restart_api_server()
    support.edit(client, namespace, "a", "2")
    watch.wait_for("a")
    assert watch.values() == {"a": "2"}


def test_a_rotated_token_is_picked_up(control_plane, client, namespace, start_watch, pod_token):
    accounts = f"/api/v1/namespaces/{namespace}/serviceaccounts"

    def issue(name):
        control_plane.request("POST", accounts, {"metadata": {"name": name}})
        return control_plane.request("POST", f"{accounts}/{name}/token", {"spec": {}})["status"]["token"]

    group = {"kind": "Group", "name": f"system:serviceaccounts:{namespace}"}
    support.grant(control_plane, namespace, [group], **READ_CONFIGMAPS)
    pod_token.write_text(issue("old"))
    pod = kube.connect()
    assert pod.in_cluster
    watch = start_watch(pod, namespace, silence=2.4)
    watch.wait_for("")
    control_plane.request("DELETE", f"{accounts}/old")
    wait.until(lambda: watch.error and watch.error.reason == "Unauthorized", "the old token to be refused")
    support.put(client, namespace, "a")
    pod_token.write_text(issue("new"))
    # The loader's own refresh would take a minute.
    wait.until(lambda: watch.values() == {"a": "1"}, "the edit", timeout=30)


def test_a_missing_right_shows_until_it_is_granted(control_plane, namespace, start_watch):
    watch = start_watch(kube.connect(control_plane.user_kubeconfig(namespace)), namespace, name="a")
    assert wait.until(lambda: watch.error, "the refusal").reason == "Forbidden"
    assert not watch.synced.is_set()
    support.grant(
        control_plane, namespace, [{"kind": "User", "name": namespace}], **READ_CONFIGMAPS, resourceNames=["a"]
    )
    watch.wait_for("")
    assert watch.error is None


@pytest.mark.parametrize(
    ("answer", "least_gaps", "lists_again"),
    [
        pytest.param((200, {}, ""), [0.25, 0.5], False, id="closed-at-once"),
        pytest.param((429, {"Retry-After": "1"}, "Too many requests"), [1.25], False, id="429"),
        pytest.param((410, {}, {"message": "too old"}), [0.25, 0.5], True, id="410-as-http-status"),
        pytest.param((200, {}, {"type": "ADDED"}), [0.25], True, id="event-without-an-object"),
        pytest.param((200, {}, '{"type": "ADD'), [0.25], True, id="cut-inside-an-event"),
    ],
)
def test_no_answer_causes_a_hot_loop(tmp_path, start_watch, answer, least_gaps, lists_again):
    with support.scripted_server(tmp_path, watches_get(answer)) as (client, requests):
        start_watch(client, "default")
        wait.until(lambda: len(watches_in(requests)) > len(least_gaps), "some retries")
    gaps = [later - earlier for (earlier, _), (later, _) in itertools.pairwise(watches_in(requests))]
    assert all(gap >= least for gap, least in zip(gaps, least_gaps, strict=False)), gaps
    assert (len(requests) - len(watches_in(requests)) > 1) == lists_again


def test_a_throttled_watch_resumes_where_it_was(tmp_path, start_watch):
    added = {"metadata": {"namespace": "default", "name": "a", "resourceVersion": "8"}, "data": {"value": "1"}}
    answers = iter([(200, {}, EMPTY_LIST), (429, {}, ""), (200, {}, {"type": "ADDED", "object": added})])
    with support.scripted_server(tmp_path, lambda _path: next(answers, (200, {}, ""))) as (client, requests):
        watch = start_watch(client, "default")
        wait.until(watch.items, "the event")
        watch.wait_for("", "a")
        assert watch.error is None
    assert "resourceVersion=7&" in requests[2][1]


def test_a_bookmark_moves_the_version_and_reports_nothing(tmp_path, start_watch):
    bookmark = {"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": "42"}}}
    with support.scripted_server(tmp_path, watches_get((200, {}, bookmark))) as (client, requests):
        watch = start_watch(client, "default")
        wait.until(lambda: len(watches_in(requests)) >= 2, "a second watch")
    (_, first), (_, second), *_ = watches_in(requests)
    assert "allowWatchBookmarks=true&resourceVersion=7&" in first
    assert "resourceVersion=42&" in second
    assert watch.keys == [""]


def watches_get(answer):
    return lambda path: answer if "watch=true" in path else (200, {}, EMPTY_LIST)


def watches_in(requests):
    return [request for request in requests if "watch=true" in request[1]]


def spy(monkeypatch, client, method):
    calls, real = [], getattr(client, method)
    monkeypatch.setattr(client, method, lambda *args, **options: calls.append(args) or real(*args, **options))
    return calls
