"""Each of examples/setups, twice, on a booted host. tests/vm/test_setups.py has what needs a kernel or a disk."""

import json

import pytest

from tests.bed import commands, kernel, supply
from tests.cli import running
from tests.jobs import machine, setups

GVISOR = "/gvisor/releases/release/20251215.0/x86_64"
EXPORTER = "/prometheus/node_exporter/releases/download/v1.8.2/node_exporter-1.8.2.linux-amd64.tar.gz"


def converge(node, config, **facts):
    manifest, given = json.dumps(config), setups.facts(**facts)
    [first] = node.apply(manifest, facts=given).values()
    assert (first["result"], first["changed"]) == ("success", True), first["message"]
    starts = [node.starts(unit) for unit in machine.COUNTED]
    [second] = node.apply(manifest, "--always-run", facts=given).values()
    assert (second["result"], second["changed"]) == ("success", False), second["message"]
    assert [node.starts(unit) for unit in machine.COUNTED] == starts


def test_each_is_one_valid_nodeconfig_and_only_a_file_system_needs_a_script():
    done = running.keel_here("validate", "-f", setups.DIRECTORY)
    assert done.returncode == 0, done.stdout + done.stderr
    assert sorted(path.stem for path in setups.DIRECTORY.iterdir()) == list(setups.NAMES)
    steps = [each for name in setups.NAMES for each in setups.config(name)["spec"]["steps"]]
    assert [each["name"] for each in steps if each["type"] == "script"] == ["file-system"]


@pytest.mark.parametrize(
    ("family", "arch", "package", "binary"),
    [("RedHat", "arm64", "iscsi-initiator-utils", "aarch64/runsc"), ("Suse", "amd64", "nfs-client", "x86_64/runsc")],
)
def test_they_render_as_shipped_for_nodes_that_the_bed_lacks(tmp_path, family, arch, package, binary):
    (tmp_path / "facts.yaml").write_text(setups.facts(family, arch, "65843012Ki", workload="database", disk="data"))
    done = running.keel_here("render", "-f", setups.DIRECTORY, "--facts-file", tmp_path / "facts.yaml", "-o", "json")
    assert done.returncode == 0, done.stdout + done.stderr
    first = {each["name"]: each["steps"][0]["params"] for each in json.loads(done.stdout)}
    assert package in first["longhorn"]["package_name"].splitlines()
    assert first["gvisor"]["url"].endswith(binary)
    assert first["huge-pages"]["settings"] == "vm.nr_hugepages = 8037\n"


@pytest.mark.parametrize(("meanwhile", "printed"), [(":", "formatted\n"), ('echo LABELONE 1<>"$disk"', "")])
def test_a_disk_that_is_claimed_while_it_is_read_is_not_formatted(tmp_path, meanwhile, printed):
    """A file stands in for the disk."""
    (disk := tmp_path / "disk").write_bytes(bytes(8 << 20))
    script = setups.step(setups.config("data-disk"), "file-system")["params"]["apply"]
    for real, stand_in in {setups.DISK: disk, "test -b": "test -f", "blockdev --getsize64": "stat -c %s"}.items():
        script = script.replace(real, str(stand_in))
    programs = f'cmp() {{ command cmp "$@" && {meanwhile}; }}; mkfs() {{ echo formatted; }}\n'
    done = commands.run("sh", "-ec", programs + script.replace("mkfs.ext4", "mkfs"), check=False)
    assert (done.stdout, "is not blank" in done.stderr) == (printed, not printed)


@pytest.mark.slow
def test_longhorn_gets_its_packages_modules_and_daemon(node):
    packages = ("cryptsetup", "nfs-common", "open-iscsi")  # The host has dmsetup, and conflicts with old versions.
    for name in packages:
        node.server.files.update(supply.apt_repository(node.signer, name, ["9:1.0"], prefix=f"/{name}"))
    node.write("/etc/apt/trusted.gpg.d/distribution.asc", node.signer.key)
    node.write("/etc/apt/sources.list", "".join(f"deb {node.server.url}/{name} stable main\n" for name in packages))
    converge(node, setups.config("longhorn"))
    states = node.host.run("dpkg-query", "-Wf", "${db:Status-Status} ", "dmsetup", *packages).stdout.split()
    assert states == ["installed"] * 4
    assert {"iscsi_tcp", "dm_crypt", "nfs"} <= set(node.lines("/etc/modules-load.d"))
    assert (node.show("iscsid", "ActiveState"), node.show("iscsid", "UnitFileState")) == ("active", "enabled")


@pytest.mark.slow
def test_gvisor_becomes_a_runtime_of_the_real_containerd(node):
    config, starts = setups.config("gvisor"), node.starts("containerd")
    for step, program in {"runsc": "runsc", "shim": "containerd-shim-runsc-v1"}.items():
        content = f"#!/bin/sh\necho {program}\n".encode()
        setups.serve(node.server, setups.step(config, step)["params"], f"{GVISOR}/{program}", content)
    converge(node, config)
    runtimes = node.cri_settings()["containerd"]["runtimes"]
    assert runtimes["runsc"]["runtime_type"] == "io.containerd.runsc.v1"
    assert runtimes["runc"]["options"]["SystemdCgroup"] is True
    assert node.host.run("containerd-shim-runsc-v1").stdout == "containerd-shim-runsc-v1\n"
    assert node.starts("containerd") == starts + 1


@pytest.mark.slow
def test_node_exporter_runs_as_its_user_and_a_bad_first_release_leaves_nothing(node):
    def release(program):
        config = setups.config("node-exporter")
        setups.serve(node.server, setups.step(config, "release")["params"], EXPORTER, setups.node_exporter(program))
        return config

    [bad] = node.apply(json.dumps(release("#!/bin/false\n")), facts=setups.facts()).values()
    left = node.host.run("sh", "-c", "id node_exporter; ls -d /opt/node_exporter /var/lib/node_exporter", check=False)
    assert (bad["rolledBack"], left.stdout) == (True, ""), bad

    converge(node, release(setups.web_server(9100)))
    runs_as = node.host.run("ps", "-o", "user:20=", "-p", node.show("node_exporter", "MainPID")).stdout.strip()
    owners = node.host.run("stat", "-c", "%U", "/opt/node_exporter/node_exporter", "/var/lib/node_exporter").stdout
    assert (runs_as, owners.split()) == ("node_exporter", ["root", "node_exporter"])


@pytest.mark.slow
def test_huge_pages_restart_the_kubelet_once_and_every_cpu_gets_the_governor(node):
    pages, starts = kernel.put(node.kernel, "/proc/sys/vm/nr_hugepages", "0\n"), node.starts("kubelet")
    policies = (f"/sys/devices/system/cpu/cpufreq/policy{number}/scaling_governor" for number in (0, 1))
    governors = [kernel.put(node.kernel, path, "powersave\n") for path in policies]
    with supply.serving({"/healthz": b"ok"}, node.host, port=10248):
        converge(node, setups.config("huge-pages"), memory="8Gi", workload="database", hardware="metal")
    assert [file.read_text().strip() for file in (pages, *governors)] == ["1024", "performance", "performance"]
    assert node.starts("kubelet") == starts + 1
