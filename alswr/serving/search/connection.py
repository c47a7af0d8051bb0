"""JSON over HTTP to one server, with credentials, TLS and bounded retries."""

import base64
import json
import os
import re
import ssl
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote, urlsplit

from alswr.errors import InputError, import_extra
from alswr.io.places import explained, shown
from alswr.serving.search.options import ConnectOptions

AUTHORIZATION = "ALSWR_SEARCH_AUTHORIZATION"
LOGIN = "ALSWR_SEARCH_LOGIN"
BUSY = (429, 502, 503, 504)

_PAUSES = (0.1, 0.5, 2, 6)
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,149}")


class Connection:
    """To the server of a URL that ends in the name of an index. Threads may share it."""

    encode = staticmethod(json.JSONEncoder(separators=(",", ":"), check_circular=False).encode)

    def __init__(self, url: str, options: ConnectOptions) -> None:
        self._httpx = import_extra("httpx", "search")
        self.shown = shown(url)
        try:
            parts = urlsplit(url)
            login, _, host = parts.netloc.rpartition("@")
            path, _, self.name = parts.path.rstrip("/").rpartition("/")
            # Without the login, since httpx logs its URLs and --show-query prints them.
            self.base = f"{parts.scheme}://{host}{path}"
            self._httpx.URL(self.base)
            is_plain = parts.hostname and parts.port != 0 and not (parts.query or parts.fragment)
            is_plain = is_plain and parts.scheme in ("http", "https") and "@" not in parts.path
        except ValueError, self._httpx.InvalidURL:
            is_plain = False
        if not (is_plain and _NAME.fullmatch(self.name) and self.name != "solr"):
            raise InputError(
                f"{self.shown} is not the URL of an index, such as http://localhost:8983/solr/items"
                " for Solr or http://localhost:9200/items for OpenSearch"
            )
        self._headers = {"Content-Type": "application/json", **_credentials(unquote(login))}
        self._timeouts = {"timeout": self._httpx.Timeout(options.timeout).as_dict()}
        # A client's cookies, redirects and URL merging would double our share of a query's time.
        limits = self._httpx.Limits(max_connections=None, max_keepalive_connections=None)
        verify = _tls(options, self._httpx) if parts.scheme == "https" else False
        self._transport = self._httpx.HTTPTransport(verify=verify, limits=limits)
        self._urls: dict[str, Any] = {}
        self._has_answered = False

    def send(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        may_be_missing: bool = False,
        may_be_forbidden: bool = False,
        is_busy: Callable[[Any], bool] = lambda answer: False,
        is_done: Callable[[], bool] | None = None,
    ) -> Any:
        """The JSON answer. A request may be sent again, so repeating it must do no harm.

        One that fails when repeated has `is_done`, which tells whether a try whose answer was lost
        took effect. The answer is then None.
        """
        content = body if body is None or isinstance(body, bytes) else self.encode(body).encode()
        if path not in self._urls:
            self._urls[path] = self._httpx.URL(self.base + path)
        request = self._httpx.Request(
            method,
            self._urls[path],
            headers=self._headers,
            content=content,
            extensions=self._timeouts,
        )
        for tries, pause in enumerate((*_PAUSES, None)):
            try:
                response = self._transport.handle_request(request)
                response.read()
            except self._httpx.RequestError as error:
                # A server that never answered is more likely mistyped than restarting.
                if pause is None or not self._has_answered:
                    raise self._unreachable(error) from None
            else:
                self._has_answered, status = True, response.status_code
                if (status == 404 and may_be_missing) or (status == 403 and may_be_forbidden):
                    return None
                # An earlier try may still be under way, and be why this one is refused.
                may_be_done = tries and is_done and status >= 400
                if pause is None or not (status in BUSY or may_be_done):
                    answer = self._answer(response)
                    if pause is None or not is_busy(answer):
                        return answer
            time.sleep(pause)
            if is_done and is_done():
                return None

    def _answer(self, response: Any) -> Any:
        status = response.status_code
        if status in (401, 403):
            raise InputError(
                f"{self.shown} refused the credentials, or their rights ({status}); "
                f"give USER:PASSWORD in {LOGIN}"
            )
        try:
            answer = json.loads(response.content)
        except ValueError:
            answer = None
        if not isinstance(answer, dict):
            raise InputError(f"{self.shown} did not answer as Solr or OpenSearch does ({status})")
        if status >= 300:
            raise InputError(f"{self.shown} answered {status}: {reason(answer.get('error'))}")
        return answer

    def _unreachable(self, error: Exception) -> InputError:
        hint = "; name the authority with --ca-cert" if "VERIFY_FAILED" in str(error) else ""
        return InputError(f"cannot reach {self.shown}: {str(error) or type(error).__name__}{hint}")


def reason(error: Any) -> str:
    """One line from either engine's error object."""
    if isinstance(error, dict):
        cause = error.get("caused_by") or next(iter(error.get("root_cause", ())), error)
        error = cause.get("reason") or cause.get("msg") or cause.get("type")
    return " ".join(str(error).split())[:300]


def _credentials(login: str) -> dict[str, str]:
    if login := login or os.environ.get(LOGIN, ""):
        return {"Authorization": f"Basic {base64.b64encode(login.encode()).decode()}"}
    header = os.environ.get(AUTHORIZATION, "").strip()
    if not (header.isascii() and header.isprintable()):  # the library's error would quote it
        raise InputError(f"{AUTHORIZATION} must be one line of ASCII, such as: Bearer TOKEN")
    return {"Authorization": header} if header else {}


def _tls(options: ConnectOptions, httpx: Any) -> ssl.SSLContext:
    if options.ca_cert is None:
        context = httpx.create_ssl_context()
    else:
        with explained("read --ca-cert", options.ca_cert):
            context = ssl.create_default_context(cafile=options.ca_cert)
    if options.client_cert is not None:
        with explained("read --client-cert", options.client_cert):
            context.load_cert_chain(options.client_cert, password="")  # never prompt
    return context
