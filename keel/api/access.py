"""How a redirected URL is to be fetched. Modules import this, so it needs only the standard library."""

import dataclasses
import json
from dataclasses import dataclass
from typing import Self

VARIABLE = "keel_redirect"


@dataclass(frozen=True, repr=False)
class Access:
    """A redirect's settings, with what its Secrets hold. It goes to the role, and into no record."""

    username: str = ""
    password: str = ""
    bearer_token: str = ""
    ca: str = ""
    client_pem: str = ""
    """The certificate, and then its key."""
    proxy: str = ""
    """scheme://host:port"""
    proxy_username: str = ""
    proxy_password: str = ""
    signing_key: str = ""
    """Only one from a Secret. Any other is a param."""
    timeout: float = 0
    insecure: bool = False

    @classmethod
    def decode(cls, text: str) -> Self:
        return cls(**json.loads(text or "{}"))

    def encode(self) -> str:
        return json.dumps(dataclasses.asdict(self))

    @property
    def credentials(self) -> list[bytes]:
        return [
            each.encode() for each in (self.password, self.bearer_token, self.client_pem, self.proxy_password) if each
        ]

    @property
    def has_secrets(self) -> bool:
        return dataclasses.replace(self, timeout=0, insecure=False) != DIRECT


DIRECT = Access()
