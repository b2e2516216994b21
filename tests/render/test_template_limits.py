"""A template past a limit is refused by name, and real ones stay far inside."""

import tracemalloc

import pytest

from keel.errors import InputError
from keel.facts.snapshot import Facts, NodeFacts
from keel.gotemplate import limits
from keel.render import context, templates
from tests.keelconfig.effective import context as context_source
from tests.keelconfig.effective import effective

FIELD = ("spec", "params", "content")
FACTS = Facts(node=NodeFacts(name="n", all_addresses=["a"] * 100, labels={f"k{each}": "v" for each in range(100)}))
MEGABYTE = '{{ $big := printf "%1000000s" "" }}'
MANY_CHARACTERS = "".join(map(chr, range(0x4E00, 0x9000)))
DOUBLED = "{{ $x := list }}{{ range 40 }}{{ $x = list $x $x }}{{ end }}"
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


def endless(action):
    return "{{ range 9223372036854775807 }}" + action + "{{ end }}"


TOO_MUCH = {
    "size": ("{{ 1 }}" + "x" * limits.MAX_TEMPLATE_BYTES, "larger than 2 MiB"),
    "size-in-bytes": ("{{ 1 }}" + "é" * (limits.MAX_TEMPLATE_BYTES // 2), "larger than 2 MiB"),
    "actions": ("{{1}}" * 100_000, "150,000 tokens"),
    "comments": ("{{/**/}}" * 200_000, "150,000 tokens"),
    "escapes": ('{{ "' + "\\n" * 1_000_000 + '" }}', "150,000 tokens"),
    "parentheses": ("{{ " + "(" * 10_000 + "1" + ")" * 10_000 + " }}", "100 deep"),
    "blocks": ("{{ if 1 }}" * 10_000, "100 deep"),
    "definitions": ('{{ block "a" . }}' * 10_000, "100 deep"),
    "digits": ("{{ " + "9" * 1_000_000 + " }}", "too many digits"),
    "recursion": ('{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}', "5,000 deep"),
    "branching-recursion": (
        '{{ define "a" }}{{ range . }}{{ template "a" . }}{{ end }}{{ end }}{{ template "a" 60 }}',
        "steps",
    ),
    "empty-loop": (endless(""), "steps"),
    "printed-maps": (endless("{{ $x := print $.Node }}"), "steps"),
    "printed-floats": (endless('{{ $x := printf "%#x" 0.1 }}'), "steps"),
    "printf-verbs": ('{{ printf "' + "%[" * 500_000 + '" }}', "steps"),
    "copies": (MEGABYTE + endless("{{ $x := print $big }}"), "steps"),
    "comparisons": (MEGABYTE + endless("{{ if eq $big $big }}{{ end }}"), "steps"),
    "distinct-characters": (endless('{{ $x := upper "' + MANY_CHARACTERS + '" }}'), "steps"),
    "output": (endless("x" * 1000), "4 MiB"),
    "doubling-variable": ('{{ $x := "x" }}' + endless("{{ $x = print $x $x }}"), "4 MiB"),
    "doubling-quotes": ('{{ $x := "x" }}' + endless("{{ $x = quote $x }}"), "steps"),
    "width": ('{{ $x := printf "%9999999d" 1 }}', "4 MiB"),
    "width-of-each-item": ('{{ $x := printf "%100000s" .Node.AllAddresses }}', "4 MiB"),
    "precision": ('{{ $x := printf "%.9999999f" 1.0 }}', "steps"),
    "replace": (MEGABYTE + '{{ $x := replace $big " " $big }}', "4 MiB"),
    "replace-nothing": (MEGABYTE + '{{ $x := replace $big "" $big }}', "4 MiB"),
    "join": (MEGABYTE + "{{ $x := join .Node.AllAddresses $big }}", "4 MiB"),
    "indent": ('{{ $x := indent 9223372036854775807 "" }}', "4 MiB"),
    "splitList": (MEGABYTE + endless('{{ $x := splitList " " $big }}'), "steps"),
    "nested-lists": ("{{ $x := list }}" + endless("{{ $x = list $x }}"), "100 deep"),
    "doubling-toYaml": (DOUBLED + "{{ toYaml $x }}", "steps"),
    "indented-toYaml": (
        '{{ $x := replace (printf "%100000s" "") " " "a\\n" }}{{ range 95 }}{{ $x = list $x }}{{ end }}{{ toYaml $x }}',
        "steps",
    ),
    "doubling-toJson": (DOUBLED + "{{ toJson $x }}", "steps"),
    "doubling-uniq": (DOUBLED + "{{ uniq $x }}", "steps"),
    "fromYaml-aliases": ("{{ fromYaml `" + ALIASES + "` }}", "keys and values"),
    "fromJson-depth": ("{{ fromJson `" + "[" * 10_000 + "` }}", "too deeply"),
    "regex-searches": (MEGABYTE + '{{ regexReplaceAll " *x| " $big "" }}', "steps"),
    "regex-output": (MEGABYTE + '{{ regexReplaceAll ".+" $big "$0$0$0$0$0" }}', "4 MiB"),
    "regex-length": ("{{ regexMatch `" + "a{999}" * 6000 + '` "" }}', "32 KiB"),
    "regex-classes": ("{{ regexMatch `" + "\\pL" * 2000 + '` "" }}', "steps"),
    "regex-groups": ("{{ regexFind `" + "(a?)" * 500 + '` "aaa" }}', "100 groups"),
    "regex-size": ("{{ regexMatch `\\pL{1000}` `` }}", "too large"),
}

PLENTY = {
    "actions": ("{{ .Node.Name }}\n" * 20_000, "n\n" * 20_000),
    "text": ("{{ 1 }}" + "x" * 1_500_000, "1" + "x" * 1_500_000),
    "text-without-actions": ("x" * 5_000_000, "x" * 5_000_000),
    "loop": ("{{ range 100000 }}x{{ end }}", "x" * 100_000),
    "parentheses": ("{{ " + "(print " * 100 + "1" + ")" * 100 + " }}", "1"),
    "blocks": ("{{ if 1 }}" * 100 + "x" + "{{ end }}" * 100, "x"),
    "else-if": ("{{ if 0 }}" + "{{ else if 0 }}" * 2000 + "{{ else }}x{{ end }}", "x"),
    "recursion": (
        '{{ define "a" }}{{ if . }}x{{ template "a" slice . 1 }}{{ end }}{{ end }}'
        '{{ template "a" printf "%2000s" "" }}',
        "x" * 2000,
    ),
}


@pytest.mark.parametrize(("text", "limit"), TOO_MUCH.values(), ids=TOO_MUCH)
def test_a_template_past_a_limit_is_refused(text, limit):
    with pytest.raises(InputError) as caught:
        templates.render(text, FIELD, FACTS)
    assert limit in caught.value.message
    assert len(caught.value.message) < 400


@pytest.mark.parametrize(("text", "output"), PLENTY.values(), ids=PLENTY)
def test_limits_are_well_above_real_use(text, output):
    assert templates.render(text, FIELD, FACTS) == output


@pytest.mark.parametrize("form", ["- &a {text}\n{aliases}", "a: &a {text}\nb:\n{aliases}"], ids=["list", "mapping"])
def test_a_contexts_aliases_take_no_memory(form):
    config = effective({"defaultContexts": [{"name": "site"}]}, params={"path": "/a", "content": "{{ .Context }}"})
    source = context_source("keel-system/site", key=form.format(text="x" * 20_000, aliases="- *a\n" * 1000))
    tracemalloc.start()
    try:
        assert b"key" in context.collect(config, [source]).entries
        assert tracemalloc.get_traced_memory()[1] < 2 << 20
    finally:
        tracemalloc.stop()
