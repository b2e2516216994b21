"""All that Ansible is told for one run: its variables and its arguments."""

import dataclasses
import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from pydantic import JsonValue

from keel.api import access
from keel.api.v1.variables import CONTEXT, VALUES
from keel.engine import inventory, rolecopy
from keel.engine.environ import plugin_environment as plugin_environment  # Public under this name.
from keel.engine.request import EnsureRequest
from keel.errors import KeelError
from keel.host import facts
from keel.registry import types
from keel.registry.versions import Tree

# Merely undefined, the param would give way to a default.
_MISSING = (
    "{{ undef() | mandatory('[keel:SecretUnavailable] The revert needs %s, which may come from a Secret and "
    "so was not recorded. Bring back what it is rendered from, or set deletionPolicy: Orphan.') }}"
)
_NO_CONTEXT = (
    "{{ undef() | mandatory('[keel:ContextNotFound] The role reads keel_context, which only a config that names it "
    "is given. Add a var to spec.vars that refers to keel_context.') }}"
)
RESIDENT_VARIABLE = "KEEL_RESIDENT"  # It is 1 in a run that may share its process.
_RESERVED_KEYS = ("__ansible_unsafe", "__ansible_vault", "__ansible_type")


def arguments(
    home: Path, request: EnsureRequest, settings: Mapping[str, JsonValue], playbook: Path = rolecopy.PLAYBOOK
) -> list[str]:
    """Write the variables file and the inventory, and return the interpreter's arguments, which hold no param."""
    variables: dict[str, JsonValue] = {
        "keel_hosts": "all",
        **request.variables,
        **settings,
        "keel_facts": dict(request.facts),
        "keel_prepares": request.prepares,
        "keel_role": request.version.name if request.version else os.path.abspath(request.role),
        "keel_tasks": request.tasks,
        "keel_notes_file": str(request.notes_file.absolute()) if request.notes_file else "",
        "keel_gather_facts": request.gather_facts,
        "ansible_connection": "keel.host.root",
    }
    traps = {name: _MISSING % (name if name == VALUES else f"params.{name}") for name in request.missing}
    # Only where it is needed, since it would also fail a role that prints all of its variables.
    if CONTEXT not in variables and not types.is_built_in(request.role) and _reads_context(request, playbook):
        traps[CONTEXT] = _NO_CONTEXT
    root = Path(str(settings["keel_root"]))
    defaults = {**request.inventory.defaults, **_maintenance_variables(request)}
    node = dataclasses.replace(request.inventory, defaults=defaults)
    inventory.write(home, _host_name(request, root), node, None if types.is_built_in(request.role) else root)
    (home / "variables.json").write_text(json.dumps({name: _as_text(each) for name, each in variables.items()} | traps))
    return [
        *("-Ps", "-m", "keel.ansible_runtime.playbook", str(os.getpid())),
        str(playbook),
        # A task that `when` skips still costs a fork.
        *([] if settings.get("keel_has_pending_handlers") else ["--skip-tags", "keel_pending_handlers"]),
        *([] if variables.get("keel_argument_spec") else ["--skip-tags", "keel_argument_spec"]),
        *("--inventory", str(inventory.path_in(home)), "--extra-vars", f"@{home / 'variables.json'}"),
        *(["--check"] if request.check else []),
        *(["--diff"] if request.diff else []),
    ]


def _host_name(request: EnsureRequest, root: Path) -> str:
    node = request.facts.get("Node")
    named = request.inventory.name or (node.get("Name") if isinstance(node, dict) else "")
    return inventory.host_name(str(named or facts.hostname(root)))


def _maintenance_variables(request: EnsureRequest) -> dict[str, JsonValue]:
    """Return them for the inventory, which ranks below all that a role sets but its defaults. Those win here."""
    given: dict[str, JsonValue] = {
        "keel_disruption": request.disruption,
        "keel_may_reboot": request.may_reboot,
        "keel_rebooted_for": list(request.rebooted_for),
    }
    roles = () if types.is_built_in(request.role) else _roles(request)
    defaults = "\n".join(text for tree in roles for name, text in tree.texts() if name.startswith("defaults/"))
    own = re.findall(r"""(?m)^[ {"']*(keel_\w+)["' ]*:""", defaults)
    return {name: _as_text(each) for name, each in given.items() if name not in own}


def _roles(request: EnsureRequest) -> Iterable[Tree]:
    return request.version.roles.values() if request.version and request.version.roles else [Tree.read(request.role)]


def _reads_context(request: EnsureRequest, playbook: Path) -> bool:
    beside = (Tree.read(playbook.with_name(name)) for name in ("group_vars", "host_vars"))
    return any(CONTEXT in text for tree in (*_roles(request), *beside) for _, text in tree.texts())


def may_share_a_process(request: EnsureRequest) -> bool:
    """Tell whether the run has only Keel's own tasks and no Secret. A redirect may hold credentials, and a note too."""
    given = request.variables
    has_secret = given.get("keel_sensitive") or access.VARIABLE in given or request.tasks != "main"
    has_jinja = request.inventory.host_vars or request.inventory.defaults
    return types.is_built_in(request.role) and not (has_secret or has_jinja or request.version)


def _as_text(value: JsonValue) -> JsonValue:
    """Mark every string so that Ansible never takes it for a template."""
    if isinstance(value, str):
        return {"__ansible_unsafe": value}
    if isinstance(value, list):
        return [_as_text(item) for item in value]
    if isinstance(value, dict):
        for key in _RESERVED_KEYS:
            if key in value:
                raise KeelError(
                    reason="InvalidParam", message=f"A param has the key {key}, which Ansible reserves. Rename it."
                )
        return {key: _as_text(item) for key, item in value.items()}
    return value
