"""What is refused before any package manager runs."""

import json
import shutil

import pytest

from keel.api.v1.nodeconfig import NodeConfig
from keel.builtin.package import detect, model
from keel.errors import InputError, KeelError
from keel.facts.snapshot import Facts
from keel.registry import catalog
from keel.render import render, validate
from tests import samples

REGISTRY = catalog.load()


def _config(**params):
    return NodeConfig.model_validate(samples.nodeconfig(type="package", params=params))


def _blamed(**params):
    return [problem.field[-1] for problem in validate.problems(_config(**params), REGISTRY)]


def _refused_by_the_module(*packages, **options):
    try:
        model.validate(model.PackageRequest(tuple(model.Wanted(*each) for each in packages), **options))
    except KeelError as error:
        return error.reason == "InvalidParam"
    return False


@pytest.mark.parametrize(
    "name",
    [
        *("htop-", "htop:amd64-", "-oDebug::X=1", "--purge", "!htop", "+htop", "~htop", "lib*", "lib?", "?name(a)"),
        *("^task", "task^", "@group", "a b", "a,b", "a>1", "a/stable", "./a.deb", "a;b", "$(a)", "a:", "é"),
    ],
)
def test_a_name_that_could_be_an_option_a_pattern_or_a_removal_is_refused_twice(name):
    assert _blamed(package_name=name) == ["package_name"]
    assert _refused_by_the_module([name])


@pytest.mark.parametrize("version", ["-1", "1.0-", "1.*", ">=1", "1 2", "1\n", "1/stable", '1"'])
def test_so_is_such_a_version(version):
    assert _blamed(package_name="htop", version=version) == ["version"]
    assert _refused_by_the_module(["htop", version])
    assert _blamed(package_name=json.dumps([f"htop={version}"])) == ["package_name"]


@pytest.mark.parametrize("name", ["g++", "libstdc++6", "libc6:i386", "containerd.io", "NetworkManager", "0ad"])
@pytest.mark.parametrize("version", ["1:2.0~rc1+dfsg-1.el9_2", "r12.ab^3"])
def test_real_names_and_versions_pass(name, version):
    assert _blamed(package_name=name, version=version) == []
    assert _blamed(package_name=f"{name}={version}\r\nother=1") == []
    assert not _refused_by_the_module([name, version])


@pytest.mark.parametrize(
    ("params", "blamed"),
    [
        ({"package_name": "a\nb", "version": "1"}, ["version"]),
        ({"package_name": "[a, b]", "version": "1"}, ["version"]),
        ({"package_name": "a", "version": "1", "state": "absent"}, ["version"]),
        ({"package_name": "a", "hold": "yes", "state": "absent"}, ["hold"]),
        ({"package_name": "a=1", "version": "1"}, ["version"]),
        ({"package_name": "a\nb=1", "state": "absent"}, ["package_name"]),
        ({"package_name": "a="}, ["package_name"]),
        ({"package_name": "a=1\nb\na=1.0"}, ["package_name"]),
        ({"package_name": "a\na=1"}, ["package_name"]),
        ({"package_name": "a=1\na"}, ["package_name"]),
        ({"package_name": "a=1\nab=2\nba=3\na=1\nc\nc"}, []),
        ({"package_name": " "}, ["package_name"]),
        ({"package_name": "a\nb", "version": ""}, []),
        ({"package_name": "a\n", "version": "1"}, []),
        ({"package_name": "a", "hold": "false", "state": "absent"}, []),
    ],
)
def test_params_that_cannot_go_together_are_refused_offline(params, blamed):
    assert _blamed(**params) == blamed


def test_they_are_refused_after_rendering_too():
    params = {"package_name": "a{{ .Node.Name }}\nb", "version": "1"}
    assert _blamed(**params) == []
    with pytest.raises(InputError, match=r"spec\.params\.version fits one package"):
        render.render(_config(**params), REGISTRY, Facts())


