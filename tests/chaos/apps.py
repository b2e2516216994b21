"""The NodeConfigs under test. Each keeps a file, which its units read when they start."""

import hashlib
import string
from dataclasses import dataclass, field

from tests import samples

DIRECTORY = "/etc/apps"
VENDOR = "# vendor\nvalue: vendor\n"
SECRET_PREFIX = "chaos-password-"
AT_ONCE, WRITTEN = "about to hear of it", "written"
PAUSE = "/usr/local/bin/pause-at"
HOLDS = "/srv/holds"
BACK = "back-and-"
"""Begins a moment that counts only once the health check has failed."""
BROKEN = "bad"
"""Begins a value that fails its health check."""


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
    def paths(self):
        """Those that hold the same text on a host that is wholly old or wholly new."""
        return (self.path,)

    @property
    def readers(self):
        """Each unit's file, and what ends the names of its moments."""
        return dict.fromkeys(self.units, (self.path, ""))

    @property
    def rolls_out(self):
        return "rollout" in self.fields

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


class AppWithSteps(App):
    """Its value also decides which steps it has and what they are called, so an edit adds, removes and renames them."""

    @property
    def paths(self):
        return (self.path, f"{self.path}.early", f"{self.path}.scripted")

    @property
    def extra_path(self):
        return f"{self.path}.extra"

    @property
    def readers(self):
        return super().readers | {f"{self.name}-early": (self.paths[1], "-early")}

    def daemon(self, value):
        return f"{self.name}-daemon@{value}.service"

    def has_extra(self, value):
        return _number(value) % 2 == 0

    def moments(self, verb):
        forward = ["validating-early", "stopping-early", "starting-early", "applying", "applied", "starting-daemon"]
        back = ["stopping-daemon", "reverting", "reverted", "stopping-early", "starting-early"]
        if verb == "break":
            return [*forward, *[BACK + each for each in (*back, "stopping", "starting")] * 2]
        return super().moments(verb) + {"orphan": [], "revert": back}.get(verb, forward)

    def spec(self, value):
        (main, early, scripted), pause = self.paths, f"{PAUSE} {self.name}"
        content = self.content(value, "")

        def file(path, moment):
            return {"path": path, "content": content, "validate": f"{pause} {moment} %s"}

        script = {
            "check": f"grep -qx 'value: {value}' {scripted}",
            "apply": f"{pause} applying; printf '{content}' >{scripted}; {pause} applied",
            # A rollback has put the main file back by then, and so has a revert.
            "revert": f"{pause} reverting; cat {main} >{scripted}; {pause} reverted",
        }
        first = ("early", "renamed")[_number(value) // 2 % 2]
        steps = [
            (first, "file", file(early, "validating-early"), {"services": [f"{self.name}-early"]}),
            ("script", "script", script),
            *[("extra", "file", {"path": self.extra_path, "content": content})] * self.has_extra(value),
            ("main", "file", file(main, "validating")),
            ("daemon", "service", {"unit": self.daemon(value), "enabled": "true", "state": "started"}),
        ]
        spec = samples.with_steps(*steps, services=list(self.units), interval="24h", deletionPolicy="Revert")["spec"]
        return spec | {"type": None} | self.fields | (_FAILING if value.startswith(BROKEN) else {})


def _number(value):
    return int(value.lstrip(string.ascii_letters))


def _checked(name):
    return {"healthCheck": {"command": f"{PAUSE} {name} checking; systemctl is-active {name}", "timeout": "10m"}}


_ARM_THE_WAY_BACK = f'cd {HOLDS}; for each in *-{BACK}*; do mv "$each" "$(echo "$each" | sed s/{BACK}//)"; done'
_FAILING = {"healthCheck": {"command": f"{_ARM_THE_WAY_BACK}; false", "timeout": "1s"}}
_ROLLBACK, _ROLLOUT = {"onFailureStrategy": "rollback"}, {"rollout": {"maxUnavailable": 1}}
_PASSWORD = {"name": "password", "secretKeyRef": {"name": "login", "key": "password"}}
APPS = {
    app.name: app
    for app in (
        App("plain", "line", more_units=("plain-second",)),
        App("role", "added"),
        App("login", "file", {"valuesFrom": [_PASSWORD]}, secret=True),
        App("rollout", "file", _checked("rollout") | _ROLLOUT),
        App("guarded", "config_merge", _checked("guarded") | _ROLLBACK),
        AppWithSteps("stack", "steps"),
        AppWithSteps("safe", "steps", _checked("safe") | _ROLLBACK),
        AppWithSteps("staged", "steps", _checked("staged") | _ROLLBACK | _ROLLOUT),
    )
}
# A run creates the others when it comes to them, so a short one does not pay for them all.
AT_THE_START = ("plain", "role", "login", "rollout", "safe")


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()


def write_role(roles_path):
    copy = {"ansible.builtin.copy": {"dest": "{{ path }}", "content": "{{ content }}", "mode": "0644"}}
    pause = {"ansible.builtin.command": f"{PAUSE} role {WRITTEN}", "changed_when": False}
    samples.write_role(roles_path, "added", copy, pause, owns=["{path}"])
