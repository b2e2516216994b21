"""The CRD's rules on a real API server, held equal to those of the models."""

import itertools
import json
from pathlib import Path

import pytest

from keel.api.v1 import nodeconfig
from keel.api.validation import cel
from keel.registry import catalog
from keel.render import validate
from tests import samples
from tests.bed.controlplane import RequestError

DURATIONS = (Path(__file__).parents[2] / "data/durations.jsonl").read_text().splitlines()
PARAMS = {"path": "/etc/motd", "content": "text"}
LONGEST_KEY = "a" * 253 + "/" + "b" * 63


def joined(pieces, most):
    return ["".join(each) for count in range(most + 1) for each in itertools.product(pieces, repeat=count)]


def requiring(count=1, **requirement):
    return {"nodeSelector": {"matchExpressions": [{"key": "a", "operator": "Exists"} | requirement] * count}}


def labelled(labels):
    return {"nodeSelector": {"matchLabels": labels}}


def listing(count=1, **fields):
    listed = [{"name": f"s{number}", "type": "file", "params": PARAMS} | fields for number in range(count)]
    return {"type": "", "params": {}, "steps": listed}


def at_the_limits(over):
    return [
        {"interval": "1s".zfill(cel.LONGEST_DURATION + over)},
        {"services": ["a" * 247] * (cel.MOST_SERVICES + over)},
        {"services": ["{{ .Node.Name }}".ljust(cel.LONGEST_SERVICE + over, "a")]},
        labelled({f"{LONGEST_KEY[:-3]}{index:03}": "c" * 63 for index in range(cel.MOST_LABELS + over)}),
        requiring(cel.MOST_REQUIREMENTS + over),
        requiring(operator="In", values=["a"] * (cel.MOST_LABEL_VALUES + over)),
    ]


UNITS = [
    *joined(["a", "@", ".", "-", ".service"], 3),
    *(f"a{each}b" for each in "/*?[ \n\\:_é{$"),
    *("a\n", "a@b.timer", "a@.timer", "a@b@.mount", ".scope", ".scopes", "{{ .Node.Name }}", "- {{ 1 }} *"),
    *("a" * length + suffix for length in (247, 248, 249, 250) for suffix in ("", ".service", ".mount")),
]
LABELS = [
    *joined(["a", "Z", "/", ".", "_"], 2),
    *("a-b_c.D", "a.b/c", "A.b/c", "a..b/c", "a_b/c", "a-/c", "a/b/c", "a b", "é", "a\n", "a" * 63, "a" * 64),
    *(LONGEST_KEY, LONGEST_KEY + "b", "a" * 254 + "/b"),
]
SPECS = {
    "intervals": [{"interval": json.loads(line)["input"]} for line in DURATIONS],
    "units": [{"services": [each]} for each in UNITS],
    "operators": [
        requiring(operator=operator, **values)
        for operator in ("In", "NotIn", "Exists", "DoesNotExist", "in", "Gt")
        for values in ({}, {"values": None}, {"values": []}, {"values": [""]}, {"values": ["a", "b"]})
    ],
    "label-keys": [spec for each in LABELS for spec in (requiring(key=each), labelled({each: "a"}))],
    "label-values": [s for each in LABELS for s in (requiring(operator="In", values=[each]), labelled({"a": each}))],
    "limits": [
        *at_the_limits(0),
        *at_the_limits(1),
        requiring(cel.MOST_REQUIREMENTS, operator="In", values=["a" * 63] * cel.MOST_LABEL_VALUES),
    ],
    "budgets": [
        {"rollout": {"maxUnavailable": each}}
        for each in (
            1,
            0,
            -1,
            10**6,
            10**6 + 1,
            1.5,
            True,
            None,
            "",
            "1",
            "1%",
            "0%",
            "01%",
            "100%",
            "101%",
            "1%\n",
            [],
        )
    ],
    "failure-limits": [{"rollout": {"maxFailures": each}} for each in (0, 3, -1, "1", "", True, 10**6 + 1)],
    "soaks": [{"rollout": {"soak": each}} for each in ("0", "0s", "+2m", "", "-1s", "1d", "5", "1h30m")],
    "health-checks": [
        {"healthCheck": command | request}
        for command in ({}, {"command": ""}, {"command": "true"}, {"command": "true", "timeout": "0s"})
        for request in ({}, {"httpGet": {}}, {"httpGet": {"url": ""}}, {"httpGet": {"url": "http://127.0.0.1/"}})
    ],
    "steps": [
        *(listing(name=each) for each in ("a", "0", "a-b", "", "A", "-a", "a.b", "a/b", "a\n", "a" * 63, "a" * 64)),
        *(listing(count) for count in (0, cel.MOST_STEPS, cel.MOST_STEPS + 1)),
        *(listing(services=[each]) for each in ("a", "a@b.timer", "{{ .Node.Name }}", "", "-a", "a b", "a*", "a\n")),
        *(listing(timeout=each) for each in ("1m", "0s", "1d", "", None)),
        *(listing(services=["a"] * count) for count in (cel.MOST_STEP_SERVICES, cel.MOST_STEP_SERVICES + 1)),
        *(listing() | beside for beside in ({"type": ""}, {"type": "file"}, {"params": PARAMS}, {"params": {}})),
        *(listing() | {"vars": each} for each in ({}, {"a": 1})),
        *(listing(2, name="same"), listing(type=""), listing(type=None), {"steps": []}, {"steps": None}),
    ],
    "rollbacks": [
        {"onFailureStrategy": strategy, "disruption": level}
        for strategy in ("rollback", "retry", None)
        for level in ("InPlace", "Drain", "RebootIfNeeded", "Reboot", None)
    ],
    "empty-fields": [
        {name: empty}
        for name in (
            "interval",
            "services",
            "nodeSelector",
            "watchConfigMaps",
            "suspend",
            "rollout",
            "onFailureStrategy",
        )
        for empty in (None, "")
    ],
}


