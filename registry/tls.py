"""HTTPS for the client and for nodes alike: which servers to believe, and a server's own certificate."""

import os
import ssl
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import httpx

from registry.errors import SetupError


@cache
def trusting(ca: Path | None) -> ssl.SSLContext:
    """The usual authorities, and those in `ca`. Shared, since loading them is most of a client's cost."""
    context = httpx.create_ssl_context()
    if ca:
        try:
            context.load_verify_locations(cadata=_certificates_in(ca))
        except (ssl.SSLError, ValueError):
            raise SetupError(f"{ca} holds no PEM certificate.", "Check SCHEMALOG_TLS_CA.") from None
    return context


def client_trust(ca: str | Path | None, urls: Iterable[str]) -> ssl.SSLContext:
    ca = ca or os.environ.get("SCHEMALOG_TLS_CA")
    if not ca and all(url.startswith("http://") for url in urls):
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # believes nobody, and so loads nothing
    return trusting(Path(ca) if ca else None)


def serving(certificate: Path, key: Path | None) -> ssl.SSLContext:
    def refuse_to_prompt() -> str:
        raise SetupError(f"The key in {key or certificate} is encrypted.", "Decrypt it with `openssl pkey`.")

    context, files = (
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER),
        " and ".join(str(it) for it in (certificate, key) if it),
    )
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    try:
        context.load_cert_chain(certificate, key, refuse_to_prompt)
    except ssl.SSLError:
        raise SetupError(
            f"Cannot find a PEM certificate and its own private key in {files}.",
            "Check --tls-cert and --tls-key.",
        ) from None
    except OSError as error:
        raise SetupError(
            f"Cannot read {files}: {error.strerror}.", "Check --tls-cert and --tls-key."
        ) from None
    return context


def _certificates_in(path: Path) -> str:
    """PEM is ASCII, so what else an editor has added, such as a BOM or UTF-16's zeros, can be dropped."""
    try:
        return path.read_bytes().replace(b"\0", b"").decode("ascii", errors="ignore")
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}.", "Check SCHEMALOG_TLS_CA.") from None


def distrust_in(error: BaseException | None) -> str | None:
    """Why the server's certificate was refused, if that is what went wrong."""
    while error is not None:
        if isinstance(error, ssl.SSLCertVerificationError):
            return error.verify_message.rstrip(".")
        error = error.__cause__ or error.__context__
    return None


def failure_of(error: Exception) -> str:
    """A few words on a failed request, with nothing of the request in them."""
    why = distrust_in(error)
    return f"its certificate is not trusted: {why}; see --tls-ca" if why else type(error).__name__
