"""Finding programs: in KUBEBUILDER_ASSETS, else on PATH, else fetched from conda-forge or Debian into .tools/.

`python -m tests.bed.tools NAME...` prints each one's path.
"""

import functools
import os
import shutil
import sys
from pathlib import Path

from tests.bed import cache, commands

REPOSITORY = Path(__file__).resolve().parents[2]
KUBERNETES_VERSION = "1.34.3"
CONDA_PACKAGES = {
    "etcd": "etcd=3.4.16",
    "helm": "kubernetes-helm=4.2.0",
    "kube-apiserver": f"kubernetes-server={KUBERNETES_VERSION}",
    "kube-controller-manager": f"kubernetes-server={KUBERNETES_VERSION}",
    "kube-scheduler": f"kubernetes-server={KUBERNETES_VERSION}",
    "kubectl": f"kubernetes-client={KUBERNETES_VERSION}",
    "kubelet": f"kubernetes-node={KUBERNETES_VERSION}",
    "lua": "lua=5.4",
    "python3.11": "python=3.11",
    "python3.13": "python=3.13",
}

# Not on conda-forge. These are unpacked, since installing one would start a service. Releases differ in the name.
DEBIAN_PACKAGES = {"promtool": ["promtool", "prometheus"]}


class MissingError(Exception):
    """The machine lacks something. The message completes "needs ..."."""


def find(name):
    directories = [os.environ.get("KUBEBUILDER_ASSETS"), *os.get_exec_path(), "/usr/sbin", "/sbin"]
    for directory in filter(None, directories):
        found = shutil.which(name, path=directory)
        if found and not _is_dead_shim(found):
            return Path(found).absolute()
    if name in DEBIAN_PACKAGES and shutil.which("apt-get"):
        return cache.once(REPOSITORY / ".tools" / name, functools.partial(_unpack, name)) / "usr/bin" / name
    if name not in CONDA_PACKAGES:
        raise MissingError(f"{name} on PATH")
    package = CONDA_PACKAGES[name]
    prefix = REPOSITORY / ".tools" / package.replace("=", "-")
    return cache.once(prefix, functools.partial(_install, name, package)) / "bin" / name


def _is_dead_shim(program):
    # pyenv and its kin put a shim on PATH for each version that they have, selected or not.
    return Path(program).name.startswith("python") and commands.run(program, "-V", check=False).returncode != 0


def _install(name, package, prefix):
    installer = shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")
    if not installer:
        raise MissingError(f"{name} in KUBEBUILDER_ASSETS or on PATH, or micromamba, mamba or conda to install it")
    print(f"Installing {package} from conda-forge into {prefix}", file=sys.stderr)
    channel = ["--override-channels", "--channel", "conda-forge"]
    commands.run(installer, "create", "--yes", "--quiet", "--prefix", prefix, *channel, package, timeout=1800)


def _unpack(name, prefix):
    prefix.mkdir(parents=True, exist_ok=True)
    for package in DEBIAN_PACKAGES[name]:
        commands.run("apt-get", "download", package, cwd=prefix, check=False)
        for archive in prefix.glob("*.deb"):
            commands.run("dpkg-deb", "--extract", archive, prefix)
            archive.unlink()
        if (prefix / "usr/bin" / name).exists():
            return
    raise MissingError(f"{name} on PATH, or in apt's lists")


if __name__ == "__main__":
    try:
        for wanted in sys.argv[1:]:
            print(find(wanted))
    except MissingError as error:
        sys.exit(f"This needs {error}.")
