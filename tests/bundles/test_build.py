import hashlib
import json
import os
import re
import shutil
import sys
import tarfile

import pytest
import yaml

from tests.bed import commands, tools
from tests.bundles import support
from tests.cli import running

ROLE = {"tasks/main.yml": "- ansible.builtin.ping:\n", "meta/main.yml": "dependencies: []\n"}
OWN = {"roles/own/tasks/main.yml": ROLE["tasks/main.yml"]}
COLLECTIONS = "collections/ansible_collections"


def collection(name, **galaxy):
    fields = {"namespace": "acme", "name": name, "version": "1.0.0", "readme": "README.md", "authors": ["a"]}
    role = {"roles/inner/tasks/main.yml": ROLE["tasks/main.yml"]}
    return {"galaxy.yml": yaml.safe_dump(fields | galaxy), "meta/runtime.yml": "requires_ansible: '>=2.15'", **role}


def build(repository, file=None):
    file = file or repository.with_suffix(".tar.gz")
    result = running.keel_here("bundle", "build", repository, "--file", file)
    if result.returncode == 0:
        assert result.stdout == f"{hashlib.sha256(file.read_bytes()).hexdigest()}\n"
        with tarfile.open(file) as tar:
            result.members = {each.name: each for each in tar}
    return result


@pytest.mark.slow
def test_two_clones_with_requirements_give_the_same_bytes(tmp_path, monkeypatch):
    from_git = support.git_repository(tmp_path / "role", ROLE)
    in_git = support.git_repository(tmp_path / "collection", collection("node"))
    (tmp_path / "packed.tar.gz").write_bytes(
        support.tarball(*((f"packed/{name}", {"content": text.encode()}) for name, text in ROLE.items()))
    )
    files = OWN | {
        "requirements.yml": yaml.safe_dump({"roles": [{"name": "cloned", "src": from_git, "version": "v1"}]}),
        "roles/requirements.yml": yaml.safe_dump([{"name": "packed", "src": f"{tmp_path}/packed.tar.gz"}]),
        "collections/requirements.yml": yaml.safe_dump({"collections": [{"name": in_git, "version": "v1"}]}),
        "group_vars/all.yml": "a: 1",
        "filter_plugins/mine.py": "",
        "site.yaml": "not shipped",
    }
    first = build(support.write(tmp_path / "first", files))
    assert "warning" not in first.stderr, first.stderr
    wanted = {"roles/cloned/tasks/main.yml", "roles/packed/tasks/main.yml", "filter_plugins/mine.py"}
    assert wanted | {f"{COLLECTIONS}/acme/node/roles/inner/tasks/main.yml"} <= first.members.keys()
    assert "site.yaml" not in first.members

    # The second has litter, other times and modes, an earlier install, and a user who has the collection already.
    litter = {"roles/own/.git/HEAD": "", "filter_plugins/__pycache__/mine.pyc": ""}
    litter |= {"roles/cloned/meta/.galaxy_install_info": "", "roles/cloned/tasks/old.yml": ""}
    second = support.write(tmp_path / "second", dict(reversed((files | litter).items())))
    os.utime(second / "group_vars/all.yml", (1, 1))
    (second / "group_vars/all.yml").chmod(0o600)
    support.write(tmp_path / "home/ansible_collections/acme/node", collection("node"))
    monkeypatch.setenv("ANSIBLE_COLLECTIONS_PATH", str(tmp_path / "home"))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "home"))
    assert build(second, second / "roles/bundle.tar.gz").stdout == first.stdout

    listed = running.keel_here("types", "--bundle", tmp_path / "first.tar.gz", "-o", "json")
    assert {"own", "cloned", "packed", "acme.node.inner", "file"} <= {
        each["name"] for each in json.loads(listed.stdout)
    }


def test_a_requirement_that_cannot_be_resolved_keeps_the_earlier_file(tmp_path):
    requirements = yaml.safe_dump([{"name": "gone", "src": f"git+file://{tmp_path}/gone"}])
    (tmp_path / "repository.tar.gz").write_text("earlier")
    result = build(support.write(tmp_path / "repository", OWN | {"requirements.yml": requirements}))
    assert (result.returncode, result.stdout) == (2, "")
    assert "requirements.yml: ansible-galaxy cannot install it" in result.stderr
    assert (tmp_path / "repository.tar.gz").read_text() == "earlier"


