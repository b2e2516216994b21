"""What a namespace holds is the host's, though the pod has namespaces of its own."""

from tests import samples

KINDS = ("cgroup", "ipc", "mnt", "net", "pid", "time", "user", "uts")
SHOW = "readlink " + " ".join(f"/proc/self/ns/{kind}" for kind in KINDS)
SETTINGS = {
    "kernel.shmmax": "123456789",
    "kernel.msgmax": "16384",
    "fs.mqueue.msg_max": "77",
    "kernel.domainname": "example.test",
    "net.core.somaxconn": "1234",
}


def test_a_sysctl_and_its_health_check_reach_the_hosts_namespaces(vm):
    settings = "".join(f"{key} = {value}\n" for key, value in SETTINGS.items())
    check = {"command": f"{SHOW} >/run/seen", "timeout": "1m"}
    applied = vm.apply(samples.nodeconfig(type="sysctl", params={"settings": settings}, healthCheck=check))
    assert applied.returncode == 0, applied
    assert vm.run(f"sysctl {' '.join(SETTINGS)}").stdout == settings
    assert vm.output("cat /run/seen") == vm.output(SHOW)


def test_a_host_command_has_the_hosts_clock_when_the_pod_has_another(vm):
    program = "import pathlib; from keel.host import command as c; print(c.run(pathlib.Path('/host'), "
    program += f"['sh', '-c', '{SHOW}; cat /proc/uptime'], timeout=200).stdout)"
    shown = vm.pod("unshare --time --boottime 900000 --uts --net --fork python3 -", stdin=program).stdout.split()
    assert shown[: len(KINDS)] == vm.output(SHOW).split()
    assert float(shown[len(KINDS)]) < 900000
