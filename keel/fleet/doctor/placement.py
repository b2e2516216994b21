"""Whether a pod's nodeSelector and required node affinity admit a node."""

from collections.abc import Mapping

from keel.kube.resources import Object


def admits(pod_spec: Object, node_metadata: Object) -> bool:
    labels = node_metadata.get("labels", {})
    if not pod_spec.get("nodeSelector", {}).items() <= labels.items():
        return False
    required = (
        pod_spec.get("affinity", {}).get("nodeAffinity", {}).get("requiredDuringSchedulingIgnoredDuringExecution")
    )
    fields = {"metadata.name": node_metadata["name"]}
    return required is None or any(_term_holds(term, labels, fields) for term in required["nodeSelectorTerms"])


def _term_holds(term: Object, labels: Mapping[str, str], fields: Mapping[str, str]) -> bool:
    """Return whether all of a term's requirements hold. An empty term matches no node."""
    results = [_holds(each, labels) for each in term.get("matchExpressions", ())]
    results += [_holds(each, fields) for each in term.get("matchFields", ())]
    return bool(results) and all(results)


def _holds(requirement: Object, given: Mapping[str, str]) -> bool:
    operator: str = requirement["operator"]
    value, values = given.get(requirement["key"]), requirement.get("values", ())
    if operator in ("In", "NotIn"):
        return (value in values) == (operator == "In")
    if operator in ("Exists", "DoesNotExist"):
        return (value is not None) == (operator == "Exists")
    try:
        excess = int(value or "") - int(values[0])
    except ValueError:
        return False
    return excess > 0 if operator == "Gt" else excess < 0
