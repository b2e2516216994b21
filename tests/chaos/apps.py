"""The NodeConfigs under test. Each keeps one file, which its units read when they start."""

import hashlib
from dataclasses import dataclass, field

from tests import samples

DIRECTORY = "/etc/apps"
VENDOR = "# vendor\nvalue: vendor\n"
SECRET_PREFIX = "chaos-password-"
AT_ONCE, WRITTEN = "about to hear of it", "written"
PAUSE = "/usr/local/bin/pause-at"


@dataclass(frozen=True)
class App:
    name: str
    type: str
    fields: dict = field(default_factory=dict)
    more_units: tuple = ()
    secret: bool = False

    @property
    def path(self):
        return f"{DIRECTORY}/{self.name}.yaml"

    @property
    def units(self):
        return (self.name, *self.more_units)

    @property
    def rolls_back(self):
        return self.fields.get("onFailureStrategy") == "rollback"

    def moments(self, verb):
        """Return those that each node passes in such a change. The likeliest to do harm come up more often."""
        if verb == "orphan":
            return [AT_ONCE]
        moments = [AT_ONCE, WRITTEN, WRITTEN, "stopping", "starting"]
        if verb != "revert" and self.type != "added":
            moments.append("validating")
        if verb != "revert" and "healthCheck" in self.fields:
            moments.append("checking")
        return moments

    def content(self, value, password):
        return f"# vendor\nvalue: {value}\n" + (f"password: {password}\n" if self.secret else "")

    def spec(self, value):
        content = self.content(value, "{{ .Values.password }}")
        validate = {"validate": f"{PAUSE} {self.name} validating %s"}
        params = {
            "file": {"content": content} | validate,
            "line": {"line": f"value: {value}", "match": "^value:"} | validate,
            "config_merge": {"content": f"value: {value}"} | validate,
            "added": {"content": content},
        }[self.type]
        spec = {"type": self.type, "params": {"path": self.path} | params, "services": list(self.units)}
        # No interval elapses, so nothing that Keel has dropped is made up for by a later run.
        return spec | {"interval": "24h", "deletionPolicy": "Revert"} | self.fields


def _checked(name):
    return {"healthCheck": {"command": f"{PAUSE} {name} checking; systemctl is-active {name}", "timeout": "10m"}}


_PASSWORD = {"name": "password", "secretKeyRef": {"name": "login", "key": "password"}}
APPS = {
    app.name: app
    for app in (
        App("plain", "line", more_units=("plain-second",)),
        App("role", "added"),
        App("login", "file", {"valuesFrom": [_PASSWORD]}, secret=True),
        App("rollout", "file", _checked("rollout") | {"rollout": {"maxUnavailable": 1}}),
        App("guarded", "config_merge", _checked("guarded") | {"onFailureStrategy": "rollback"}),
    )
}


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()


def write_role(roles_path):
    copy = {"ansible.builtin.copy": {"dest": "{{ path }}", "content": "{{ content }}", "mode": "0644"}}
    pause = {"ansible.builtin.command": f"{PAUSE} role {WRITTEN}", "changed_when": False}
    samples.write_role(roles_path, "added", copy, pause, owns=["{path}"])
