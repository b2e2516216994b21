import pytest

from keel.api.effective.config import EffectiveSpec
from keel.api.effective.merge import SetError
from keel.api.v1 import nodeconfig, revision
from keel.api.v1.defaults import PackageRedirect
from tests import samples
from tests.keelconfig.effective import combine, effective, revision_of


def strategy(name, **fields):
    return {"name": name, "strategy": fields}


def redirect(old, new=""):
    return {"oldPrefix": old, "newPrefix": new}


def dumped(*specs):
    return combine(*specs).spec.model_dump(mode="json", by_alias=True, exclude_defaults=True)


@pytest.mark.parametrize(
    ("field", "first", "second", "combined"),
    [
        ("defaultInterval", "1h", "2h", "2h"),
        ("defaultTimeout", "1m", "2m", "2m"),
        ("defaultPackageInterval", "6h", "12h", "12h"),
        ("specPatch", {"interval": "1h"}, {"timeout": "1m"}, {"timeout": "1m"}),
        ("specPatch", {"interval": "1h"}, {}, {}),
        (
            "onFailureStrategies",
            [strategy("x", retries=1, rollback=True), strategy("y", retries=2)],
            [strategy("x", retries=3)],
            [strategy("x", retries=3), strategy("y", retries=2)],
        ),
        ("defaultOnFailureStrategy", "rollback", "rollback", "rollback"),
        ("clusterRoles", ["ntp", "dns"], ["ntp", "cni"], ["cni", "dns", "ntp"]),
        ("defaultContexts", [{"name": "z"}], [{"name": "a"}], [{"name": "z"}, {"name": "a"}]),
        ("defaultNamespaceContexts", ["z"], ["a"], ["z", "a"]),
        ("packageRedirects", [redirect("z", "1")], [redirect("a", "2")], [redirect("z", "1"), redirect("a", "2")]),
        ("imageRedirects", [redirect("z", "1")], [redirect("a", "2")], [redirect("z", "1"), redirect("a", "2")]),
    ],
)
def test_each_field_combines_in_name_order_and_one_that_does_not_set_it_changes_nothing(field, first, second, combined):
    assert dumped({field: first}, {field: second}, {}) == {field: combined}


def test_a_default_may_name_a_strategy_of_another_keelconfig():
    combined = combine({"defaultOnFailureStrategy": "x"}, {"onFailureStrategies": [strategy("x", retries=1)]})
    assert combined.parse(samples.nodeconfig()).spec.retries == 1


@pytest.mark.parametrize(
    ("specs", "name", "reason", "words"),
    [
        (
            [{"defaultOnFailureStrategy": "retry"}, {"defaultOnFailureStrategy": "rollback"}],
            "b",
            "ConflictingDefaults",
            'is "rollback", but in a it is "retry"',
        ),
        ([{}, {"defaultOnFailureStrategy": "rolback"}], "b", "UnknownStrategy", 'Did you mean "rollback"?'),
        ([{"onFailureStrategies": [strategy("retry")]}], "a", "ReservedStrategy", "built in"),
        ([{"specPatch": {"intervall": "1h"}}, {"specPatch": {}}], "a", "InvalidSpecPatch", 'Did you mean "interval"?'),
        ([{"specPatch": {"onFailureStrategy": "rolback"}}], "a", "InvalidSpecPatch", 'Did you mean "rollback"?'),
        (
            [{"specPatch": {"healthCheck": {"command": "a", "httpGet": {"url": "b"}}}}],
            "a",
            "InvalidSpecPatch",
            "either",
        ),
        ([{"specPatch": {"type": None}}], "a", "InvalidSpecPatch", "spec.type"),
        ([{"defaultContexts": [{"name": "Not a name"}]}], "a", "InvalidName", "spec.defaultContexts[0].name"),
        ([{"packageRedirects": [redirect("a") | {"verify": {}}]}], "a", "InvalidReference", "a key or secretRef"),
    ],
)
def test_a_set_that_cannot_load_names_the_keelconfig_to_fix(specs, name, reason, words):
    with pytest.raises(SetError) as caught:
        combine(*specs)
    assert (caught.value.name, caught.value.reason) == (name, reason)
    assert words in caught.value.message


@pytest.mark.parametrize(
    ("spec", "interval", "timeout"),
    [
        ({}, "1h", "1m"),
        ({"interval": "5m", "timeout": "5s"}, "5m", "5s"),
        *(({"type": each}, "6h", "1m") for each in ("package", "package_repository", "download")),
        ({"type": "package", "interval": "5m"}, "5m", "1m"),
    ],
)
def test_a_default_fills_only_what_a_nodeconfig_leaves_out(spec, interval, timeout):
    found = effective({"defaultInterval": "1h", "defaultTimeout": "1m", "defaultPackageInterval": "6h"}, **spec).spec
    assert (found.interval, found.timeout) == (interval, timeout)


def test_the_patch_wins_over_the_spec_merges_maps_removes_by_null_and_is_no_template():
    patch = {"interval": "1h", "services": None, "rollout": {"soak": "1m"}, "healthCheck": None, "when": "{{ true }}"}
    spec = effective({"specPatch": patch}, interval="5m", services=["a"], rollout={"maxUnavailable": 3}).spec
    assert (spec.interval, spec.services, spec.when) == ("1h", [], "{{ true }}")
    assert (spec.rollout.soak, spec.rollout.max_unavailable) == ("1m", 3)


def test_a_patch_that_suits_only_some_configs_loads_and_is_named_by_the_rest():
    settings = {"specPatch": {"healthCheck": {"timeout": "5m"}}}
    assert effective(settings, healthCheck={"command": "true"}).spec.health_check.timeout == "5m"
    with pytest.raises(nodeconfig.InvalidConfigError, match="specPatch applied"):
        effective(settings)


