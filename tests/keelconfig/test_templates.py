import pytest

from keel.errors import InputError
from keel.facts.snapshot import Facts
from keel.registry import catalog
from keel.render import render
from tests import samples
from tests.keelconfig.effective import context, effective

SETTINGS = {
    "defaultContexts": [{"name": "base"}, {"name": "site", "namespace": "far"}],
    "defaultNamespaceContexts": ["team", "absent"],
    "imageRedirects": [
        {"oldPrefix": "kept.test/", "imagePullPolicy": "Never"},
        {"oldPrefix": "a.test/", "newPrefix": "m.test/a/", "imagePullSecrets": [{"name": "one"}, {"name": "two"}]},
        {"oldPrefix": "a.test/pause", "newPrefix": "never.test/"},
    ],
}
BASE = "proxy:\n  host: base\n  port: 03128\n  enabled: false\n  skip: [a, b]\n  deep: {kept: 1.10, lost: base}\n"
CONTEXTS = (
    context(
        "keel-system/base",
        net=BASE,
        zone="base",
        region="base",
        motd="Note: keep  this\n",
        broken="a: [",
        raw="{{ x }}",
    ),
    context("far/site", net='{"proxy": {"host": "site", "skip": ["c"], "deep": {"lost": "false"}}}', zone="site"),
    context("default/team", zone="team"),
)


def rendered(text, inputs=CONTEXTS, settings=SETTINGS):
    config = effective(settings, params={"path": "/file", "content": text})
    return samples.only_step(config, catalog.load(), Facts(), inputs).params["content"]


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("{{ .Context.region }} {{ .Context.zone }}", "base team"),
        ("{{ with .Context.net.proxy }}{{ .host }}:{{ .port }}{{ end }}", "site:03128"),
        ('{{ join .Context.net.proxy.skip "," }}', "c"),
        ("{{ .Context.net.proxy.deep.kept }}", "1.10"),
        ("{{ if .Context.net.proxy.enabled }}on{{ else }}off{{ end }}", "off"),
        ("{{ if .Context.net.proxy.deep.lost }}text{{ end }}", "text"),
        ("{{ .Context.motd }}{{ .Context.motd | upper }}", "Note: keep  this\nNOTE: KEEP  THIS\n"),
        ("{{ .Context.broken }} {{ .Context.raw }}", "a: [ {{ x }}"),
        ('{{ index .Context "nothing" | default "unset" }}', "unset"),
        ("{{ range $key, $_ := .Context.net.proxy.deep }}{{ $key }} {{ end }}", "kept lost "),
    ],
)
def test_contexts_merge_deeply_later_over_earlier_and_values_stay_as_written(text, result):
    assert rendered(text) == result


def test_a_missing_default_context_is_an_error_only_for_a_config_that_uses_contexts():
    with pytest.raises(InputError, match="no ConfigMap far/site") as caught:
        rendered("{{ .Context.region }}", CONTEXTS[:1])
    assert caught.value.reason == "ContextNotFound"
    assert rendered("{{ .Node.Name }}.", ()) == "."


def test_a_missing_key_is_an_error_that_suggests_the_nearest():
    with pytest.raises(InputError, match='Did you mean "zone"'):
        rendered("{{ .Context.zones }}")
    assert rendered('{{ index .Context "zone" }}.', (), {}) == "."


@pytest.mark.parametrize(
    "bomb",
    [
        "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
        "a: &a {b: *a}",
    ],
    ids=["wide", "endless"],
)
def test_aliases_cannot_make_a_context_endless(bomb):
    with pytest.raises(InputError, match='key "bomb" of the ConfigMap default/team'):
        rendered("{{ .Context.zone }}", (*CONTEXTS[:2], context("default/team", bomb=bomb)))


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("a.test/pause:3 {{ 1 }}", "a.test/pause:3 1"),
        ('{{ imageRedirect "a.test/pause:3" }}', "m.test/a/pause:3"),
        ('{{ "a.test/pause:3" | imageRedirect | quote }}', '"m.test/a/pause:3"'),
        ('{{ with imageRedirect "a.test/x" }}{{ .Image }} {{ join .PullSecrets "," }}{{ end }}', "m.test/a/x one,two"),
        ('{{ with imageRedirect "kept.test/x" }}{{ . }} {{ .PullPolicy }}{{ end }}', "kept.test/x Never"),
        ('{{ with imageRedirect "b.test/x" }}{{ . }}|{{ .PullPolicy }}|{{ .PullSecrets }}{{ end }}', "b.test/x||[]"),
        ('{{ imageRedirect (printf "a.test/%s" .Context.zone) }}', "m.test/a/team"),
    ],
)
def test_an_image_is_redirected_only_where_a_template_asks_by_the_first_match(text, result):
    assert rendered(text) == result


