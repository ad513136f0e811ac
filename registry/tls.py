"""Which servers to believe over HTTPS, for the client and for nodes alike."""

import ssl
from functools import cache
from pathlib import Path

import httpx

from registry.errors import SetupError


@cache
def trusting(ca: Path | None = None) -> ssl.SSLContext:
    """The usual authorities, and those in `ca`. Shared, since loading them is most of a client's cost."""
    context = httpx.create_ssl_context()
    if ca:
        try:
            context.load_verify_locations(cadata=certificates_in(ca))
        except (ssl.SSLError, ValueError):
            raise SetupError(f"{ca} holds no PEM certificate.", "Check SCHEMALOG_TLS_CA.") from None
    return context


def certificates_in(path: Path) -> str:
    """PEM is ASCII, so what else an editor has added, such as a BOM or UTF-16's zeros, can be dropped."""
    try:
        return path.read_bytes().replace(b"\0", b"").decode("ascii", errors="ignore")
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}.", "Check the TLS settings.") from None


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
