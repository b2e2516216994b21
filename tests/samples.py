"""NodeConfigs and roles for tests."""

import json

from keel.render import render

KEEP_RUNNING = "[Service]\nExecStart=/bin/sleep infinity\n"


def nodeconfig(name="sample", namespace="default", type="file", **spec):
    return {
        "apiVersion": "keel.tlspu.io/v1",
        "kind": "NodeConfig",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"type": type, **spec},
    }


def write_role(roles_path, name, *tasks, owns=None, footprint=None, files=None):
    """Write a role that gathers no facts, and return its directory."""
    declaration = {"version": 1, "gather_facts": False, "footprint": {"owns": owns} if owns else footprint}
    contents = {"tasks/main.yml": json.dumps(tasks), "meta/keel.yml": json.dumps(declaration), **(files or {})}
    for relative, text in contents.items():
        path = roles_path / name / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return roles_path / name


def with_steps(*steps, name="sample", **spec):
    """Each step is its name, its type, its params and perhaps its other fields."""
    listed = [{"name": each[0], "type": each[1], "params": each[2], **dict(*each[3:])} for each in steps]
    return nodeconfig(name) | {"spec": {"steps": listed, **spec}}


def only_step(*arguments, **options):
    """Render a config that has a type."""
    [step] = render.render(*arguments, **options).steps
    return step


def holds(whole, part):
    """Tell whether a stored sample was read whole. A later release may add fields."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    return whole == part
