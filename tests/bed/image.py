"""Container images, built by buildah with no registry. Needs root."""

import ast
import contextlib
import fcntl
import resource
import shutil
import ssl
import sys

from tests.bed import cache, commands, janitor, roots, tools

BASE = "localhost/keel-bed-python:latest"
_BASE_SUITE = "trixie"  # Its python3 is 3.13.
# Runs nothing but `sleep`, so it also serves as every pod's sandbox.
BUSYBOX = "localhost/keel-bed-busybox:latest"
_BUNDLE = "/run/keel-bed-ca.crt"
# The other settings name files of this machine.
_PIP_SETTINGS = ("index-url", "proxy", "trusted-host", "timeout", "default-timeout", "retries")


@contextlib.contextmanager
def builder():
    """Yield a Builder. Its layers stay in the bed's cache, which one process uses at a time."""
    tools.find("buildah")
    storage = cache.directory() / f"images-{_BASE_SUITE}"
    with storage.with_suffix(".in-use").open("w") as lock, janitor.Janitor() as cleaner:
        fcntl.flock(lock, fcntl.LOCK_EX)
        images = Builder(storage, cleaner.directory(cache.directory()))
        cache.once(storage, lambda _: images.add_bases())
        yield images
        images.prune()


class Builder:
    def __init__(self, storage, scratch):
        self._storage = storage
        self._scratch = scratch

    def add_bases(self):
        slim = self._scratch / "slim"
        # As in a slim Python image, there is no systemctl, ip or ps for Keel to lean on, and no bytecode.
        roots.debootstrap(slim, _BASE_SUITE, ("ca-certificates", "python3", "python3-venv"))
        for bytecode in list(slim.glob("usr/lib/python3*/**/__pycache__")):
            shutil.rmtree(bytecode)
        self._pack(slim, BASE, "python3")
        self._pack(roots.busybox(self._scratch / "busybox"), BUSYBOX, "sleep 2147483647")

    def build(self, name, context, *options):
        files, processes = (resource.getrlimit(one)[1] for one in (resource.RLIMIT_NOFILE, resource.RLIMIT_NPROC))
        # buildah's default limits can be above what this process may set.
        limits = [f"--ulimit=nofile={files}:{files}", f"--ulimit=nproc={processes}:{processes}"]
        how = ["--layers", "--pull-never", "--isolation=chroot", *limits, *self._package_sources()]
        self._buildah("build", *how, f"--tag={name}", *options, context)

    def build_keel(self, name):
        recipe = [f"--file={tools.REPOSITORY / 'deploy/Dockerfile'}", f"--build-arg=BASE={BASE}"]
        # A tag keeps the dependencies' layers from being pruned.
        self.build("localhost/keel-bed-builder", tools.REPOSITORY, *recipe, "--target=builder")
        self.build(name, tools.REPOSITORY, *recipe)

    def save(self, name, archive):
        self._buildah("push", "--quiet", name, f"docker-archive:{archive}:{name}")

    def prune(self):
        self._buildah("rm", "--all")
        self._buildah("rmi", "--prune")

    def _pack(self, root, name, command):
        container = self._buildah("from", "scratch")
        self._buildah("add", "--quiet", container, root, "/")
        self._buildah("config", f"--env=PATH={roots.HOST_PATH}", f"--cmd={command}", container)
        self._buildah("commit", "--quiet", "--rm", container, name)

    def _package_sources(self):
        """Return the mounts by which a build gets packages where this machine does. They are in no layer."""
        listed = commands.run(sys.executable, "-m", "pip", "config", "list").stdout.splitlines()
        pairs = (line.split("=", 1) for line in sorted(listed, key=lambda line: line.startswith(":env:")))
        found = {key.rpartition(".")[2]: ast.literal_eval(value) for key, value in pairs}
        settings = {key: found[key] for key in _PIP_SETTINGS if key in found} | {"cert": _BUNDLE}
        pip = self._scratch / "pip.conf"
        pip.write_text("[global]\n" + "".join(f"{key} = {value}\n" for key, value in settings.items()))
        bundle = found.get("cert") or ssl.get_default_verify_paths().cafile

        apt = self._scratch / "apt"
        shutil.copytree("/etc/apt", apt, dirs_exist_ok=True, ignore_dangling_symlinks=True)
        # Hooks call programs that the image lacks.
        hooks = ("DPkg::Pre-Install-Pkgs", "DPkg::Pre-Invoke", "DPkg::Post-Invoke", "APT::Update")
        own = "".join(f"#clear {hook};\n" for hook in hooks) + f'Acquire::https::CaInfo "{_BUNDLE}";\n'
        (apt / "apt.conf.d/zz-keel-bed").write_text(own)
        mounts = {pip: "/etc/pip.conf", bundle: _BUNDLE}
        # The image keeps its own sources, since this machine may be of another release.
        mounts |= {path: f"/etc/apt/{path.name}" for path in apt.glob("*.conf*")}
        return [f"--volume={source}:{target}:ro" for source, target in mounts.items()]

    def _buildah(self, *args):
        storage = [f"--root={self._storage}", f"--runroot={self._scratch / 'run'}", "--storage-driver=overlay"]
        program = ["env", f"TMPDIR={self._scratch}", tools.find("buildah"), *storage]
        return commands.run(*roots.ISOLATED, "--mount-proc", *program, *args, timeout=1800).stdout.strip()
