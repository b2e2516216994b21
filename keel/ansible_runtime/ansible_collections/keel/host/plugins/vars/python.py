"""Gives ansible_python_interpreter. Ansible asks before each task, and a role may have installed Python by then."""

from pathlib import Path
from typing import Any

from ansible.plugins.vars import BaseVarsPlugin

from keel.ansible_runtime import host_python

DOCUMENTATION = """
name: python
short_description: Name the host's own Python
description: On a host with none there is no such variable, so a role can still print all of its variables.
"""


class VarsModule(BaseVarsPlugin):  # type: ignore[misc]
    def get_vars(self, loader: Any, path: str, entities: list[Any]) -> dict[str, str]:
        """Answer only for the inventory's group `all`, which ranks below all that a role or a bundle sets."""
        roots = [each.vars["keel_root"] for each in entities if each.name == "all" and "keel_root" in each.vars]
        python = host_python.find(Path(roots[0])) if roots and Path(path, "inventory.json").exists() else None
        return {"ansible_python_interpreter": python} if python else {}