@pytest.mark.parametrize(
    ("when", "fault"), [({"verison": "1"}, 'Did you mean "version"'), ({"version": "("}, "refuse has")]
)
def test_a_broken_refusal_fails_its_role(tmp_path, when, fault):
    role = shutil.copytree(REGISTRY.get("package").role, tmp_path / "mine")
    (role / "meta/keel.yml").write_text(json.dumps({"version": 1, "refuse": [{"when": when, "message": "no"}]}))
    with pytest.raises(KeelError, match=fault):
        catalog.load([tmp_path]).get("mine")


def test_the_module_refuses_what_contradicts_itself():
    assert _refused_by_the_module(["a", "1"], ["a", "2"])
    assert _refused_by_the_module(["a", "1"], state="absent")
    assert _refused_by_the_module(["a"], state="absent", hold=True)


@pytest.mark.parametrize(
    ("pin", "matches"),
    [
        *((pin, True) for pin in ("1:2.10-3", "2.10-3", "1:2.10", "2.10")),
        *((pin, False) for pin in ("2.1", "2", "2:2.10-3", "0:2.10", "2.10-4")),
    ],
)
def test_a_pin_may_leave_out_the_epoch_and_the_release_and_nothing_else(pin, matches):
    assert model.Package("a", "1:2.10-3").has_version(pin) is matches


def _host(root, release, *files):
    for name in ("usr/lib/os-release", *files):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(release)
    (root / "etc").mkdir()
    (root / "etc/os-release").symlink_to("/usr/lib/os-release")
    return root


ALL = [f"usr/bin/{name}" for name in ("apt-get", "dnf", "yum", "zypper", "apk", "pacman")]


@pytest.mark.parametrize(
    ("release", "programs", "manager"),
    [
        ("ID=ubuntu\nID_LIKE=debian", ALL, "apt"),
        ('ID=new\nID_LIKE="other rhel debian"', ALL, "dnf"),
        ("ID=alpine\nID_LIKE=debian", ALL, "apk"),
        ("ID=amzn", ["usr/bin/yum"], "yum"),
        ("ID=sles", ALL, "zypper"),
        ("ID=new\nID_LIKE=arch", ALL, "pacman"),
    ],
)
def test_id_and_then_id_like_decide_through_an_absolute_link(tmp_path, release, programs, manager):
    assert detect.manager_of(_host(tmp_path, release, *programs)).name == manager


@pytest.mark.parametrize(
    ("release", "link", "target", "lists"),
    [
        ("ID=azurelinux", "yum", "tdnf", "/var/cache/tdnf"),
        ("ID=mariner", "dnf", "tdnf", "/var/cache/tdnf"),
        ("ID=photon", "unrelated", "tdnf", "/var/cache/tdnf"),
        ("ID=fedora", "dnf", "dnf5", "/var/cache/libdnf5"),
        ("ID=fedora", "dnf", "dnf-3", "/var/cache/dnf"),
    ],
)
def test_a_manager_is_known_by_the_program_that_its_name_leads_to(tmp_path, release, link, target, lists):
    root = _host(tmp_path, release, f"usr/bin/{target}")
    (root / "usr/bin" / link).symlink_to(target)
    assert detect.manager_of(root, "dnf").lists == lists


@pytest.mark.parametrize(
    ("release", "files", "named"),
    [
        ("ID=flatcar\nID_LIKE=coreos", [], "Flatcar"),
        ('NAME="Fedora Linux"\nID=fedora\nVARIANT_ID=coreos', ALL, "Fedora CoreOS"),
        ('ID=rhcos\nID_LIKE="rhel fedora"', ALL, "Red Hat CoreOS"),
        ("ID=cos", [], "Container-Optimized OS"),
        ("ID=fedora", [*ALL, "run/ostree-booted"], "ostree"),
        ("ID=opensuse", [*ALL, "sbin/transactional-update"], "transactional-update"),
        ("ID=gentoo", ALL, "gentoo"),
        ("ID=debian", [], "apt-get is missing"),
    ],
)
def test_a_host_with_no_package_manager_is_named(tmp_path, release, files, named):
    with pytest.raises(KeelError, match="no package manager") as raised:
        detect.manager_of(_host(tmp_path, release, *files))
    assert raised.value.reason == "NoPackageManager"
    assert named in raised.value.message
