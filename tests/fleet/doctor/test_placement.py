import pytest

from keel.fleet.doctor import placement

NODE = {"name": "worker", "labels": {"zone": "a", "cores": "8"}}


def term(key, operator, *values, kind="matchExpressions"):
    return {kind: [{"key": key, "operator": operator, "values": list(values)}]}


@pytest.mark.parametrize(
    ("terms", "admitted"),
    [
        ([term("zone", "In", "a", "b")], True),
        ([term("zone", "NotIn", "a")], False),
        ([term("absent", "NotIn", "a")], True),
        ([term("absent", "Exists")], False),
        ([term("absent", "DoesNotExist")], True),
        ([term("cores", "Gt", "7")], True),
        ([term("cores", "Gt", "8")], False),
        ([term("cores", "Lt", "10")], True),
        ([term("zone", "Lt", "10")], False),
        ([term("absent", "Lt", "10")], False),
        ([term("zone", "In", "b"), term("metadata.name", "In", "worker", kind="matchFields")], True),
        ([term("zone", "In", "a") | term("metadata.name", "NotIn", "worker", kind="matchFields")], False),
        ([{}], False),
    ],
)
def test_a_node_needs_the_selector_and_all_of_any_one_term(terms, admitted):
    spec = {
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}
    }
    assert placement.admits(spec, NODE) == admitted
    assert not placement.admits(spec | {"nodeSelector": {"zone": "b"}}, NODE)
