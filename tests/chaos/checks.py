"""What must hold at the moment when status says that all is done. Nothing here waits for a host to catch up."""

import itertools
import json

from tests.chaos import apps

PLACES = ("/etc", "/var/lib/keel", "/tmp", "/var/tmp", "/run", "/root", "/dev/shm")
# Where no file may be new. The pod's /dev/shm is below /run.
SCRATCH = (apps.DIRECTORY, "/etc/systemd/system", "/run/systemd/system", "/tmp", "/var/tmp", "/root", "/dev/shm")


class Checker:
    def __init__(self, cluster):
        self._cluster = cluster
        self._counted = {}
        self._files = {node.name: _scratch_files(node) for node in cluster.nodes}

    def after_round(self, configs):
        cluster = self._cluster
        for node, app in itertools.product(cluster.nodes, apps.APPS.values()):
            check_host(cluster, node, app)
            for unit in app.readers:
                self._count_restarts(node, app, unit)
        for node in cluster.nodes:
            left = _find(node, apps.DIRECTORY) - self._files[node.name]
            assert not left, f"{node.name} has temporary files: {sorted(left)}"
        for config in configs.values():
            self._check_status(config)
        for app in apps.APPS.values():
            if app.rolls_out:
                self._check_budget(app)
        cluster.changes.clear()

    def at_the_end(self):
        """For when every agent has stopped in good order."""
        cluster, login = self._cluster, apps.APPS["login"]
        for node in cluster.nodes:
            left = _scratch_files(node) - self._files[node.name]
            left |= _find(node, f"/run/{node.name}.shm", "-mindepth", "1")
            left |= _find(node, "/var/lib/keel", "-name", ".*", "-o", "-name", "*.tmp", "-o", "-path", "*/undo/*")
            assert not left, f"{node.name} has temporary files: {sorted(left)}"
            search = ("grep", "--recursive", "--files-with-matches", "--devices=skip", apps.SECRET_PREFIX, *PLACES)
            holders = node.host.run(*search, check=False).stdout.split()
            assert holders == [login.path] * ("login" in cluster.values), f"{node.name} has a Secret in {holders}"
        shown = [cluster.controller.logged(), *(node.agent.logged() for node in cluster.nodes)]
        shown.append(cluster.plane.kubectl("get", "nc,completedrevisions,noderollouts,events", "-A", "-o", "json"))
        assert apps.SECRET_PREFIX not in json.dumps(shown), "a Secret is in a log or an object"

    def _count_restarts(self, node, app, unit):
        starts, where = node.starts(unit), f"{unit} on {node.name}"
        # The first start of a boot is systemd's own.
        restarts = len(starts) - len({each.boot_id for each in starts})
        new, self._counted[where] = restarts - self._counted.get(where, 0), restarts
        changes = self._cluster.changes[app.name]
        if not (app.rolls_back and changes):  # An undo restarts too, and so does the try after it.
            assert new <= changes, f"a restart was needless: {where} had {new} for {changes} changes"

    def _check_status(self, config):
        status, names = config["status"], {node.name for node in self._cluster.nodes}
        wanted = {"phase": "Applied", "lastResult": "success", "restartPending": False, "revision": status["revision"]}
        entries = {name: {key: entry.get(key) for key in wanted} for name, entry in status["nodes"].items()}
        assert entries == dict.fromkeys(names, wanted), f"Ready disagrees with the nodes' entries: {status}"
        assert status["summary"]["applied"] == status["summary"]["matched"] == len(names), f"wrong counts: {status}"

    def _check_budget(self, app):
        """A node is changing from the write of the file until its unit starts with it, however long it is down."""
        spans = sorted(
            (start.written, start.time, node.name)
            for node in self._cluster.nodes
            for unit in app.readers
            for earlier, start in itertools.pairwise(node.starts(unit))
            if start.digest != earlier.digest
        )
        for one, following in itertools.pairwise(spans):
            assert one[1] <= following[0] or one[2] == following[2], f"two nodes changed at once: {one}, {following}"


def check_whole(node, app):
    texts = node.texts(app.paths)
    assert len(set(texts.values())) == 1, f"{node.name} is partly old and partly new: {texts}"


def check_host(cluster, node, app):
    content = node.content(app)
    assert content in cluster.right[app.name], f"{node.name} differs from its spec: {app.path} has {content!r}"
    check_whole(node, app)
    for unit in app.readers:
        where, read = f"{unit} on {node.name}", node.starts(unit)[-1].digest
        assert read == apps.digest(content), f"a restart is missing: {where} has not read {content!r}"
        assert "active" in (state := node.state(unit)), f"{where} is {state}"
    if isinstance(app, apps.AppWithSteps):
        _check_steps(cluster, node, app, content)


def _check_steps(cluster, node, app, content):
    value = cluster.values.get(app.name)
    [extra] = node.texts([app.extra_path]).values()
    right = cluster.originals[app.name] | cluster.right[app.name]
    if value:
        right = {content} if app.has_extra(value) else cluster.originals[app.name]
    assert extra in right, f"{node.name} differs from its spec: {app.extra_path} has {extra!r}"
    wanted = {each: {"inactive", "disabled"} for each in cluster.taken_back[app.name]}
    for each, state in (wanted | ({value: {"active", "enabled"}} if value else {})).items():
        assert (found := node.state(app.daemon(each))) == state, f"{app.daemon(each)} on {node.name} is {found}"


def _scratch_files(node):
    return _find(node, *SCRATCH, "-not", "-path", "*/systemd-private-*", "-not", "-name", "*-daemon@v*.service")


def _find(node, *arguments):
    return set(node.host.run("find", *arguments).stdout.splitlines())
