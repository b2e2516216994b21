"""An agent's shipped rights, but for one."""

from keel.api.v1 import nodeconfig
from tests.bed import agents, wait

_RBAC = "rbac.authorization.k8s.io"


def grant(plane, user, verb, resource, *, allowed):
    rules = agents.shipped_rules()
    for rule in rules:
        if rule["resources"] == [resource] and not allowed:
            rule["verbs"].remove(verb)
    identity = {"apiVersion": f"{_RBAC}/v1", "metadata": {"name": user}}
    plane.apply(
        identity | {"kind": "ClusterRole", "rules": [each for each in rules if each["verbs"]]},
        identity
        | {"kind": "ClusterRoleBinding", "subjects": [{"kind": "User", "name": user}]}
        | {"roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": user}},
    )
    plural, _, part = resource.partition("/")
    right = {"verb": verb, "group": nodeconfig.GROUP, "resource": plural, "subresource": part}
    wait.until(lambda: agents.is_allowed(plane, user, verb="watch", resource="nodes"), "the binding")
    wait.until(lambda: agents.is_allowed(plane, user, **right) == allowed, "the change of rights")
