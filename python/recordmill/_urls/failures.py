"""What the exceptions of fsspec's many back ends mean, and keeping secrets out of their text."""

import email.utils
import errno
import re
import socket
import ssl
import time
from collections.abc import Iterator, Mapping
from typing import Any

_EXTRAS = {"fsspec": "fsspec", "aiohttp": "fsspec", "yarl": "fsspec", "huggingface_hub": "hf"}
# The base classes of broken connections in aiohttp, httpx, Azure's SDK and botocore. They are
# matched by name, since importing those libraries to ask would be slow, and they may be absent.
_CONNECTION_ERRORS = {
    "ClientConnectionError",
    "ClientPayloadError",
    "TransportError",
    "ServiceRequestError",
    "ServiceResponseError",
    "HTTPClientError",
}
_FINAL_ERRNOS = {errno.EISDIR, errno.ENOTDIR, errno.EINVAL, errno.ENOSPC, errno.EROFS}
_SHORTEST_SECRET = 4


class Failure(Exception):
    """As the core's RequestFailure. `retry_after` is in seconds."""

    def __init__(
        self, cause: str, kind: str = "io", *, transient: bool = False, retry_after: float = 0
    ) -> None:
        super().__init__(cause)
        self.cause = cause
        self.kind = kind
        self.transient = transient
        self.retry_after = retry_after


def changed() -> Failure:
    return Failure("the file has changed since it was opened", "changed")


def ignores_ranges() -> Failure:
    return Failure(
        "the server ignores Range requests, so the file can only be read from its start; pass "
        "`cache` with room for all of it, or use `stream`, or download it",
        "unsupported",
    )


def http_time(text: str) -> int | None:
    """Seconds since the Unix epoch, or None if the text is no date."""
    try:
        return int(email.utils.parsedate_to_datetime(text).timestamp())
    except (ValueError, OverflowError):
        return None


def refusal(status: int, reason: str, headers: Mapping[str, str]) -> Failure:
    """The failure for an HTTP status of 300 or more."""
    cause = f"HTTP status {status}: {reason}"
    if status in (404, 410):
        return Failure(f"there is no such file ({cause})", "not_found")
    if status in (401, 403):
        return Failure(f"access is denied ({cause}); check `storage_options`")
    if status not in (408, 429) and (status < 500 or status in (501, 505)):
        return Failure(cause)
    # The header is a number of seconds, or a date.
    wait = headers.get("Retry-After", "").strip()
    seconds = float(wait) if re.fullmatch(r"[0-9.]*[0-9]", wait) and wait.count(".") < 2 else 0
    if not seconds and (date := http_time(wait)) is not None:
        seconds = date - time.time()
    return Failure(cause, transient=True, retry_after=min(max(seconds, 0), 10**9))


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__


def _http_refusal(error: BaseException) -> Failure | None:
    """Most libraries' exceptions carry the status and headers, or the answer that has them."""
    for holder in (getattr(error, "response", None), error):
        status = getattr(holder, "status_code", None) or getattr(holder, "status", None)
        if isinstance(status, int) and status >= 400:
            return refusal(status, str(error), getattr(holder, "headers", None) or {})
    return None


def _is_transient(error: BaseException) -> bool:
    for cause in _causes(error):
        unknown_host = isinstance(cause, socket.gaierror) and cause.errno == socket.EAI_NONAME
        if unknown_host or isinstance(cause, ssl.SSLCertVerificationError):
            return False
    if any(kind.__name__ in _CONNECTION_ERRORS for kind in type(error).__mro__):
        return True
    return isinstance(error, OSError | EOFError) and (
        getattr(error, "errno", None) not in _FINAL_ERRNOS
    )


def failure_from(error: BaseException) -> Failure:
    if isinstance(error, Failure):
        return error
    if isinstance(error, ImportError):
        missing = {getattr(cause, "name", "") for cause in _causes(error)} & _EXTRAS.keys()
        advice = f"; install the extra recordmill[{_EXTRAS[missing.pop()]}]" if missing else ""
        return Failure(f"{error}{advice}", "unsupported")
    for cause in _causes(error):
        if (refused := _http_refusal(cause)) is not None:
            return refused
    text = f"{type(error).__name__}: {error}".removesuffix(": ")
    if isinstance(error, FileNotFoundError):
        return Failure(text, "not_found")
    if isinstance(error, PermissionError):
        return Failure(f"access is denied ({text}); check `storage_options`")
    if isinstance(error, NotImplementedError):
        return Failure(text, "unsupported")
    return Failure(text, transient=_is_transient(error))


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, str):
        # A message may quote one word of "Bearer TOKEN", or one field of a connection string.
        yield value
        yield from (word for word in re.split(r"[\s;=:@&]", value) if len(word) >= 8)
    elif isinstance(value, Mapping):
        yield from _texts_in(list(value.values()))
    elif isinstance(value, list | tuple | set):
        for item in value:
            yield from _texts_in(item)


def without_secrets(text: str, options: Mapping[str, Any]) -> str:
    """Hides the options' values, and the passwords and queries of URLs, which may be signatures."""
    for secret in sorted(_texts_in(options), key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "***")
    text = re.sub(r"(://[^/\s:@]*:)[^/\s@]*@", r"\1***@", text)
    text = re.sub(r"(://[^\s?'\"]*\?)[^\s'\"]+", r"\1***", text)
    return " ".join(text.encode(errors="replace").decode().split())
