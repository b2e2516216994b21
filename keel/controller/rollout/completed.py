"""Stores the last revision whose rollout ended.

The spec is stored as written and with the KeelConfigs applied, so that a new node can verify it. If that is too large,
only the first is kept, and it is enforced only while no KeelConfig's edit changes it.
"""

import dataclasses
import json
from collections.abc import Sequence

from keel.api.v1 import nodeadmission, references, revision
from keel.api.v1.nodeadmission import CompletedRevisionSpec
from keel.api.v1.nodeconfig import NodeConfigSpec
from keel.api.v1.revision import InputVersion
from keel.controller import writing
from keel.controller.cache.nodeconfig import CachedConfig
from keel.kube.client import Client, Query
from keel.kube.errors import ApiError
from keel.kube.resources import COMPLETED_REVISIONS, CONFIGMAPS, Object

# etcd takes 1.5 MiB by default, and the API server adds to what it is sent.
_MOST_BYTES = 1_400_000


def build(client: Client, stored: CachedConfig, spec: NodeConfigSpec, inputs: Sequence[InputVersion]) -> Object | None:
    """Return the object to store, or None if a ConfigMap has changed since `inputs` were seen."""
    ref, read = stored.ref, []
    with_values = {each.name for each in spec.inputs if each.kind == CONFIGMAPS.kind and each.has_values}
    for each in inputs:
        data = {}
        if each.kind == CONFIGMAPS.kind and each.name in with_values and each.uid:
            found = client.list(Query(CONFIGMAPS, *references.locate(each.name, ref.namespace)))
            if not found or found[0]["metadata"]["resourceVersion"] != each.resource_version:
                return None
            data = revision.data_of(found[0])
        read.append(dataclasses.replace(each, data=data))
    content = CompletedRevisionSpec(
        config_uid=ref.uid,
        revision=revision.of(ref.uid, spec, inputs),
        generation=stored.generation,
        completed_at=client.now(),
        config=spec.model_dump(mode="json", by_alias=True, exclude_defaults=True),
        config_spec=stored.written_spec,
        inputs=nodeadmission.stored_inputs(spec, read),
    )
    metadata = {"name": ref.name, "namespace": ref.namespace, "ownerReferences": [writing.owner(ref)]}
    return COMPLETED_REVISIONS.body(metadata, content.model_dump(mode="json", by_alias=True))


def store(client: Client, body: Object, known: Object | None) -> bool:
    """Write it over the one that is known. Return False if it is too large."""
    if not _fits(body):  # Agents can derive the effective spec, for as long as no KeelConfig changes it.
        body = body | {"spec": body["spec"] | {"config": {}}}
    if not _fits(body):
        return False
    metadata = body["metadata"]
    try:
        if known:
            newer = body | {"metadata": metadata | {"resourceVersion": known["version"]}}
            client.replace(COMPLETED_REVISIONS, newer, namespace=metadata["namespace"])
        else:
            client.create(COMPLETED_REVISIONS, body, namespace=metadata["namespace"])
    except ApiError as error:
        if error.status != 413 and "too large" not in error.message:  # etcd's own refusal comes as a 500.
            raise
        return False
    return True


def _fits(body: Object) -> bool:
    return len(json.dumps(body, ensure_ascii=False).encode()) <= _MOST_BYTES
