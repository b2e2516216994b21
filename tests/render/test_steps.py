import pytest

from keel.api.v1 import nodeconfig
from keel.api.v1.nodeconfig import InvalidConfigError
from keel.errors import InputError
from keel.facts.snapshot import Facts
from keel.reconcile.select import together
from keel.registry import catalog
from keel.render import render, validate
from tests import samples
from tests.keelconfig.effective import combine

BUILT_IN = catalog.load()
FILE = ("a", "file", {"path": "/a", "content": "x"})
PACKAGE = ("p", "package", {"package_name": "p"})


@pytest.mark.parametrize(
    ("raw", "message"),
    [
        (samples.with_steps(), "spec.type is missing or is empty. Give it a value, or list spec.steps."),
        (samples.with_steps(*((f"s{n}", *FILE[1:]) for n in range(65))), "spec.steps has 65 entries. Use at most 64."),
        (samples.with_steps(FILE, FILE), 'spec.steps[1].name: "a" names two steps.'),
        (samples.with_steps(("A/b", *FILE[1:])), 'spec.steps[0].name: "A/b" is not a step\'s name.'),
        (samples.with_steps(FILE, type="file"), "spec.type: cannot stand beside spec.steps."),
        (samples.with_steps(FILE, params={"a": "b"}), "spec.params: cannot stand beside spec.steps."),
        (
            samples.with_steps((*FILE, {"rollout": {}})),
            "spec.steps[0].rollout is not a known field. Move it under spec.",
        ),
        (samples.with_steps(("a", "file", {"mode": 644})), "spec.steps[0].params.mode is the number 644"),
    ],
)
def test_a_malformed_list_is_refused(raw, message):
    with pytest.raises(InvalidConfigError) as caught:
        nodeconfig.parse(raw)
    assert caught.value.message.startswith(message)


@pytest.mark.parametrize(
    ("step", "field", "message"),
    [
        (("b", "fiel", {}), ("type",), 'spec.steps[1].type "fiel" is not a known type'),
        (("b", "file", {"content": ""}), ("params",), "spec.steps[1].params.path is required"),
        (("b", "file", {**FILE[2], "mod": "1"}), ("params", "mod"), 'Step b: The type file has no param "mod"'),
        (("b", *PACKAGE[1:], {"when": "maybe"}), ("when",), 'spec.steps[1].when is "maybe"'),
        (("b", *PACKAGE[1:], {"services": ["a b"]}), ("services", 0), "spec.steps[1].services[0]: "),
        (("b", *PACKAGE[1:], {"vars": {"a": 1}}), ("vars",), "Step b: The built-in type package takes no vars"),
    ],
)
def test_a_fault_is_named_where_it_was_written(step, field, message):
    [problem] = validate.problems(nodeconfig.parse(samples.with_steps(FILE, step)), BUILT_IN)
    assert (problem.field, problem.message[: len(message)]) == (("spec", "steps", 1, *field), message)


def test_two_steps_may_not_write_one_file_unless_they_never_meet():
    edit = ("b", "line", {"path": "/a", "line": "y"})
    config = nodeconfig.parse(samples.with_steps(FILE, edit))
    with pytest.raises(InputError, match="Step b: /a is also written by the step a"):
        render.render(config, BUILT_IN, Facts())
    assert [each.is_certain for each in together.findings([config], lambda _: BUILT_IN)] == [True]
    apart = nodeconfig.parse(samples.with_steps((*FILE, {"when": "true"}), (*edit, {"when": "false"})))
    assert [step.name for step in render.render(apart, BUILT_IN, Facts()).steps] == ["a"]
    assert together.findings([apart], lambda _: BUILT_IN) == []


def test_steps_of_one_type_get_files_of_their_own():
    steps = [(name, "sysctl", {"settings": "vm.swappiness = 1"}) for name in ("sample", "more")]
    rendered = render.render(nodeconfig.parse(samples.with_steps(*steps)), BUILT_IN, Facts())
    assert rendered.written_paths == tuple(f"/etc/sysctl.d/zz-keel-default_{n}.conf" for n in ("sample", "sample-more"))


def test_a_default_rollback_covers_steps_and_leaves_a_package_config_as_it_was():
    effective = combine({"defaultOnFailureStrategy": "rollback"})
    alone, listed = samples.nodeconfig(type="package", params=PACKAGE[2]), samples.with_steps(PACKAGE)
    rendered = [render.render(effective.parse(each), BUILT_IN, Facts()) for each in (alone, listed)]
    assert [each.can_roll_back for each in rendered] == [False, True]


def test_a_patch_gives_its_vars_to_each_added_role_and_an_empty_list_is_no_list():
    effective = combine({"specPatch": {"vars": {"site": "a"}, "timeout": "1m"}})
    listed = effective.parse(samples.with_steps(FILE, ("b", "mine", {}))).spec
    assert ([each.vars for each in listed.steps], listed.vars, listed.timeout) == ([{}, {"site": "a"}], {}, "1m")
    assert effective.parse(samples.with_steps(type="mine")).spec.vars == {"site": "a"}
