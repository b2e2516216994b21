import pytest

from keel.builtin import kernel_arguments
from keel.builtin.shared.report import Report
from keel.errors import KeelError

SITE = "etc/default/grub.d/50-site.cfg"


def ensure(host, present="", absent="", *, config="default/sample", check=False, trial=True, may_reboot=True):
    report = Report(host.root, check=check)
    kernel_arguments.ensure(report, config, present.split(), absent.split(), trial, may_reboot)
    return report


def refusal(host, function, *arguments, **options):
    """Return the reason and message of a call that must fail and leave the host as it was."""
    before = host.files()
    with pytest.raises(KeelError) as caught:
        function(*arguments, **options)
    assert host.files() == before
    return f"{caught.value.reason}: {caught.value.message}"
