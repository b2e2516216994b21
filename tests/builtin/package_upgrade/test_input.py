"""What is refused before a host is touched, and how the managers' words are read."""

import pytest

from keel.api.v1.nodeconfig import NodeConfig
from keel.builtin.package import rpm
from keel.builtin.package.model import Package
from keel.builtin.package_upgrade import apt, dnf, kernels
from keel.registry import catalog
from keel.render import validate
from tests import samples


def problems(params=None, **spec):
    config = NodeConfig.model_validate(samples.nodeconfig(type="package_upgrade", params=params or {}, **spec))
    return validate.problems(config, catalog.load())


@pytest.mark.parametrize(
    ("spec", "params", "needed"),
    [
        pytest.param({}, {}, "Drain", id="no-level"),
        pytest.param({"disruption": "InPlace"}, {}, "Drain", id="in-place"),
        pytest.param({"disruption": "Drain"}, {}, None, id="drain"),
        pytest.param({"disruption": "Drain"}, {"trial": "false"}, None, id="no-trial"),
        pytest.param({"disruption": "Drain"}, {"trial": "true"}, "RebootIfNeeded", id="trial-with-no-reboot"),
        pytest.param({"disruption": "RebootIfNeeded"}, {"trial": "true"}, None, id="trial"),
    ],
)
def test_an_upgrade_needs_a_drained_node_and_a_trial_needs_a_reboot(spec, params, needed):
    found = [(each.reason, each.message.rpartition(" ")[2]) for each in problems(params, **spec)]
    assert found == ([("DisruptionTooLow", f"{needed}.")] if needed else [])


def test_a_rollback_is_refused():
    assert [each.reason for each in problems(disruption="Drain", onFailureStrategy="rollback")] == ["CannotRollBack"]


@pytest.mark.parametrize(
    ("exclude", "refused"),
    [
        *((each, False) for each in ("nvidia-*\nlibc6:i386\n", "*", "lib[a-c]?", "g++")),
        *((each, True) for each in ("a b", "a,b", "a=1.0", "--all", "/^a/", "a;b")),
    ],
)
def test_an_exclusion_that_would_match_nothing_by_its_form_is_refused(exclude, refused):
    assert bool(problems({"exclude": exclude}, disruption="Drain")) == refused


@pytest.mark.parametrize(
    ("package", "release"),
    [
        (Package("linux-image-6.1.0-28-cloud-amd64", "6.1.119-1"), "6.1.0-28-cloud-amd64"),
        (Package("linux-image-6.12.9+bpo-amd64-unsigned", "6.12.9-1"), "6.12.9+bpo-amd64"),
        (Package("linux-image-unsigned-6.8.0-51-generic", "6.8.0-51.52"), "6.8.0-51-generic"),
        (rpm.package("kernel-core", "x86_64", "5.14.0-503.el9"), "5.14.0-503.el9.x86_64"),
        (rpm.package("kernel6.12", "aarch64", "1:6.12.20-23.97.amzn2023"), "6.12.20-23.97.amzn2023.aarch64"),
        (rpm.package("kernel-default", "x86_64", "6.4.0-150600.23.25.1"), "6.4.0-150600.23.25-default"),
        *((Package(name, "6.1-1"), None) for name in ("linux-image-amd64", "linux-image-6.1.0-28-amd64-dbg")),
        *(
            (Package(name, "6.1-1"), None)
            for name in ("linux-headers-6.1.0-28-amd64", "kernel-headers", "kernel-tools")
        ),
    ],
    ids=str,
)
def test_only_a_package_that_boots_is_a_kernel(package, release):
    assert kernels.release_of(package) == release


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("6.1.0-9-amd64", "6.1.0-10-amd64"),
        ("6.12.38+deb13-amd64", "6.12.41+deb13-amd64"),
        ("6.12.41+deb13-amd64", "6.12.41+deb13+1-amd64"),
        ("5.14.0-503.el9.x86_64", "5.14.0-503.11.1.el9_5.x86_64"),
        ("5.14.0-70.el9.x86_64", "5.14.0-70.2.1.el9_0.x86_64"),
        ("6.4.0-150600.21-default", "6.4.0-150600.23.25-default"),
    ],
)
def test_releases_are_ordered_by_their_numbers(older, newer):
    assert kernels.order(older) < kernels.order(newer)


def test_another_flavour_is_no_newer_kernel():
    assert kernels.order("6.1.0-9-686-pae") == kernels.order("6.1.0-9-amd64") == kernels.order("6.1.0-9-cloud-arm64")


@pytest.mark.parametrize(
    ("priority", "release", "counts"),
    [
        pytest.param(500, "v=12,o=Debian,a=stable-security,n=bookworm-security,c=main", True, id="debian"),
        pytest.param(500, "v=10,o=Debian,a=oldstable,n=buster,l=Debian-Security,c=main", True, id="debian-10"),
        pytest.param(500, "v=24.04,o=Ubuntu,a=noble-security,n=noble,l=Ubuntu,c=main", True, id="ubuntu"),
        pytest.param(500, "v=24.04,o=Ubuntu,a=noble-updates,n=noble,l=Ubuntu,c=main", False, id="updates"),
        pytest.param(-32768, "o=UbuntuESM,a=noble-infra-security,n=noble", False, id="not-subscribed"),
        pytest.param(500, "o=acme-security,a=stable,l=acme-security", False, id="a-vendors-name"),
    ],
)
def test_a_security_suite_is_known_by_its_release_file(priority, release, counts):
    shown = f"Package files:\n{priority:4} copy:/srv x/main amd64 Packages\n     release {release}\nPinned packages:\n"
    assert apt.sources_in(shown) == {"copy:/srv x/main amd64 Packages": counts}


def test_dnf5_says_replacing_of_every_upgrade_but_only_another_name_is_a_removal():
    plan = dnf.plan_in(
        "Package            Arch   Version  Repository  Size\n"
        "Upgrading:\n"
        " a                 x86_64 1:2-1    updates     1.0 KiB\n"
        "   replacing a     x86_64 1:1-1    updates     1.0 KiB\n"
        "Installing:\n"
        " new               noarch 2-1      updates     1.0 KiB\n"
        "   replacing old   noarch 1-1      updates     1.0 KiB\n"
        "\nTransaction Summary:\n Installing:        1 package\n"
    )
    assert (list(map(str, plan.arriving)), plan.to_freeze) == (["a 1:2-1", "new 2-1"], {"new"})


def test_dnf_names_a_version_that_starts_with_a_letter_and_what_conflicts():
    plan = dnf.plan_in(
        "Upgrading:\n"
        " llama-cpp  x86_64  b4580-2.fc42  updates  1 M\n"
        "     replacing  llama.x86_64 b1-1\n"
        "Skipping packages with conflicts:\n"
        "(add '--best --allowerasing' to command line to force their upgrade):\n"
        " b          x86_64  2-1           updates  1 M\n"
    )
    assert list(map(str, plan.arriving)) == ["llama-cpp b4580-2.fc42"]
    assert (plan.to_freeze, plan.kept_back) == ({"llama-cpp"}, ["b"])
