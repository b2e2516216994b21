import json

import pytest
from hypothesis import given, strategies

from keel.api.v1 import nodeconfig
from keel.errors import InputError
from keel.facts import snapshot
from keel.registry import catalog
from keel.registry.types import Param
from keel.render import convert, render, validate
from tests import samples
from tests.registry import roles

FACTS = snapshot.parse({"Node": {"Name": "node-1", "Labels": {"port": "80", "odd": "a b", "braces": "{{ .Nope }}"}}})
BUILT_IN = catalog.load()
FILE = {"path": "/etc/motd", "content": "hi"}
STRINGS = {"type": "list", "elements": "str"}


def config(params, type="demo", **spec):
    head = {"apiVersion": nodeconfig.API_VERSION, "kind": nodeconfig.KIND, "metadata": {"name": "a"}}
    return nodeconfig.parse({**head, "spec": {"type": type, "params": params, **spec}})


def rendered_with(tmp_path, files, params):
    return samples.only_step(config(params), roles.registry_with(tmp_path, files), FACTS)


def only_problem(nodeconfig, registry=BUILT_IN):
    (problem,) = validate.problems(nodeconfig, registry)
    assert "\n" not in problem.message
    return problem


@pytest.mark.parametrize(
    ("option", "text", "value"),
    [
        ({}, " 0644\n", " 0644\n"),
        ({"type": "path"}, "~/$HOME", "~/$HOME"),
        ({"type": "raw"}, "[1]", "[1]"),
        ({"type": "bool"}, "Yes", True),
        ({"type": "bool"}, "false\n", False),
        ({"type": "int"}, "-010", -10),
        ({"type": "int", "choices": [80]}, "{{ .Node.Labels.port }}", 80),
        ({"type": "float"}, "1e3", 1000.0),
        ({"choices": [True, False, "auto"]}, "no", "no"),
        ({"choices": {"a": "The first."}}, "a", "a"),
        (STRINGS, "", []),
        (STRINGS, "a, b\r\n\r\n  c \n", ["a, b", "c"]),
        (STRINGS, "--flag\n-x", ["--flag", "-x"]),
        (STRINGS, "[::1]:53\n[::2]:53", ["[::1]:53", "[::2]:53"]),
        (STRINGS, "[1.10, no, 0644, ~] # why", ["1.10", "no", "0644", "~"]),
        (STRINGS, "# why\n- a\n- 'b: c'\n", ["a", "b: c"]),
        ({"type": "list", "elements": "int"}, "1\n2", [1, 2]),
        ({"type": "list", "elements": "dict"}, "- {a: 1}", [{"a": 1}]),
        ({"type": "list"}, "[1, a, {b: true}]", [1, "a", {"b": True}]),
        ({"type": "dict"}, "", {}),
        ({"type": "dict"}, '{"a": [1.5, null]}', {"a": [1.5, None]}),
        ({"type": "dict"}, "on: 2026-01-01\n1: .inf", {"on": "2026-01-01", "1": ".inf"}),
    ],
)
def test_a_param_is_converted_to_its_declared_type_after_rendering(tmp_path, option, text, value):
    assert repr(rendered_with(tmp_path, roles.spec(x=option), {"x": text}).variables) == repr({"x": value})


@pytest.mark.parametrize(
    ("option", "text", "fix"),
    [
        ({"type": "bool"}, "maybe", '"true" or "false"'),
        ({"type": "int"}, "1.5", "whole number"),
        ({"type": "int"}, "9" * 5000, "whole number"),
        ({"type": "float"}, "1e999", "Use a number"),
        ({"choices": ["a", "b"]}, "c\nd", "Use one of: a, b."),
        ({**STRINGS, "choices": ["a"]}, "a\nb", 'cannot hold "b"'),
        ({"type": "int", "no_log": True}, "hunter2", "cannot be that value"),
        (STRINGS, "[a, b", "not valid YAML"),
        (STRINGS, "- a: b", "Quote that item"),
        ({"type": "dict"}, "words", "key: value"),
        ({"type": "dict"}, "a: 1\na: 2", "repeats a key on its line 2"),
        ({"type": "dict"}, "a: &x [1]\nb: *x", "alias or tag"),
        ({"type": "dict"}, "a: !vault x", "alias or tag"),
        ({"type": "dict"}, "a: {__ansible_vault: x}", "reserved"),
        pytest.param({"type": "list"}, "[" * 33 + "]" * 33, "nested more than 32", id="deep"),
        pytest.param({"type": "list"}, "[" * 50_000, "nest", id="endlessly-deep"),
        pytest.param({"type": "list"}, "- a\n" * 30_000, "more than 20,000", id="long"),
    ],
)
def test_a_literal_value_is_checked_at_validation(tmp_path, option, text, fix):
    problem = only_problem(config({"x": text}), roles.registry_with(tmp_path, roles.spec(x=option)))
    assert (problem.reason, problem.field) == ("InvalidParam", ("spec", "params", "x"))
    assert fix in problem.message


