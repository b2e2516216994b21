import json
from pathlib import Path

import pytest

from keel.errors import InputError
from keel.facts import snapshot
from keel.facts.snapshot import Facts, NodeFacts
from tests import samples


def test_a_snapshot_round_trips_under_the_templates_names():
    raw = json.loads((Path(__file__).parents[1] / "data/facts.json").read_bytes())
    assert samples.holds(snapshot.parse(raw).to_json(), raw)
    raw["Node"] |= {"Machine": "x86_64", "PodCIDRs": ["10.0.0.0/24"], "Disks": [{"Name": "sda", "Size": 512}]}
    facts = snapshot.parse(raw)
    assert facts.node.disks[0].size == 512
    assert snapshot.parse(facts.to_json()) == facts


def test_omitted_and_null_fields_are_empty():
    assert snapshot.parse({"Node": {"OS": "arch", "Labels": None}, "Cluster": None}) == Facts(node=NodeFacts(os="arch"))


@pytest.mark.parametrize(
    ("raw", "field", "fix"),
    [
        ({"node": {}}, ("node",), 'Did you mean "Node"?'),
        ({"Node": {"HostName": "a"}}, ("Node", "HostName"), 'Did you mean "Hostname"?'),
        ({"Node": {"OSVersion": 24.10}}, ("Node", "OSVersion"), "quotes"),
        ({"Node": {"Conditions": {"ready": True}}}, ("Node", "Conditions", "ready"), "quotes"),
        ({"Node": {"AllAddresses": "a"}}, ("Node", "AllAddresses"), "not a list"),
        ({"Node": {"Labels": []}}, ("Node", "Labels"), "not a mapping"),
        ({"Node": {"Disks": [{"size": 1}]}}, ("Node", "Disks", 0, "size"), 'Did you mean "Size"?'),
        ({"Node": {"Disks": [{"Size": "1Ti"}]}}, ("Node", "Disks", 0, "Size"), "bytes"),
        ({"Node": {"Disks": ["sda"]}}, ("Node", "Disks", 0), "not a mapping"),
        ({"Cluster": "lab"}, ("Cluster",), "not a mapping"),
    ],
)
def test_a_bad_fact_is_named_with_its_fix(raw, field, fix):
    with pytest.raises(InputError) as caught:
        snapshot.parse(raw)
    assert caught.value.field == field
    assert fix in caught.value.message
