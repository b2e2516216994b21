import pytest

from keel.reconcile.actions import fastpath
from keel.reconcile.select import ownership
from keel.reconcile.select.ownership import Claim, Claims
from keel.state.journal import FootprintChange, ObservedState
from tests import samples
from tests.bed import needs
from tests.reconcile.passes import Passes


def claim(age, owns="", edits="", params="params", conflicts=None):
    return Claim((-age, 0, ""), params, frozenset(owns), frozenset(edits), conflicts or {})


FOUGHT = {"young": ownership.pair_digest(claim(0), claim(0))}


@pytest.mark.parametrize(
    ("old", "young", "words"),
    [
        pytest.param(claim(2, owns="ab"), claim(1, owns="bc"), "b is owned by the older NodeConfig old", id="both-own"),
        pytest.param(claim(2, owns="a"), claim(1, edits="a"), "a is owned by", id="edits-what-is-owned"),
        pytest.param(claim(2, edits="a"), claim(1, owns="a"), "a is edited by", id="owns-what-is-edited"),
        pytest.param(claim(2, edits="a", conflicts=FOUGHT), claim(1, edits="a"), "keep undoing", id="conflicts"),
        pytest.param(claim(2, edits="a", conflicts=FOUGHT), claim(1, edits="a", params="new"), None, id="other-edited"),
        pytest.param(claim(2, edits="a"), claim(1, edits="a"), None, id="both-edit"),
        pytest.param(claim(2, owns="a"), claim(1, owns="b"), None, id="apart"),
    ],
)
def test_the_older_wins_and_the_other_takes_over_when_it_goes(old, young, words):
    staked = Claims()
    staked.stake("young", young)
    staked.stake("old", old)

    assert staked.resolve() == (["young"] if words else [])
    assert staked.conflict("old") is None
    assert words in staked.conflict("young") if words else staked.conflict("young") is None

    staked.stake("old", None)
    assert (staked.resolve(), staked.conflict("young")) == (["young"] if words else [], None)


def test_a_path_is_the_same_however_it_is_spelled_and_an_audit_claims_nothing(tmp_path):
    spellings = ["/real/file", "/real//./file", "/link/file", "/x/../real/file", "/alias"]
    configs = [
        samples.nodeconfig(f"n{9 - index}", params={"path": path, "content": path})
        for index, path in enumerate(spellings)
    ]
    audit = samples.nodeconfig("audit", params={"path": "/real/file", "content": ""}, enforcement="Audit")
    with Passes(tmp_path / "root") as passes:
        (passes.root / "link").symlink_to("/real")
        (passes.root / "alias").symlink_to("/real/file")

        outcomes = passes.apply(audit, *configs)

    assert [outcome.reason for outcome in outcomes] == ["Drifted", "Changed", *["Conflict"] * 4]
    assert "default/n9" in outcomes[-1].message
    assert (passes.root / "real/file").read_text() == "/real/file"


def test_two_configs_that_keep_reversing_a_key_stop_while_one_with_its_own_key_goes_on(tmp_path):
    needs.root()
    line = {"path": "/shared", "regexp": "^{{ key }}=", "line": "{{ key }}={{ value }}", "create": True}
    footprint = {"edits": ["/shared"], "complete": True}
    samples.write_role(tmp_path / "roles", "setting", {"ansible.builtin.lineinfile": line}, footprint=footprint)
    configs = [
        samples.nodeconfig(name, type="setting", params={"key": key, "value": name})
        for name, key in [("old", "key"), ("young", "key"), ("apart", "other")]
    ]
    with Passes(tmp_path / "root", tmp_path / "roles") as passes:
        rounds = [[outcome.reason for outcome in passes.apply(*configs)] for _ in range(5)]

    assert rounds[-1] == ["Unchanged", "Conflict", "Unchanged"]
    assert (passes.root / "shared").read_text().split() == ["key=old", "other=apart"]


def test_a_config_that_has_lost_blocks_no_other():
    staked = Claims()
    for key, each in {"a": claim(3, edits="p"), "b": claim(2, owns="pq"), "c": claim(1, owns="q")}.items():
        staked.stake(key, each)
    assert staked.resolve() == ["b"]

    staked.stake("a", None)

    assert (staked.resolve(), staked.conflict("b"), "NodeConfig b" in staked.conflict("c")) == (["b", "c"], None, True)


def repair(before, after, repair=True):
    return ObservedState(inputs="", digests={"/p": after}, change=FootprintChange(before={"/p": before}, repair=repair))


@pytest.mark.parametrize(
    ("found", "others", "other"),
    [
        pytest.param("b", {"b": repair("a", "b")}, "b", id="two"),
        pytest.param("c", {"b": repair("a", "b"), "c": repair("b", "c")}, "c", id="three"),
        pytest.param("b", {"b": repair("a", "b", repair=False)}, None, id="their-first-run"),
        pytest.param("b", {"b": repair("x", "b")}, None, id="someone-else-came-first"),
        pytest.param("x", {"b": repair("a", "b")}, None, id="someone-else-came-last"),
    ],
)
def test_a_conflicting_config_is_named_only_if_repairs_alone_undid_ours(found, others, other):
    assert fastpath.undone_config(repair("start", "a"), repair(found, "a"), others) == other
