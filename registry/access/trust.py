"""Whom a node believes, and how it proves itself to the other nodes."""

import hmac
import ssl
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from registry.access import vouchers
from registry.access.principals import Identity
from registry.settings import Settings
from registry.tls import trusting


@dataclass
class Trust:
    """The default is sign-in off."""

    sign_in: bool = False
    admin_tokens: tuple[str, ...] = field(default=(), repr=False)  # the first one signs
    ca: Path | None = None
    now_ms: Callable[[], int] = lambda: time.time_ns() // 1_000_000

    @classmethod
    def of(cls, settings: Settings) -> "Trust":
        given = (settings.admin_token, settings.spare_admin_token)
        tokens = tuple(token.get_secret_value() for token in given if token)
        return cls(bool(tokens), tokens, settings.tls_ca)

    @property
    def verify(self) -> ssl.SSLContext:
        return trusting(self.ca)

    def is_admin_token(self, secret: str) -> bool:
        return any(hmac.compare_digest(secret.encode(), token.encode()) for token in self.admin_tokens)

    def vouch(self, identity: Identity, fingerprint: str) -> list[tuple[bytes, bytes]]:
        """The headers for a request to another node."""
        if not self.admin_tokens:
            return []
        voucher = vouchers.Voucher(identity, fingerprint, self.now_ms())
        return [(vouchers.HEADER.encode(), vouchers.sign(voucher, self.admin_tokens[0]))]
