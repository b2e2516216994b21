"""Keel's helpers, and the rules for missing facts."""

import pytest

from keel.errors import InputError
from keel.facts.snapshot import Facts, NodeFacts
from keel.render import templates

FACTS = Facts(node=NodeFacts(hostname="Node-A", all_addresses=["a", "b"], labels={"a.b/c-d": "<x> & 'y'"}))


def render(text):
    return templates.render(text, ("spec", "params", "content"), FACTS)


@pytest.mark.parametrize(
    ("text", "output"),
    [
        pytest.param('{{ lower "NODE-A" }}', "node-a", id="lower"),
        pytest.param('{{ lower "İΑΣ" }}', "i\u03b1\u03c3", id="lower-ignores-context"),
        pytest.param('{{ upper "lab" }}', "LAB", id="upper"),
        pytest.param('{{ upper "ßᾳǆ\\xff" }}', "ßᾼǄ\ufffd", id="upper-maps-one-character-to-one"),
        pytest.param('{{ trim " lab " }}', "lab", id="trim"),
        pytest.param('{{ trim "\\u0085\\x1ca\\u3000" }}', "\x1ca", id="trim-takes-unicode-white-space-only"),
        pytest.param('{{ quote "lab" }}', '"lab"', id="quote"),
        pytest.param('{{ quote "é\\n\\x7f\\xff\\u00a0" }}', '"é\\n\\x7f\\xff\\u00a0"', id="quote-escapes-as-go"),
        pytest.param('{{ quote "\\U0001FAE8\\u2FFC" }}', '"\U0001fae8\\u2ffc"', id="quote-follows-unicode-15.0"),
        pytest.param('{{ contains "node-a" "node" }} {{ contains "node" "node-a" }}', "true false", id="contains"),
        pytest.param('{{ replace "node-a-b" "-" "_" }}', "node_a_b", id="replace"),
        pytest.param('{{ replace "aé" "" "-" }}', "-a-é-", id="replace-nothing"),
        pytest.param('{{ join .Node.AllAddresses "," }}', "a,b", id="join"),
        pytest.param('{{ default "unnamed" .Cluster.Name }} {{ default "x" "y" }}', "unnamed y", id="default"),
    ],
)
def test_a_helper_gives_its_documented_result(text, output):
    assert render(text) == output


def test_a_pipeline_supplies_the_final_argument():
    assert render('{{ .Node.Hostname | lower | replace "a b" " " }}') == "anode-ab"


@pytest.mark.parametrize("argument", [".Node.Nope", ".Node.Labels.absent", "1"])
def test_default_rescues_only_an_empty_string(argument):
    with pytest.raises(InputError):
        render(f'{{{{ default "x" {argument} }}}}')


def test_index_gives_an_empty_string_for_a_missing_key():
    assert render('{{ default "unknown" (index .Node.Labels "zone") }}') == "unknown"


def test_an_empty_fact_is_not_an_error():
    assert render("[{{ .Node.ExternalIP }}]") == "[]"


def test_output_is_not_escaped():
    assert render('{{ index .Node.Labels "a.b/c-d" }}') == "<x> & 'y'"


def test_a_string_keeps_braces_for_another_program():
    assert render('{{ "{{ application_value }}" }}') == "{{ application_value }}"
