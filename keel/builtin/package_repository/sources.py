"""What each package manager needs in order to use a repository: its files, and the commands that prove it."""

import dataclasses
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from keel.api.access import DIRECT, Access
from keel.builtin.package_repository import mirrors
from keel.builtin.shared.params import invalid, require_name

# The role's meta/keel.yml has the same patterns. None lets through a space, a line break or a comment sign.
_URL = re.compile(r"(https?://(?!/)|file:///)(\$\(ARCH\)|[A-Za-z0-9._~:/?@!$&*+=%{}\[\]-])+")
_APT_VARIABLE = "$(ARCH)"
_WORDS = r"(\$\(ARCH\)|[A-Za-z0-9._+~/-])+"
_PGP_KEY = re.compile(
    r"(\s*-----BEGIN PGP PUBLIC KEY BLOCK-----\r?\n((?!-----).)+-----END PGP PUBLIC KEY BLOCK-----)+\s*", re.S
)
_RSA_KEY = re.compile(r"\s*-----BEGIN PUBLIC KEY-----[A-Za-z0-9+/=\s]+-----END PUBLIC KEY-----\s*")


@dataclass(frozen=True)
class Repository:
    name: str
    url: str
    key: str = ""
    suite: str = ""
    components: tuple[str, ...] = ()
    access: Access = DIRECT


@dataclass(frozen=True)
class RepositoryFile:
    path: str
    text: str
    refresh: list[list[str]]
    key_path: str = ""
    included_from: str = ""  # A shared file that needs a line for `path`.
    private_files: dict[str, str] = field(default_factory=dict, repr=False)


def of(manager: str, repository: Repository) -> RepositoryFile:
    require_name("repository_name", repository.name)
    if not _URL.fullmatch(repository.url):
        raise invalid("url is not one http, https or file URL. Percent-encode spaces and other special characters.")
    if not all(re.fullmatch(_WORDS, word) for word in (repository.suite or "./", *repository.components)):
        raise invalid("suite and components take plain words. Use letters, digits and ._+~/- only.")
    mirror = mirrors.of(manager, repository.name, repository.url, repository.access)
    source = _FORMATS[manager](dataclasses.replace(repository, url=mirror.url))
    return dataclasses.replace(source, text=source.text + _text(mirror.lines), private_files=mirror.files)


def require_usable(manager: str, repository: Repository) -> None:
    if repository.key and manager == "pacman":
        raise invalid("pacman has no key for one repository. Add it with pacman-key in a script, and remove key.")
    pattern, kind = (_RSA_KEY, "PUBLIC KEY") if manager == "apk" else (_PGP_KEY, "PGP PUBLIC KEY BLOCK")
    if repository.key and not pattern.fullmatch(repository.key):
        raise invalid(f"key is not a public key that {manager} reads. Give the text from BEGIN {kind} to its END.")
    if manager != "apt" and _APT_VARIABLE in repository.url:
        raise invalid(f"{manager} does not fill in {_APT_VARIABLE}, which is apt's. Use its own variable in url.")
    if manager == "apt" and repository.components and (repository.suite or "./").endswith("/"):
        raise invalid("A flat apt repository has no components. Remove them, or give a suite such as stable.")
    if manager == "pacman" and repository.name in ("options", "local"):
        raise invalid(f"pacman keeps the name {repository.name} for itself. Choose another repository_name.")


def _apt(repository: Repository) -> RepositoryFile:
    path = f"/etc/apt/sources.list.d/keel-{repository.name}.sources"
    key = f"/etc/apt/keyrings/keel-{repository.name}.asc"
    suite = repository.suite or "./"
    lines = ["Types: deb", f"URIs: {repository.url}", f"Suites: {suite}"]
    if not suite.endswith("/"):
        lines.append(f"Components: {' '.join(repository.components) or 'main'}")
    if repository.key:
        lines.append(f"Signed-By: {key}")
    alone = [f"-oDir::Etc::SourceList={path}", "-oDir::Etc::SourceParts=-", "-oAPT::Get::List-Cleanup=false"]
    update = ["apt-get", "--quiet", "-oAPT::Update::Error-Mode=any", *alone, "update"]
    return RepositoryFile(path, _text(lines), [update], key)


def _rpm(repository: Repository, directory: str, *settings: str) -> tuple[str, str, str]:
    alias, key = f"keel-{repository.name}", f"/etc/pki/rpm-gpg/keel-{repository.name}.asc"
    lines = [f"[{alias}]", f"name={repository.name}", f"baseurl={repository.url}", "enabled=1", "gpgcheck=1", *settings]
    if repository.key:
        lines.append(f"gpgkey=file://{key}")
    return f"{directory}/{alias}.repo", _text(lines), key


def _dnf(repository: Repository, program: str = "dnf") -> RepositoryFile:
    path, text, key = _rpm(repository, "/etc/yum.repos.d")
    alias = f"keel-{repository.name}"
    alone = [program, "-y", "--disablerepo=*", f"--enablerepo={alias}", f"--setopt={alias}.skip_if_unavailable=0"]
    return RepositoryFile(path, text, [[*alone, "clean", "expire-cache"], [*alone, "makecache"]], key)


def _zypper(repository: Repository) -> RepositoryFile:
    path, text, key = _rpm(repository, "/etc/zypp/repos.d", "type=rpm-md", "autorefresh=1")
    # Not --gpg-auto-import-keys, which would trust whichever key the server offers.
    trust = [["rpm", "--import", key]] if repository.key else []
    refresh = ["zypper", "--non-interactive", "refresh", "--force", f"keel-{repository.name}"]
    return RepositoryFile(path, text, [*trust, refresh], key)


def _apk(repository: Repository) -> RepositoryFile:
    path = f"/etc/apk/repositories.d/keel-{repository.name}.list"
    refresh = ["apk", "--no-progress", "--repositories-file", path, "update"]
    # apk finds a key by the name in the signature. That file may be another's, so it is touched only if given.
    key = f"/etc/apk/keys/{repository.name}.rsa.pub" if repository.key else ""
    return RepositoryFile(path, _text([repository.url]), [refresh], key)


def _pacman(repository: Repository) -> RepositoryFile:
    text = _text([f"[{repository.name}]", f"Server = {repository.url}"])
    refresh = ["pacman", "--noconfirm", "--color=never", "-Syy"]
    return RepositoryFile(
        f"/etc/pacman.d/keel-{repository.name}.conf", text, [refresh], included_from="/etc/pacman.conf"
    )


_FORMATS: dict[str, Callable[[Repository], RepositoryFile]] = {
    "apt": _apt,
    "dnf": _dnf,
    "yum": lambda repository: _dnf(repository, "yum"),
    "tdnf": lambda repository: _dnf(repository, "tdnf"),
    "zypper": _zypper,
    "apk": _apk,
    "pacman": _pacman,
}


def _text(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
