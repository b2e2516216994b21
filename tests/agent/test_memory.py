"""An idle agent is on every node all day, so it loads only what it uses."""

import subprocess
import sys

NOT_LOADED = {
    *("ansible", "ansible_runner", "pexpect", "jinja2", "cryptography"),
    *("kubernetes", "oauthlib", "websocket", "oras", "requests"),
    *("rich", "pygments", "asyncio", "html.entities", "tarfile"),
    *("keel.gotemplate.parser", "keel.gotemplate.executor", "keel.render.helm", "keel.render.habits", "re2"),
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


def test_what_any_thread_has_freed_goes_back_to_the_kernel():
    script = """
import re, threading
from keel.agent import memory

def private_mib():
    return int(re.search(r"RssAnon:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024

def work():
    pieces = [b"x" * size for size in [50_000] * 400]
    kept.append(pieces[-1])  # The heap cannot shrink past it.

memory.prepare()
kept, before = [], private_mib()
worker = threading.Thread(target=work)
worker.start()
worker.join()
held = private_mib()
memory.release()
print(held - before, private_mib() - before)
"""
    held, left = map(float, subprocess.check_output([sys.executable, "-c", script]).split())
    assert held > 15
    assert left < 2
