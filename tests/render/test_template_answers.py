"""Templates give the answers that Go's text/template gave."""

import json
from pathlib import Path

import pytest

from keel.errors import InputError
from keel.facts import snapshot
from keel.render import templates

DATA = Path(__file__).parents[1] / "data"
FACTS = snapshot.parse(json.loads((DATA / "facts.json").read_bytes()))
CASES = [json.loads(line) for line in (DATA / "templates.jsonl").read_bytes().splitlines()]
FIELD = ("spec", "params", "content")


def cases(error):
    return [pytest.param(case, id=case["id"]) for case in CASES if case.get("error") == error]


@pytest.mark.parametrize("case", cases(None))
def test_output_is_the_same_as_gos(case):
    assert templates.render(case["template"], FIELD, FACTS) == case["output"]


@pytest.mark.parametrize("case", cases("parse"))
def test_what_go_cannot_parse_is_refused_without_facts(case):
    with pytest.raises(InputError) as caught:
        templates.check(case["template"], FIELD)
    assert caught.value.reason == "InvalidTemplate"


@pytest.mark.parametrize("case", cases("exec"))
def test_what_go_cannot_run_passes_the_check_and_fails_to_render(case):
    templates.check(case["template"], FIELD)
    with pytest.raises(InputError) as caught:
        templates.render(case["template"], FIELD, FACTS)
    assert caught.value.reason == "RenderFailed"
