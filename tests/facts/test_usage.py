import json
from datetime import UTC, datetime

import pytest

from keel.agent.history import History
from keel.agent.inputs.configs import StoredConfig
from keel.agent.inputs.node import NodeView
from keel.api.v1.status import NodeEntry, Phase
from keel.facts import snapshot, usage
from keel.facts.snapshot import DiskFacts, Facts, NodeFacts
from keel.render import templates
from keel.state.journal import Journal
from tests.keelconfig.effective import effective

NODE = NodeFacts(annotations={"a.test/rack": "1", "beat": "2"}, disks=[DiskFacts(name="sda", size=2**40)])
FACTS = Facts(node=NODE)


@pytest.mark.parametrize(
    ("text", "annotations", "disks"),
    [
        ("{{ .Node }} beat", [], 0),
        ('{{ index .Node.Annotations "a.test/rack" }}', ["a.test/rack"], 0),
        ("{{ .Node.Annotations.beat }}", ["beat"], 0),
        ("{{ keel_facts.Node.Annotations.get('beat') }}", ["beat"], 0),
        ("{{ index .Node.Annotations $key }}", ["a.test/rack", "beat"], 0),
        ("{{ keel_facts.Node.Annotations.items() }}", ["a.test/rack", "beat"], 0),
        ("{{ with .Node }}{{ len .Disks }}{{ end }}", [], 1),
    ],
)
def test_a_config_depends_only_on_the_changing_facts_that_it_can_read(text, annotations, disks):
    read = usage.as_read(FACTS, json.dumps({"content": text})).node
    assert (list(read.annotations), len(read.disks)) == (annotations, disks)


@pytest.mark.parametrize(
    ("text", "given"),
    [
        ("{{ keel_facts.Node.Name }} {{ keel_facts['Node'][name] }}", set(snapshot.UNLISTED)),
        ("{{ keel_facts.Node | to_json }}", set()),
        ("{% for key, value in keel_facts.Node.items() %}", set()),
        ("{{ keel_facts }} {{ node.Machine }}", {"Machine"}),
    ],
)
def test_jinja_that_prints_the_node_whole_gets_no_fact_that_would_change_its_file(text, given):
    assert usage.for_jinja(FACTS, [text])["Node"].keys() & set(snapshot.UNLISTED) == given


def test_the_node_prints_whole_without_the_unlisted_facts():
    def render(text, facts):
        return templates.render(text, ("spec", "params", "content"), facts)

    whole = '{{ .Node }} {{ printf "%#v" . }} {{ toYaml .Node }}'
    assert render(whole, FACTS) == render(whole, Facts())
    large = '{{ range .Node.Disks }}{{ if and (not .System) (ge .Size (quantity "1Ti")) }}{{ .Name }}{{ end }}{{ end }}'
    assert render(large, FACTS) == "sda"


@pytest.mark.parametrize(
    ("content", "failures"), [("{{ .Node.Name }}", 3), ("{{ .Node.Annotations.rack }}", 3), ("{{ .Node.Disks }}", 0)]
)
def test_only_a_fact_that_a_failing_config_reads_ends_its_backoff(tmp_path, content, failures):
    def view(facts):
        return NodeView("uid", "boot", facts, False, datetime.now(UTC), False)

    config, history = effective({}, params={"path": "/file", "content": content}), History(Journal(tmp_path))
    history.record(config.ref, view(Facts()), NodeEntry(phase=Phase.FAILED), attempts=3)
    unread = NODE.model_copy(update={"annotations": {"beat": "1"}})
    stored = StoredConfig(config.ref, 1, config, None, None, reverting=False)
    assert history.last_run(stored, view(Facts(node=unread))).failures == failures
