"""Helm's functions give what `helm template` gives. Where they do not, it is on purpose."""

import base64
import itertools
import json
import random
import subprocess

import pytest
import yaml

from keel.errors import InputError
from keel.facts.snapshot import Facts
from keel.render import helm, templates
from tests.bed import tools


def text(value):
    return json.dumps(value, ensure_ascii=False)


STRINGS = [
    *("", " ", "plain", " lead", "trail ", "a: b", "a:b", "a #b", "#a", "- a", "-", "-a", "? a", "[a]", "{a}", "a,b"),
    *("*a", "&a", "!a", "|", ">", "'a'", '"a"', "it's", "%a", "@a", "`a", "---", "...", "--- a", "=", "a\\b", "a:"),
    *("true", "True", "yes", "y", "n", "Off", "null", "~", "1", "-1", "0644", "08", "0o7", "0x1F", "0b1", "1_000"),
    *("1.10", "1e3", ".5", "1.", ".inf", "-.Inf", ".nan", "1.2.3", "12:30", "1:2:3.5", "12:61", "10.0.0.1:80", "2Gi"),
    *("2024-01-02", "2024-13-02", "2024-1-2T3:4:5Z", "2024-01-02 03:04:05", "2024-01-02T03:04:05", "9" * 30),
    *(
        "a\nb",
        "a\nb\n",
        "a\n\n",
        "\n",
        "\na",
        " a\nb",
        "a \nb",
        "a\n b",
        "a\tb",
        "\ta\nb",
        "a\r\nb",
        "a\0b",
        "\b\f\x1b",
    ),
    *("é", "日本語", "😀", "a😀\nb", "\xa0", "a\ufeff", "a\u2028b", "<a href='x'>&</a>", "a\n...\n"),
    *(
        "word " * 40 + "end",
        "x" * 200,
        "a: " + "word " * 40,
        "\t" + "word  " * 40,
        "é " * 60 + "é",
        "word " * 40 + "\n",
    ),
]
NUMBERS = [
    "0",
    "-1",
    "9223372036854775807",
    "1.0",
    "1.5",
    "-0.25",
    "1e6",
    "1234567.5",
    "1e20",
    "1e21",
    "1e-6",
    "1e-7",
    "1.5e-10",
    "0.1",
    "123456789012.0",
]
KEYS = ["a10", "a2", "a02", "a", "B", "b", "_x", "1", "10", "9", "é", "a-b", "a.b", "a100", "a19", "", "y", "k" * 130]
VALUES = [
    *map(text, STRINGS),
    *NUMBERS,
    *("nil", "true", "(list)", "(dict)", '(list (list 1 2) (list) (dict "a" (list (dict "b" nil "c" (dict)))))'),
    "(dict " + " ".join(f"{text(key)} {index}" for index, key in enumerate(KEYS)) + ")",
]
DOCUMENTS = [
    *("", "# nothing", "a: 1\nb: [x, 2.5, null]", "a: yes\nb: 0644\nc: 1.10\nd: '1'\ne: 2024-01-02\nf: 1_0\ng:"),
    *("on: 1\n2: x", "a: &a {x: 1, z: 1}\nb: {<<: *a, z: 2}", "a: !!str 1", "a: |\n  x\nb: >-\n  x\n  z", "a: 1\na: 2"),
    *("a: é\r\nb: c\r\n", "---\na: 1"),
]
CONSTRAINTS = [
    *(
        operator + bound
        for operator in ("", "=", "!=", ">", "<", ">=", "<=", "~", "^")
        for bound in ("1", "1.30", "1.30.2", "1.30-0", "1.30.2-eks-1234", "1.x", "0.0.3", "0.2", "0", "0.0.0", "*")
    ),
    *(
        ">= 1.29, < 1.31",
        ">=1.29-0 <1.31",
        "<1 || >=5.15-0",
        "1.29 - 1.30",
        "=>v1.30",
        "~>1.30.1",
        "=<1.30.x",
        ">=22.04",
    ),
]
VERSIONS = [
    *("v1.30.2", "v1.30.2-eks-1234", "v1.30.2+k3s1", "v1.30.5-gke.1014001", "1.30.0-rc.1", "1.31", "1.29.9", "2"),
    *("0.0.0", "0.0.3", "0.2.9", "0.3.0", "5.15.0-105-generic", "6.1.0", "24.04"),
]
PATTERNS = [
    "",
    "a*",
    "a|ab",
    "^a",
    "a$",
    "(?m)^",
    r"\b",
    r"\pL+",
    "(?i)É",
    "[[:digit:]]+",
    r"\Qa.\E",
    ".",
    r"\w+?",
    r"\s",
]
TEXTS = ["", "baaac", "ab a.\nab\n", "é1٣ \v2"]
_RANDOM = random.Random(18)
SOUP = ["".join(_RANDOM.choices("a1 :#-'\"\n\té.", k=_RANDOM.choice([2, 4, 120]))) for _ in range(150)]

