import pytest

from keel.registry import catalog
from keel.webhook import review
from tests.webhook import support
from tests.webhook.support import GOOD

BAD = {"type": "fiel", "interval": "1d"}


def respond(body):
    request = review.read(body)
    return review.answer(request, review.check(request, catalog.load()))["response"]


@pytest.mark.parametrize(
    ("operation", "old", "new", "allowed"),
    [
        pytest.param("CREATE", None, GOOD, True, id="no-name-or-namespace-yet"),
        pytest.param("CREATE", None, None, False, id="no-spec"),
        pytest.param("CREATE", None, ["type"], False, id="spec-is-a-list"),
        pytest.param("CREATE", None, BAD | {"suspend": True}, False, id="created-suspended"),
        pytest.param("DELETE", BAD, None, True, id="delete"),
        pytest.param("UPDATE", BAD, BAD, True, id="spec-left-alone"),
        pytest.param("UPDATE", BAD, BAD | {"suspend": True}, True, id="suspended"),
        pytest.param("UPDATE", BAD | {"suspend": True}, BAD, True, id="resumed"),
        pytest.param("UPDATE", BAD, BAD | {"suspend": True, "interval": "1h"}, False, id="suspended-and-edited"),
        pytest.param("UPDATE", GOOD, BAD, False, id="broken"),
        pytest.param("UPDATE", BAD, GOOD, True, id="fixed"),
    ],
)
def test_only_a_new_bad_spec_is_denied(operation, old, new, allowed):
    response = respond(support.review(new, operation, old))
    assert (response["uid"], response["allowed"]) == ("u-1", allowed)


def test_one_denial_lists_the_faults_of_the_fields_and_of_the_params():
    selector = {"matchExpressions": [{"key": "a", "operator": "In"}]}
    spec = BAD | {"nodeSelector": selector, "params": {"content": "{{ if }}"}, "services": ["kube*"]}
    heading, *lines = respond(support.review(spec))["status"]["message"].splitlines()
    assert heading == "5 problems:"
    fields = ["interval", "nodeSelector", "type", "params.content", "services[0]"]
    assert all(line.startswith(f"- spec.{field}") for line, field in zip(lines, fields, strict=True)), lines


def test_a_denial_is_bounded():
    spec = GOOD | {"services": ["*"] * 150}
    assert respond(support.review(spec))["status"]["message"].splitlines()[101:] == [
        "- and 50 more: see keel validate."
    ]


def test_another_kind_passes_with_a_warning():
    response = respond(support.review(BAD, kind={"group": "", "kind": "Pod"}))
    assert response["allowed"]
    assert "Limit its rules" in response["warnings"][0]


def test_each_step_is_judged():
    first = {"name": "a", **GOOD}
    assert respond(support.review({"steps": [first]}))["allowed"]
    denial = respond(support.review({"steps": [first, {"name": "b", "type": "fiel", "services": ["getty@"]}]}))
    assert all(f"spec.steps[1].{field}" in denial["status"]["message"] for field in ("type", "services[0]"))


def test_a_pipe_in_helms_order_is_admitted_with_its_spelling():
    step = {"name": "a", **GOOD, "when": '{{ .Node.Name | contains "gpu" }}'}
    response = respond(support.review({"steps": [step]}))
    [warning] = response["warnings"]
    assert response["allowed"]
    assert warning.startswith("spec.steps[0].when, line 1: contains takes the text first")
    assert warning.endswith('Write: contains .Node.Name "gpu"')
