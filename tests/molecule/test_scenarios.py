import contextlib
import os
import re
import sys
from pathlib import Path

import pytest
import yaml

from keel.registry import catalog
from keel.scaffold import role
from tests.bed import commands, grub, kernel, needs, packages, roots, supply, tools
from tests.builtin import archives
from tests.builtin.package_upgrade import hosts

SCENARIOS = tools.REPOSITORY / "molecule"
BASES = {**dict.fromkeys(("script", "service", "systemd_unit"), roots.debian), "package": lambda: packages.root("apt")}
BASES |= dict.fromkeys(("ca_certificate", "package_repository"), supply.root_with_repository)
BASES |= {"package_upgrade": lambda: hosts.root("apt")}
BASES |= dict.fromkeys(("kernel_module", "sysctl", "sysfs"), kernel.base)
BASES |= dict.fromkeys(("mount", "user"), roots.debian)
BASES |= {"kernel_arguments": grub.base}
SERVED = {
    "download": {"files": {"/tool": b"tool\n"}, "port": 18406},
    "archive": {"files": {"/tool.tar": archives.SCENARIO}, "port": 18407},
}


def molecule(directory, home, *arguments, **variables):
    programs = Path(sys.executable).parent
    environment = {"PATH": f"{programs}:{os.environ['PATH']}", "HOME": str(home), "NO_COLOR": "1", **variables}
    done = commands.run(programs / "molecule", *arguments, cwd=directory, env=environment, check=False, timeout=550)
    return done.returncode, done.stdout + done.stderr


@pytest.mark.parametrize("name", catalog.load().types)
def test_every_built_in_role_has_a_full_scenario(name):
    scenario = yaml.safe_load((SCENARIOS / name / "molecule.yml").read_text())
    config = yaml.safe_load((SCENARIOS / name / scenario["platforms"][0]["nodeconfig"]).read_text())
    assert config["spec"]["type"] == name
    assert {"converge", "idempotence", "verify"} <= set(scenario["scenario"]["test_sequence"])
    assert (SCENARIOS / name / "verify.yml").is_file()


@pytest.mark.parametrize("name", sorted(path.parent.name for path in SCENARIOS.glob("*/molecule.yml")))
@pytest.mark.slow
def test_a_scenario_converges_is_idempotent_and_verifies(tmp_path, name):
    variables = {}
    if name in BASES:
        needs.root()
        with needs.skip_if_missing():
            variables["KEEL_TEST_BASE"] = str(BASES[name]())

    with supply.serving(**SERVED[name]) if name in SERVED else contextlib.nullcontext():
        status, said = molecule(tools.REPOSITORY, tmp_path, "test", "--scenario-name", name, **variables)

    assert status == 0, said
    assert "changed: [node]" in said  # Create and destroy are delegated, so this is the role.
    assert "All assertions passed" in said
    # Molecule's start loads every callback plugin, these two included.
    assert not re.search(r"DEPRECATION WARNING\]: (?!oneline has|tree has)", said)
    assert not list(tmp_path.glob(".ansible/tmp/*/root"))


def test_a_bad_nodeconfig_fails_its_scenario_in_keels_words(tmp_path):
    example = role.write("motd", tmp_path / "roles") / "example.yaml"
    example.write_text(example.read_text().replace("motd_message", "motd_mesage"))

    status, said = molecule(example.parent, tmp_path, "syntax")

    assert status != 0
    assert 'Did you mean "motd_message"?' in said
    assert "Traceback" not in said


@pytest.mark.slow
def test_a_scenario_gives_its_role_the_vars_and_groups(tmp_path):
    example = role.write("motd", tmp_path / "roles") / "example.yaml"
    config = yaml.safe_load(example.read_text())
    config["spec"] |= {"groups": ["web"], "vars": {"typed": [False, "{{ inventory_hostname }}"]}}
    example.write_text(yaml.safe_dump(config))
    check = {"ansible.builtin.assert": {"that": ["typed == [false, 'node']", "group_names == ['web']"]}}
    (example.parent / "tasks/main.yml").write_text(yaml.safe_dump([check]))

    status, said = molecule(example.parent, tmp_path, "converge")

    assert (status, "All assertions passed" in said) == (0, True), said
