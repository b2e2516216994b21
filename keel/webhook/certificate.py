"""The serving certificate, which follows its files."""

import ssl
from pathlib import Path

import structlog

from keel.errors import InputError

log = structlog.get_logger()


class Certificate:
    """Reloads a key pair, for one thread. Links stay unresolved, since a mounted Secret is updated by swapping one."""

    def __init__(self, cert_file: Path, key_file: Path) -> None:
        self._files = (cert_file, key_file)
        self._tried = self._contents()
        self._context = self._load()
        self.is_stale = False

    def current(self) -> ssl.SSLContext:
        """Return a context with the pair in the files, or else with the last pair that could be used."""
        # Read before loading, so that a change during the load is seen by the next call.
        contents = self._contents()
        if contents != self._tried:
            self._tried = contents
            try:
                self._context = self._load()
            except InputError as error:
                self.is_stale = True
                log.warning("keeping the previous certificate", reason=error.reason, message=error.message)
            else:
                self.is_stale = False
                log.info("certificate reloaded")
        return self._context

    def _contents(self) -> list[bytes] | None:
        try:
            return [each.read_bytes() for each in self._files]
        except OSError:
            return None

    def _load(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.minimum_version = ssl.TLSVersion.TLSv1_2
        try:
            context.load_cert_chain(*self._files, password="")  # With none, OpenSSL would prompt for an encrypted key.
        except OSError as error:
            fault = "they are not a whole, matching pair" if isinstance(error, ssl.SSLError) else error.strerror
            message = (
                f"Cannot serve with {self._files[0]} and {self._files[1]}: {fault}. "
                "Give --tls-cert-file and --tls-key-file a certificate and its unencrypted key, in PEM."
            )
            raise InputError(reason="CertificateUnusable", message=message) from error
        return context
