import pytest

from keel.api.v1 import nodeconfig
from keel.errors import InputError
from keel.facts import snapshot
from keel.registry import catalog
from keel.render import render, validate
from tests import samples

BUILT_IN = catalog.load()
FACTS = snapshot.parse({"Node": {"Name": "node-1"}})
FILE = {"path": "/etc/motd", "content": "hi"}
SCRIPT = {"check": "true", "apply": "true"}
UNIT = {"unit": "a.service", "content": "[Unit]"}


def config(type="file", params=FILE, **spec):
    return nodeconfig.parse(samples.nodeconfig(type=type, params=params, **spec))


def test_every_built_in_type_can_roll_back_but_those_that_have_a_trial_boot():
    assert [each.name for each in BUILT_IN if each.no_rollback] == ["kernel_arguments", "package_upgrade"]


@pytest.mark.parametrize(
    ("type", "params", "with_revert"),
    [
        pytest.param("file", FILE, False, id="file"),
        pytest.param("package", {"package_name": "a"}, True, id="package"),
        pytest.param("script", {**SCRIPT, "revert": "true"}, True, id="script"),
        pytest.param("systemd_unit", UNIT, False, id="unit"),
        pytest.param("systemd_unit", {**UNIT, "enabled": '{{ eq .Node.Name "a" }}'}, True, id="enabled"),
        pytest.param("systemd_unit", {**UNIT, "active": "false"}, True, id="stopped"),
        pytest.param("systemd_unit", {**UNIT, "state": "absent"}, True, id="unit-removed"),
        pytest.param("systemd_unit", {**UNIT, "state": "absent", "dropin": "{{ .Node.Name }}"}, False, id="drop-in"),
    ],
)
def test_a_rollback_runs_the_roles_revert_where_files_are_not_enough(type, params, with_revert):
    step = samples.only_step(config(type, params, onFailureStrategy="rollback"), BUILT_IN, FACTS)
    assert (step.can_roll_back, step.rolls_back_with_revert) == (True, with_revert)


def test_a_script_with_no_revert_refuses_a_rollback():
    assert validate.problems(config("script", SCRIPT), BUILT_IN) == []
    [problem] = validate.problems(config("script", SCRIPT, onFailureStrategy="rollback"), BUILT_IN)
    assert (problem.reason, "params.revert" in problem.message) == ("CannotRollBack", True)


def test_a_param_that_is_known_only_once_rendered_is_refused_then():
    wanted = config("script", {**SCRIPT, "revert": "{{ if false }}x{{ end }}"}, onFailureStrategy="rollback")
    assert validate.problems(wanted, BUILT_IN) == []
    with pytest.raises(InputError, match=r"params\.revert"):
        render.render(wanted, BUILT_IN, FACTS)


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ({"onFailureStrategy": "rolback"}, 'Did you mean "rollback"?'),
        ({"healthCheck": {"command": " "}}, "spec.healthCheck.command is empty"),
        ({"healthCheck": {"command": "{{ if }}"}}, "healthCheck.command"),
        *(
            ({"healthCheck": {"httpGet": {"url": url}}}, "is not an http or https URL")
            for url in ("localhost:80", "file:///etc", "http://", "http://a:port", "http://a/b c", "http://[")
        ),
    ],
)
def test_a_mistake_is_named(spec, said):
    [problem] = validate.problems(config(**spec), BUILT_IN)
    assert said in problem.message


def test_a_check_is_rendered_like_a_param():
    rendered = render.render(config(healthCheck={"httpGet": {"url": "http://{{ .Node.Name }}/up\n"}}), BUILT_IN, FACTS)
    assert (rendered.probe.text, rendered.probe.is_url, rendered.probe.timeout.seconds) == (
        "http://node-1/up",
        True,
        60,
    )
