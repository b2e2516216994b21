"""One node's entries for all NodeConfigs, in one object. docs/reference/scale.md says when it is used.

It has the Node's name, and the Node owns it. Entries are keyed by namespace/name, and are those that status.nodes would
have. The agent drops the entries of deleted configs, and writes a deleted report again.
"""

import contextlib
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field, ValidationError

from keel.api.v1.status import NodeEntry, StatusModel
from keel.api.validation.model import LenientModel

StatusMode = Literal["nodes", "reports"]


class ReportEntry(NodeEntry):
    """The last result that the node stored for one NodeConfig."""

    config_uid: str = Field(
        alias="configUID", description="The NodeConfig's UID. An entry with another UID counts as no entry."
    )

    @classmethod
    def of(cls, entry: NodeEntry, config_uid: str) -> "ReportEntry":
        return cls(**dict(entry), configUID=config_uid)

    def plain(self) -> NodeEntry:
        """Return the entry as status.nodes would hold it."""
        return NodeEntry(**{name: value for name, value in self if name != "config_uid"})


class NodeReportSpec(StatusModel):
    """What one node has done."""

    format_version: Literal[1] = Field(default=1, description="The version of this object's format.")
    node_uid: str = Field(alias="nodeUID", description="The Node's UID. A report with another UID counts as no report.")
    entries: dict[str, ReportEntry] = Field(
        default={},
        description="By the NodeConfig's namespace/name.",
        json_schema_extra={"x-kubernetes-map-type": "atomic"},  # Otherwise managedFields would list every field.
    )


class NodeReport(LenientModel):
    """One node's results under --status-mode=reports. It has the Node's name, and that node's agent writes it."""

    spec: NodeReportSpec


def spec_of(raw_object: Mapping[str, Any]) -> NodeReportSpec:
    """Return a stored report's content. An entry that cannot be read counts as none."""
    spec, entries = raw_object.get("spec") or {}, {}
    for key, entry in (spec.get("entries") or {}).items():
        with contextlib.suppress(OverflowError, ValidationError):
            entries[key] = ReportEntry.model_validate(entry)
    return NodeReportSpec(nodeUID=spec.get("nodeUID", ""), entries=entries)
