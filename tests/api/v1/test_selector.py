import pytest

from keel.api.v1.selector import LabelSelector

LABELS = {"role": "worker", "example.com/gpu": ""}


def expression(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}


@pytest.mark.parametrize(
    ("selector", "matches"),
    [
        ({}, True),
        ({"matchLabels": {"role": "worker", "example.com/gpu": ""}}, True),
        ({"matchLabels": {"role": "worker", "zone": ""}}, False),
        ({"matchLabels": {"role": "edge"}}, False),
        (expression("role", "In", "edge", "worker"), True),
        (expression("role", "In", "edge"), False),
        (expression("zone", "In", ""), False),
        (expression("role", "NotIn", "edge"), True),
        (expression("role", "NotIn", "worker"), False),
        (expression("zone", "NotIn", ""), True),
        (expression("example.com/gpu", "Exists"), True),
        (expression("zone", "Exists"), False),
        (expression("zone", "DoesNotExist"), True),
        (expression("example.com/gpu", "DoesNotExist"), False),
        ({"matchLabels": {"role": "worker"}} | expression("zone", "Exists"), False),
        ({"matchLabels": {"role": "edge"}} | expression("role", "Exists"), False),
    ],
    ids=str,
)
def test_a_selector_matches_when_all_its_terms_hold(selector, matches):
    assert LabelSelector.model_validate(selector).matches(LABELS) is matches
