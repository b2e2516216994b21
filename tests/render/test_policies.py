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
UNIT = {"unit": "a.service", "content": "[Unit]"}


def config(type="file", params=FILE, **spec):
    return nodeconfig.parse(samples.nodeconfig(type=type, params=params, **spec))


def test_only_types_whose_files_are_all_that_they_change_can_roll_back():
    able = {each.name for each in BUILT_IN if not each.no_rollback}
    assert able == {"block", "config_merge", "download", "file", "line", "systemd_unit"}


@pytest.mark.parametrize(
    ("type", "params", "why"),
    [
        pytest.param("package", {"package_name": "a"}, "A package's scripts", id="package"),
        pytest.param("systemd_unit", UNIT, None, id="unit"),
        pytest.param("systemd_unit", {**UNIT, "enabled": "true"}, "The links", id="enabled"),
        pytest.param("systemd_unit", {**UNIT, "active": "false"}, "starts or stops", id="stopped"),
        pytest.param("systemd_unit", {**UNIT, "state": "absent"}, "whole unit", id="unit-removed"),
        pytest.param("systemd_unit", {**UNIT, "state": "absent", "dropin": "{{ .Node.Name }}"}, None, id="drop-in"),
    ],
)
def test_a_rollback_that_would_not_restore_the_host_is_refused_with_the_reason(type, params, why):
    assert validate.problems(config(type, params), BUILT_IN) == []
    found = validate.problems(config(type, params, onFailureStrategy="rollback"), BUILT_IN)
    assert [(each.reason, why in each.message) for each in found] == ([("CannotRollBack", True)] if why else [])


def test_a_param_that_is_known_only_once_rendered_is_refused_then():
    wanted = config("systemd_unit", {**UNIT, "enabled": '{{ eq .Node.Name "node-1" }}'}, onFailureStrategy="rollback")
    assert validate.problems(wanted, BUILT_IN) == []
    with pytest.raises(InputError, match="The links"):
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
