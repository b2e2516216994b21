"""The virtual machine as a Node, with a real kubelet, containerd and agent. All come back after a boot. Needs root."""

import contextlib
import json
from pathlib import Path

from tests.bed import agents, controlplane, node, vm

NAME = "vm"
RESERVED_MIB = 1024
KUBELET = node.KUBELET | {
    "protectKernelDefaults": False,  # This kernel is the guest's own.
    "cgroupDriver": "systemd",
    "localStorageCapacityIsolation": False,
    "systemReserved": {"memory": f"{RESERVED_MIB}Mi"},
}
_CONTAINERD = """\
version = 2
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
  options.SystemdCgroup = true
"""
# The guest agent's unit sets the network up. The last flag and GOGC spare the one CPU.
_KUBELET_UNIT = """\
[Unit]
Wants=containerd.service keel-agent.service
After=containerd.service qemu-guest-agent.service
[Service]
ExecStart=/usr/local/bin/kubelet --config=/etc/kubernetes/kubelet.json --kubeconfig=/etc/kubernetes/kubelet.conf \\
  --node-ip=10.96.0.15 --housekeeping-interval=1m
Environment=GOGC=400
StandardOutput=append:/var/log/kubelet.log
Restart=always
RestartSec=1min
[Install]
WantedBy=multi-user.target
"""
# It starts even if the kubelet does not, so that only Keel's own judgement keeps it from a commit.
_AGENT_UNIT = """\
[Unit]
After=kubelet.service
[Service]
ExecStart=/usr/local/bin/pod 'exec python3 -m tests.bed.vm_keel agent --node-name={name} --namespace={namespace} \\
  --host-root=/host --kubeconfig=/host/etc/kubernetes/agent.conf --http-address=127.0.0.1:0 --log-format=json'
StandardOutput=file:/dev/ttyS0
KillMode=mixed
Restart=always
"""
# Each script and each entry costs update-grub seconds.
_SMALL_MENU = (
    "rm /etc/grub.d/05_* /etc/grub.d/[23]0_*; "
    "echo GRUB_DISABLE_RECOVERY=true GRUB_DISABLE_SUBMENU=y >/etc/default/grub.d/60-bed.cfg"
)


@contextlib.contextmanager
def running(plane, namespace, qemu_options=()):
    """Yield a booted vm.Machine that is joining the cluster. Its agent logs to the console."""
    files = {
        "/etc/containerd/config.toml": _CONTAINERD,
        "/etc/cni/net.d/10-bed.conflist": json.dumps(node.POD_NETWORK),
        "/etc/kubernetes/ca.crt": plane.ca_file.read_text(),
        "/etc/kubernetes/kubelet.json": json.dumps(KUBELET),
        "/etc/kubernetes/kubelet.conf": _for_the_guest(plane.user_kubeconfig(f"system:node:{NAME}", ["system:nodes"])),
        "/etc/kubernetes/agent.conf": _for_the_guest(agents.shipped_kubeconfig(plane)),
        "/etc/systemd/system/kubelet.service": _KUBELET_UNIT,
        "/etc/systemd/system/keel-agent.service": _AGENT_UNIT.format(name=NAME, namespace=namespace),
    }
    with vm.running(port=plane.port, qemu_options=qemu_options) as machine:
        for path, text in files.items():
            machine.write(path, text)
        machine.run(f"{_SMALL_MENU}; systemctl enable --now --no-block kubelet; sync")
        yield machine


def _for_the_guest(kubeconfig):
    content = json.loads(Path(kubeconfig).read_text())
    content["clusters"][0]["cluster"]["server"] = f"https://{controlplane.SERVICE_ADDRESS}"
    return json.dumps(content)