def test_a_repository_that_is_a_collection_goes_under_its_name(tmp_path):
    result = build(
        support.write(tmp_path / "repository", collection("node") | {"group_vars/all.yml": "", ".venv/x": ""})
    )
    own = {
        f"{COLLECTIONS}/acme/node/{name}" for name in ("galaxy.yml", "meta/runtime.yml", "roles/inner/tasks/main.yml")
    }
    assert {name for name, each in result.members.items() if each.isfile()} == own | {"group_vars/all.yml"}


@pytest.mark.slow
def test_a_collections_dependency_is_met_by_a_tarball_and_no_requirements_file_is_shipped(tmp_path, monkeypatch):
    base = support.write(tmp_path / "base", collection("base") | {"README.md": ""})
    files = collection("node", dependencies={"acme.base": ">=1.0.0"})
    files["collections/requirements.yml"] = "collections: [{name: vendor/acme-base-1.0.0.tar.gz, type: file}]"
    files["roles/requirements.yml"] = "# - src: https://deploy:token@example.invalid/role.git\n"
    repository = support.write(tmp_path / "repository", files)
    commands.run(
        sys.executable, "-m", "ansible.cli.galaxy", "collection", "build", base, "--output-path", repository / "vendor"
    )
    with support.web_server({}) as galaxy:
        monkeypatch.setenv("ANSIBLE_GALAXY_SERVER", galaxy.url)
        result = build(repository)
        assert f"{COLLECTIONS}/acme/base/roles/inner/tasks/main.yml" in result.members
        assert [name for name in result.members if "requirements" in name] == []
        (repository / "collections/requirements.yml").unlink()
        assert "galaxy.yml: ansible-galaxy cannot install it" in build(repository).stderr


def test_links_modes_vaults_and_broken_roles(tmp_path):
    files = OWN | {
        "roles/own/files/run.sh": "",
        "roles/broken/tasks/main.yml": "[]",
        "roles/broken/meta/argument_specs.yml": "{",
        "shared/notes": "notes",
        "group_vars/web.yml": "$ANSIBLE_VAULT;1.1;AES256\n00\n",
        "group_vars/db.yml": "a: !vault |\n  $ANSIBLE_VAULT;1.1;AES256\n  00\n",
    }
    repository = support.write(tmp_path / "repository", files)
    (repository / "roles/own/files/run.sh").chmod(0o700)
    links = {
        "alias": repository / "roles/own",
        "own/files/shared": "../../../shared",
        "own/top": "../..",
        "own/no": "x",
    }
    for name, target in links.items():
        (repository / "roles" / name).symlink_to(target)
    result = build(repository)
    assert result.members["roles/own/files/run.sh"].mode == 0o755
    assert result.members["roles/alias"].linkname == "own"
    assert result.members["roles/own/files/shared/notes"].size == len("notes")
    warned = [line.split()[1].partition(":")[0] for line in result.stderr.splitlines() if line.startswith("warning")]
    assert warned == [
        *("roles/own/no", "roles/own/top", "group_vars/db.yml", "group_vars/web.yml"),
        "roles/broken/meta/argument_specs.yml",
    ]


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        pytest.param(lambda top: (top / "roles/own/key").symlink_to(top.parent), "outside the repository", id="link"),
        pytest.param(lambda top: os.mkfifo(top / "roles/own/pipe"), "pipe", id="pipe"),
        pytest.param(lambda top: shutil.rmtree(top / "roles"), "found no role", id="nothing"),
        pytest.param(lambda top: shutil.move(top / "roles/own/tasks", top), "is one role", id="one-role"),
        pytest.param(lambda top: (top / "galaxy.yml").write_text("name: ../x"), "namespace and name", id="galaxy"),
    ],
)
def test_a_bad_repository_is_refused(tmp_path, spoil, words):
    spoil(repository := support.write(tmp_path / "repository", OWN))
    result = build(repository)
    assert (result.returncode, words in result.stderr, os.listdir(tmp_path)) == (2, True, ["repository"])


def test_the_example_builds_and_says_what_to_paste(tmp_path):
    result = build(tools.REPOSITORY / "examples/bundle", tmp_path / "example.tar.gz")
    pasted = [yaml.safe_load(each)["source"] for each in re.findall(r"source:\n(?: {6}.*\n)+", result.stderr)]
    assert [each["sha256"] for each in pasted] == [result.stdout.strip()] * 2
    assert "warning" not in result.stderr
