"""An ordinary role of 40 stock tasks, and the two tools that run it."""

import json

from tests import samples
from tests.bench import files, tools

NAME, GROUPS = "stock", 5


class Keel(tools.Keel):
    def arguments(self, _wanted):
        config = samples.nodeconfig(type=NAME, params={"directory": files.DIRECTORY})
        manifest = self._write("configs.yaml", json.dumps(config))
        return ["apply", f"--root={self.root}", f"--roles-path={_write(self.home).parent}", "-f", manifest]


class Ansible(tools.Ansible):
    def work(self, _wanted):
        return {"roles": [str(_write(self.home))], "vars": {"directory": str(self.target)}}


def wanted():
    """Return what the role leaves, as `files.wanted` does."""
    edited = "limit 2\nowner = keel\n# BEGIN site\none\ntwo\n# END site\n"
    found = {}
    for group in range(GROUPS):
        found |= {f"edited{group}": edited, f"rendered{group}": f"group = {group}\nsize = {len(edited)}\n"}
    return found


def _write(home):
    tasks = [task for group in range(GROUPS) for task in _tasks(group)]
    template = {"templates/site.j2": "group = {{ group }}\nsize = {{ size }}\n"}
    return samples.write_role(home / "roles", NAME, *tasks, files=template)


def _tasks(group):
    edited, rendered = (f"{{{{ directory }}}}/{name}{group}" for name in ("edited", "rendered"))

    def task(module, keywords=(), **arguments):
        return {f"ansible.builtin.{module}": arguments, **dict(keywords)}

    return [
        task("file", path=f"{{{{ directory }}}}/site{group}.d", state="directory", mode="0755"),
        task("copy", dest=edited, content="limit 1\n", mode="0600"),
        task("lineinfile", path=edited, line="owner = keel"),
        task("replace", path=edited, regexp="^limit 1$", replace="limit 2"),
        task("blockinfile", path=edited, block="one\ntwo\n", marker="# {mark} site"),
        task("file", path=edited, mode=files.MODE),
        task("stat", {"register": "seen"}, path=edited),
        task(
            "template",
            {"vars": {"group": group, "size": "{{ seen.stat.size }}"}},
            src="site.j2",
            dest=rendered,
            mode=files.MODE,
        ),
    ]
