"""How a plan reads. A CommonMark parser judges the comment."""

import pytest
from markdown_it import MarkdownIt

from keel.api.v1.nodeplan import Prediction
from keel.cli import plan_markdown, plan_text
from keel.fleet.preview.pruning import Deletion
from keel.fleet.preview.report import Report
from keel.fleet.preview.summary import Forecast, Group


def group(state, *nodes, reason="WouldChange", **more):
    return Group(Prediction(config="", state=state, reason=reason, **more), list(nodes))


def forecast(name, *groups, origin="existing"):
    return Forecast(f"ns/{name}", origin, sum(len(each.nodes) for each in groups), list(groups))


FORECASTS = [
    forecast("same", group("unchanged", "a", "b", reason="Unchanged"), group("skipped", "c", reason="WhenFalse")),
    forecast("motd", group("changed", "a", diff="-old\n+new\n"), group("unchanged", "b", reason="Unchanged")),
    forecast("bad", group("failed", "a", reason="Conflict", message="Taken.")),
]


def test_the_total_leads_and_the_gravest_follows(capsys):
    plan_text.show(Report(FORECASTS, 3, [Deletion("ns/gone", policy="Revert", nodes=["b"])]))
    assert capsys.readouterr().out.splitlines() == [
        "4 configs: 1 would fail, 1 would change, 1 would be deleted, 1 unchanged",
        "3 nodes: 1 would fail, 1 would change, 1 unchanged",
        "",
        "ns/bad: matches 1 of 3 nodes; 1 would fail",
        "  1 node would fail: a",
        "    Conflict: Taken.",
        "",
        "ns/motd: matches 2 of 3 nodes; 1 would change; 1 unchanged",
        "  1 node would change: a",
        "-old",
        "+new",
        "",
        "ns/gone: would be deleted",
        "  deletionPolicy Revert: its changes are reverted on 1 node: b",
        "",
        "Not shown: 1 config with no change. Add --show-unchanged.",
    ]


def test_what_is_unchanged_is_shown_on_request_and_is_always_in_json(capsys):
    plan_text.show(Report(FORECASTS, 3, show_unchanged=True))
    assert "  2 nodes unchanged: a, b\n" in capsys.readouterr().out
    assert Report(FORECASTS, 3).to_json() == [each.to_json() for each in FORECASTS]


def outside_code(comment):
    tokens = [one for each in MarkdownIt().parse(comment) for one in each.children or [each]]
    return " ".join(each.content for each in tokens if each.type not in ("fence", "code_inline"))


@pytest.mark.parametrize("lead", ["", "`", "\n ```\n", "\r```\r", "\n~~~\n", "\n\n</details>\n", f"\n{'`' * 300}\n"])
def test_users_text_stays_in_code(lead):
    text = f"{lead}@team <img src=x> [team](x) #1{lead}"
    said = group("failed", text, reason=text, message=text, diff=text + "\n+" * 30, warnings=(text,), restarts=(text,))
    deletion = Deletion(text, policy=text, nodes=[text], renamed_to=text, warnings=[text])
    comment = plan_markdown.comment(Report([forecast(text, said)], 1, [deletion], errors=[text], warnings=[text]))
    assert "@team" in comment
    assert "team" not in outside_code(comment)
    assert "`" * 80 not in comment


@pytest.mark.parametrize(
    ("configs", "groups", "lines", "note"),
    [
        pytest.param(1, 1, 5000, "", id="fits"),
        pytest.param(30, 1, 20_000, "diffs or messages shortened: 30", id="long-diffs"),
        pytest.param(1, 3000, 1, "groups of nodes left out: 2000", id="each-node-differs"),
        pytest.param(1000, 1, 1, "configs left out: ", id="many-configs"),
    ],
)
def test_a_comment_fits_and_says_what_was_cut(configs, groups, lines, note):
    said = [group("changed", f"n{each}", diff="+@team \u20ac\n" * lines) for each in range(groups)]
    plan = Report([forecast(each, *said) for each in range(configs)], groups, [Deletion("ns/gone", policy="Orphan")])
    comment = plan_markdown.comment(plan)
    prose = outside_code(comment)
    assert len(comment.encode()) <= 65_536
    assert (note in prose, "Cut to fit" in prose, "team" in prose) == (True, bool(note), False)
    assert "`ns/gone` would be deleted" in comment


@pytest.mark.parametrize("gap", [{"errors": ["a.yaml: UnreadableInput"]}, {"is_partial": True}])
def test_no_node_is_called_unchanged_if_some_configs_were_not_checked(gap):
    assert Report(FORECASTS, 3, **gap).totals()[-1] == "3 nodes: 1 would fail, 2 unknown"
