from keel.agent.status import events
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
