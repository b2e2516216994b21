import pytest

from keel.api.v1 import nodeconfig
from keel.facts.snapshot import Facts
from keel.host import footprint
from keel.registry import catalog
from tests import samples
from tests.builtin.package import support


@pytest.mark.parametrize("manager", ["apt", "dnf", "zypper", "pacman"])
def test_the_footprint_moves_with_the_database_and_not_with_a_query(boot, manager):
    config = nodeconfig.parse(samples.nodeconfig(type="package", params={"package_name": "keel-demo"}))
    plan, host = samples.only_step(config, catalog.load(), Facts()), boot(manager)
    assert plan.complete

    def moves(**options):
        before = footprint.digests(host.root, plan.footprint_paths)
        support.changes(host, "keel-demo", **options)
        return not footprint.is_unchanged(host.root, before)

    assert [moves(), moves(), moves(state="absent")] == [True, False, True]
