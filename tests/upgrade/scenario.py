"""What the earlier releases are given to do. The stored samples depend on it: regenerate them after an edit."""

import hashlib
import json

from tests import samples
from tests.upgrade import releases

NAMESPACE, NODE = "default", "node"
PASSWORD = "correct-horse-battery"
DOWNLOAD_PORT, TOOL = 8080, b"#!/bin/sh\necho tool\n"
GATE = "/run/gate"
"""Until this exists, the unit `gated` cannot start and the handler fails."""
UNITS = {
    "app": samples.KEEP_RUNNING,
    "restarted": samples.KEEP_RUNNING,
    "gated": f"{samples.KEEP_RUNNING}ExecStartPre=/bin/sh -c 'test -e {GATE} && cat /etc/site/pending >>/run/gated'\n",
    "started": f"{samples.KEEP_RUNNING}[Install]\nWantedBy=multi-user.target\n",
}
VENDOR_FILES = {
    "etc/site/file": "vendor\n",
    "etc/site/login": "no password\n",
    "etc/site/added": "vendor\n",
    "etc/site/lines": "first\nlimit 1\nlast\n",
    "etc/site/blocks": "first\n",
    "etc/site/merged.yaml": "# vendor\nmaxPods: 110\nport: 1\n",
    "etc/site/audited": "vendor\n",
    "etc/site/guarded": "vendor\n",
}
PENDING = ("pending-restart", "pending-handler")
ROLLOUTS = ("rollout", "rollout-of-added-role")


def configs(release, certificate):
    """Return each NodeConfig's spec by its name."""
    password = {"name": "password", "secretKeyRef": {"name": "login", "key": "password"}}
    download = {"url": f"http://127.0.0.1:{DOWNLOAD_PORT}/tool", "sha256": hashlib.sha256(TOOL).hexdigest()}
    script = {"check": "test -e /etc/site/scripted", "apply": "echo ran >>/etc/site/scripted"}
    if release != releases.OLDEST:
        script["revert"] = "rm -f /etc/site/scripted"
    specs = {
        "file": _file("file", "{{ .Node.Name }}\n") | {"watchConfigMaps": [{"name": "trigger"}]},
        "secret": _file("login", "{{ .Values.password }}\n") | {"valuesFrom": [password]},
        "line": _spec("line", path="/etc/site/lines", line="limit 2", match="^limit "),
        "block": _spec("block", path="/etc/site/blocks", content="one\ntwo\n"),
        "merge": _spec("config_merge", path="/etc/site/merged.yaml", content="maxPods: 250\nnew: {key: 1}\n"),
        "download": _spec("download", path="/etc/site/tool", mode="0755", **download),
        "certificate": _spec("ca_certificate", certificate_name="site", content=certificate),
        "repository": _spec("package_repository", repository_name="site", url="file:///srv/apt", suite="stable"),
        "package": _spec("package", package_name="keel-vendor", version="1.0", hold="true")
        | {"dependsOn": [{"name": "repository"}]},
        "script": _spec("script", **script),
        "service": _spec("service", unit="started", enabled="true"),
        "sysctl": _spec("sysctl", settings="net.ipv4.ip_default_ttl = 99\n"),
        "unit": _spec("systemd_unit", unit="own.service", content=UNITS["started"], enabled="true", active="true"),
        "dropin": _spec("systemd_unit", unit="app.service", dropin="site", content="[Service]\nNice=1\n"),
        "added-role": _spec("added", path="/etc/site/added"),
        "audit": _file("audited") | {"enforcement": "Audit"},
        "pending-restart": _file("pending") | {"services": ["restarted", "gated"]},
        "pending-handler": _spec("handled") | {"services": []},
    }
    if release != releases.OLDEST:
        rollout = {"rollout": {}, "driftPolicy": "Immediate", "services": []}
        guards = {"healthCheck": {"command": "true"}, "onFailureStrategy": "rollback", "deletionPolicy": "Revert"}
        specs["guarded"] = _file("guarded") | guards
        specs["rollout"] = _file("rollout") | rollout
        specs["rollout-of-added-role"] = _spec("added", path="/etc/site/rollout-of-added-role") | rollout
    return specs


def write_roles(roles_path):
    def copy(path):
        return {"ansible.builtin.copy": {"dest": path, "content": "keel\n", "mode": "0644"}}

    samples.write_role(roles_path, "added", copy("{{ path }}"), owns=["{path}"])
    handler = {"name": "Note it", "ansible.builtin.shell": f"test -e {GATE} && echo ran >>/run/handled"}
    files = {"handlers/main.yml": json.dumps([handler])}
    samples.write_role(roles_path, "handled", copy("/etc/site/handled") | {"notify": "Note it"}, files=files)


def prepare_host(host):
    (host.root / "etc/site").mkdir()
    for path, text in VENDOR_FILES.items():
        (host.root / path).write_text(text)
    for unit, text in UNITS.items():
        host.add_unit(unit, text, start=unit in ("app", "restarted"))


def _file(name, content="keel\n"):
    return _spec("file", path=f"/etc/site/{name}", content=content)


def _spec(type, **params):
    return {"type": type, "params": params, "services": ["app"], "interval": "1h"}
