"""No template function shows a Secret, in an error or by way of a value that it takes out of one."""

import base64

import pytest

from keel.api.v1.revision import InputVersion
from keel.errors import InputError
from keel.facts.snapshot import Facts
from keel.registry import catalog
from keel.render import render
from keel.state.secret_values import SecretValues
from tests.keelconfig.effective import effective


def rendered(expression, secret):
    config = effective(
        {},
        params={"path": "/file", "content": "{{ " + expression + " }}"},
        valuesFrom=[{"name": "s", "secretKeyRef": {"name": "secret", "key": "key"}}],
    )
    inputs = [InputVersion("Secret", "secret", "uid", "1", {"key": secret})]
    return render.render(config, catalog.load(), Facts(), inputs)


@pytest.mark.parametrize(
    "expression",
    [
        *("fail .Values.s", "fail (upper .Values.s)", 'required .Values.s ""', "int .Values.s", "quantity .Values.s"),
        *(
            'regexMatch .Values.s ""',
            'semverCompare "1" .Values.s',
            "(dict .Values.s 1).swordfish",
        ),
        *('regexReplaceAll "" "" (print "$" .Values.s)', 'index "" (len .Values.s)'),
    ],
)
def test_an_error_that_depends_on_a_secret_is_hidden(expression, capfd):
    with pytest.raises(InputError) as caught:
        rendered(expression, b"swordfish(")
    hidden = "spec.params.content is not valid once rendered. It may hold a Secret, so the cause is hidden."
    assert (caught.value.message, capfd.readouterr().err) == (hidden, "")


@pytest.mark.parametrize(
    ("expression", "secret", "fault"),
    [('required "Set the token." .Values.s', b"", "Set the token."), ("b64dec .Values.s }}{{ .Nod", b"YQ==", "Node")],
)
def test_an_error_that_does_not_is_shown(expression, secret, fault):
    with pytest.raises(InputError, match=fault):
        rendered(expression, secret)


@pytest.mark.parametrize(
    ("expression", "secret"),
    [
        ("(b64dec .Values.s | fromJson).auth.password", base64.b64encode(b'{"auth": {"password": "swordfish"}}')),
        ('trim .Values.s | splitList ":" | last', b"me:swordfish\n"),
        ('replace .Values.s "\\n" "" | b64dec', b"c3dvcmRm\naXNo"),
        ('printf "%s==" .Values.s | b64dec', b"c3dvcmRmaXNoIQ"),
        ("slice .Values.s 3", b"me:swordfish"),
        ('dict "a" .Values.s | toJson', b"sword<&>fish"),
        ('dict "a" .Values.s | toYaml', b"*sword'fish"),
    ],
)
def test_what_is_made_of_a_secret_is_hidden_in_other_output(tmp_path, expression, secret):
    config, known = rendered(expression, secret), SecretValues(tmp_path)
    known.learn(config.secrets)
    content = config.steps[0].params["content"]
    assert "sword" in content
    assert "sword" not in known.hide(f"cat printed {content}")


def test_a_number_in_a_secret_is_hidden_too():
    assert b"73914682" in rendered("(fromYaml .Values.s).pin", b"pin: 73914682").secrets


def test_an_empty_secret_hides_nothing_else():
    assert not any(rendered('regexReplaceAll "-" "worker-name" ""', b"").secrets)
