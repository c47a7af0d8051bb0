"""Who may ask: the address and token at the start, and the headers of each request."""

import functools
import hmac
import ipaddress
import os
import re
import socket
from pathlib import Path
from typing import Any

from alswr.errors import InputError
from alswr.serving.http.options import TOKEN_VARIABLE, ServeOptions


class Refusal(Exception):
    """A request that gets an error."""

    def __init__(self, status: int, message: str, *headers: tuple[bytes, bytes]) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers


def token_of(options: ServeOptions) -> bytes | None:
    """No message shows the file's name, in case that is the token itself."""
    if options.token_file is None:
        source, token = TOKEN_VARIABLE, os.environb.get(TOKEN_VARIABLE.encode()) or None
    else:
        try:
            source, token = "--token-file", Path(options.token_file).read_bytes()
        except OSError as error:
            raise InputError(f"cannot read --token-file: {error.strerror}") from None
    if token is None:
        return None
    token = token.removeprefix(b"\xef\xbb\xbf").strip()
    if not re.fullmatch(rb"[!-~]{1,1024}", token):
        raise InputError(f"{source} must hold one word of up to 1,024 ASCII characters")
    return token


def address_of(options: ServeOptions, *, has_token: bool) -> tuple[socket.AddressFamily, Any]:
    """What to bind. Of a name's addresses, one of IPv4 comes first."""
    try:
        found = socket.getaddrinfo(options.host, options.port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise InputError(f"--host {options.host!r} is not an address: {error}") from None
    family, *_, address = min(found, key=lambda own: own[0] != socket.AF_INET)
    if not has_token and not ipaddress.ip_address(address[0]).is_loopback:
        raise InputError(
            f"--host {options.host!r} can be reached from other machines, so it needs a token; "
            f"name a file that holds one with --token-file, or set {TOKEN_VARIABLE}"
        )
    return family, address


def check_request(headers: dict[bytes, bytes], token: bytes | None, *, is_public: bool) -> None:
    """Browsers mark what a page asks for, and a page cannot remove those marks."""
    host, origin = headers.get(b"host", b"localhost"), headers.get(b"origin")
    is_foreign = origin is not None and origin not in (b"http://" + host, b"https://" + host)
    if is_foreign or headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site"):
        raise Refusal(403, "a page of another origin may not use this server")
    if token is None:
        # A page whose own name has been pointed at this machine counts as the same origin.
        if not _is_local(host):
            raise Refusal(403, "without a token, the Host must be localhost or a loopback address")
    elif not is_public:
        scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() != b"bearer" or not hmac.compare_digest(given.strip(), token):
            challenge = b"www-authenticate", b"Bearer"
            raise Refusal(401, "send the header 'Authorization: Bearer TOKEN'", challenge)


@functools.lru_cache(16)
def _is_local(host: bytes) -> bool:
    name = re.sub(r":\d*$", "", host.decode("latin-1")).strip("[]").lower()
    try:
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False