SAME = {
    "toYaml": [f"toYaml {each}" for each in VALUES],
    "toYaml-nested": [f'toYaml (dict "k" (list {each} (dict "key" {each})) "z" {each})' for each in VALUES],
    "toYaml-keys": [f"toYaml (dict {text(each)} 1)" for each in STRINGS],
    "toYaml-random": [f"toYaml (dict {text(each)} (list {text(each)}))" for each in SOUP],
    "toJson": [f"toJson {each}" for each in (*VALUES, r'"\x7f\u0085"')],
    "fromYaml": [f"fromYaml {text(each)} | toJson" for each in DOCUMENTS],
    "fromJson": [
        f"fromJson {text(each)} | toYaml" for each in ("{}", '{"a": [1, 2.50, null, "\\ud83d\\ude00"], "b": 1e3}')
    ],
    "strings": [
        *(f"{name} {width} {text(each)}" for name in ("indent", "nindent") for width in (0, 2) for each in TEXTS),
        *(f"splitList {text(a)} {text(b)} | toJson" for a, b in itertools.product(["", "a", "aa"], TEXTS)),
        *(
            f"{name} {text(a)} {text(b)}"
            for name in ("hasPrefix", "hasSuffix", "trimPrefix", "trimSuffix")
            for a, b in itertools.product(["", "a", "é"], ["", "aba", "éaé"])
        ),
        *(f'trunc {length} "éabc" | b64enc' for length in (-9, -2, 0, 1, 3, 9)),
        *('sha256sum ""', r'sha256sum "é\xff"', 'b64dec ""', r'b64dec "w6\nk=\n"', 'b64dec "/x==" | b64enc'),
        *(f"toString {each}" for each in ("1", "1e6", "true", '"a"', '(list 1 "a")', '(dict "a" 1)')),
    ],
    "regex": [
        call.format(text(pattern), text(each))
        for call in ("regexMatch {} {}", "regexFind {} {}", 'regexReplaceAll {} {} "<$0>"')
        for pattern, each in itertools.product(PATTERNS, TEXTS)
    ]
    + [
        f'regexReplaceAll `(a)(?P<n>b)?` "ab a" {text(each)}'
        for each in ("${1}x", "$2-$1", "$n.${n}", "$$1", "$", "${", "${}", "$-", "\\1", "")
    ],
    "semverCompare": [f"semverCompare {text(a)} {text(b)}" for a, b in itertools.product(CONSTRAINTS, VERSIONS)],
    "arithmetic": [
        *(
            f"{name} {a} {b}"
            for name in ("add", "sub", "mul", "div", "mod", "min", "max")
            for a, b in itertools.product(["7", "-7", "0", '"12"', "4.0"], ["2", "-2", "true"])
        ),
        *("add", "add 1 2 3", "mul 2 3 4", "max 1", "sub -9223372036854775807 1", "10 | div 100"),
        *(f"int {each}" for each in ("1.9", "-1.9", "false", '"010"', '"0x1f"', '"0b11"', '"1_000"', '"-5"', '"2.00"')),
        *(f"atoi {text(each)}" for each in ("08", "-1", "+1")),
    ],
    "containers": [
        *(f"empty {each}" for each in ("nil", "0", "0.0", '""', '"0"', "false", "(list)", "(dict)", "(list 0)")),
        *('coalesce "" 0 nil "a" "b"', 'coalesce ""', 'ternary "a" "b" true', 'false | ternary "a" 1', "first (list)"),
        *('required "m" 0', 'required "m" false', 'required "m" (list)', "first (list 1 2)", "last (list 1 2)"),
        *('hasKey (dict "a" nil) "a"', 'hasKey (dict) "a"', 'keys (dict "b" 1 "a" 1) (dict "a" 2) | sortAlpha'),
        *("has 1 (list 1)", 'has "1" (list 1)', "has 1 (list true 1.0)", "has (list 1) (list (list 1))", "has 1 nil"),
        *('sortAlpha (list 10 9 "B" "a" nil "é")', 'uniq (list 1 "1" 1 true (list 1) (list 1))', 'dict 1 2 "1" 3'),
        *('index (dict "a" 1) "b"', '(fromYaml "a:").a', "eq (first (list)) nil", "len (list nil)"),
    ],
}
# The expression, what Helm makes of it, and what Keel gives.
BETTER = [
    ('(fromJson `{"a": 1000000}`).a', "1e+06", "1000000"),
    ("fromJson `[1]` | toJson | trunc 8", '{"Error"', "[1]"),
    ("toString nil", "<nil>", ""),
    ('int "1.9"', "0", "1"),
    (r'toYaml "\x7f"', "", r'"\x7F"'),
    ('toYaml (dict "<<" 1)', "<<: 1", '"<<": 1'),
]
# The expression, what Helm makes of it, and part of Keel's error.
REFUSED = [
    ('add "16Gi" 1', "1", "with quantity"),
    ('int ""', "0", 'default "0"'),
    ('int "08"', "0", "use atoi"),
    (r'atoi "1\n"', "0", "trim"),
    ("add nil 1", "1", "<nil>"),
    ("mul 100 0.25", "0", "fraction of 0.25"),
    ("add 9223372036854775807 1", "-9223372036854775808", "64 bits"),
    ("mul 4294967296 4294967296", "0", "64 bits"),
    ("div -9223372036854775808 -1", "-9223372036854775808", "64 bits"),
    ('atoi "9223372036854775808"', "9223372036854775807", "64 bits"),
    ('b64dec "a"', "illegal base64 data at input byte 0", "not base64"),
    ('fromYaml "a: [" | keys', "[Error]", "not valid YAML"),
    ('fromYaml "text" | keys', "[Error]", "not a mapping"),
    ('fromYaml "a: *b" | keys', "[Error]", "alias"),
    ('fromJson "{" | keys', "[Error]", "not JSON at its line 1"),
    (r'toJson "\xff"', r'"\ufffd"', "not UTF-8"),
    ("toYaml 1i", "", "complex128"),
    ('regexMatch "(?=a)" "a"', "false", "no lookarounds"),
    (r'regexMatch `\C` "a"', "false", "invalid escape"),
    (r'regexMatch "." "\xff"', "true", "not UTF-8"),
    ('regexReplaceAll "(a)" "a" "$1x"', "", "Write ${1}x"),
    ('dict "a"', "map[a:]", "in pairs"),
    ('sortAlpha "b,a"', "[b,a]", "splitList"),
]
FAIL_IN_BOTH = {
    "div 1 0": "divide by zero",
    "mod 1 0": "divide by zero",
    'indent -1 "a"': "cannot indent",
    'required "Set the zone." ""': "line 1: Set the zone.",
    r'fail "no\n\x1b[2Jway"': r"line 1: no \x1b[2Jway.",
    'ternary 1 2 "true"': "Compare it",
    'semverCompare "1.30.2" ">=1.30"': "not a semantic version",
    'semverCompare ">=5" "5.14.0-427.13.1.el9_4.x86_64"': "regexFind",
    'semverCompare "" "1"': "not a constraint",
}


