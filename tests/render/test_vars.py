import hashlib
import json

import pytest

from keel.api.effective.config import EffectiveConfig
from keel.api.v1 import nodeconfig
from keel.api.v1.keelconfig import KeelConfigSpec
from keel.api.v1.revision import InputVersion
from keel.errors import InputError
from keel.facts import snapshot
from keel.reconcile.select import digests
from keel.render import validate
from tests import samples
from tests.registry import roles

OWNS = roles.keel_meta(footprint={"owns": ["/etc/{name}"], "complete": True})
USERS = {"type": "list", "elements": "dict", "options": {"name": {"required": True}, "uid": {"type": "int"}}}


def facts(**labels):
    return snapshot.parse({"Node": {"Name": "node-1", "Labels": labels}})


def raw(**spec):
    return {"metadata": {"name": "a"}, "spec": {"type": "demo", **spec}}


def config(**spec):
    return nodeconfig.parse(raw(**spec))


def said(found):
    return " ".join(each.message for each in found)


@pytest.mark.parametrize(
    ("option", "good", "bad", "fault"),
    [
        (
            {"type": "bool"},
            [True, "no", 0, None, "{{ x }}"],
            "maybe",
            'spec.vars.x is "maybe", but the role takes true',
        ),
        ({"type": "int"}, [1, "2"], 1.5, "takes a whole number"),
        ({"type": "float"}, [1, "2.5"], [], "takes a number"),
        ({"type": "dict"}, [{}, "a=b"], ["a"], "takes a mapping"),
        ({"type": "list", "elements": "int"}, [[1, "{{ x }}"], "1,2", 3], [1, "b"], "spec.vars.x[1] is"),
        ({"choices": ["yes", "no"]}, ["yes", False], "auto", "Use one of: yes, no"),
        ({"required": True}, ["a", 1], None, "is null, but the role requires it"),
        (USERS, [[{"name": "{{ a }}", "uid": 1}]], [{"uid": 1}], "spec.vars.x[0] lacks name"),
        (USERS, [[]], [{"name": "a", "uidd": 1}], 'Did you mean "uid"?'),
    ],
)
def test_the_argument_spec_judges_a_var_and_converts_nothing(tmp_path, option, good, bad, fault):
    registry = roles.registry_with(tmp_path, roles.spec(x=option))
    for value in good:
        given = {"undeclared": [], "x": value}
        assert repr(samples.only_step(config(vars=given), registry, facts()).host_vars) == repr(given)
    assert fault in said(validate.problems(config(vars={"x": bad}), registry))


@pytest.mark.parametrize(
    ("spec", "fault"),
    [
        *(
            ({"vars": {name: "x"}}, "is reserved")
            for name in ("ansible_connection", "ansible_user", "keel_root", "groups")
        ),
        ({"vars": {"a-b": 1}}, "is not a variable name"),
        ({"vars": {"true": 1}}, "a key such as on"),
        ({"vars": {"dest": 1}, "params": {"to": "1"}}, "spec.vars.dest is also given as spec.params.to"),
        ({"vars": {"a": [{"__ansible_vault": "x"}]}}, "starts with __ansible_"),
        ({"vars": {"a": "$ANSIBLE_VAULT;1.1;AES256\n00"}}, "Ansible Vault"),
        ({"vars": {"a": {"b": "on {{ .Node.Name }}"}}}, "spec.vars.a.b holds a Go template"),
        ({"type": "file", "params": {"path": "/a", "content": ""}, "vars": {"a": 1}}, "takes no vars"),
        ({"groups": ["a", "b c"]}, 'spec.groups[1] cannot be "b c"'),
        ({"groups": ["ungrouped"]}, "in no other group"),
        ({"groups": ["{{ .Node"]}, "spec.groups[0], line 1"),
    ],
)
def test_a_mistake_is_one_clear_error(tmp_path, spec, fault):
    (problem,) = validate.problems(config(**spec), roles.registry_with(tmp_path, roles.spec(dest={"aliases": ["to"]})))
    assert fault in problem.message


def test_what_ansible_accepts_is_accepted(tmp_path):
    options = {"own": {"required": True}, "ansible_user": {"required": True}, "a.b-c": {"aliases": ["keel_facts"]}}
    files = roles.spec(**options) | {"vars/main.yml": {"own": 1}, "defaults/main.yml": {"unlisted": True}}
    given = {"ansible_managed": "x", "quoted": "{{ '{{ .Id }}' }} {% raw %}{{ .Id }}{% endraw %}"}
    rendered = samples.only_step(
        config(vars=given, params={"unlisted": "no"}), roles.registry_with(tmp_path, files), facts()
    )
    assert rendered.variables == {"unlisted": False}


def test_groups_are_rendered_and_an_empty_one_is_left_out(tmp_path):
    registry = roles.registry_with(tmp_path, {})
    groups = config(groups=["web", '{{ index .Node.Labels "pool" }}\n', "all", "web"])
    assert samples.only_step(groups, registry, facts()).groups == ("web",)
    assert samples.only_step(groups, registry, facts(pool="gpu-1")).groups == ("gpu-1", "web")
    with pytest.raises(InputError, match=r"spec.groups\[1\] cannot be"):
        samples.only_step(groups, registry, facts(pool="a:b"))


