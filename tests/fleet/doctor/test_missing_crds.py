"""CRDs have one fix, so several that are missing are one problem."""

import pytest

from keel.api.crd import generate
from keel.cli import output
from keel.fleet import lookup
from keel.fleet.doctor import checks, cluster


@pytest.mark.parametrize("width", [None, 200], ids=["pipe", "terminal"])
def test_missing_crds_are_one_problem_unless_each_is_asked_for(fleet, width, monkeypatch):
    # The API server is shared, so its CRDs have to stay.
    monkeypatch.setattr(lookup, "get_if_present", lambda *_: None)
    monkeypatch.setattr(checks, "_CHECKS", {"crd": cluster.definitions})
    monkeypatch.setattr(output, "width", lambda *_: width)
    count = len(generate.RESOURCES)

    done = fleet.keel("doctor")

    assert (done.returncode, done.stdout.count("missing"), done.stdout.count("Install again")) == (1, 1, 1)
    assert f"{count} CRDs are missing: nodeconfigs.keel.tlspu.io, " in done.stdout
    assert fleet.keel("doctor", "-v").stdout.count("is missing") == count
    assert sum(each["check"] == "crd" for each in fleet.json("doctor")) == count