def keel(expression):
    return templates.render("{{ " + expression + " }}", ("spec", "params", "content"), Facts())


def helm_template(directory, template):
    (directory / "templates").mkdir()
    (directory / "Chart.yaml").write_text("{apiVersion: v2, name: cases, version: 1.0.0}")
    (directory / "templates/cases.yaml").write_text(template)
    return subprocess.run([tools.find("helm"), "template", directory], capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    cases = [*itertools.chain(*SAME.values()), *(each[0] for each in (*BETTER, *REFUSED))]
    lines = [
        f'{{{{ define "{index}" }}}}{{{{ {each} }}}}{{{{ end }}}}c{index}: "{{{{ include "{index}" . | b64enc }}}}"'
        for index, each in enumerate(cases)
    ]
    done = helm_template(tmp_path_factory.mktemp("chart"), "\n".join(lines))
    assert done.returncode == 0, done.stderr
    printed = yaml.load(done.stdout, yaml.CSafeLoader)
    # Helm removes this from a whole file, which it cannot do inside base64.
    return {
        each: base64.b64decode(printed[f"c{index}"]).decode().replace("<no value>", "")
        for index, each in enumerate(cases)
    }


@pytest.mark.parametrize("group", SAME)
def test_the_result_is_helms(answers, group):
    assert [(each, found, answers[each]) for each in SAME[group] if (found := keel(each)) != answers[each]] == []


def test_every_function_of_helms_is_among_the_cases():
    words = {word.strip("(") for each in itertools.chain(*SAME.values(), FAIL_IN_BOTH) for word in each.split()}
    assert helm.FUNCTIONS.keys() - words == {"quantity"}


@pytest.mark.parametrize(("expression", "helms", "keels"), BETTER)
def test_a_value_that_helm_spoils_is_kept(answers, expression, helms, keels):
    assert (answers[expression], keel(expression)) == (helms, keels)


@pytest.mark.parametrize(("expression", "helms", "fault"), REFUSED)
def test_what_helm_swallows_is_an_error(answers, expression, helms, fault):
    assert answers[expression] == helms
    with pytest.raises(InputError) as caught:
        keel(expression)
    assert fault in caught.value.message


@pytest.mark.parametrize(("expression", "fault"), FAIL_IN_BOTH.items())
def test_what_stops_helm_stops_keel(tmp_path, expression, fault):
    assert "cases.yaml:1" in helm_template(tmp_path, "a: {{ " + expression + " }}").stderr
    with pytest.raises(InputError) as caught:
        keel(expression)
    assert fault in caught.value.message


@pytest.mark.parametrize(
    ("quantity", "number"),
    [
        *[('"2Gi"', 2**31), ('"1.5Mi"', 1_572_864), ('"16318412Ki"', 16_710_053_888), ('"500M"', 500_000_000)],
        *[('"7800m"', 8), ('"-100m"', -1), ('"1e3"', 1000), ('"1E"', 10**18), ('"0"', 0), ("4", 4), ("1e6", 10**6)],
    ],
)
def test_a_quantity_is_a_whole_number_rounded_as_kubernetes_does(quantity, number):
    assert keel(f"quantity {quantity}") == str(number)


@pytest.mark.parametrize("quantity", ["", "2GB", "2K", "2 Gi", "Gi", "8Ei", "1e999"])
def test_what_is_no_quantity_is_refused(quantity):
    with pytest.raises(InputError, match="quantity"):
        keel(f'quantity "{quantity}"')


def test_a_pattern_that_backtracking_would_never_finish_is_answered():
    assert keel(f'regexMatch "^(a+)+$" "{"a" * 5000}b"') == "false"
