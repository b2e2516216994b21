import pytest

from keel.api.v1 import revision
from keel.api.v1.nodeconfig import NodeConfigSpec
from keel.api.v1.policies import Rollout
from keel.api.v1.revision import InputVersion

SPEC = NodeConfigSpec(type="file", params={"path": "/a", "content": "é"}, services=["a"])
FIRST = InputVersion("ConfigMap", "a", "uid-a", "1")
SECOND = InputVersion("ConfigMap", "b")


def test_digests_stay_the_same_across_releases():
    assert revision.of("uid", SPEC, [FIRST]) == "a917af5d143dc14cacb3134e7ebb9de72c009a98f97e0beba8abcbe9d69d22c7"
    assert revision.trigger_digest([FIRST]) == "d4bd9564746cf404556b5b7fdc0283601f596e5da360fdc84c312e4d7fb2b14d"


def test_a_field_that_a_later_release_adds_keeps_old_revisions():
    class LaterSpec(NodeConfigSpec):
        added: bool = False

    assert revision.of("uid", LaterSpec(**dict(SPEC)), []) == revision.of("uid", SPEC, [])


def test_order_and_repeats_do_not_matter():
    reordered = SPEC.model_copy(update={"params": dict(reversed(SPEC.params.items()))})
    assert revision.of("uid", SPEC, [FIRST, SECOND]) == revision.of("uid", reordered, [SECOND, FIRST, SECOND])


def test_a_new_uid_or_spec_is_a_new_revision():
    edited = SPEC.model_copy(update={"interval": "1h"})
    assert len({revision.of("uid", SPEC, []), revision.of("new", SPEC, []), revision.of("uid", edited, [])}) == 3


@pytest.mark.parametrize(
    "changed",
    [
        pytest.param(InputVersion("ConfigMap", "a", "uid-a", "2"), id="updated"),
        pytest.param(InputVersion("ConfigMap", "a", "uid-b", "1"), id="re-created"),
        pytest.param(InputVersion("ConfigMap", "a"), id="deleted"),
    ],
)
def test_a_changed_input_changes_both_digests(changed):
    assert revision.trigger_digest([changed]) not in (None, revision.trigger_digest([FIRST]))
    assert revision.of("uid", SPEC, [changed]) != revision.of("uid", SPEC, [FIRST])


def test_there_is_no_trigger_digest_without_inputs():
    assert revision.trigger_digest([]) is None


@pytest.mark.parametrize(
    "edit",
    [{"suspend": True}, {"rollout": Rollout()}, {"deletion_policy": "Revert"}, {"required_for_scheduling": True}],
)
def test_what_asks_nothing_new_of_a_node_keeps_the_revision(edit):
    assert revision.of("uid", SPEC.model_copy(update=edit), []) == revision.of("uid", SPEC, [])


@pytest.mark.parametrize(("given", "matched", "budget"), [(3, 1, 3), ("10%", 29, 2), ("10%", 5, 1), ("100%", 7, 7)])
def test_a_percentage_rounds_down_but_lets_one_node_through(given, matched, budget):
    assert Rollout(max_unavailable=given).budget(matched) == budget
