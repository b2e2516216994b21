"""No config's output shows a value that a Secret gave this node."""

import base64
import json
import re
import urllib.parse

import pytest
import yaml

from keel.host import output
from keel.state.secret_values import SecretValues
from tests.cli.running import keel, manifest

TOKEN = "s3cr3t/t0ken+0123456789"


def secret(value):
    return yaml.safe_dump({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"t": value}})


def apply(root, *documents, flags=()):
    done = keel("apply", "--root", root, "-f", "-", *flags, input="---\n".join(documents))
    return done.stdout + done.stderr


def test_another_configs_failure_hides_the_value_though_its_secret_is_rotated_and_then_gone(busybox_root):
    values = {"valuesFrom": [{"name": "t", "secretKeyRef": {"name": "s", "key": "t"}}]}
    source = manifest("source", content="https://example.test/{{ .Values.t }}/deb\n", spec=values)
    apply(busybox_root, secret(TOKEN), source)
    (busybox_root / "cache").write_bytes((busybox_root / "etc/source").read_bytes())
    apply(busybox_root, secret("rotated-value"), source)

    failing = manifest("other", type="script", check="false", apply="echo Failed to fetch $(cat /cache); exit 1")
    checking = manifest("check", spec={"healthCheck": {"command": "cat /cache; false", "timeout": "1ms"}})
    said = apply(busybox_root, failing, checking, manifest("diff", path="/cache"), flags=["--diff"])

    assert "Failed to fetch https://example.test/[hidden]/deb" in said
    assert "(https://example.test/[hidden]/deb)" in said
    assert "-https://example.test/[hidden]/deb" in said
    assert "t0ken" not in said
    assert not [each for each in busybox_root.glob("var/lib/keel/*.json") if b"t0ken" in each.read_bytes()]


@pytest.mark.parametrize(
    ("value", "text", "shown"),
    [
        pytest.param(TOKEN, f"a{TOKEN}b {TOKEN}", "a[hidden]b [hidden]", id="inside-a-word"),
        pytest.param(f"{TOKEN}\n", f"<{TOKEN}>", "<[hidden]>", id="saved-with-a-newline"),
        pytest.param(TOKEN, urllib.parse.quote(TOKEN, safe=""), "[hidden]", id="percent-encoded"),
        pytest.param(TOKEN, urllib.parse.quote(TOKEN), "[hidden]", id="in-a-urls-path"),
        pytest.param("a b/c+d=e", "a+b%2Fc%2Bd%3De", "[hidden]", id="in-a-query"),
        pytest.param(TOKEN, "s3cr3t/t0ken%2b0123456789", "[hidden]", id="as-apt-encodes-it"),
        pytest.param("Key-AbC123", "https://key-abc123.example.test", "https://[hidden].example.test", id="as-a-host"),
        pytest.param('pä"sswort', r'"pä\"sswort"', '"[hidden]"', id="quoted-by-go"),
        pytest.param("hunter22", "aHVudGVyMjI=", "[hidden]", id="base64"),
        pytest.param(f"user: a\n  key: {TOKEN}\n", f"near key: {TOKEN}", "near [hidden]", id="one-of-its-lines"),
        pytest.param(TOKEN, f"cannot get {TOKEN[:15]}...", "cannot get [hidden]...", id="cut-short"),
        pytest.param("pässwörd", "no pässwörd", "no [hidden]", id="not-ascii"),
        pytest.param(TOKEN, "s3cr3t is another word", "s3cr3t is another word", id="only-alike"),
        pytest.param("1", "exit status 1", "exit status 1", id="too-short-to-tell"),
    ],
)
def test_a_stored_value_is_hidden_in_each_form_that_programs_print(tmp_path, value, text, shown):
    earlier = SecretValues(tmp_path)
    earlier.learn([value.encode()])
    earlier.store()
    assert SecretValues(tmp_path).hide(text) == shown


@pytest.mark.parametrize("content", ["{", json.dumps({"version": 2})], ids=["damaged", "of-a-later-release"])
def test_a_file_that_cannot_be_read_is_kept_and_present_values_are_still_hidden(tmp_path, content):
    (file := tmp_path / "secret-values.json").write_text(content)
    values = SecretValues(tmp_path)
    values.learn([TOKEN.encode()])
    values.store()
    assert (values.hide(TOKEN), file.read_text()) == ("[hidden]", content)


def test_no_part_of_a_value_shows_wherever_a_long_message_is_cut(tmp_path):
    values = SecretValues(tmp_path)
    values.learn([TOKEN.encode()])
    line = f"E: Failed to fetch https://example.test/{TOKEN}/deb/Release 401 Unauthorized"
    parts = [TOKEN[start : start + 4] for start in range(len(TOKEN) - 3)]
    for padding in range(100):
        for text in (f"{'w' * padding} {line} {'w ' * 100}", f"{'w ' * 100} {line} {'w' * padding}"):
            shown = values.hide(output.abridged(text, 200))
            assert not [each for each in parts if each in shown], shown


@pytest.mark.parametrize("user", ["a", "ab", "abc"])
def test_a_value_is_hidden_inside_a_longer_text_in_base64(tmp_path, user):
    values = SecretValues(tmp_path)
    values.learn([TOKEN.encode()])
    shown = values.hide(f"Basic {base64.b64encode(f'{user}:{TOKEN}'.encode()).decode()}")
    assert re.fullmatch(r"Basic .{,7}\[hidden\].{,4}", shown)
