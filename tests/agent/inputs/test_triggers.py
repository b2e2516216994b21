import pytest

WATCHED = [{"name": "watched"}]


@pytest.fixture
def configmaps(control_plane, namespace):
    def call(method, name="", body=None):
        control_plane.request(method, f"/api/v1/namespaces/{namespace}/configmaps/{name}".rstrip("/"), body)

    return call


def _next_digest(agent, previous):
    def changed():
        digest = (agent.entry("triggered") or {}).get("triggerDigest")
        return digest != previous and digest

    return agent.wait(changed, "a new triggerDigest")


def test_create_update_delete_and_recreation_of_a_watched_configmap_each_bypass_the_interval(agent, configmaps):
    agent.create_file("triggered", interval="1h", watchConfigMaps=WATCHED)
    digests = [_next_digest(agent, None)]
    assert agent.entry("triggered")["lastResult"] == "success"  # A missing ConfigMap is valid.

    configmaps("POST", body={"metadata": {"name": "unrelated"}})
    for call in [
        ("POST", "", {"metadata": {"name": "watched"}}),
        ("PATCH", "watched", {"metadata": {"annotations": {"moved": "yes"}}}),
        ("DELETE", "watched"),
        ("POST", "", {"metadata": {"name": "watched"}}),
    ]:
        configmaps(*call)
        digests.append(_next_digest(agent, digests[-1]))

    assert agent.causes("triggered") == ["FirstRun", *["TriggerChanged"] * 4]
    assert digests[0] == digests[3]
    assert len(set(digests)) == 4


def test_a_trigger_is_compared_across_agent_restarts(agent, configmaps):
    configmaps("POST", body={"metadata": {"name": "watched"}})
    agent.create_file("triggered", interval="1h", watchConfigMaps=WATCHED)
    agent.create_file("untouched", interval="1h", watchConfigMaps=[{"name": "another"}])
    digest = _next_digest(agent, None)
    agent.wait_for_entry("untouched")
    agent.stop()
    configmaps("PATCH", "watched", {"data": {"version": "2"}})

    _next_digest(agent.start(), digest)
    agent.catch_up()

    assert agent.causes("triggered") == ["FirstRun", "TriggerChanged"]
    assert agent.causes("untouched") == ["FirstRun"]


def test_a_configmaps_data_reaches_no_template(agent, configmaps):
    configmaps("POST", body={"metadata": {"name": "watched"}, "data": {"key": "from-the-configmap"}})
    agent.create_file("triggered", content="{{ . }}", watchConfigMaps=WATCHED)

    agent.wait_for_entry("triggered", lastResult="success")

    everything = (agent.root / "triggered").read_text()
    assert agent.node in everything
    assert "from-the-configmap" not in everything


def test_a_trigger_that_the_agent_may_not_read_is_an_error_until_it_may(control_plane, namespace, new_agent):
    def grant(name, *rule):
        control_plane.kubectl("create", "clusterrole", f"{namespace}-{name}", *rule)
        control_plane.kubectl(
            "create",
            "clusterrolebinding",
            f"{namespace}-{name}",
            f"--clusterrole={namespace}-{name}",
            f"--user={namespace}",
        )

    grant("base", "--verb=get,list,watch,patch", "--resource=nodes,namespaces,nodeconfigs,nodeconfigs/status")
    agent = new_agent(kubeconfig=control_plane.user_kubeconfig(namespace)).start()
    agent.create_file("triggered", watchConfigMaps=WATCHED)
    assert "watched" in agent.wait_for_entry("triggered", reason="TriggerUnreadable")["message"]

    grant("configmaps", "--verb=list,watch", "--resource=configmaps")

    agent.wait_for_entry("triggered", lastResult="success")
