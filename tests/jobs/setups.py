"""The files of examples/setups, and stand-ins for what they download and restart."""

import hashlib
import io
import re
import tarfile

import yaml

from tests.bed import tools

DIRECTORY = tools.REPOSITORY / "examples/setups"
NAMES = ("data-disk", "gvisor", "huge-pages", "longhorn", "node-exporter")
DISK = "/dev/disk/by-id/virtio-data"


def config(name):
    """Return it without what waits for the controller."""
    loaded = yaml.safe_load((DIRECTORY / f"{name}.yaml").read_text())
    loaded["spec"].pop("rollout", None)
    return loaded


def step(loaded, name):
    return next(each for each in loaded["spec"]["steps"] if each["name"] == name)


def facts(family="Debian", arch="amd64", memory="1Gi", **labels):
    machine = {"amd64": "x86_64", "arm64": "aarch64"}[arch]
    node = {"OSFamily": family, "Arch": arch, "Machine": machine, "Labels": labels}
    return yaml.safe_dump({"Node": node | {"Capacity": {"memory": memory}}})


def serve(server, params, path, content):
    """Have a step fetch `content` from the server. Its URL must still render to `path`."""
    server.files[path] = content
    params["url"] = re.sub(r"^https://[^/]+", server.url, params["url"])
    [kind] = params.keys() & {"sha256", "sha512"}
    params[kind] = hashlib.new(kind, content).hexdigest()


def web_server(port):
    """Return a program that answers every request with 200. The hosts have Perl, and no Python."""
    return f"""#!/usr/bin/perl
use IO::Socket::INET;
my $server = IO::Socket::INET->new(LocalAddr => "127.0.0.1:{port}", Listen => 5, ReuseAddr => 1) or die;
while (my $client = $server->accept) {{
    while (<$client>) {{ last if /^\\r$/ }}
    print $client "HTTP/1.0 200 OK\\r\\n\\r\\n";
}}
"""


def node_exporter(program):
    """Return a tarball that is laid out as the real release's."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text, mode in (("LICENSE", "", 0o644), ("NOTICE", "", 0o644), ("node_exporter", program, 0o755)):
            member = tarfile.TarInfo(f"node_exporter-1.8.2.linux-amd64/{name}")
            member.size, member.mode, member.uid = len(text), mode, 1001
            archive.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()
