"""Generates the CustomResourceDefinitions from the models: python -m keel.api.crd.generate [DIRECTORY]."""

import argparse
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel

from keel import resources
from keel.api.v1 import keelconfig, nodeconfig
from keel.api.v1.clustermaintenance import ClusterMaintenance
from keel.api.v1.history import NodeConfigRevision
from keel.api.v1.keelconfig import KeelConfig, KeelConfigStatus
from keel.api.v1.nodeadmission import CompletedRevision, NodeAdmission, NodeAdmissionStatus
from keel.api.v1.nodeconfig import NodeConfig
from keel.api.v1.nodeplan import NodePlan, NodePlanResult
from keel.api.v1.nodereport import NodeReport
from keel.api.v1.noderollout import NodeRollout
from keel.api.v1.status import NodeConfigStatus, StatusModel
from keel.api.validation import schema
from keel.api.validation.schema import Schema

_HEADER = "# Generated from keel/api by `python -m keel.api.crd.generate`. Do not edit.\n"
# The API server owns these, and refuses a schema that says much about them.
_STANDARD_FIELDS = {"apiVersion": {"type": "string"}, "kind": {"type": "string"}, "metadata": {"type": "object"}}


def _column(name: str, path: str, kind: str = "string") -> dict[str, str]:
    """Return a column of `kubectl get`."""
    return {"name": name, "type": kind, "jsonPath": path}


@dataclass(frozen=True)
class Resource:
    """A custom resource, whose kind is the name of its model."""

    model: type[BaseModel]
    plural: str
    status: type[StatusModel] | None = None
    short_names: tuple[str, ...] = ()
    columns: tuple[dict[str, str], ...] = ()
    scope: str = "Namespaced"


RESOURCES = (
    Resource(
        NodeConfig,
        nodeconfig.PLURAL,
        status=NodeConfigStatus,
        short_names=("nc",),
        columns=(
            _column("Type", ".spec.type"),
            _column("Ready", '.status.conditions[?(@.type=="Ready")].status'),
            _column("Applied", ".status.appliedOfMatched"),
            _column("Failed", ".status.summary.failed", "integer"),
        ),
    ),
    Resource(
        KeelConfig,
        keelconfig.PLURAL,
        status=KeelConfigStatus,
        columns=(
            _column("Ready", '.status.conditions[?(@.type=="Ready")].status'),
            _column("Reason", '.status.conditions[?(@.type=="Ready")].reason'),
        ),
    ),
    Resource(NodeAdmission, "nodeadmissions", status=NodeAdmissionStatus, scope="Cluster"),
    Resource(ClusterMaintenance, "clustermaintenances", scope="Cluster"),
    Resource(NodeRollout, "noderollouts", columns=(_column("Config", ".spec.config"),), scope="Cluster"),
    Resource(CompletedRevision, "completedrevisions", columns=(_column("Revision", ".spec.revision"),)),
    Resource(
        NodeConfigRevision,
        "nodeconfigrevisions",
        columns=(_column("Revision", ".spec.number", "integer"), _column("Ready", ".spec.ready", "boolean")),
    ),
    Resource(NodeReport, "nodereports", scope="Cluster"),
    Resource(NodePlan, "nodeplans"),
    Resource(NodePlanResult, "nodeplanresults", columns=(_column("Node", ".spec.node"),)),
)


def files() -> dict[str, str]:
    """Return the text of each file in deploy/crds/, by name."""
    documents = {f"{each.plural}.yaml": definition(each) for each in RESOURCES}
    kustomization = {
        "apiVersion": "kustomize.config.k8s.io/v1beta1",
        "kind": "Kustomization",
        "resources": [*documents],
    }
    return {
        name: _HEADER + yaml.dump(document, Dumper=_Dumper, sort_keys=False, width=100)
        for name, document in (documents | {"kustomization.yaml": kustomization}).items()
    }


def definition(resource: Resource) -> dict[str, Any]:
    kind = resource.model.__name__
    names: dict[str, Any] = {"kind": kind, "listKind": f"{kind}List", "plural": resource.plural}
    names["singular"] = kind.lower()
    if resource.short_names:
        names["shortNames"] = list(resource.short_names)
    version = {
        "name": nodeconfig.VERSION,
        "served": True,
        "storage": True,
        **({"subresources": {"status": {}}} if resource.status else {}),
        "additionalPrinterColumns": [*resource.columns, _column("Age", ".metadata.creationTimestamp", "date")],
        "schema": {"openAPIV3Schema": _root_schema(resource)},
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{resource.plural}.{nodeconfig.GROUP}"},
        "spec": {"group": nodeconfig.GROUP, "names": names, "scope": resource.scope, "versions": [version]},
    }


def _root_schema(resource: Resource) -> Schema:
    root = schema.of(resource.model)
    properties = root["properties"] | _STANDARD_FIELDS
    if resource.status:
        # kstatus takes an object with no status for a healthy one.
        properties["status"] = schema.of(resource.status) | {"default": resource.status().to_json()}
    required = [name for name in root["required"] if name not in _STANDARD_FIELDS]
    return root | {"properties": properties, "required": required}


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m keel.api.crd.generate", description=__doc__)
    parser.add_argument("directory", nargs="?", type=Path, default=resources.PACKAGE.parent / "deploy" / "crds")
    directory = parser.parse_args().directory
    directory.mkdir(parents=True, exist_ok=True)
    for name, text in files().items():
        (directory / name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
