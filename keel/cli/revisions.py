"""Showing a NodeConfig's revisions."""

import difflib
import json

from keel.api.v1 import history
from keel.api.v1.history import NodeConfigRevisionSpec
from keel.cli import yaml_text
from keel.kube.resources import Object


def diff(before: NodeConfigRevisionSpec | Object | None, after: NodeConfigRevisionSpec) -> str:
    """Return the change to `after` from a revision, from the current spec, or from nothing."""
    if isinstance(before, NodeConfigRevisionSpec):
        title, lines = f"revision {before.number}", _lines(before.config_spec)
    else:
        title, lines = ("current", _lines(before)) if before else ("nothing", [])
    changes = difflib.unified_diff(lines, _lines(after.config_spec), title, f"revision {after.number}", lineterm="")
    return "".join(f"{line}\n" for line in changes)


def _lines(spec: Object) -> list[str]:
    in_order = json.loads(json.dumps(history.content(spec), sort_keys=True))
    return yaml_text.of([{"spec": in_order}]).split("\n")
