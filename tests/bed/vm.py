"""A Debian guest under QEMU, with its own kernel, GRUB, systemd and cgroup v2, and no Python. Needs root.

tests/vm/conftest.py shows it in use.

The guest reaches no network. A power cut loses its memory, and does not model a disk that loses its write cache.
SELinux is on, and permissive, after a boot with security=selinux.
"""

import base64
import contextlib
import functools
import json
import os
import pickle
import shlex
import socket
import subprocess
import time
from concurrent import futures
from pathlib import Path

from tests.bed import commands, janitor, tools, vm_disks, vm_worker, wait

ROLES = "/srv/roles"
# The FIFOs appear once, so a call made while the worker loads waits for it. If the worker ends, so does the call.
_CALL = f"""
if [ ! -d {vm_worker.FIFOS} ]; then
  mkdir -p {ROLES} {vm_worker.FIFOS}; mkfifo {vm_worker.FIFOS}/call {vm_worker.FIFOS}/answer
  systemd-run --quiet --unit=bed-worker --property=TimeoutStopSec=1 --property=StandardError=file:/dev/ttyS0 \\
    --property='ExecStopPost=sh -c ": <>{vm_worker.FIFOS}/call 3<>{vm_worker.FIFOS}/answer; rm -r {vm_worker.FIFOS}"' \\
    pod 'exec python3 -c "from tests.bed import vm_worker; vm_worker.serve()"'
fi
base64 -d >{vm_worker.FIFOS}/call
base64 <{vm_worker.FIFOS}/answer
"""


class QemuError(Exception):
    """QEMU or the guest agent refused a request."""


@contextlib.contextmanager
def running(packages=(), port=None, qemu_options=()):
    """Yield a booted Machine. Its 10.96.0.1:443 leads to `port` on this machine's loopback, and nothing else does."""
    with janitor.Janitor() as cleaner:
        directory = cleaner.directory("/var/tmp")
        with futures.ThreadPoolExecutor() as pool:  # The guest's disk takes longest, and one core.
            image = pool.submit(vm_disks.image)
            checkout = pool.submit(vm_disks.checkout, directory)
            guest = vm_disks.guest(packages)
        root = directory / "root.qcow2"  # Snapshots need every writable disk to be qcow2.
        commands.run(tools.find("qemu-img"), "create", "-f", "qcow2", "-F", "raw", "-b", guest, root)
        blank = directory / "blank.qcow2"  # The guest's /dev/vdd.
        commands.run(tools.find("qemu-img"), "create", "-f", "qcow2", blank, "32M")
        # A guestfwd to `tcp:` is one connection for ever, so each gets a process.
        relay = f",guestfwd=tcp:10.96.0.1:443-cmd:{tools.find('busybox')} nc 127.0.0.1 {port}" if port else ""
        argv = [
            *vm_disks.qemu(),
            *vm_disks.drive(root, "format=qcow2"),
            *vm_disks.drive(image.result(), "format=raw,readonly=on"),
            *vm_disks.drive(checkout.result(), "format=raw,readonly=on"),
            *vm_disks.drive(blank, "format=qcow2"),
            *("-netdev", f"user,id=net,restrict=on,ipv6=off,net=10.96.0.0/24{relay}"),
            *("-device", "virtio-net-pci,netdev=net,romfile=", "-device", "virtio-rng-pci"),
            *("-chardev", f"file,id=console,path={directory}/console.log,append=on", "-serial", "chardev:console"),
            *("-chardev", f"socket,id=agent,path={directory}/agent,server=on,wait=off", "-device", "virtio-serial-pci"),
            *("-device", "virtserialport,chardev=agent,name=org.qemu.guest_agent.0"),
            *("-qmp", f"unix:{directory}/qmp,server=on,wait=off", *qemu_options),
        ]
        machine = Machine(directory, argv, cleaner)
        machine.power_on()
        yield machine


