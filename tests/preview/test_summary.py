from datetime import UTC, datetime

from keel.api.progress import NodeInfo
from keel.api.v1 import nodeconfig
from keel.api.v1.nodeplan import Prediction
from keel.fleet.preview import summary
from keel.fleet.preview.change import Part, PlannedConfig
from tests import samples


def said(state, reason, config="default/motd", **fields):
    return Prediction(config=config, state=state, reason=reason, **fields)


def test_thousands_of_answers_come_to_a_few_groups_with_the_gravest_first():
    config = nodeconfig.parse(samples.nodeconfig("motd", nodeSelector={"matchLabels": {"pool": "a"}}))
    parts = [Part("default", [PlannedConfig(config, (config.spec.node_selector,))], [], [])]
    nodes = [NodeInfo(f"n{index}", "", {"pool": "a"}) for index in range(5000)]
    nodes += [NodeInfo("down", "", {"pool": "a"}, False, datetime.now(UTC)), NodeInfo("other", "")]
    answers = {("default", f"n{index}"): [said("changed", "WouldChange", diff="+a")] for index in range(1, 5000)}
    answers["default", "n1"] = [said("changed", "WouldChange", diff="+b")]
    answers["default", "n2"] = [said("failed", "TemplateError"), said("failed", "Conflict", "default/junior")]
    answers["default", "n3"] = [said("skipped", "WhenFalse")]
    answers["default", "other"] = [said("skipped", "NotSelected")]

    motd, junior = summary.forecasts(parts, nodes, answers)

    assert len(summary.awaited(parts, nodes)) == 5001
    assert motd.matched == 5000
    assert [(each.prediction.reason, len(each.nodes)) for each in motd.groups] == [
        ("TemplateError", 1),
        ("WouldChange", 4996),
        ("WouldChange", 1),
        ("NodeNotReady", 1),
        ("NoAnswer", 1),
        ("WhenFalse", 1),
    ]
    assert (junior.key, junior.origin, junior.count("failed")) == ("default/junior", "affected", 1)
