"""The inventory of a run: this node alone, with its groups and its host vars."""

import json
import re
from pathlib import Path

from keel.engine.request import Inventory

# Ansible would read other characters as a port, a range or a path. Every Node's name fits.
_HOST_NAME = re.compile(r"\w[\w.-]{0,254}", re.ASCII)


def host_name(name: str) -> str:
    """Return the name if Ansible can use it, or else Ansible's own for a machine that has none."""
    return name if _HOST_NAME.fullmatch(name) else "localhost"


def path_in(home: Path) -> Path:
    return home / "node" / "inventory.json"


def write(home: Path, host: str, inventory: Inventory, root: Path | None) -> None:
    """Write it at `path_in(home)`. Ansible evaluates the Jinja in these files.

    Keel's vars plugin sees no extra vars. It looks for the host's Python if the inventory has `root`.
    """
    groups = {name: {"hosts": {host: None}} for name in inventory.groups or ("ungrouped",)}
    path_in(home).parent.mkdir(exist_ok=True)
    # In the inventory itself, the vars of a host that is named like a group would go to that group.
    if inventory.host_vars:
        host_vars = path_in(home).with_name("host_vars") / host
        host_vars.mkdir(parents=True, exist_ok=True)
        (host_vars / "vars.json").write_text(json.dumps(inventory.host_vars))
    else:
        (path_in(home).with_name("host_vars") / host / "vars.json").unlink(missing_ok=True)
    defaults = {**inventory.defaults, **({"keel_root": str(root)} if root else {})}
    path_in(home).write_text(json.dumps({"all": {"vars": defaults, "children": groups}}))
