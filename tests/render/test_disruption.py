import pytest

from keel.api.v1 import nodeconfig
from keel.errors import InputError
from keel.facts import snapshot
from keel.registry import catalog
from keel.render import render, validate
from tests import samples
from tests.registry import roles

FACTS = snapshot.parse({"Node": {"Name": "node-1"}})
FILE = {"type": "file", "params": {"path": "/etc/motd", "content": "hi"}}
NEEDS = [
    {"level": "Drain", "message": "It restarts the network."},
    {"level": "RebootIfNeeded", "when": {"trial": "true"}, "message": "A trial is a boot."},
]


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    meta = roles.keel_meta(disruption={"needs": NEEDS, "pending_reason": "WorkPending"})
    return roles.registry_with(
        tmp_path_factory.mktemp("roles"), roles.spec(trial={"type": "bool", "default": True}) | meta
    )


def config(**spec):
    return nodeconfig.parse(samples.nodeconfig(**{"type": "demo", "params": {}} | spec))


@pytest.mark.parametrize(
    ("spec", "level"),
    [
        pytest.param({}, "RebootIfNeeded", id="the-highest-is-named"),
        pytest.param({"disruption": "Drain"}, "RebootIfNeeded", id="a-default-counts"),
        pytest.param({"disruption": "InPlace", "params": {"trial": "no"}}, "Drain", id="too-low"),
        pytest.param({"disruption": "Drain", "params": {"trial": "no"}}, None, id="when-does-not-match"),
        pytest.param({"disruption": "Drain", "vars": {"trial": False}}, None, id="a-var"),
        pytest.param({"disruption": "Drain", "vars": {"trial": "{{ a }}"}}, "RebootIfNeeded", id="jinja-may-match"),
        pytest.param({"disruption": "Reboot"}, None, id="higher"),
    ],
)
def test_a_level_below_the_types_need_is_refused_with_the_one_to_set(registry, spec, level):
    found = [(each.reason, each.message.rpartition(": ")[2]) for each in validate.problems(config(**spec), registry)]
    assert found == ([("DisruptionTooLow", f"{level}.")] if level else [])


def test_a_templated_param_is_judged_once_rendered(registry):
    wanted = config(disruption="Drain", params={"trial": '{{ eq .Node.Name "node-1" }}'})
    assert validate.problems(wanted, registry) == []
    with pytest.raises(InputError, match="A trial is a boot"):
        render.render(wanted, registry, FACTS)


def test_the_pending_reason_is_read_and_an_unknown_level_is_refused(registry, tmp_path):
    assert (registry.get("demo").pending_reason, registry.get("file").pending_reason) == ("WorkPending", "")
    broken = roles.registry_with(tmp_path, roles.keel_meta(disruption={"needs": [{"level": "drain", "message": "A."}]}))
    with pytest.raises(InputError, match="RebootIfNeeded"):
        broken.get("demo")


@pytest.mark.parametrize(("level", "reboots"), [("Drain", False), ("RebootIfNeeded", True), ("Reboot", True)])
def test_a_level_that_may_reboot_rules_out_a_rollback_and_is_no_part_of_the_params(level, reboots):
    built_in = catalog.load()
    problems = validate.problems(config(**FILE, disruption=level, onFailureStrategy="rollback"), built_in)
    assert [each.reason for each in problems] == ["CannotRollBack"] * reboots
    plain, rendered = (render.render(config(**FILE, **spec), built_in, FACTS) for spec in ({}, {"disruption": level}))
    assert (rendered.can_roll_back, rendered.params_digest) == (not reboots, plain.params_digest)
