from keel.agent.status import events
from keel.api.v1.nodeconfig import ConfigRef
from keel.api.v1.status import NodeEntry
from keel.kube import client as kube
from keel.kube import resources
from keel.state.history import Entry, PackageChange
from tests.bed import proxy


def test_metrics_and_events_tell_of_changes_and_failures_and_end_with_the_config(control_plane, namespace, new_agent):
    def recorded():
        items = control_plane.request("GET", f"/apis/events.k8s.io/v1/namespaces/{namespace}/events")["items"]
        return sorted((each["regarding"]["name"], each["type"], each["reason"], each["note"][:13]) for each in items)

    with proxy.Proxy(control_plane) as link:
        agent = new_agent(kubeconfig=link.kubeconfig).start()
        good, owing = f"{namespace}/good", f"{namespace}/owing"
        agent.create_file("good", interval="1h")
        agent.create_file("owing", services=["app"])
        agent.wait_for_runs("owing", 2)
        agent.wait(lambda: len(recorded()) > 1, "the events")

        assert recorded() == [
            ("good", "Normal", "Changed", agent.node),
            ("owing", "Warning", "SystemdUnavailable", agent.node),
        ]
        shown = agent.metrics()
        assert shown["keel_runs_total", "success", "file"] == 1
        assert shown["keel_runs_total", "error", "file"] >= 2
        assert shown["keel_changes_total", "file"] == 2
        assert shown["keel_run_duration_seconds_sum", "success", "file"] > 0
        assert (shown["keel_restart_pending", good], shown["keel_restart_pending", owing]) == (0, 1)
        assert (shown["keel_config_failing", good], shown["keel_config_failing", owing]) == (0, 1)
        assert shown["keel_last_success_timestamp_seconds", good] > 0
        assert ("keel_last_success_timestamp_seconds", owing) not in shown
        assert shown["keel_watch_healthy", "nodeconfigs"] == 1

        agent.delete("owing")
        agent.wait(lambda: not any(owing in key for key in agent.metrics()), "the deleted config's series to go")
        agent.wait(lambda: agent.metrics()[("keel_queue_depth",)] == 0, "an empty queue")
        link.refuse()
        agent.wait(lambda: agent.metrics()["keel_watch_healthy", "nodeconfigs"] == 0, "the watch to fail")


def test_the_same_news_is_let_through_once_in_a_while_and_all_news_at_a_bounded_rate():
    now = [0]
    limiter = events.Limiter(lambda: now[0])

    assert [limiter.allows("same"), limiter.allows("same")] == [True, False]
    assert sum(map(limiter.allows, range(100))) == events.BURST - 1
    now[0] = events.REFILL_SECONDS
    assert [limiter.allows("same"), limiter.allows("new"), limiter.allows("newer")] == [False, True, False]
    now[0] = events.REPEAT_SECONDS
    assert limiter.allows("same")


def test_the_same_change_is_let_through_again_and_leaves_room_for_other_news():
    limiter = events.Limiter(lambda: 0)
    assert sum(limiter.allows("repaired", changed=True) for _ in range(100)) == events.BURST - events.RESERVE
    assert sum(map(limiter.allows, range(100))) == events.RESERVE


def test_an_event_names_some_of_each_list_and_the_changes_that_had_none(control_plane, namespace, monkeypatch):
    client, ref = kube.connect(control_plane.kubeconfig), ConfigRef(namespace, "app", "uid")
    teller, verdicts = events.Events(client, "a"), iter([False, True, True])
    monkeypatch.setattr(teller._limiter, "allows", lambda *_, **__: next(verdicts))
    paths = tuple(f"/etc/{number}" for number in range(900))
    done = Entry("", "", paths=paths, packages=(PackageChange("app", "1", "2"),), restarted=("app.service",))
    for message, each in [("dropped", done), ("applied", done), ("é" * 256, done._replace(paths=("é" * 900,) * 9))]:
        teller.record(ref, NodeEntry(changed=True, reason="Changed", message=message), None, each)

    whole, cut = (client.create(resources.EVENTS, teller._unsent.get_nowait(), namespace=namespace) for _ in "ab")

    assert whole["note"] == (
        "a: applied. Paths: /etc/0, /etc/1, /etc/2, /etc/3, /etc/4 and 895 more. Packages: app 1 -> 2. "
        "Restarted: app.service. Earlier changes with no Event: 1; see keel history --node."
    )
    assert cut["note"].endswith(" and 8 more. Packages: app 1 -> 2. Restarted: app.service.")
