"""What the agent leaves of a pin when a trial ends or is called off, on a host with Debian's own grub-mkconfig."""

import pytest
import structlog

from keel.reconcile.maintenance.host import Host
from keel.state.journal import Journal, RebootCause, Reboots, Record
from tests.bed.grub import NEW
from tests.boot.boot_support import ensure

KEY = "default/sample"


def test_a_visit_that_ends_before_its_trial_is_armed_leaves_no_pin_and_no_untried_argument(host, tmp_path):
    before = host.files()
    ensure(host, "nosmt")

    Host(host.root, tmp_path, lambda: False).call_off_trial()

    assert host.files() == before


@pytest.mark.slow
@pytest.mark.parametrize("stays", [True, False], ids=["another-programs-new-kernel", "no-new-kernel"])
def test_a_pin_that_outlives_its_trial_is_in_the_failure_and_in_the_log(host, tmp_path, stays):
    known = Reboots(revision="r", pending={"arguments": RebootCause(message="", trial=True)})
    Journal(tmp_path).write(Record(config=KEY, reboots=known))
    if stays:
        host.install_kernel(NEW)
    ensure(host, "nosmt")
    agents = Host(host.root, tmp_path, lambda: False)
    agents.prepare_reboot([KEY], 60)
    assert (host.reboot(), host.reboot()) == ("keel-trial", "keel-good")

    with structlog.testing.capture_logs() as logged:
        assert [agents.end_a_failed_trial() for _ in range(3)] == [[KEY], [], []]

    assert (host.reboot() == "keel-good") is stays
    assert ("stays pinned" in Journal(tmp_path).read(KEY).rolled_back.message) is stays
    assert [each["event"] for each in logged].count("the boot is pinned") == stays