@pytest.fixture
def refusal(control_plane, namespace):
    def ask(spec):
        path = f"/apis/{nodeconfig.API_VERSION}/namespaces/{namespace}/nodeconfigs?dryRun=All"
        try:
            control_plane.request("POST", path, samples.nodeconfig(namespace=namespace, **{"params": PARAMS} | spec))
        except RequestError as error:
            if error.status != 422:
                raise
            return error.body["message"]
        return None

    return ask


def is_valid(spec, registry):
    try:
        return not validate.problems(nodeconfig.parse(samples.nodeconfig(**{"params": PARAMS} | spec)), registry)
    except nodeconfig.InvalidConfigError:
        return False


@pytest.mark.parametrize("kind", SPECS)
def test_the_crd_refuses_exactly_what_keel_validate_refuses(kind, refusal):
    registry = catalog.load()
    verdicts = [(spec, is_valid(spec, registry), refusal(spec)) for spec in SPECS[kind]]
    assert [(spec, message) for spec, valid, message in verdicts if valid != (message is None)] == []
    assert {valid for _, valid, _ in verdicts} == {True, False}


@pytest.mark.parametrize(
    ("spec", "field", "fix"),
    [
        ({"interval": "1d"}, "spec.interval", "a day is 24h"),
        ({"interval": "0s"}, "spec.interval", "above zero"),
        ({"interval": "2562048h"}, "spec.interval", "such as 10m"),
        ({"services": ["a", "kube*"]}, "spec.services[1]", "such as containerd.service"),
        ({"services": ["getty@"]}, "spec.services[0]", "getty@tty1.service"),
        ({"services": ["a" * 250]}, "spec.services[0]", "at most 255"),
        (requiring(operator="in"), "matchExpressions[0].operator", '"In", "NotIn"'),
        (requiring(operator="In"), "matchExpressions[0]", "List at least one"),
        (requiring(values=["a"]), "matchExpressions[0]", "Remove them"),
        (requiring(key="a b"), "matchExpressions[0].key", "such as example.com/"),
        (labelled({"a b": "c"}), "matchLabels", "such as example.com/"),
        (labelled({"a": "b c"}), "matchLabels", "up to 63 letters"),
    ],
)
def test_a_refusal_names_the_field_and_the_fix(spec, field, fix, refusal):
    message = refusal(spec)
    assert field in message
    assert fix in message


def test_a_spec_over_a_limit_is_told_the_limit():
    for spec in at_the_limits(1):
        with pytest.raises(nodeconfig.InvalidConfigError, match=r"^spec\.\S+ has \d+ \w+\. Use at most \d+\.$"):
            nodeconfig.parse(samples.nodeconfig(**spec))
