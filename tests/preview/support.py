"""Real agents whose Nodes only this test's configs select, and `keel plan` as a process."""

import json

import yaml

from tests import samples
from tests.bed import agents
from tests.cli import running


class Lab:
    def __init__(self, plane, namespace, directory):
        self.plane, self.namespace, self.directory = plane, namespace, directory
        self.kubeconfig = plane.kubeconfig
        self._agents = []

    def node(self, name, **labels):
        self.plane.create_node(f"{self.namespace}-{name}", {"lab": self.namespace, **labels})
        return f"{self.namespace}-{name}"

    def agent(self, name, *flags, labels=None, **options):
        node = self.node(name, **(labels or {}))
        self._agents.append(
            agents.Agent(self.plane, self.namespace, self.directory / name, *flags, node=node, **options)
        )
        return self._agents[-1]

    def close(self):
        for agent in self._agents:
            agent.close()

    def config(self, name, *, only=None, type="file", **spec):
        selector = {"matchLabels": {"lab": self.namespace, **(only or {})}}
        return samples.nodeconfig(name, self.namespace, type, nodeSelector=selector, **spec)

    def file(self, name, content="text\n", path=None, **spec):
        return self.config(name, params={"path": path or f"/{name}", "content": content}, **spec)

    def arguments(self, *objects):
        path = self.directory / "change.yaml"
        path.write_text(yaml.safe_dump_all(objects))
        return ["plan", "-f", str(path), f"--kubeconfig={self.kubeconfig}", "-n", self.namespace]

    def plan(self, *objects, flags=()):
        return running.keel(*self.arguments(*objects), *flags)

    def groups(self, *objects, flags=()):
        """Return the exit code, and each config's groups by its name."""
        done = self.plan(*objects, flags=["-o", "json", *flags])
        assert done.stdout, done.stderr
        return done.returncode, {each["name"]: each["groups"] for each in json.loads(done.stdout)}

    def url(self, plural):
        return f"/apis/keel.tlspu.io/v1/namespaces/{self.namespace}/{plural}"

    def stored(self, plural):
        return self.plane.request("GET", self.url(plural))["items"]

    def leftovers(self):
        return self.stored("nodeplans") + self.stored("nodeplanresults")


def results(groups):
    return {name: [(each["state"], each["reason"]) for each in found] for name, found in groups.items()}


def everything_under(root):
    """Return what any write, even one that is undone, would alter."""
    return {path: (path.lstat().st_ino, path.lstat().st_ctime_ns) for path in (root, *root.rglob("*"))}
