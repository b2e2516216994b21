"""docs/how-to/add-a-type.md. Its first section is followed from a wheel, in tests/install."""

import os
import sys
from pathlib import Path

from keel import manifests
from keel.registry import catalog
from keel.render import validate
from tests.bed import commands, tools
from tests.docs import pages
from tests.registry import roles

PAGE = "how-to/add-a-type.md"
EXAMPLES = tools.REPOSITORY / "examples"


def test_the_worked_example_runs_as_written(tmp_path, busybox_root):
    for name, text in pages.files(PAGE, "A worked example").items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (busybox_root / "etc/os-release").write_text("ID=tiny\n")
    (script,) = pages.blocks(PAGE, "A worked example", "sh")
    variables = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "ROOT": str(busybox_root)}

    done = commands.run("sh", "-e", "-c", script, cwd=tmp_path, env=os.environ | variables)

    assert [line.split()[0] for line in done.stdout.splitlines()] == ["valid", "unchanged", "tiny"]


def test_the_worked_example_is_the_one_in_examples():
    directory = EXAMPLES / "command"
    kept = {
        str(path.relative_to(directory)): path.read_text().removeprefix("---\n") for path in directory.rglob("*.y*ml")
    }
    assert pages.files(PAGE, "A worked example") == kept


def test_the_sample_of_keel_yml_loads(tmp_path):
    (sample,) = pages.blocks(PAGE, "meta/keel.yml", "yaml")
    banner = roles.registry_with(tmp_path, roles.spec(banner_name={}) | {"meta/keel.yml": sample}).get("demo")
    assert banner.footprint.owns == ("/etc/motd.d/{banner_name}",)
    assert banner.params["banner_name"].rules


def test_every_example_is_valid():
    registry = catalog.load(list(EXAMPLES.glob("*/roles")))
    documents = manifests.load([str(path) for path in EXAMPLES.glob("*/*.yaml")]).documents
    assert {"install-htop", "record-os"} <= {each.name for each in documents}
    for each in documents:
        assert (each.problems or validate.problems(each.config, registry)) == []
