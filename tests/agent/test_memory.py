"""An idle agent is on every node all day, so it loads only what it uses."""

NOT_LOADED = {
    *("ansible", "ansible_runner", "pexpect", "jinja2", "cryptography"),
    *("kubernetes", "oauthlib", "websocket", "oras", "requests"),
    *("rich", "pygments"),
}


def test_an_idle_agent_has_not_loaded_what_it_does_not_use(new_agent, monkeypatch):
    agent = new_agent()
    listing = agent.roles.with_name("modules")
    # Python runs this as it starts. The agent logs JSON to stderr, so -X importtime cannot be used.
    listing.with_name("sitecustomize.py").write_text(
        f"import atexit, sys; atexit.register(lambda: open({str(listing)!r}, 'w').write(' '.join(sys.modules)))"
    )
    monkeypatch.setenv("PYTHONPATH", str(listing.parent))
    agent.start().catch_up()
    agent.stop()
    loaded = set(listing.read_text().split())
    assert "keel.agent.process" in loaded
    assert loaded & NOT_LOADED == set()
