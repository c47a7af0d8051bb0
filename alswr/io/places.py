"""Paths and URLs: what kind they are, how they are shown, and how they fail."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote

from alswr.errors import AlswrError, InputError
from alswr.inputs import Place

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+_]+)://")
_DATABASES = ("mysql", "mariadb", "postgres", "postgresql", "sqlite")
# In a file's URL, what looks like a password may be a port and a path that holds an @.
_PASSWORD = re.compile(r"(?:sql|db|postgres)[\w+]*://[^/:]*:(.*)@|://[^/:]*:(?!\d+/)(.*)@")
_SECRET_PARAMETER = re.compile(r"[?&][\w-]*(?:pass|pwd|secret|token|sig|key)[\w-]*=([^&]*)", re.I)


class PlaceNotFoundError(InputError):
    """There is no such file or folder."""


def scheme(place: Place) -> str | None:
    found = _SCHEME.match(os.fspath(place))
    return found[1].lower().partition("+")[0] if found else None


def is_database(place: object) -> bool:
    return isinstance(place, str) and scheme(place) in _DATABASES


def is_remote(place: Place) -> bool:
    return scheme(place) not in (None, "file")


def local_path(place: Place) -> str:
    return os.path.expanduser(os.fspath(place).removeprefix("file://"))  # noqa: PTH111


def shown(place: Place) -> str:
    """The place as messages and model files may hold it: without passwords."""
    text = os.fspath(place)
    if scheme(text):
        for pattern in (_PASSWORD, _SECRET_PARAMETER):
            text = pattern.sub(_masked, text)
    return text


def _masked(found: re.Match[str]) -> str:
    start, end = found.span(found.lastindex or 0)
    return f"{found.string[found.start() : start]}***{found.string[end : found.end()]}"


@contextmanager
def explained(
    verb: str, place: Place, kinds: tuple[type[BaseException], ...] = ()
) -> Iterator[None]:
    """Turn the system's errors, and `kinds`, into one message.

    The clients of remote stores and databases share no base class, so for a URL any error counts.
    """
    kinds += (Exception if is_remote(place) else OSError,)
    try:
        yield
    except AlswrError:
        raise
    except kinds as error:
        reason = getattr(error, "strerror", None) or str(getattr(error, "orig", error))
        kind = InputError
        if isinstance(error, FileNotFoundError):
            kind, reason = PlaceNotFoundError, "no such file or folder"
        reason = reason.strip().partition("\n")[0] or type(error).__name__
        text = os.fspath(place)
        matches = [*_PASSWORD.finditer(text), *_SECRET_PARAMETER.finditer(text)]
        for secret in filter(None, (found[found.lastindex or 0] for found in matches)):
            reason = re.sub(
                rf"(?<!\w)({re.escape(secret)}|{re.escape(unquote(secret))})(?!\w)", "***", reason
            )
        raise kind(f"cannot {verb} {shown(place)}: {reason}", file=shown(place)) from None
