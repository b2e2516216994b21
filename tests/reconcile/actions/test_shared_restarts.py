from types import SimpleNamespace

import pytest

from keel.reconcile.actions import restart


def job(units, failed_before=False):
    """It stands for a job in the queue, and for its change."""
    queued = SimpleNamespace(units=units, failed_before=failed_before)
    return SimpleNamespace(**vars(queued), job=queued, pending_units=units)


@pytest.mark.parametrize(
    ("held", "queue", "waits"),
    [
        pytest.param([job("a")], [job("b")], False, id="nothing-shared"),
        pytest.param([job("ab")], [job("c"), job("b")], True, id="a-later-one-shares"),
        pytest.param([job("a")], [job("a", failed_before=True)], False, id="not-for-one-that-may-hang"),
        pytest.param([job("a", failed_before=True)], [job("a", failed_before=True)], True, id="retries-share"),
    ],
)
def test_a_restart_waits_for_the_configs_that_share_its_unit(held, queue, waits):
    assert restart.is_shared(held, queue) == waits


def writer(*units, kind="file", built_in=True, with_revert=False, alone=False, failed_before=False, own=()):
    config_type = SimpleNamespace(name=kind, built_in=built_in)
    step = SimpleNamespace(type=config_type, can_roll_back=True, rolls_back_with_revert=with_revert, units=own)
    rendered, resolved = SimpleNamespace(steps=[step]), SimpleNamespace(alone=alone)
    return SimpleNamespace(units=units, failed_before=failed_before, rendered=rendered, resolved=resolved)


@pytest.mark.parametrize(
    ("pending", "queue", "waits"),
    [
        pytest.param("a.service", [writer(), writer("b")], True, id="files-up-to-another-restart"),
        pytest.param("a.service", [writer(), writer()], False, id="no-other-restart"),
        pytest.param("a.mount", [writer("b")], False, id="the-file-may-belong-on-the-mount"),
        pytest.param("a.service", [writer(), writer(kind="download"), writer("b")], False, id="a-download-between"),
        pytest.param("a.service", [writer("b", with_revert=True)], False, id="more-than-files"),
        pytest.param("a.service", [writer("b", built_in=False)], False, id="an-added-role"),
        pytest.param("a.service", [writer("b", own=["c"])], False, id="a-step-restarts-its-own"),
        pytest.param("a.service", [writer(), writer("b", alone=True)], False, id="runs-alone"),
        pytest.param("a.service", [writer("b", failed_before=True)], False, id="may-hang"),
    ],
)
def test_a_restart_waits_for_another_units_only_behind_configs_that_just_write_files(pending, queue, waits):
    assert restart.shares_the_watch([job([pending])], queue[0], queue) == waits


@pytest.mark.parametrize(
    ("first", "then", "joins"),
    [
        ("restart", "restart", True),
        ("restart", "reload", True),
        ("reload", "reload", True),
        ("reload", "restart", False),
    ],
)
def test_a_restart_that_may_kill_keel_waits_until_a_reload_is_journalled(first, then, joins):
    unit = SimpleNamespace(oneshot=False, has_conflicts=False)
    assert restart.may_join(SimpleNamespace(state=unit, action=first), unit, then) == joins
