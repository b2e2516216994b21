import json
import textwrap
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from keel import manifests
from keel.errors import InputError
from tests.manifests.samples import OBJECT, TEXT, good_names, messages, named

JSON = json.dumps(OBJECT, indent=2) + "\n"


def with_param(line):
    return f"{TEXT}    {line}\n"


MISTAKES = {
    "tab-indent": (TEXT.replace("  type", "\ttype"), "6:1", "Indent with spaces"),
    "tab-after-spaces": (TEXT.replace("    content", "  \tcontent"), "10:3", "Indent with spaces"),
    "tab-in-a-block": (TEXT.replace("      é", "\té"), "11:1", "Indent with spaces"),
    "duplicate-key": (with_param("path: /b"), "12:5", '"path" is already set on line 9'),
    "no-separator": (TEXT + TEXT, "12:1", "put a line of --- between"),
    "unquoted-mode": (with_param("mode: 0644"), "12:5", 'number 0644, not a string. Quote it, as in mode: "0644".'),
    "unquoted-version": (with_param("version: 1.10"), "12:5", 'as in version: "1.10".'),
    "unquoted-bool": (with_param("hold: yes"), "12:5", 'as in hold: "yes".'),
    "infinity": (with_param("a: .inf"), "12:8", 'as in ".inf"'),
    "bare-template": (with_param("a: {{ .Node.Name }}"), "12:8", "as in '{{ .Node.Name }}'."),
    "bare-template-then-text": (with_param("a: {{ .Node.Name }}.conf"), "12:8", "as in '{{ .Node.Name }}.conf'."),
    "bare-template-in-a-list": (f"{TEXT}  services: [{{{{ .A }}}}, b]\n", "12:14", "as in '{{ .A }}'."),
    "quotes-in-a-template": (with_param('a: "{{ default "b" .A }}"'), "12:8", """as in '{{ default "b" .A }}'."""),
    "colon-in-a-value": (with_param("a: b: c"), "12:9", 'quote a value that holds ": "'),
    "open-quote": (with_param('a: "b\n    c: d'), "12:8", "Close the quote"),
    "backslash": (with_param(r'a: "\d"'), "12:9", "use single quotes"),
    "escaped-slash": (with_param(r'a: "\/"'), "12:8", "Write a plain /"),
    "unknown-alias": (with_param("a: *b"), "12:8", "Define the anchor first"),
    "alias-of-itself": (with_param("a: &b [*b]"), "12:12", "Define the anchor first"),
    "merge-of-text": (with_param("<<: b"), "12:5", "<<: *defaults"),
    "latin-1": (with_param("a: \udce9"), "12:8", "0xE9 is not UTF-8"),
    "control-character": (with_param("a: \x1b"), "12:8", r"write \u001B"),
    "markdown-fence": (f"```yaml\n{TEXT}```\n", "1:1", "Markdown code fence"),
    "no-break-space": (TEXT.replace("kind: ", "kind:\xa0"), "2:6", "no-break space"),
    "empty-name": (named('""'), "4:3", "metadata.name is empty"),
    "json-comment-above": (f"// Motd\n{JSON}", "1:1", "comments of this kind"),
    "json-comment-inside": (JSON.replace("{", "{\n  // Motd", 1), "2:3", "no comments"),
    "days": (TEXT.replace("1h", "1d"), "7:3", "write 24h."),
    "misspelled-field": (TEXT.replace("interval", "intervall"), "7:3", 'Did you mean "interval"?'),
    "misspelled-required-field": (TEXT.replace("  name", "  nmae"), "4:3", 'Did you mean "name"?'),
    "misspelled-metadata": (TEXT.replace("spec:", "  namspace: a\nspec:"), "5:3", 'Did you mean "namespace"?'),
    "bad-label": (TEXT.replace("spec:", "  labels: {a: b c}\nspec:"), "5:12", "not a label value"),
    "missing-type": (TEXT.replace("  type: file\n", ""), "5:1", "spec.type is missing"),
    "kind-in-the-wrong-case": (TEXT.replace("NodeConfig", "Nodeconfig"), "2:1", 'Did you mean "NodeConfig"?'),
    "unknown-version": (TEXT.replace("/v1", "/v2"), "1:1", 'Write "keel.tlspu.io/v1".'),
    "misspelled-group": (TEXT.replace("tlspu", "tlpsu"), "1:1", 'Did you mean "keel.tlspu.io/v1"?'),
    "no-group": (TEXT.replace("keel.tlspu.io/", ""), "1:1", 'Write "keel.tlspu.io/v1".'),
    "missing-kind": (TEXT.replace("kind: NodeConfig\n", ""), "1:1", 'write "kind: NodeConfig"'),
    "misspelled-kind-key": (TEXT.replace("kind", "Kind"), "2:1", 'Did you mean "kind"?'),
    "list-without-items": ("kind: List\n", "1:1", "needs items"),
    "not-an-object": ("- a\n", "1:1", "kind: List"),
    "json-missing-comma": (JSON.replace('"file",', '"file"'), "9:5", "a comma or }"),
    "json-cut-short": (JSON[:-3] + "\n", "14:4", "ends too soon"),
    "json-duplicate-key": (JSON.replace('"interval"', '"type"'), "1:1", 'spec: the key "type" is already set'),
    "json-number": (JSON.replace('"/etc/motd"', "1.10"), "1:1", "spec.params.path is the number 1.10"),
    "json-half-a-pair": (JSON.replace(r"\ude00", ""), "1:1", r"spec.params.content: a \u escape is half of a pair"),
    "json-latin-1": (JSON.replace("/etc", "\udce9"), "1:1", "spec.params.path: the byte 0xE9 is not UTF-8"),
    "json-huge-number": (JSON.replace('"1h"', "1e999"), "1:1", "spec.interval: the number is too large"),
}