def test_a_default_strategy_gives_way_to_an_explicit_retry_in_a_file_as_in_the_cluster():
    combined = combine({"defaultOnFailureStrategy": "rollback"})
    for spec, rolls_back in (({}, True), ({"onFailureStrategy": "retry"}, False)):
        raw = samples.nodeconfig(**spec)
        assert combined.parse(raw).spec == combined.effective(nodeconfig.parse(raw)).spec
        assert combined.parse(raw).spec.rolls_back is rolls_back


IMAGE = {"params": {"content": '{{ imageRedirect "a.test/pause" }}'}}
ANY_IMAGE = {"params": {"content": "{{ .Node.Name | imageRedirect }}"}}
DOWNLOAD = {"type": "download", "params": {"url": "https://a.test/tool"}}
TEMPLATED_LOGIN = {"type": "download", "params": {"url": "https://node-{{ .Node.Name }}:p@a.test/tool"}}
TEMPLATED_DOWNLOAD = {"type": "download", "params": {"url": "https://a.test/{{ .Node.Arch }}/tool"}}


@pytest.mark.parametrize(
    ("settings", "spec", "is_new"),
    [
        ({}, {}, False),
        ({"defaultInterval": "1h"}, {}, True),
        ({"defaultInterval": "1h"}, {"interval": "5m"}, False),
        ({"defaultPackageInterval": "1h"}, {}, False),
        ({"specPatch": {"serviceAction": "Reload"}}, {}, True),
        ({"specPatch": {"rollout": {}}}, {}, False),
        ({"clusterRoles": ["ntp"]}, {"dependsOn": [{"role": "ntp"}]}, False),
        ({"defaultOnFailureStrategy": "retry"}, {}, False),
        ({"defaultOnFailureStrategy": "rollback"}, {}, True),
        ({"onFailureStrategies": [strategy("x", retries=1)]}, {}, False),
        ({"onFailureStrategies": [strategy("x", retries=1)]}, {"onFailureStrategy": "x"}, True),
        ({"defaultContexts": [{"name": "site"}]}, {"params": {"content": "securityContext: {{ .Node.Name }}"}}, False),
        ({"defaultContexts": [{"name": "site"}]}, {"params": {"content": "{{ .Context.a }}"}}, True),
        ({"defaultNamespaceContexts": ["site"]}, {"when": "{{ $.Context.a }}"}, True),
        ({"defaultNamespaceContexts": ["site"]}, {"healthCheck": {"command": "{{ .Context.a }}"}}, True),
        ({"imageRedirects": [redirect("a.test/", "m/")]}, {"params": {"content": "a.test/pause"}}, False),
        ({"imageRedirects": [redirect("a.test/", "m/")]}, IMAGE, True),
        ({"imageRedirects": [redirect("b.test/", "m/")]}, IMAGE, False),
        ({"imageRedirects": [redirect("b.test/", "m/")]}, ANY_IMAGE, True),
        ({"packageRedirects": [redirect("https://a.test/")]}, {"params": DOWNLOAD["params"]}, False),
        ({"packageRedirects": [redirect("https://a.test/")]}, DOWNLOAD, True),
        ({"packageRedirects": [redirect("https://b.test/")]}, DOWNLOAD, False),
        ({"packageRedirects": [redirect("https://a.test/arm64/")]}, DOWNLOAD, False),
        ({"packageRedirects": [redirect("https://a.test/arm64/")]}, TEMPLATED_DOWNLOAD, True),
        ({"packageRedirects": [redirect("https://b.test/")]}, TEMPLATED_DOWNLOAD, False),
        ({"packageRedirects": [redirect("https://u:p@a.test/arm64/")]}, TEMPLATED_DOWNLOAD, True),
        ({"packageRedirects": [redirect("https://a.test/")]}, TEMPLATED_LOGIN, True),
    ],
)
def test_only_what_a_nodeconfig_uses_gives_it_a_new_revision(settings, spec, is_new):
    without_keelconfigs = revision.of("uid", nodeconfig.parse(samples.nodeconfig(**spec)).spec, [])
    assert (revision_of(settings, **spec) != without_keelconfigs) is is_new
    stored = effective(settings, **spec).spec.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    assert revision.of("uid", EffectiveSpec.model_validate(stored), []) == revision.of(
        "uid", effective(settings, **spec).spec, []
    )


def test_the_order_of_contexts_is_part_of_the_revision_and_a_redirect_behind_the_first_match_is_not():
    uses = {"params": {"content": "{{ .Context.a }}"}}
    assert len({revision_of({"defaultNamespaceContexts": names}, **uses) for names in (["a", "b"], ["b", "a"])}) == 2
    first = redirect("https://a.test/", "https://m.test/")
    lists = ([first], [first, redirect("https://", "https://n.test/")])
    assert len({revision_of({"packageRedirects": each}, **DOWNLOAD) for each in lists}) == 1


@pytest.mark.parametrize(
    ("prefix", "url", "matches"),
    [
        ("https://a.test", "https://a.test/x", True),
        ("https://a.test", "https://a.test", True),
        ("https://a.test", "https://a.test.example/x", False),
        ("https://a.test", "https://a.test:8443/x", False),
        ("https://a.test", "https://a.test@b.test/x", False),
        ("https://a.test/to", "https://a.test/tool", True),
        ("https://", "https://a.test/x", True),
    ],
)
def test_a_prefix_that_ends_in_a_host_matches_no_other_host(prefix, url, matches):
    assert PackageRedirect(old_prefix=prefix).matches(url) is matches