def test_when_sees_the_context():
    config = effective(SETTINGS, when="{{ .Context.net.proxy.enabled }}")
    assert render.applies(config, Facts(), CONTEXTS) is False


@pytest.mark.parametrize(
    ("later", "result"),
    [
        pytest.param("base: &b {host: new, port: 2}\nprod:\n  port: 3\n  <<: *b", "new 3", id="merge-key"),
        pytest.param("prod: {<<: [{host: first}, {host: second}]}", "first 1", id="merge-keys"),
        pytest.param('{\n\t"prod": {\n\t\t"port": 1.10\n\t}\n}', "old 1.10", id="json-with-tabs"),
        pytest.param('{"prod": {"host": "\\ud83d\\ude00"}}', "\N{GRINNING FACE} 1", id="json-surrogates"),
        pytest.param("{}\n", "old 1", id="empty"),
        pytest.param("prod:\r\n  host: new\r\n", "new 1", id="crlf"),
    ],
)
def test_a_mapping_is_read_as_yaml_and_json_define_it(later, result):
    inputs = context("keel-system/base", p="prod: {host: old, port: 1}"), context("far/site", p=later)
    assert rendered("{{ .Context.p.prod.host }} {{ .Context.p.prod.port }}", inputs) == result


def test_what_prints_as_text_compares_as_text():
    assert rendered('{{ eq (imageRedirect "a") "a" }} {{ ne "Note: keep  this\\n" .Context.motd }}') == "true false"


TYPED = (
    context(
        "keel-system/base",
        app="port: 8080\nmode: 0644\nv: 1.10\ntext: '1'\ntagged: !!str 2\ntls: no\nnone:\nzero: 0\nports: [80, 443]",
        servers="- a\n- b\n",
    ),
    context("far/site", app='{"json": {"n": 1.50, "s": "2", "b": true, "none": null}}'),
)


@pytest.mark.parametrize(
    ("text", "result"),
    [
        (
            "{{ toYaml .Context.app }}",
            'json:\n  b: true\n  "n": 1.50\n  none: null\n  s: "2"\nmode: 0644\nnone: null\nport: 8080\n'
            'ports:\n- 80\n- 443\ntagged: "2"\ntext: "1"\ntls: no\nv: 1.10\nzero: 0',
        ),
        ("{{ toJson .Context.app.json }}", '{"b":true,"n":1.5,"none":null,"s":"2"}'),
        ("{{ with .Context.app }}{{ list .mode .tls .ports | toJson }}{{ end }}", "[420,false,[80,443]]"),
        ('{{ keys .Context.app.json }} {{ hasKey .Context.app "none" }}', "[b n none s] true"),
        ("{{ range .Context.app.ports }}{{ add . 1 }} {{ end }}", "81 444 "),
        ("{{ range .Context.app.none }}x{{ else }}empty{{ end }}", "empty"),
        ('{{ range .Context.servers }}{{ . }};{{ end }}{{ join .Context.servers "," }}', "a;b;a,b"),
        ("{{ with .Context.app }}{{ eq .port 8080 }} {{ gt .port 900 }} {{ lt .v 2 }}{{ end }}", "true true true"),
        (
            '{{ with .Context.app }}{{ has 80 .ports }} {{ has "80" .ports }} {{ empty .zero }}{{ end }}',
            "true true true",
        ),
        ('{{ ternary "on" "off" .Context.app.tls }}', "off"),
    ],
)
def test_nested_values_have_their_types_where_a_type_matters(text, result):
    assert rendered(text, TYPED) == result


def test_nested_values_are_still_text_where_text_will_do():
    text = (
        '{{ with .Context.app }}{{ eq .port "8080" }} {{ quote .mode }} {{ len .v }} {{ printf "%T" .port }} '
        '{{ join .ports "," }} [{{ .none }}] {{ eq .none nil }} {{ lt .port "9" }}{{ if .zero }} 0{{ end }}{{ end }} '
        "{{ .Context.servers }}"
    )
    assert rendered(text, TYPED) == 'true "0644" 4 string 80,443 [] false true 0 - a\n- b\n'