@pytest.mark.parametrize(("text", "position", "fix"), MISTAKES.values(), ids=MISTAKES)
def test_one_mistake_gets_one_message_with_its_position_and_fix(load, text, position, fix):
    [message] = messages(load(text))
    assert message.startswith(f"a.yaml:{position}: ")
    assert fix in message


@pytest.mark.parametrize(("text", "position", "_fix"), MISTAKES.values(), ids=MISTAKES)
def test_a_broken_document_does_not_hide_its_neighbours(load, text, position, _fix):
    loaded = load(f"{named('before')}---\n{text}---\n{named('after')}")
    line, column = position.split(":")
    assert good_names(loaded) == ["before", "after"]
    assert [each.split(": ")[0] for each in messages(loaded)] == [f"a.yaml:{int(line) + 12}:{column}"]


@pytest.mark.parametrize(
    "mistake", ["duplicate-key", "unquoted-mode", "bare-template", "unknown-alias", "missing-kind"]
)
def test_a_broken_item_does_not_hide_the_rest_of_a_list(load, mistake):
    items = "".join(f"-\n{textwrap.indent(each, '  ')}" for each in (MISTAKES[mistake][0], named("after")))
    loaded = load(f"kind: List\nitems:\n{items}")
    assert [(each.name, len(each.problems)) for each in loaded.documents] == [("motd", 1), ("after", 0)]


def test_a_mistake_in_a_json_list_names_its_item_and_spares_the_others(load):
    items = [json.dumps(OBJECT), JSON.replace("1h", "1d").replace('"motd"', '"other"')]
    loaded = load(f'{{"kind": "List", "items": [{", ".join(items)}]}}')
    [message] = messages(loaded)
    assert (message.startswith("a.yaml:1:1: items[1]: spec.interval: "), good_names(loaded)) == (True, ["motd"])


def test_json_is_read_up_to_its_first_syntax_error(load):
    loaded = load(f"{json.dumps(OBJECT)}\n{json.dumps(OBJECT)[:-1]}\n{json.dumps(OBJECT)}")
    assert ([each.split(": ")[0] for each in messages(loaded)], good_names(loaded)) == (["a.yaml:3:1"], ["motd"])


def test_a_keelconfig_that_broken_json_hides_counts_as_refused(load):
    loaded = load(f'{json.dumps(OBJECT)[:-1]}\n{{"kind": "KeelConfig"}}')
    assert [bool(each.problems) for each in loaded.keelconfigs] == [True]


def test_the_same_config_twice_is_an_error_that_names_both_positions(load):
    load(TEXT)
    Path("b.json").write_text(JSON + JSON.replace('"name"', '"namespace": "other", "name"'))
    assert messages(manifests.load(["."])) == [
        "b.json:1:1: the NodeConfig default/motd is already defined at a.yaml:4:3. Rename or remove one."
    ]


def test_an_unreadable_source_does_not_hide_the_others(load):
    load(TEXT)
    Path("empty").mkdir()
    Path("cut.yaml").write_bytes(TEXT.encode("utf-16")[:-1])
    loaded = manifests.load(["missing.yaml", "empty", "cut.yaml", "a.yaml"])
    assert [each.split(": ")[0] for each in messages(loaded)] == ["missing.yaml", "empty", "cut.yaml"]
    assert good_names(loaded) == ["motd"]


@pytest.mark.parametrize(
    ("text", "start"),
    [("", "1:1: the file is empty"), ("a: 1\na: 2", "2:1: the key"), ("a: 1\n---\nb: 2", "3:1: a second document")],
)
def test_a_mapping_file_holds_exactly_one_sound_mapping(load, text, start):
    load(text)
    with pytest.raises(InputError, match=rf"^a\.yaml:{start}"):
        manifests.load_mapping("a.yaml")


TYPOS = st.sampled_from(
    [*"{}[]\"'\\:,-&*!|>%#?\t\n\r \ufeff\x85\udcff", "", "{{", "<<: ", "\n---\n", "\n...\n", "!%ff "]
)


@settings(max_examples=300, suppress_health_check=list(HealthCheck))
@given(st.sampled_from([TEXT, JSON]), st.lists(st.tuples(st.integers(0, 250), st.integers(0, 9), TYPOS), max_size=4))
def test_any_damage_gives_a_config_or_positioned_one_line_messages(load, text, edits):
    for at, length, mistake in edits:
        text = text[:at] + mistake + text[at + length :]
    loaded = load(text)
    assert all(bool(each.config) != bool(each.problems) for each in loaded.documents)
    assert all(each.startswith("a.yaml:") and each.isprintable() for each in messages(loaded))
