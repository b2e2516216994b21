"""The examples in the reference for types, packages and templates."""

import pytest
import yaml

from keel.registry import catalog
from tests.cli.running import keel_here, manifest, save
from tests.docs import pages


def test_each_type_has_a_valid_example(tmp_path):
    documents = []
    for name in catalog.load().types:
        spec = yaml.safe_load(pages.blocks("reference/types.md", f"{name}\n", "yaml")[0])
        assert spec["type"] == name
        documents.append(config(name.replace("_", "-"), spec))
    done = keel_here("validate", "-f", save(tmp_path, *documents))
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("title", ["Packages", "Facts and templates"])
def test_a_pages_first_example_is_valid(tmp_path, title):
    [example] = pages.blocks(f"reference/{title.split()[-1].lower()}.md", f"# {title}", "yaml")
    done = keel_here("validate", "-f", save(tmp_path, config("example", yaml.safe_load(example))))
    assert (done.returncode, done.stderr) == (0, "")


def config(name, spec):
    return manifest(name, spec=spec)
