"""What someone who knows Helm writes by habit gets a warning with the right spelling, or a clear error."""

import pytest

from keel.errors import InputError
from keel.facts.snapshot import Facts, NodeFacts
from keel.render import templates

FIELD = ("spec", "params", "content")
FACTS = Facts(
    node=NodeFacts(
        name="gpu-1",
        internal_ip="10.0.0.1",
        all_addresses=["a", "b"],
        kernel="5.14.0-427.13.1.el9_4.x86_64",
        conditions={"ready": "False"},
    )
)
VALUES = {"tlsEnabled": b"false", "conf": b"a:  1"}


def warnings(text):
    return [each.message for each in templates.habits(text, FIELD)]


@pytest.mark.parametrize(
    ("written", "spelling", "result"),
    [
        ('.Node.InternalIP | replace "." "-"', 'replace .Node.InternalIP "." "-"', "10-0-0-1"),
        (
            '.Node.Name | upper | replace `-` "\\x5f" | quote',
            'replace (.Node.Name | upper) `-` "\\x5f" | quote',
            '"GPU_1"',
        ),
        ('$.Node.Name | replace "-" "" | contains "u1"', 'contains (replace $.Node.Name "-" "") "u1"', "true"),
        ('index .Node.AllAddresses 0 | contains "a"', 'contains (index .Node.AllAddresses 0) "a"', "true"),
        ('.Node.AllAddresses | join ","', 'join .Node.AllAddresses ","', "a,b"),
        ('list "x" "y" | join ","', 'join (list "x" "y") ","', "x,y"),
        ('replace "." "-" .Node.InternalIP', 'replace .Node.InternalIP "." "-"', "10-0-0-1"),
        ('contains "gpu" .Node.Name', 'contains .Node.Name "gpu"', "true"),
        ('join "," .Node.AllAddresses', 'join .Node.AllAddresses ","', "a,b"),
        ('.Node.Name | regexReplaceAll "[0-9]" "n"', 'regexReplaceAll "[0-9]" .Node.Name "n"', "gpu-n"),
        ('default .Node.Name "none"', 'default "none" .Node.Name', "gpu-1"),
        (".Cluster.Name | default 80", 'default "80" (toString .Cluster.Name)', "80"),
        ('.Node.Labels.zone | default "a"', 'default "a" (index .Node.Labels "zone")', "a"),
        ('semverCompare ">=5.4" .Node.Kernel', 'semverCompare ">=5.4" (regexFind `[0-9.]*[0-9]` .Node.Kernel)', "true"),
        ("toYaml .Values.conf | nindent 2", "fromYaml .Values.conf | toYaml", "a: 1"),
        ("if .Values.tlsEnabled }}{{ end", 'eq .Values.tlsEnabled "true"', "false"),
        ("if not .Node.Conditions.ready }}{{ end", 'ne .Node.Conditions.ready "True"', "true"),
    ],
)
def test_a_warning_spells_what_was_meant(written, spelling, result):
    [warning] = warnings("\n{{ " + written + " }}")
    assert warning.startswith("spec.params.content, line 2: ")
    assert warning.endswith(f"rite: {spelling}")
    assert templates.render("{{ " + spelling + " }}", FIELD, FACTS, VALUES) == result
    assert warnings("{{ " + spelling + " }}") == []


@pytest.mark.parametrize(
    "around",
    [
        "{{ print (%s) }}",
        "{{ $x := %s }}",
        "{{ if 0 }}{{ else if %s }}{{ end }}",
        "{{ range 1 }}{{ else }}{{ %s }}{{ end }}",
        '{{ define "a" }}{{ %s }}{{ end }}',
        '{{ template "a" %s }}',
    ],
)
def test_a_pipe_is_found_wherever_it_is(around):
    [warning] = warnings(around % '. | contains "a"')
    assert warning.endswith('Write: contains . "a"')


@pytest.mark.parametrize(
    "expression",
    [
        'replace "host=NAME" "NAME" .Node.Name',
        'contains "debian ubuntu" .Node.OS',
        '"gpu" | contains .Node.Name',
        '".Node.Name | replace"',
        '.Cluster.Name | default "lab"',
        'semverCompare ">=1.30-0" .Node.KubeletVersion',
        "toYaml .Values.password",
        "if .Values.proxy }}{{ end",
        "if",
    ],
)
def test_what_is_right_in_keel_gets_no_warning(expression):
    assert warnings("{{ " + expression + " }}") == []


@pytest.mark.parametrize(
    ("expression", "advice"),
    [
        ('include "a" . | nindent 2', 'Write template "name" .'),
        ('split "." .Node.Name', "Use splitList"),
        ("randAlphaNum 8", "nothing random"),
        ("add 1 2 | quote", "toString"),
        ("8080 | b64enc", "toString"),
        ("indent .Node.Name 2", "order of the arguments"),
        ('hasKey "a" .Node.Name', 'hasKey .Node.Labels "key"'),
    ],
)
def test_an_error_says_what_to_write(expression, advice):
    with pytest.raises(InputError) as caught:
        templates.render("{{ " + expression + " }}", FIELD, FACTS)
    assert advice in caught.value.message


def test_a_field_of_a_value_is_caught_without_facts():
    [(error, _)] = templates.unknown_names("{{ .Values.conf.a }}", FIELD, ["conf"])
    assert error.message.endswith("write (fromYaml .Values.conf).a")
    assert templates.render("{{ (fromYaml .Values.conf).a }}", FIELD, FACTS, VALUES) == "1"
