import contextlib
import threading
from datetime import timedelta

import pytest

from keel.errors import InputError
from keel.kube import client
from keel.kube.lease import Elector, Timing
from tests.bed import proxy, wait

QUICK = Timing(timedelta(seconds=3), timedelta(seconds=1.5), timedelta(seconds=0.1))


@pytest.fixture
def network(control_plane):
    with proxy.Proxy(control_plane) as between:
        yield between


@pytest.fixture
def compete(control_plane, namespace, network):
    """Return a function that starts an elector. Its requests wait far longer than its lease lasts."""
    stopping = threading.Event()

    def start(identity, kubeconfig=control_plane.kubeconfig, on_elected=lambda: None):
        api = stack.enter_context(contextlib.closing(client.connect(kubeconfig)))
        elector = Elector(api, namespace, "lease", identity, QUICK, on_elected)
        thread = threading.Thread(target=elector.run, args=[stopping], daemon=True)
        thread.start()
        stack.callback(thread.join)
        return elector

    with contextlib.ExitStack() as stack:
        yield start
        stopping.set()
        network.refuse()  # It ends a request that hangs.


def test_a_leader_whose_renewal_hangs_has_stopped_before_another_starts(network, compete):
    first, overlaps = compete("first", network.kubeconfig), []
    wait.until(first.is_leader, "the first to lead")
    compete("second", on_elected=lambda: overlaps.append(first.is_leader()))
    network.go_silent()
    assert not any(wait.until(lambda: overlaps, "the second to lead"))


@pytest.mark.parametrize("year", [1999, 2999])
def test_a_lease_expires_by_being_seen_unchanged_whatever_its_holders_clock_says(
    control_plane, namespace, compete, year
):
    spec = {"holderIdentity": "rival", "leaseDurationSeconds": 3600, "renewTime": f"{year}-01-01T00:00:00.000000Z"}
    url = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"
    control_plane.request("POST", url, {"metadata": {"name": "lease"}, "spec": spec})
    stopping, requested = threading.Event(), iter([False, False, True])
    stopping.is_set = lambda: next(requested)
    with contextlib.closing(client.connect(control_plane.kubeconfig)) as api:
        brief = Elector(api, namespace, "lease", "brief", QUICK, lambda: None)
        brief.run(stopping)
        brief.release()
    assert brief.error is None
    assert control_plane.request("GET", f"{url}/lease")["spec"] == spec

    control_plane.request("PATCH", f"{url}/lease", {"spec": {"leaseDurationSeconds": 1}})
    wait.until(compete("patient").is_leader, "the lease to expire")


@pytest.mark.parametrize("seconds", [(10, 10, 2), (15, 2, 2), (5, 10, 2), (10**6, 10, 2)])
def test_times_that_leave_no_margin_are_refused(seconds):
    with pytest.raises(InputError, match="--lease-renew-deadline"):
        Timing(*(timedelta(seconds=each) for each in seconds))
