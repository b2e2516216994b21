import cProfile
import pstats

import pytest

from keel.api.v1 import nodeconfig
from keel.reconcile.select.dependencies import Dependencies
from tests import samples
from tests.bed import commands
from tests.cli.running import KEEL, manifest
from tests.reconcile.passes import Passes

A, NTP = {"name": "a"}, {"role": "ntp"}


@pytest.mark.parametrize(
    ("needs", "others", "words"),
    [
        pytest.param([A], {"a": "applied"}, None, id="applied"),
        pytest.param([A], {"a": "excluded"}, None, id="not-for-this-node"),
        pytest.param([A], {"a": "pending"}, "waiting for default/a", id="pending"),
        pytest.param([A], {}, "default/a, which does not exist", id="missing"),
        pytest.param([A | {"namespace": "far"}], {"a": "applied"}, "far/a, which does not", id="another-namespace"),
        pytest.param([NTP], {"a": "applied", "b": "excluded"}, None, id="role"),
        pytest.param([NTP], {"a": "applied", "b": "pending"}, "default/b (role ntp)", id="every-provider"),
        pytest.param([NTP], {}, "the role ntp, which no NodeConfig provides", id="no-provider"),
        pytest.param([{"name": "main"}], {}, "cycle: default/main -> default/main", id="itself"),
    ],
)
def test_a_config_waits_until_each_dependency_is_applied_or_not_for_this_node(needs, others, words):
    known = Dependencies()
    known.note("default/main", nodeconfig.parse(samples.nodeconfig(dependsOn=needs)), excluded=False, applied=False)
    for name, state in others.items():
        provider = nodeconfig.parse(samples.nodeconfig(provides=["ntp"]))
        known.note(f"default/{name}", provider, excluded=state == "excluded", applied=state == "applied")

    obstacle = known.check("default/main")

    assert words in obstacle.message if words else obstacle is None


def test_breaking_a_cycle_wakes_the_config_that_was_not_edited():
    def note(name, *needs):
        config = nodeconfig.parse(samples.nodeconfig(dependsOn=[{"name": each} for each in needs]))
        known.note(f"default/{name}", config, excluded=False, applied=False)

    known = Dependencies()
    note("a", "b")
    note("b", "a")
    assert known.check("default/a").reason == "DependencyCycle"
    note("a", "b")  # A pass in which it only backs off.

    note("b")

    assert known.moved() == ["default/a"]


def test_apply_orders_by_dependency_names_a_cycle_and_fails_what_would_wait(tmp_path):
    def file(name, *needs, content="", **spec):
        params = {"path": f"/{name}", "content": content}
        return samples.nodeconfig(name, params=params, dependsOn=[{"name": each} for each in needs], **spec)

    with Passes(tmp_path / "root") as passes:
        outcomes = passes.apply(
            file("last", "first", "elsewhere"),
            file("first"),
            file("elsewhere", content="{{ .Never }}", when='{{ eq .Node.OS "flatcar" }}'),
            file("hen", "egg"),
            file("egg", "hen"),
            file("orphan", "broken"),
            file("broken", content="{{ .Slip }}"),
        )

    assert [(each.ref.name, each.result, each.reason) for each in outcomes] == [
        ("elsewhere", "skipped", "WhenFalse"),
        ("first", "success", "Changed"),
        ("last", "success", "Changed"),
        ("broken", "error", "RenderFailed"),
        ("orphan", "error", "DependencyNotReady"),
        ("hen", "error", "DependencyCycle"),
        ("egg", "error", "DependencyCycle"),
    ]
    assert "default/hen -> default/egg -> default/hen" in outcomes[-2].message
    assert sorted(path.name for path in passes.root.iterdir()) == ["first", "last"]


def noted(*, reverting, **specs):
    known = Dependencies()
    for name, spec in specs.items():
        config = nodeconfig.parse(samples.nodeconfig(**spec))
        known.note(
            f"default/{name}", config, excluded=False, applied=name not in reverting, reverting=name in reverting
        )
    return known


@pytest.mark.parametrize("need", [A, NTP], ids=["name", "role"])
def test_of_two_configs_that_are_deleted_the_dependent_is_reverted_first(need):
    known = noted(a={"provides": ["ntp"]}, main={"dependsOn": [need]}, reverting={"a", "main"})
    assert (known.check("default/main"), known.moved()) == (None, [])
    assert known.check("default/a").message == "waiting for the revert of default/main"
    known.finish("default/main", applied=True)
    assert known.moved() == ["default/a"]


def test_a_dependent_that_stays_does_not_hold_a_revert_and_is_not_satisfied_by_it():
    known = noted(a={}, main={"dependsOn": [A]}, reverting={"a"})
    assert known.check("default/a") is None
    known.finish("default/a", applied=True)
    assert "default/a, which is being deleted" in known.check("default/main").message


def test_a_role_passes_from_a_deleted_provider_to_its_new_owner():
    provider = {"provides": ["ntp"]}
    assert noted(a=provider, b=provider, main={"dependsOn": [NTP]}, reverting={"a"}).check("default/main") is None


def test_a_cycle_holds_no_revert():
    known = noted(a={"dependsOn": [{"name": "b"}]}, b={"dependsOn": [A]}, reverting={"a", "b"})
    assert known.check("default/a") is known.check("default/b") is None


@pytest.mark.parametrize("order", [list, reversed], ids=["dependencies-first", "dependents-first"])
@pytest.mark.parametrize("link", ["name", "role"])
def test_the_work_for_a_blocked_chain_grows_with_its_length(tmp_path, order, link):
    def calls(length):
        chain = [
            samples.nodeconfig(
                f"c{n}", params={"path": f"/{n}", "content": ""}, provides=[f"c{n}"], dependsOn=[{link: f"c{n - 1}"}]
            )
            for n in range(length)
        ]
        with cProfile.Profile() as profile:
            outcomes = Passes(tmp_path / "root").apply(*order(chain))
        assert [each.reason for each in outcomes] == ["DependencyNotReady"] * length
        counts = pstats.Stats(profile).stats.items()
        return sum(count for (file, _, _), (count, *_) in counts if "keel/reconcile" in file)

    assert calls(200) < 2.2 * calls(100)


def test_a_restart_of_a_unit_that_a_dependent_would_bring_names_the_way_out(systemd_host, tmp_path):
    program = manifest("program", path="/var/tmp/exporter", spec={"services": ["exporter"]})
    unit = manifest(
        "unit", type="systemd_unit", unit="exporter.service", content=samples.KEEP_RUNNING,
        spec={"dependsOn": [{"name": "program"}]},
    )  # fmt: skip
    apply = [*KEEL, "apply", "--root=/host", f"--state-dir={tmp_path}", "-f", "-"]

    said = commands.run(*systemd_host.pod(*apply), stdin=f"{program}---\n{unit}", check=False).stdout

    assert "The host has no unit exporter.service" in said
    assert "If default/unit brings it, reverse the dependsOn" in said
