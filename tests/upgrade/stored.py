"""A release's objects and files as one JSON file, for a checkout that lacks the history."""

import base64
import contextlib
import http.client
import json
import stat

from tests.bed import controlplane, janitor, ports, tools, wait
from tests.upgrade import scenario

# The files that Keel writes itself. Those of apt and of the trust store depend on the machine, and are made again.
FILES = (
    "var/lib/keel/**/*",
    "var/lib/keel",
    "etc/site/*",
    "etc/apt/sources.list.d/*keel*",
    "etc/sysctl.d/*keel*",
    "etc/systemd/system/app.service.d/*",
    "etc/systemd/system/own.service",
    "usr/local/share/ca-certificates/*",
)
EFFECTS = """
update-ca-certificates
apt-get update
apt-get install --yes keel-vendor=1.0-1
apt-mark hold keel-vendor
sysctl --write net.ipv4.ip_default_ttl=99
systemctl daemon-reload
systemctl enable --now own started
systemctl start gated || true
"""


def path(release):
    return tools.REPOSITORY / f"tests/data/stored/release-{release}.json"


def capture(installed):
    plane, root = installed.plane, installed.host.root
    objects = {
        f"/registry/minions/{scenario.NODE}": plane.get("node", scenario.NODE),
        f"/registry/secrets/{scenario.NAMESPACE}/login": plane.get("secret", "login", scenario.NAMESPACE),
        f"/registry/configmaps/{scenario.NAMESPACE}/trigger": plane.get("configmap", "trigger", scenario.NAMESPACE),
    }
    for resource in plane.request("GET", "/apis/keel.tlspu.io/v1")["resources"]:
        for each in [] if "/" in resource["name"] else installed.list(resource["name"]):
            key = [resource["name"], each["metadata"].get("namespace"), each["metadata"]["name"]]
            objects["/".join(["/registry/keel.tlspu.io", *filter(None, key)])] = each
    for each in objects.values():
        each["metadata"].pop("managedFields", None)
    files = {
        str(file.relative_to(root)): {
            "mode": f"{stat.S_IMODE(file.stat().st_mode):04o}",
            "text": None if file.is_dir() else file.read_bytes().decode(),
        }
        for file in sorted(found for pattern in FILES for found in root.glob(pattern))
    }
    return _surroundings(installed) | {"objects": objects, "files": files}


def restore_host(sample, installed):
    """Leave the host as if the release had run in this very boot, with this agent's --roles-path."""
    host, surroundings = installed.host, _surroundings(installed)
    for name, stored in sample["files"].items():
        file = host.root / name
        file.parent.mkdir(parents=True, exist_ok=True)
        if stored["text"] is None:
            file.mkdir(exist_ok=True)
        else:
            text = stored["text"]
            for key, present in surroundings.items():
                text = text.replace(sample[key], present)
            file.write_text(text)
        file.chmod(int(stored["mode"], 8))
    host.run("sh", "-ec", EFFECTS)


@contextlib.contextmanager
def control_plane(sample):
    """Revisions depend on UIDs and resource versions, which the API server lets nobody choose. etcd does."""
    with janitor.Janitor() as cleaner, ports.reserve() as client, ports.reserve() as peer, ports.reserve() as api:
        plane = controlplane.ControlPlane(cleaner, *api.getsockname())
        port = client.getsockname()[1]
        plane.start_etcd(port, peer.getsockname()[1])

        def answers():
            with contextlib.suppress(OSError):
                return _put(port, "/filler", {})

        revision = wait.until(answers, "etcd to answer")
        for key, each in sorted(sample["objects"].items(), key=lambda item: _version(item[1])):
            while revision < _version(each) - 1:
                revision = _put(port, "/filler", {})
            revision = _put(port, key, each)
            assert revision == _version(each)
        plane.start_api_server(())
        yield plane


def _version(stored):
    return int(stored["metadata"]["resourceVersion"])


def _put(port, key, value):
    """Return etcd's new revision."""
    pair = {"key": key, "value": json.dumps(value)}
    body = {name: base64.b64encode(text.encode()).decode() for name, text in pair.items()}
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request("POST", "/v3/kv/put", json.dumps(body))
        return int(json.load(connection.getresponse())["header"]["revision"])


def _surroundings(installed):
    boot_id = installed.host.run("cat", "/proc/sys/kernel/random/boot_id").stdout.strip()
    return {"bootId": boot_id, "rolesPath": str(installed.agent.roles)}
