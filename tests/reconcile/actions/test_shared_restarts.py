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
