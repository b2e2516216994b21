"""A manifest with steps, through the commands that need no cluster."""

import json

import yaml

from tests import samples
from tests.bundles import support
from tests.cli import running
from tests.keelconfig.effective import keelconfig

FILE = ("motd", "file", {"path": "/motd", "content": "hello\n"})


def save(directory, *objects):
    return running.save(directory, *map(yaml.safe_dump, objects))


def test_a_bundles_role_runs_in_two_steps_with_their_own_vars_and_a_failure_names_its_step(tmp_path, busybox_root):
    bundle = support.bundle(tmp_path)
    marks = [(name, "mark", {}, {"vars": {"mark_path": f"/{{{{ '{name}' }}}}"}}) for name in ("one", "two")]
    fails = ("last", "script", {"check": "false", "apply": "exit 3"})
    source = {"url": "https://example.invalid/b.tar.gz", "sha256": bundle.sha256}
    given = ("-f", save(tmp_path, samples.with_steps(FILE, *marks, fails, source=source)), "--bundle", bundle.path)

    applied = running.keel("apply", "--root", busybox_root, *given, "-o", "json")

    [result] = json.loads(applied.stdout)
    assert (applied.returncode, result["step"], result["changed"]) == (1, "last", True), applied
    assert [(busybox_root / name).read_text() for name in ("motd", "one", "two")] == ["hello\n", "v1\n", "v1\n"]


def test_render_shows_each_step_with_its_redirect_and_context(tmp_path):
    redirect = {"oldPrefix": "https://vendor.invalid/", "newPrefix": "https://mirror.invalid/"}
    settings = keelconfig(packageRedirects=[redirect], defaultNamespaceContexts=["site"])
    site = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "site"}, "data": {"zone": "north"}}
    config = samples.with_steps(
        ("tool", "download", {"url": "https://vendor.invalid/t", "path": "/t", "sha256": "0" * 64}),
        ("zone", "file", {"path": "/zone", "content": "{{ .Context.zone }}"}, {"services": ["app"]}),
        (*FILE, {"when": '{{ eq .Context.zone "south" }}'}),
    )

    rendered = running.keel_here("render", "-f", save(tmp_path, settings, site, config))

    tool, zone, motd = yaml.safe_load(rendered.stdout)["steps"]
    assert tool["params"]["url"] == "https://mirror.invalid/t"
    assert (zone["params"]["content"], zone["services"], motd["skipped"]) == ("north", ["app"], True)


def test_validate_names_the_line_of_a_steps_fault(tmp_path):
    path = save(tmp_path, samples.with_steps(FILE, ("next", "fiel", {})))
    line = next(number for number, text in enumerate(path.read_text().splitlines(), 1) if "fiel" in text)
    checked = running.keel_here("validate", "-f", path)
    assert (checked.returncode, f":{line}:" in checked.stderr, "spec.steps[1].type" in checked.stderr) == (
        2,
        True,
        True,
    )
