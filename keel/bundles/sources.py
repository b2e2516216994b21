"""Downloading what spec.source names, by the KeelConfigs' redirects."""

import contextlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from keel.api.access import DIRECT, Access
from keel.api.effective.config import REDIRECTED_PARAM
from keel.api.v1 import references
from keel.api.v1 import source as source_api
from keel.api.v1.nodeconfig import NodeConfig
from keel.api.v1.references import Input
from keel.api.v1.revision import InputVersion
from keel.api.v1.source import CONFIG_MAP_KEY
from keel.bundles import archive, logins
from keel.bundles.manifest import BundleFile
from keel.errors import KeelError
from keel.render import redirects

MOST_SECONDS = 600
_LOGIN_KEY = ".dockerconfigjson"
_CA_KEY = "ca.crt"

Reader = Callable[[str, Input], InputVersion | KeelError]
"""Given a NodeConfig's namespace, it returns a ConfigMap or Secret as it is now. One that is missing has no UID."""


@dataclass(frozen=True)
class Downloader:
    read: Reader
    root: Path | None = None
    """The host whose CAs are trusted."""
    files: Sequence[BundleFile] = ()
    """Each stands in for the sources that have its digest."""
    contents: Sequence[bytes] = ()
    """Likewise, but held in memory."""
    as_user: bool = False
    """Whether Docker's stored login stands in for a pull Secret that is not there."""

    def download(self, config: NodeConfig, file: BinaryIO) -> None:
        """Write the config's bundle. Raises KeelError, also if what was written has another digest."""
        source = config.spec.source
        assert source
        if given := next((each for each in self.files if each.has(source.digest)), None):
            with given.path.open("rb") as content:
                archive.save(iter(lambda: content.read(archive.PIECE_BYTES), b""), file, given.sha256, str(given.path))
        elif held := next((each for each in self.contents if BundleFile.of(each).has(source.digest)), None):
            file.write(held)
        elif source.config_map_ref:
            subject, data = self._data(config, "ConfigMap", source.config_map_ref.name)
            if CONFIG_MAP_KEY not in data:
                message = f"The {subject} has no key {CONFIG_MAP_KEY}. Use --from-file={CONFIG_MAP_KEY}=FILE."
                raise KeelError(reason="KeyNotFound", message=message)
            archive.save([data[CONFIG_MAP_KEY]], file, source.digest, f"the {subject}")
        elif source.url:
            from keel.bundles import web

            url, access = self._url(config, source.url)
            with contextlib.closing(web.download(url, access, self.root, MOST_SECONDS)) as pieces:
                archive.save(pieces, file, source.digest, web.shown(url))
        else:
            from keel.bundles import oci

            repository, access = self._repository(config, source)
            oci.pull(repository, source.digest, file, access, self.root, MOST_SECONDS)

    def _url(self, config: NodeConfig, url: str) -> tuple[str, Access]:
        used = config.spec.source_redirects
        first = next((each for each in used.package_redirects if each.matches(url)), None)
        named = (first.secret_ref, first.cert_secret_ref, first.proxy_secret_ref) if first else ()
        secrets = [self._object(config, "Secret", used.secret_name(each.name)) for each in named if each]
        followed = redirects.follow({REDIRECTED_PARAM: url}, None, used, secrets, drop_key=False)
        return (followed.params[REDIRECTED_PARAM] or url, followed.access) if followed else (url, DIRECT)

    def _repository(self, config: NodeConfig, source: source_api.Source) -> tuple[str, Access]:
        reference, used = source.oci or "", config.spec.source_redirects
        redirect = next((each for each in used.image_redirects if each.matches(reference)), None)
        reference = redirect.rewrite(reference) if redirect else reference
        if not (parts := re.fullmatch(f"({source_api.REPOSITORY})(:{source_api.TAG})?@.*", reference)):
            message = (
                f"An image redirect turns spec.source.oci into {reference}, which is not valid. Fix its newPrefix."
            )
            raise KeelError(reason="InvalidRedirect", message=message)
        repository, login, authorities = parts[1], None, []
        names = [used.secret_name(each.name) for each in redirect.image_pull_secrets] if redirect else []
        own = source.secret_ref.name if source.secret_ref else None
        for name in (*names, *filter(None, [own])):
            # A redirect's Secrets may be meant for pods alone, and a mirror needs no login for the origin.
            required = name == own and not (self.as_user or (redirect and redirect.new_prefix))
            subject, data = self._data(config, "Secret", name, required=required)
            if required and data.keys().isdisjoint((_LOGIN_KEY, _CA_KEY)):
                message = (
                    f"The {subject} has no key {_LOGIN_KEY}. Create it with kubectl create secret docker-registry."
                )
                raise KeelError(reason="KeyNotFound", message=message)
            if _LOGIN_KEY in data and not login:
                login = logins.in_secret(data[_LOGIN_KEY], repository, f"The {subject}")
            authorities += [data[_CA_KEY].decode(errors="ignore")] if data.get(_CA_KEY) else []
        username, password = login or (logins.stored(repository) if self.as_user else None) or ("", "")
        return repository, Access(username, password, ca="\n".join(authorities))

    def _data(self, config: NodeConfig, kind: str, name: str, *, required: bool = True) -> tuple[str, dict[str, bytes]]:
        subject = f"{kind} {'/'.join(references.locate(name, config.ref.namespace))}"
        if not (found := self._object(config, kind, name)).uid and required:
            advice = "Give it with -f, or give the bundle with --bundle" if self.as_user else "Create it"
            raise KeelError(reason="SourceNotFound", message=f"There is no {subject} for spec.source. {advice}.")
        return subject, dict(found.data)

    def _object(self, config: NodeConfig, kind: str, name: str) -> InputVersion:
        if isinstance(found := self.read(config.ref.namespace, Input(kind, name, has_values=True)), KeelError):
            raise found
        return found