class Machine:
    def __init__(self, directory, argv, cleaner):
        self._directory = directory
        self._argv = argv
        self._cleaner = cleaner
        self._qemu = None
        self._console_start = 0

    def run(self, script, check=True, stdin="", timeout=300, patience=120):
        """Run `sh -e` in the guest, and return a CompletedProcess with text. `patience` bounds each reply."""
        process, began = self._start(script, stdin, patience), time.monotonic()
        while not (status := self._ask("agent", "guest-exec-status", process, patience))["exited"]:
            if (waited := time.monotonic() - began) > timeout:
                raise TimeoutError(f"{script}\nThe console ends with:\n{self.console()[-3000:]}")
            time.sleep(min(0.05 + waited / 10, 1))  # Each poll takes the guest's one CPU.
        texts = (base64.b64decode(status.get(key, "")).decode(errors="replace") for key in ("out-data", "err-data"))
        result = subprocess.CompletedProcess(script, status.get("exitcode", 128 + status.get("signal", 0)), *texts)
        if check and result.returncode:
            raise AssertionError(f"{script}\nexited with {result.returncode}:\n{result.stdout}{result.stderr}")
        return result

    def output(self, script):
        return self.run(script).stdout.strip()

    def write(self, path, text):
        self.run(f"mkdir -p {shlex.quote(os.path.dirname(path))}; cat >{shlex.quote(path)}", stdin=text)

    def add_roles(self, directory):
        """Copy the text files of this machine's directory of roles, for `apply` to find."""
        for file in filter(Path.is_file, directory.rglob("*")):
            self.write(f"{ROLES}/{file.relative_to(directory)}", file.read_text())

    def pod(self, script, **options):
        """Run `sh -e` in a new privileged pod with hostPID and hostNetwork. The guest's / is at /host."""
        return self.run(f"exec pod {shlex.quote(script)}", **options)

    def call(self, function, *arguments, **keywords):
        """Return what a module-level function returns in a fork of the pod's long-lived process."""
        return self._call(functools.partial(function, *arguments, **keywords), forked=True)

    def preload(self, *modules):
        """Import these in that process itself, so that no fork has to."""
        self._call(functools.partial(vm_worker.load, *modules), forked=False)

    def apply(self, *manifests, options=(), wait=True):
        """Run `keel apply` in that process. Return a CompletedProcess that also has `outcomes`, by config name.

        A manifest is YAML text or a dictionary. With wait=False nothing is returned, and the power has to be cut next.
        """
        text = "\n---\n".join(each if isinstance(each, str) else json.dumps(each) for each in manifests)
        call = functools.partial(vm_worker.apply, text, [f"--roles-path=/host{ROLES}", *options])
        return self._call(call, forked=False, wait=wait)

    def console(self):
        """Return what the serial console has shown since the last restore."""
        return (self._directory / "console.log").read_bytes()[self._console_start :].decode(errors="replace")

    def wait_for_console(self, text, timeout=900):
        wait.until(lambda: text in self.console(), f"{text} on the console", timeout)

    def boot_id(self):
        return self.output("cat /proc/sys/kernel/random/boot_id")

    def reboot(self):
        before = self.boot_id()
        self._start("systemctl reboot")
        self.wait_for_boot(other_than=before)

    def power_off(self):
        """Cut the power: what the guest has not written to its disk is lost."""
        self._qemu.kill()

    def power_on(self, wait=True):
        self._launch()
        if wait:
            self.wait_for_boot()

    def power_cycle(self):
        self.power_off()
        self.power_on()

    def wait_for_boot(self, other_than=None, timeout=600):
        """Wait until the guest answers with a new boot ID, and has no job left to start."""
        script = "systemctl is-system-running --wait >&2 || :; cat /proc/sys/kernel/random/boot_id"
        began = time.monotonic()

        def has_booted():
            self._qemu.require_running()
            # A request is lost while the agent is away. But a slow agent would never catch up with those given up on.
            patience = 2 + (time.monotonic() - began) / 8
            with contextlib.suppress(OSError, QemuError, ValueError):
                self._ask("agent", "guest-ping", {}, patience)
                return self.run(script, check=False, patience=5 * patience).stdout.strip() not in ("", other_than)

        try:
            wait.until(has_booted, "the guest to boot", timeout)
        except AssertionError as error:
            error.add_note(self.console()[-3000:])
            raise

    def save(self, name):
        """Keep the memory and the disk as they are."""
        self._monitor(f"savevm {name}")

    def restore(self, name):
        """A new QEMU loads it. An old one's TSC never goes back, so the guest would find that minutes had passed."""
        self.power_off()
        self._launch("-loadvm", name)
        self._console_start = (self._directory / "console.log").stat().st_size
        self.wait_for_boot()
        self.run(f"date --set=@{time.time()}")

    def _launch(self, *options):
        (self._directory / "qmp").unlink(missing_ok=True)
        self._qemu = commands.Daemon([*self._argv, *options], self._directory / "qemu.log", self._cleaner)
        wait.until(lambda: self._qemu.require_running() or (self._directory / "qmp").exists(), "QEMU to start")

    def _call(self, call, forked, wait=True):
        request = base64.b64encode(pickle.dumps((forked, call))).decode()
        if not wait:
            self._start(_CALL, request)
            return None
        answer = base64.b64decode(self.run(_CALL, stdin=request, timeout=1200).stdout)
        value, fault = pickle.loads(answer) if answer else (None, f"No answer came.\n{self.console()[-3000:]}")
        if fault:
            raise AssertionError(f"In the pod: {fault}")
        return value

    def _start(self, script, stdin="", patience=120):
        given = {"input-data": base64.b64encode(stdin.encode()).decode()} if stdin else {}
        command = {"path": "/bin/sh", "arg": ["-ec", script], "capture-output": True, **given}
        return self._ask("agent", "guest-exec", command, patience)

    def _monitor(self, line):
        if complaint := self._ask("qmp", "human-monitor-command", {"command-line": line}):
            raise QemuError(complaint)

    def _ask(self, peer, command, arguments, patience=120):
        with socket.socket(socket.AF_UNIX) as link, link.makefile("rb") as lines:
            link.settimeout(patience)
            link.connect(str(self._directory / peer))
            greeting = [("qmp_capabilities", {})] if peer == "qmp" else []
            for name, given in (*greeting, (command, arguments)):
                request = {"execute": name, "arguments": given, "id": os.urandom(8).hex()}
                link.sendall(b"\xff" + json.dumps(request).encode())  # The first byte resets the peer's parser.
                while (answer := json.loads(lines.readline())).get("id") != request["id"]:
                    pass
        if "error" in answer:
            raise QemuError(answer["error"]["desc"])
        return answer["return"]