@pytest.mark.parametrize(
    ("files", "spec", "warning"),
    [
        ({"tasks/main.yml": [{"block": [{"set_fact": {"x": 1}}]}]}, {"params": {"x": "a"}}, "sets in tasks/main.yml"),
        ({"tasks/main.yml": [{"ansible.builtin.set_fact": "y=1 x=2"}]}, {"params": {"x": "a"}}, "Move it to spec.vars"),
        ({"tasks/main.yml": [{"include_vars": "D.yml"}], "vars/D.yml": {"x": 1}}, {"params": {"x": "a"}}, "vars/D.yml"),
        ({"vars/main.yml": {"x": 1}}, {"params": {"x": "a"}}, "vars/main.yml"),
        ({"vars/unused.yml": {"x": 1}}, {"params": {"x": "a"}}, ""),
        ({}, {"params": {"x": "false"}}, "not as a boolean. Move it to spec.vars"),
        ({"defaults/main.yml": {"x": None}}, {"params": {"x": "- a\n- b"}}, "not as a list"),
        (roles.spec(x={"type": "raw"}), {"params": {"x": "{a: b}"}}, "not as a mapping"),
        (roles.spec(x={"type": "str"}), {"params": {"x": "false"}}, ""),
        ({}, {"params": {"x": "[section]\nkey = value"}}, ""),
        ({}, {"vars": {"x": {"y": None}}}, "spec.vars.x.y is null"),
        ({}, {"vars": {"x": 2**63}}, "rounds it"),
        ({}, {"vars": {"x": [{"false": 1}]}}, 'spec.vars.x[0] has the key "false". kubectl makes that of n, no'),
        ({}, {"vars": {"x": {"n": "false"}}}, ""),
    ],
)
def test_validate_warns_of_what_would_not_arrive_as_meant(tmp_path, files, spec, warning):
    found = said(validate.warnings(config(**spec), roles.registry_with(tmp_path, files)))
    assert (warning in found, bool(found)) == (True, bool(warning))


@pytest.mark.parametrize(
    ("files", "given", "owned", "complete"),
    [
        pytest.param({}, {"name": ["a", 1]}, ("/etc/a", "/etc/1"), True, id="literal"),
        pytest.param({}, {"name": "{{ x }}"}, None, False, id="jinja-in-the-path"),
        pytest.param({}, {"name": "a", "x": ["{{ now() }}"]}, ("/etc/a",), False, id="jinja-elsewhere"),
        pytest.param({"vars/main.yml": {"name": "b"}}, {"name": "a"}, None, False, id="the-role-overrides-it"),
    ],
)
def test_a_footprint_takes_only_values_that_are_certain(tmp_path, files, given, owned, complete):
    rendered = samples.only_step(config(vars=given), roles.registry_with(tmp_path, OWNS | files), facts())
    assert (rendered.owned_paths, rendered.complete) == (owned, complete)


def test_the_digest_follows_vars_groups_and_the_facts_that_they_name(tmp_path):
    registry = roles.registry_with(tmp_path, roles.spec(a={"default": "b"}))

    def digest(labels=None, **spec):
        return samples.only_step(config(**spec), registry, facts(**labels or {})).params_digest

    assert digest() == hashlib.sha256(json.dumps(["demo", False, [["a", "b"]]]).encode()).hexdigest()
    assert len({digest(), digest(vars={"x": 1}), digest(vars={"x": True}), digest(groups=["g"])}) == 4
    zone = {"x": "{{ keel_facts.Node.Labels['zone'] }}"}
    assert digest({"zone": "a"}, vars=zone) == digest({"zone": "a", "other": "b"}, vars=zone)
    assert digest({"zone": "a"}, vars=zone) != digest({"zone": "b"}, vars=zone)


def test_a_new_value_is_never_skipped_though_only_the_roles_files_may_read_it(tmp_path):
    registry = roles.registry_with(tmp_path, OWNS)
    reading = config(params={"name": "a"}, valuesFrom=[{"name": "v", "configMapKeyRef": {"name": "m", "key": "k"}}])
    inputs = ([InputVersion("ConfigMap", "m", "uid", data={"k": value})] for value in (b"1", b"2"))
    assert len({digests.inputs(samples.only_step(reading, registry, facts(), each)) for each in inputs}) == 2


def test_a_spec_patch_merges_vars_and_spares_the_built_in_types():
    patch = {"specPatch": {"vars": {"a": {"b": 2, "gone": None}}}, "defaultNamespaceContexts": ["shared"]}
    effective = EffectiveConfig(spec=KeelConfigSpec.model_validate(patch))
    assert effective.parse(raw(vars={"a": {"gone": 1, "kept": None}})).spec.vars == {"a": {"b": 2, "kept": None}}
    assert effective.parse(raw(type="file")).spec.vars == {}
    specs = ({}, {"vars": {"x": ["a\n{{ keel_context.x }}"]}}, {"groups": ["{{ .Context.x }}"]})
    assert [len(effective.parse(raw(**spec)).spec.inputs) for spec in specs] == [0, 1, 1]


def test_a_reserved_name_is_refused_even_if_the_type_is_not_at_hand(tmp_path):
    found = validate.problems(config(type="elsewhere", vars={"ansible_host": "a"}), roles.registry_with(tmp_path, {}))
    assert [each.reason for each in found] == ["UnknownType", "ReservedParam"]


def test_vars_that_nest_too_deeply_for_a_revision_are_refused():
    with pytest.raises(InputError, match=r"spec\.vars: a value is nested more than 50 deep"):
        config(vars={"a": json.loads("[" * 400 + "]" * 400)})
