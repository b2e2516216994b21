"""A throwaway certificate authority."""

import datetime
import ipaddress
import uuid
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID


class KeyPair(NamedTuple):
    certificate: Path
    key: Path


class Authority:
    """With a `parent` it is an intermediate. Without `identifiers`, no certificate names its key or its issuer's."""

    def __init__(self, directory, parent=None, *, identifiers=True):
        self._directory, self._identifiers = directory, identifiers
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _subject("keel-bed-intermediate" if parent else "keel-bed")
        # Python 3.13 verifies strictly: an authority needs key usage, and every certificate key identifiers.
        usage = x509.KeyUsage(
            digital_signature=True,
            content_commitment=False,
            key_encipherment=False,
            data_encipherment=False,
            key_agreement=False,
            key_cert_sign=True,
            crl_sign=False,
            encipher_only=False,
            decipher_only=False,
        )
        authority = x509.BasicConstraints(ca=True, path_length=None)
        self.certificate = (parent or self)._issue(self._name, [authority, usage], self._key).certificate

    def client(self, name, groups=()):
        return self._issue(_subject(name, groups), [x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH])])

    def server(self, addresses, names=()):
        known_as = [*(x509.IPAddress(ipaddress.ip_address(one)) for one in addresses), *map(x509.DNSName, names)]
        usage = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH])
        return self._issue(_subject("server"), [usage, x509.SubjectAlternativeName(known_as)])

    def _issue(self, subject, critical_extensions, key=None):
        key = key or ec.generate_private_key(ec.SECP256R1())
        now = datetime.datetime.now(datetime.UTC)
        builder = (
            x509.CertificateBuilder()
            .subject_name(subject)
            .issuer_name(self._name)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - datetime.timedelta(days=1))
            .not_valid_after(now + datetime.timedelta(days=30))
        )
        if self._identifiers:
            builder = builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
            issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
            builder = builder.add_extension(issuer, critical=False)
        for extension in critical_extensions:
            builder = builder.add_extension(extension, critical=True)
        stem = self._directory / uuid.uuid4().hex
        pair = KeyPair(stem.with_suffix(".crt"), stem.with_suffix(".key"))
        pem = serialization.Encoding.PEM
        pair.certificate.write_bytes(builder.sign(self._key, hashes.SHA256()).public_bytes(pem))
        pair.key.write_bytes(
            key.private_bytes(pem, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption())
        )
        return pair


def _subject(name, groups=()):
    organizations = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group) for group in groups]
    return x509.Name([*organizations, x509.NameAttribute(NameOID.COMMON_NAME, name)])
