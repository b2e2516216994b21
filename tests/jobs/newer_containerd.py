"""containerd 2, from a later Debian release. It is unpacked, and this machine's apt settings stay as they are."""

from tests.bed import cache, commands, tools

SUITE = "forky"


def program():
    return cache.once(cache.directory() / f"containerd-{SUITE}", _unpack) / "usr/bin/containerd"


def _unpack(prefix):
    apt = tools.find("apt-get")
    mirrors = commands.run(apt, "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian").stdout
    if not mirrors:
        raise tools.MissingError("Debian, with a mirror that apt knows (run apt-get update)")
    (prefix / "lists/partial").mkdir(parents=True)
    keyring = "signed-by=/usr/share/keyrings/debian-archive-keyring.gpg"
    (prefix / "sources.list").write_text(f"deb [{keyring}] {mirrors.split()[0]} {SUITE} main\n")
    places = {"Etc::SourceList": "sources.list", "Etc::SourceParts": "none", "State::Lists": "lists", "Cache": "."}
    options = [f"-oDir::{name}={prefix / place}" for name, place in places.items()]
    commands.run(apt, *options, "update", "--error-on=any", timeout=600)
    commands.run(apt, *options, "download", "containerd", cwd=prefix, timeout=600)
    [archive] = prefix.glob("*.deb")
    commands.run("dpkg-deb", "--extract", archive, prefix)
    archive.unlink()
