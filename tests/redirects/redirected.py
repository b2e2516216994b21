"""KeelConfigs with package redirects, and the configs that they bear on."""

import hashlib

import yaml

from keel.api.effective.config import EffectiveConfig
from keel.api.v1.keelconfig import KeelConfigSpec
from keel.api.v1.revision import InputVersion
from tests.cli import running

PASSWORD, PROXY_PASSWORD = 'hunter2/@%41:#"{{1}}', "proxy-hunter2/@%41"
LOGIN = {"username": "mirror-user", "password": PASSWORD}
PROXY_LOGIN = {"username": "proxy-user", "password": PROXY_PASSWORD}
VENDOR = "https://vendor.example.invalid/"
TOOL = b"new"


def combine(*redirects):
    return EffectiveConfig.of("keel", {"a": KeelConfigSpec.model_validate({"packageRedirects": redirects})})


def secrets(**named):
    return tuple(
        InputVersion("Secret", f"keel/{name}", "uid", "1", {key: text.encode() for key, text in data.items()})
        for name, data in named.items()
    )


def download(url=f"{VENDOR}tool", spec=None, **params):
    params = {"url": url, "path": "/tool", "sha256": hashlib.sha256(TOOL).hexdigest()} | params
    return _config("tool", "download", spec, params)


def repository(url=f"{VENDOR}apt", spec=None, **params):
    return _config("vendor", "package_repository", spec, {"url": url, "repository_name": "vendor"} | params)


def certificates(authority):
    """Return the fields of an Access that trusts the authority, and is known to it."""
    return {
        "ca": authority.certificate.read_text(),
        "client_pem": "".join(x.read_text() for x in authority.client("a")),
    }


def files_with(text, *directories):
    files = (file for each in directories for file in each.rglob("*") if file.is_file() and not file.is_symlink())
    return sorted(file for file in files if text.encode() in file.read_bytes())


def _config(name, kind, spec, params):
    config = yaml.safe_load(running.manifest(name, type=kind, spec=spec, **params))
    config["metadata"]["namespace"] = "default"
    return config