@given(
    strategies.text("[]{}-:,&*!?#|>'\" \n\t\0.0ax_<=~", max_size=20),
    strategies.sampled_from(["list", "dict", "int", "float"]),
    strategies.sampled_from([None, "str", "dict", "list", "bool"]),
)
def test_conversion_gives_json_or_an_input_error(text, kind, elements):
    try:
        value = convert.convert(text, Param("x", kind, elements), ("spec", "params", "x"))
    except InputError:
        return
    assert json.loads(json.dumps(value, allow_nan=False)) == value


@pytest.mark.parametrize("params", [{"path": "{{ .Node.Name }}"}, {"mode": "{{ .Node.Labels.port }}"}])
def test_a_templated_value_is_checked_once_rendered(params):
    templated = config(FILE | params, "file")
    assert validate.problems(templated, BUILT_IN) == []
    with pytest.raises(InputError) as caught:
        samples.only_step(templated, BUILT_IN, FACTS)
    assert (caught.value.reason, caught.value.field) == ("InvalidParam", ("spec", "params", *params))


@pytest.mark.parametrize(
    "params",
    [
        *({"mode": mode} for mode in ("644", "0644", "0o644", "4755", "04755", "0")),
        *({"path": path} for path in ("/a", "/etc/../.x", "/a/...", "/$HOME/~", "/a\nb")),
        {"content": ""},
        {"symlink": "follow"},
        {"symlink": "replace"},
    ],
    ids=str,
)
def test_file_takes(params):
    assert samples.only_step(config(FILE | params, "file"), BUILT_IN, FACTS).variables == FILE | params


@pytest.mark.parametrize(
    ("name", "value", "fix"),
    [
        *(("mode", mode, "octal digits") for mode in ("0999", "", "u+x", "644\n", "77777", "0x1ff")),
        *(("path", path, "absolute path") for path in ("etc/motd", "~/x", "")),
        *(("path", path, "names a directory") for path in ("/", "/etc/", "/etc/.", "/etc/..")),
        ("path", "/a\0b", "NUL"),
        ("symlink", "yes", "follow, replace"),
    ],
)
def test_file_refuses_offline(name, value, fix):
    problem = only_problem(config(FILE | {name: value}, "file"))
    assert problem.field == ("spec", "params", name)
    assert fix in problem.message


@pytest.mark.parametrize(
    ("params", "reason", "fix"),
    [
        ({"path": "/a"}, "MissingParam", "params.content is required"),
        ({"content": ""}, "MissingParam", "params.path is required"),
        ({"path": "/a", "contents": ""}, "UnknownParam", 'Did you mean "content"?'),
        (FILE | {"zzz": ""}, "UnknownParam", "Use one of: content, encoding, group, mode, owner, path"),
        (FILE | {"ansible_connection": "local"}, "ReservedParam", "is reserved"),
    ],
)
def test_only_declared_names_are_taken(params, reason, fix):
    problem = only_problem(config(params, "file"))
    assert problem.reason == reason
    assert fix in problem.message


@pytest.mark.parametrize("name", ["ansible_connection", "keel_facts", "hostvars", "role_path", "omit", "a-b", "1a"])
def test_a_role_with_no_spec_still_refuses_reserved_names(tmp_path, name):
    assert only_problem(config({name: "x"}), roles.registry_with(tmp_path, {})).reason == "ReservedParam"


def test_with_no_spec_defaults_give_types_and_a_near_miss_warns(tmp_path):
    defaults = {"defaults/main.yml": "ntp_servers: [a]\nntp_port: 1\nntp_ids: [1]\nntp_mode: 0644"}
    params = {"ntp_server": "a", "ntp_port": "2", "ntp_ids": "3", "ntp_mode": "0600", "ntp_timezone": "5"}
    rendered = rendered_with(tmp_path, defaults, params)
    assert rendered.variables == params | {"ntp_port": 2, "ntp_ids": [3]}
    assert rendered.warnings == ('The type demo has no default for "ntp_server". Did you mean "ntp_servers"?',)


