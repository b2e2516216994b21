import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from keel.api.v1 import nodeconfig

OPTIONAL = ["interval", "params", "services", "nodeSelector", "watchConfigMaps"]
NAMES = [*OPTIONAL, "type", "name", "matchLabels", "matchExpressions", "key", "operator", "values", "[key]"]
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(NAMES), inner, max_size=4),
)


def manifest(**spec):
    return {"metadata": {"name": "a"}, "spec": {"type": "file", **spec}}


def selecting(**requirement):
    return manifest(nodeSelector={"matchExpressions": [{"key": "a", **requirement}]})


def test_every_field_of_the_spec_is_read():
    spec = {
        "type": "file",
        "interval": "1h",
        "params": {"content": ""},
        "services": ["{{ .Node.Name }}"],
        "nodeSelector": {"matchLabels": {"a": "b"}, "matchExpressions": [{"key": "c", "operator": "Exists"}]},
        "watchConfigMaps": [{"name": "trigger"}],
    }
    config = nodeconfig.parse({"metadata": {"name": "a", "namespace": "b", "uid": "c"}, "spec": spec})
    assert config.spec.model_dump(by_alias=True, exclude_defaults=True) == spec
    assert (config.ref.key, config.ref.uid) == ("b/a", "c")


@pytest.mark.parametrize(
    "spec",
    [
        dict.fromkeys(OPTIONAL),
        {"interval": "", "params": {}, "services": [], "nodeSelector": {}, "watchConfigMaps": []},
        {"nodeSelector": {"matchLabels": None, "matchExpressions": []}},
        {"params": {"mode": None}},
    ],
    ids=str,
)
def test_null_or_empty_means_unset(spec):
    assert nodeconfig.parse(manifest(**spec)) == nodeconfig.parse(manifest())


def test_status_and_unknown_metadata_cannot_make_a_stored_object_invalid():
    stored = manifest() | {"status": 7, "metadata": {"name": "a", "addedByALaterKubernetes": 1}}
    assert nodeconfig.parse(stored) == nodeconfig.parse(manifest())


@pytest.mark.parametrize(
    ("raw", "field", "fix"),
    [
        ({"metadata": {"name": "a"}}, "spec", "with type under it"),
        (manifest(type=""), "spec.type", "is empty"),
        (manifest(type=None), "spec.type", "is empty"),
        ({"metadata": {"name": "a"}, "spec": {"tpye": "file"}}, "spec.tpye", 'Did you mean "type"?'),
        (manifest(node_selector={}), "spec.node_selector", 'Did you mean "nodeSelector"?'),
        (manifest(matchLabels={}), "spec.matchLabels", "Move it under spec.nodeSelector."),
        (manifest(path="/a"), "spec.path", "indent it under params"),
        (manifest() | {"params": {}}, "params", "Move it under spec."),
        (manifest(interval="0s"), "spec.interval", "positive"),
        (manifest(interval=600), "spec.interval", "such as 10m"),
        (manifest(params={"on": True}), "spec.params.on", 'as in on: "true"'),
        (manifest(params={"a": ["b"]}), "spec.params.a", 'write "a: |"'),
        (manifest(services="a"), "spec.services", "[VALUE]"),
        (manifest(services=[None]), "spec.services.0", "or remove it"),
        (manifest(watchConfigMaps=["a"]), "spec.watchConfigMaps.0", "{name: VALUE}"),
        (manifest(watchConfigMaps=[{"name": "b/a"}]), "spec.watchConfigMaps.0.name", "not an object name"),
        (manifest(nodeSelector={"role": "a"}), "spec.nodeSelector.role", "indent it under matchLabels"),
        (manifest(nodeSelector={"matchLabels": {"A.com/b": ""}}), "spec.nodeSelector.matchLabels.A.com/b", "prefix"),
        (manifest(nodeSelector={"matchLabels": {"a": "b c"}}), "spec.nodeSelector.matchLabels.a", "label value"),
        (manifest(nodeSelector={"matchLabels": {"a": None}}), "spec.nodeSelector.matchLabels.a", "Give it a value"),
        (selecting(operator="in"), "spec.nodeSelector.matchExpressions.0.operator", 'Did you mean "In"?'),
        (selecting(operator="NotIn"), "spec.nodeSelector.matchExpressions.0.values", "needs values"),
        (selecting(operator="Exists", values=["a"]), "spec.nodeSelector.matchExpressions.0.values", "takes no values"),
        (manifest() | {"metadata": {"name": "My_Config"}}, "metadata.name", "lower-case"),
        (manifest() | {"metadata": {"name": "a", "namespace": "a.b"}}, "metadata.namespace", "namespace name"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_one_mistake_is_one_problem_with_its_field_and_fix(raw, field, fix):
    with pytest.raises(nodeconfig.InvalidConfigError) as raised:
        nodeconfig.parse(raw)
    [problem] = raised.value.problems
    assert ".".join(map(str, problem.field)) == field
    assert fix in problem.message


def test_all_mistakes_are_reported_together():
    with pytest.raises(nodeconfig.InvalidConfigError) as raised:
        nodeconfig.parse(manifest(interval="1d", services=1))
    assert [each.reason for each in raised.value.problems] == ["InvalidDuration", "WrongFieldType"]
    assert "1 more" in raised.value.message


@given(JSON_VALUES)
def test_any_spec_parses_or_raises_an_invalid_config_error(spec):
    with contextlib.suppress(nodeconfig.InvalidConfigError):
        assert nodeconfig.parse({"metadata": {"name": "a"}, "spec": spec}).spec.type == spec["type"]
