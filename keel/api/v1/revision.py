"""Digests that tell whether a node has run the current spec and inputs."""

import base64
import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from keel.api.v1.nodeconfig import NodeConfigSpec

# Part of every digest. A new value makes every NodeConfig due on every node.
_FORMAT_VERSION = 1
# These say when a revision is run and what follows from that. Editing one must not begin a rollout anew.
NOT_IN_THE_REVISION = {"suspend", "rollout", "disruption", "deletion_policy", "required_for_scheduling"}


@dataclass(frozen=True, order=True)
class InputVersion:
    """The version of an object that a NodeConfig depends on. A missing object has no UID."""

    kind: str
    name: str
    uid: str = ""
    resource_version: str = ""
    data: Mapping[str, bytes] = field(default_factory=dict, compare=False, repr=False)
    """Only for a source of values, and never part of a digest."""


def data_of(raw: Mapping[str, Any]) -> dict[str, bytes]:
    """Return a ConfigMap's or a Secret's keys.

    Raises:
        ValueError, TypeError, AttributeError: It is not as the API server would store it.
    """
    encoded, plain = ("data", "stringData") if raw["kind"] == "Secret" else ("binaryData", "data")
    decoded = {
        key: base64.b64decode("".join((text or "").split()), validate=True)
        for key, text in (raw.get(encoded) or {}).items()
    }
    return decoded | {key: ("" if text is None else text).encode() for key, text in (raw.get(plain) or {}).items()}


def trigger_digest(inputs: Iterable[InputVersion]) -> str | None:
    versions = _canonical(inputs)
    return _digest(versions) if versions else None


def of(uid: str, spec: NodeConfigSpec, inputs: Iterable[InputVersion]) -> str:
    """Return the revision. Defaults are left out, so a release that adds a field keeps the old revisions."""
    effective = spec.model_dump(mode="json", by_alias=True, exclude_defaults=True, exclude=NOT_IN_THE_REVISION)
    return _digest([uid, effective, _canonical(inputs)])


def of_revert(uid: str) -> str:
    """Return the revision that stands for reverting a config. No input bears on it, since they may be deleted too."""
    return _digest([uid, "revert"])


def _canonical(inputs: Iterable[InputVersion]) -> list[list[str]]:
    return [[each.kind, each.name, each.uid, each.resource_version] for each in sorted(set(inputs))]


def _digest(value: object) -> str:
    text = json.dumps([_FORMAT_VERSION, value], sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()
