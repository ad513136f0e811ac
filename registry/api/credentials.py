"""Finds who a request is from in its headers, ahead of the router, so that no path is left out."""

import base64
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from starlette.routing import compile_path
from starlette.types import Scope

from registry.access import vouchers
from registry.access.principals import ANONYMOUS, UNVERIFIED, Identity, Unauthenticated
from registry.access.trust import Trust
from registry.api.forwarding import FORWARDED, REQUEST_ID, target_of
from registry.api.routes import Policy, Route
from registry.services.signin import SignIn

MAX_CREDENTIAL_BYTES = 32_000

Headers = Mapping[bytes, bytes]

_VOUCHER = vouchers.HEADER.lower().encode()
_LABELS = (REQUEST_ID.lower().encode(), FORWARDED.lower().encode())
_ANONYMOUS = Identity(ANONYMOUS)
_HOW = "Send a token as Bearer, as the Basic password or as x-api-key. The command reads SCHEMALOG_TOKEN."


class Credentials:
    def __init__(self, trust: Trust, sign_in: SignIn, routes: Sequence[Route]) -> None:
        self.trust = trust
        self._sign_in = sign_in
        self._all = [(route, compile_path(route.path)[0]) for route in routes]
        self._open = [each for each in self._all if each[0].policy is Policy.OPEN]

    def recall(self, headers: Headers) -> Identity | None:
        """Who it is, if that can be told with no work."""
        if _VOUCHER in headers:
            return None
        credential = _credential(headers)
        if self.trust.sign_in:
            return self._sign_in.recall(credential)
        return _claimed(credential) if credential else _ANONYMOUS

    async def identify(self, scope: Scope, headers: Headers) -> Identity | None:
        """None on an open route, whatever was sent."""
        if _routes_to(self._open, scope) and _routes_to(self._all, scope) is Policy.OPEN:
            return None
        if _VOUCHER in headers:  # a node with sign-in off refuses these, or it would skip the caller's checks
            return self._voucher(headers).identity
        if not (credential := _credential(headers)):
            raise Unauthenticated("This server needs sign-in, and the request has no credentials.", _HOW)
        return await self._sign_in.identify(credential, _token_in(credential))

    def check_vouched(self, scope: Scope, headers: Headers, body: bytes) -> None:
        """That a voucher was made for this very request."""
        if _VOUCHER in headers:
            labels = (headers[name] for name in _LABELS if name in headers)
            arrived = vouchers.fingerprint(scope["method"], target_of(scope), body, *labels)
            if self._voucher(headers).request != arrived:
                raise vouchers.BadVoucher

    def _voucher(self, headers: Headers) -> vouchers.Voucher:
        return vouchers.verify(headers[_VOUCHER], self.trust.admin_tokens, self.trust.now_ms())


def _routes_to(routes: Sequence[tuple[Route, re.Pattern[str]]], scope: Scope) -> Policy | None:
    """The policy of the first route that matches, as the router would choose."""
    method, path = scope["method"], scope["raw_path"].decode("latin-1").rstrip("/")
    return next(
        (it.policy for it, pattern in routes if it.method == method and pattern.fullmatch(path)), None
    )


def _credential(headers: Headers) -> bytes:
    if credential := headers.get(b"authorization"):
        return credential
    return b"Bearer " + key if (key := headers.get(b"x-api-key")) else b""


def _token_in(credential: bytes) -> str:
    scheme, _, token = credential.decode("latin-1").partition(" ")
    if len(credential) <= MAX_CREDENTIAL_BYTES:
        if scheme.lower() == "bearer" and token.strip():
            return token.strip()
        if password := _basic(credential)[1]:
            return password
    raise Unauthenticated("The request's credentials hold no token.", _HOW)


def _basic(credential: bytes) -> tuple[str, str]:
    """The user and the password, or nothing."""
    scheme, _, encoded = credential.partition(b" ")
    if scheme.lower() == b"basic":
        with suppress(ValueError):
            user, _, password = base64.b64decode(encoded).decode().partition(":")
            return user, password
    return "", ""


def _claimed(credential: bytes) -> Identity:
    """With sign-in off, a name in HTTP Basic is recorded as a claim and no more."""
    user = _basic(credential)[0]
    return Identity(UNVERIFIED + user[:100]) if user and user.isprintable() else _ANONYMOUS
