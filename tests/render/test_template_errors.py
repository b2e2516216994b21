"""An error names the param, the line and the fix."""

import pytest

from keel.errors import InputError
from keel.facts.snapshot import Facts, NodeFacts
from keel.render import templates

FIELD = ("spec", "params", "content")
FACTS = Facts(node=NodeFacts(conditions={"ready": "True"}, labels={"example.com/gpu": "yes"}))


def refusal(text, field=FIELD):
    with pytest.raises(InputError) as caught:
        templates.render(text, field, FACTS)
    assert caught.value.field == field
    assert "\n" not in caught.value.message
    return caught.value.message


@pytest.mark.parametrize(
    ("text", "line"),
    [
        pytest.param("a\nb\n{{ .Nope }}", 3, id="field"),
        pytest.param("a\r\n\n{{- /* x\ny */ -}}\n{{ nope }}", 5, id="after-trimmed-text-and-a-comment"),
        pytest.param("{{ print\n  1\n  .Nope }}", 3, id="inside-an-action"),
        pytest.param("{{ index\n  .Node.AllAddresses\n  4 }}", 1, id="function"),
        pytest.param("\n{{ if true }}\n\n", 2, id="unclosed-block"),
        pytest.param("\n{{ .Node\n\n", 2, id="unclosed-action"),
        pytest.param('{{ define "a" }}\n{{ .Nope }}{{ end }}\n\n{{ template "a" . }}', 2, id="inside-a-definition"),
    ],
)
def test_an_error_names_the_param_and_the_line(text, line):
    assert refusal(text).startswith(f"spec.params.content, line {line}: ")


def test_an_error_names_a_service_by_its_index():
    assert refusal("{{ .Nope }}", ("spec", "services", 1)).startswith("spec.services[1], line 1: ")


@pytest.mark.parametrize(
    ("text", "nearest"),
    [
        ("{{ .Node.HostName }}", "Hostname"),
        ("{{ .node.name }}", "Node"),
        ("{{ .Kernel }}", ".Node.Kernel"),
        ("{{ with .Cluster }}{{ .Uid }}{{ end }}", "UID"),
        ("{{ .Node.Conditions.Ready }}", "ready"),
        ("{{ .Node.Labels.example.com }}", "example.com/gpu"),
        ('{{ uper "a" }}', "upper"),
        ("{{ $zone := 1 }}{{ $zoen }}", "$zone"),
        ('{{ define "header" }}x{{ end }}{{ template "heder" }}', "header"),
    ],
)
def test_a_misspelled_name_fails_and_offers_the_nearest(text, nearest):
    assert f'Did you mean "{nearest}"?' in refusal(text)


@pytest.mark.parametrize(
    "action",
    ["{{ foo }}", "{{ a | default('x') }}", "{{ $labels.x }}", '{{ a["b"] }}', "{{ 1 + 1 }}", "{{ .Values.image }}"],
)
def test_another_programs_braces_get_an_escape_that_works(action):
    hint = refusal(f"first\nvalue: {action}\n").partition("escape them: ")[2]
    assert templates.render(hint, FIELD, FACTS) == action


def test_braces_that_never_close_get_an_example_of_the_escape():
    assert refusal("open {{ and so on\n").endswith('{{ "{{ application_value }}" }}')


@pytest.mark.parametrize("text", ["{{ .Node.HostName }}", "{{ if true }}"])
def test_a_plain_mistake_gets_no_escape_hint(text):
    assert "escape" not in refusal(text)


@pytest.mark.parametrize("text", ["{{ .Node.Labels.node-role }}", "{{ .Node.Labels.absent }}"])
def test_a_key_that_a_dot_cannot_reach_points_to_index(text):
    assert "index MAP" in refusal(text)


@pytest.mark.parametrize("text", ['{{ slice "é" 0 1 }}', '{{ "\\xff" }}', "\ud800", "{{ 1 }}\udcc3\udca9"])
def test_text_that_is_not_utf8_is_refused(text):
    assert "UTF-8" in refusal(text)


@pytest.mark.parametrize(("text", "expected"), [("", ""), ("a } }} {", "a } }} {"), ("a{{ 1 }}", None)])
def test_only_text_without_actions_is_literal(text, expected):
    assert templates.literal(text) == expected
