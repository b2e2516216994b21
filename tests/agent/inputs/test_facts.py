def _rendered(agent, name, content):
    agent.create_file(name, content=content, interval="1h")
    agent.wait_for_entry(name, lastResult="success")
    return (agent.root / name).read_text()


def test_nothing_runs_and_the_agent_is_not_ready_before_the_first_facts(control_plane, namespace, new_agent):
    agent = new_agent(node=f"late-{namespace}")
    agent.create_file("early", content="{{ .Node.InternalIP }}")
    agent.start(ready=False).wait_for_log("facts were not collected")

    code, text = agent.probe("/readyz")
    assert (code, agent.probe("/healthz")[0], agent.causes("early")) == (503, 200, [])
    assert agent.node in text

    control_plane.create_node(agent.node, status={"addresses": [{"type": "InternalIP", "address": "192.0.2.7"}]})
    agent.wait_for_entry("early", lastResult="success")
    assert (agent.root / "early").read_text() == "192.0.2.7"
    assert agent.probe("/readyz") == (200, "ok\n")

    control_plane.request("DELETE", f"/api/v1/nodes/{agent.node}")
    agent.wait(lambda: len(agent.logged("facts were not collected")) > 1, "the agent to miss its Node")
    assert agent.probe("/readyz")[0] == 200  # Readiness speaks of the first collection only.


def test_a_node_event_refreshes_facts_but_does_not_bypass_the_interval(new_agent):
    agent = new_agent(labels={"zone": "old"}).start()
    assert _rendered(agent, "zone", "{{ .Node.Labels.zone }}") == "old"
    agent.create_file("rack", content="{{ .Node.Labels.zone }} {{ .Node.Labels.rack }}", interval="1h")
    agent.wait_for_entry("rack", lastResult="error")

    agent.patch_node({"metadata": {"labels": {"zone": "new", "rack": "12"}}})

    agent.wait_for_entry("rack", lastResult="success")
    agent.catch_up()
    assert [(agent.root / name).read_text() for name in ("zone", "rack")] == ["old", "new 12"]


def test_host_facts_refresh_on_the_facts_interval(new_agent):
    agent = new_agent("--facts-interval=200ms").start()
    agent.create_file("os", content="{{ if not .Node.OS }}{{ .Unknown }}{{ end }}{{ .Node.OS }}")
    agent.wait_for_entry("os", reason="RenderFailed")

    (agent.root / "etc").mkdir()
    (agent.root / "etc/os-release").write_text("ID=newborn\n")

    agent.wait_for_entry("os", lastResult="success")
    assert (agent.root / "os").read_text() == "newborn"


def test_cluster_facts_are_collected_once_for_each_start(control_plane, new_agent):
    def name_cluster(name):
        annotations = {"keel.tlspu.io/cluster-name": name}
        control_plane.request("PATCH", "/api/v1/namespaces/kube-system", {"metadata": {"annotations": annotations}})

    try:
        name_cluster("first")
        agent = new_agent("--facts-interval=100ms").start()
        name_cluster("second")
        agent.patch_node({"metadata": {"labels": {"refreshed": "yes"}}})
        template = "{{ .Cluster.Name }} {{ .Node.Labels.refreshed }} {{ .Cluster.ServerURL }}"
        assert _rendered(agent, "cached", template) == f"first yes {control_plane.server}"
        agent.stop()
        assert _rendered(agent.start(), "collected", "{{ .Cluster.Name }}") == "second"
    finally:
        name_cluster(None)


def test_an_annotation_or_a_disk_disturbs_only_the_configs_that_read_it(new_agent):
    agent = new_agent().start()
    _rendered(agent, "other", "{{ .Node }}")
    agent.create_file("reader", content="{{ .Node.Annotations.rack }} {{ (first .Node.Disks).Size }}", interval="1h")
    agent.wait_for_entry("reader", reason="RenderFailed")
    before = agent.stored("other"), agent.runs("other")

    (agent.root / "sys/block/sdb/device").mkdir(parents=True)
    (agent.root / "sys/block/sdb/size").write_text("2\n")
    agent.patch_node({"metadata": {"annotations": {"rack": "12"}}})

    agent.wait_for_entry("reader", lastResult="success")
    agent.catch_up()
    assert (agent.root / "reader").read_text() == "12 1024"
    assert (agent.stored("other"), agent.runs("other")) == before