def test_an_alias_reaches_the_role_under_the_declared_name(tmp_path):
    registry = roles.registry_with(tmp_path, roles.spec(dest={"required": True, "aliases": ["to"]}))
    rendered = samples.only_step(config({"to": "x"}), registry, FACTS)
    assert (rendered.params, rendered.variables) == ({"to": "x"}, {"dest": "x"})
    assert "two names for one param" in only_problem(config({"to": "x", "dest": "y"}), registry).message


def test_a_spec_default_is_passed_only_where_the_role_has_none(tmp_path):
    files = roles.spec(a={"default": "spec"}, b={"default": "spec"}, c={"required": True}, d={"default": "{{ a }}"})
    assert rendered_with(tmp_path, files | {"defaults/main.yml": {"b": "role", "c": "role"}}, {}).variables == {
        "a": "spec"
    }


def test_validation_reports_every_fault_at_once():
    bad = config({"path": "x", "content": "{{ if }}", "zzz": ""}, "file", services=["a*", "{{"])
    fields = [problem.field[1:] for problem in validate.problems(bad, BUILT_IN)]
    assert sorted(fields) == [
        *(("params", name) for name in ("content", "path", "zzz")),
        *(("services", index) for index in (0, 1)),
    ]


def test_keys_and_type_are_not_templated():
    assert only_problem(config(FILE, '{{ "file" }}')).reason == "UnknownType"
    assert only_problem(config(FILE | {'{{ "mode" }}': "644"}, "file")).reason == "UnknownParam"


@pytest.mark.parametrize("spec", [{"interval": '{{ "1h" }}'}, {"nodeSelector": {"matchLabels": {"a": '{{ "b" }}'}}}])
def test_interval_and_selector_are_not_templated(spec):
    with pytest.raises(InputError):
        config(FILE, "file", **spec)


def test_a_rendered_value_is_not_rendered_again():
    rendered = samples.only_step(config(FILE | {"content": "{{ .Node.Labels.braces }}"}, "file"), BUILT_IN, FACTS)
    assert rendered.variables["content"] == "{{ .Nope }}"


def test_services_are_rendered_and_each_unit_is_named_once():
    rendered = render.render(config(FILE, "file", services=["a@{{ .Node.Name }}", "b", "b.service"]), BUILT_IN, FACTS)
    assert rendered.services == ("a@node-1", "b", "b.service")
    assert rendered.units == ("a@node-1.service", "b.service")


@pytest.mark.parametrize("service", ["--now", "a*", "/x", "a b", "{{ .Node.Labels.odd }}", "{{ .Cluster.Name }}"])
def test_a_bad_service_leaves_nothing_to_run(service):
    with pytest.raises(InputError) as caught:
        samples.only_step(config(FILE, "file", services=["good", service]), BUILT_IN, FACTS)
    assert (caught.value.reason, caught.value.field) == ("InvalidUnit", ("spec", "services", 1))


def test_a_file_config_owns_its_rendered_path():
    rendered = samples.only_step(config(FILE | {"path": "/etc/{{ .Node.Name }}"}, "file"), BUILT_IN, FACTS)
    assert rendered.owned_paths == ("/etc/node-1",)


@pytest.mark.parametrize(
    ("owns", "params", "paths"),
    [
        pytest.param(["/etc/fixed", "/etc/{one}.conf"], {"one": "{x}"}, ("/etc/fixed", "/etc/{x}.conf"), id="text"),
        pytest.param(["/{many}/{many}"], {"many": "a\nb\na"}, ("/a/a", "/b/b"), id="list"),
        pytest.param(["/{one}", "{blank}"], {}, (), id="unset"),
        pytest.param(["{fixed}"], {}, ("/default",), id="role-default"),
        pytest.param(["/a", "{computed}"], {}, None, id="default-that-only-ansible-knows"),
        pytest.param(["{computed}"], {"computed": "/b"}, ("/b",), id="that-default-overridden"),
    ],
)
def test_owned_paths_come_from_the_footprint_and_the_params(tmp_path, owns, params, paths):
    defaults = {"defaults/main.yml": {"many": [], "blank": "", "fixed": "/default", "computed": "{{ fixed }}/x"}}
    assert rendered_with(tmp_path, defaults | roles.keel_meta(footprint={"owns": owns}), params).owned_paths == paths


def test_a_type_with_no_footprint_has_unknown_paths(tmp_path):
    assert rendered_with(tmp_path, {}, {}).owned_paths is None


def test_an_owned_path_must_come_out_absolute(tmp_path):
    with pytest.raises(InputError, match="absolute path"):
        rendered_with(tmp_path, roles.keel_meta(footprint={"owns": ["{dest}"]}), {"dest": "etc/x"})
