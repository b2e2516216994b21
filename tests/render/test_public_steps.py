"""Which steps of a config that reads a Secret may show their diffs."""

import pytest

from keel.api.v1 import nodeconfig
from keel.api.v1.revision import InputVersion
from keel.facts.snapshot import Facts
from keel.registry import catalog
from keel.render import render
from tests import samples

VALUES = [
    {"name": name, f"{kind}KeyRef": {"name": "site", "key": "key"}}
    for kind, names in {"configMap": ("host", "my-host"), "secret": ("hostKey", "my-key")}.items()
    for name in names
]
INPUTS = [
    InputVersion("ConfigMap", "site", "uid", data={"key": b"mirror"}),
    InputVersion("Secret", "site", "uid", data={"key": b"hunter2"}),
]


@pytest.fixture(scope="module")
def registry():
    return catalog.load()


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        pytest.param("{{ .Values.host }}", "mirror", id="a-field"),
        pytest.param('{{ index .Values "my-host" | upper }}', "MIRROR", id="an-index"),
        pytest.param('{{ range splitList "r" .Values.host }}{{ . }}{{ end }}', "mio", id="a-dot-in-a-range"),
        pytest.param("{{ with .Values.host }}{{ . }} {{ $.Values.host }}{{ end }}", "mirror mirror", id="with"),
        pytest.param("{{ .Values.host }} {{ .Values.hostKey }}", None, id="both"),
        pytest.param('{{ index .Values "my-key" }}', None, id="a-secret-by-index"),
        pytest.param('{{ index .Values (print "host" "Key") }}', None, id="a-computed-name"),
        pytest.param('{{ "hostKey" | index .Values }}', None, id="a-piped-name"),
        pytest.param("{{ .Values.host }}{{ toYaml .Values }}", None, id="all-values"),
        pytest.param("{{ .Values.host }}{{ range .Values }}{{ . }}{{ end }}", None, id="a-range-of-values"),
        pytest.param("{{ with .Values }}{{ .hostKey }}{{ end }}", None, id="with-values"),
        pytest.param("{{ .Values.host }}{{ . }}", None, id="the-top"),
        pytest.param("{{ with .Values.host }}{{ $ }}{{ end }}", None, id="the-top-by-dollar"),
        pytest.param("{{ $top := . }}{{ .Values.host }}{{ $top.Values.hostKey }}", None, id="a-variable"),
        pytest.param("{{ .Values.host }}{{ (.Values).hostKey }}", None, id="parentheses"),
        pytest.param('{{ define "a" }}{{ .Values.hostKey }}{{ end }}{{ template "a" . }}', None, id="a-definition"),
        pytest.param("{{ if not .Values.host }}{{ else }}{{ .Values.hostKey }}{{ end }}", None, id="an-else"),
    ],
)
def test_a_step_is_public_only_if_it_cannot_reach_a_secret(content, expected, registry):
    raw = samples.with_steps(("one", "file", {"path": "/one", "content": content}), valuesFrom=VALUES)
    [step] = render.render(nodeconfig.parse(raw), registry, Facts(), INPUTS).steps
    if expected:
        assert (step.sensitive, step.params["content"], step.secrets) == (False, expected, ())
    else:
        assert (step.sensitive, "hunter2" in step.params["content"]) == (True, True)


@pytest.mark.parametrize("first", ["host={{ .Values.host }}", "host=mirror"], ids=["a-value", "plain-text"])
@pytest.mark.parametrize("spelling", ["/app.conf", "/.//app.conf"])
def test_a_file_that_gets_a_secret_is_private_whichever_step_creates_it(first, spelling, registry):
    raw = samples.with_steps(
        ("host", "line", {"path": "/app.conf", "line": first}),
        ("key", "block", {"path": spelling, "content": "key={{ .Values.hostKey }}"}),
        ("other", "line", {"path": "/other.conf", "line": first}),
        valuesFrom=VALUES,
    )
    steps = render.render(nodeconfig.parse(raw), registry, Facts(), INPUTS).steps
    assert [(each.sensitive, each.role_variables["keel_sensitive"]) for each in steps] == [
        (True, True),
        (True, True),
        (False, False),
    ]
