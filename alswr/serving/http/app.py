"""The ASGI application of one worker."""

import asyncio
import sqlite3
import traceback
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from functools import partial
from time import perf_counter
from typing import Any

import msgspec
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from alswr.errors import InputError
from alswr.progress import log
from alswr.serving.http import answers, openapi, requests
from alswr.serving.http.access import Refusal, check_request
from alswr.serving.http.batches import EventBatches, ListBatches
from alswr.serving.http.event_log import EventLog
from alswr.serving.http.event_rows import posted_rows
from alswr.serving.http.launching import Job
from alswr.serving.http.listing import lists_for
from alswr.serving.http.metrics import Metrics
from alswr.serving.http.servable import Servable

_JSON, _PROMETHEUS = b"application/json", CONTENT_TYPE_PLAIN_0_0_4.encode()
_ALWAYS = (b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")
_LONGEST_MESSAGE = 1000
_BAD_INPUT = (InputError, msgspec.DecodeError, UnicodeDecodeError)

Handler = Callable[[bytes], Awaitable[bytes] | bytes]
"""From the query of a GET, or the body of a POST, to the body of its answer."""


class App:
    def __init__(self, job: Job, servable: Servable, metrics: Metrics) -> None:
        self.servable = servable
        """It may be replaced between two requests."""
        self._token, self._metrics, path = job.token, metrics, job.options.events
        self._events = None if path is None else EventLog(path)
        self._writer = None if path is None else EventBatches(EventLog(path))
        lists = ListBatches(lambda asked: lists_for(self.servable, self._events, asked))
        document = openapi.document(has_token=bool(job.token), has_events=path is not None)
        self._routes: dict[str, dict[str, Handler]] = {
            "/recommend": {
                "GET": lambda query: lists.add(requests.from_query(query, requests.ListRequest)),
                "POST": lambda body: lists.add(requests.from_json(body, requests.ListRequest)),
            },
            "/similar": {"GET": partial(self._table, answers.similar, requests.SimilarRequest)},
            "/predict": {"GET": partial(self._table, answers.predict, requests.PredictRequest)},
            "/explain": {"GET": partial(self._table, answers.explain, requests.ExplainRequest)},
            "/events": {"POST": self._store},
            "/health": {"GET": self._health},
            "/metrics": {"GET": self._counters},
            "/openapi.json": {"GET": lambda query: msgspec.json.encode(document)},
        }

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        started, path, method = perf_counter(), scope["path"], scope["method"]
        status, more, kind = 200, _ALWAYS, _PROMETHEUS if path == "/metrics" else _JSON
        try:
            headers = dict(scope["headers"])
            check_request(headers, self._token, is_public=path == "/health")
            handler = self._handler(path, method)
            given = await _body(headers, receive) if method == "POST" else scope["query_string"]
            answer = handler(given)
            body = answer if isinstance(answer, bytes) else await answer
        except asyncio.CancelledError, KeyboardInterrupt:
            raise
        except BaseException as error:  # a panic in Polars is no Exception
            refusal = _refusal_for(error)
            status, more, kind = refusal.status, (*_ALWAYS, *refusal.headers), _JSON  # type: ignore[assignment]
            body = msgspec.json.encode({"error": str(refusal)[:_LONGEST_MESSAGE]})
        self._metrics.add_request(path, status, perf_counter() - started)
        head = (b"content-type", kind), (b"content-length", b"%d" % len(body)), *more
        await send({"type": "http.response.start", "status": status, "headers": head})
        await send({"type": "http.response.body", "body": body})

    def close(self) -> None:
        """The last connection to close moves the write-ahead log into the file."""
        for own in (self._writer, self._events):
            if own is not None:
                own.close()

    def _handler(self, path: str, method: str) -> Handler:
        if (methods := self._routes.get(path)) is None:
            raise Refusal(404, f"there is no such route; there are {', '.join(self._routes)}")
        if (handler := methods.get("GET" if method == "HEAD" else method)) is None:
            allowed = ", ".join(methods)
            raise Refusal(405, f"this route takes {allowed}", (b"allow", allowed.encode()))
        return handler

    def _table(self, answer: Callable[..., bytes], kind: Any, query: bytes) -> bytes:
        return answer(self.servable, self._events, requests.from_query(query, kind))

    async def _store(self, body: bytes) -> bytes:
        if self._writer is None:
            raise Refusal(404, "this server keeps no events; start it with --events FILE")
        rows = posted_rows(self.servable.model, requests.from_json(body, requests.Events))
        await self._writer.add(rows)
        self._metrics.add("events", len(rows))
        return b'{"stored":%d}' % len(rows)

    def _health(self, query: bytes) -> bytes:
        saved = datetime.fromtimestamp(self.servable.written, UTC).isoformat()
        return msgspec.json.encode(openapi.Health("ok", saved))

    def _counters(self, query: bytes) -> bytes:
        return self._metrics.as_text(self.servable.written)


async def _body(headers: dict[bytes, bytes], receive: Any) -> bytes:
    """No page can send JSON to another origin without first asking, which is refused."""
    size, parts = int(headers.get(b"content-length", 0)), []
    if headers.get(b"content-type", b"").partition(b";")[0].strip().lower() != _JSON:
        raise Refusal(415, "send the header 'Content-Type: application/json'")
    received = 0
    while max(size, received) <= requests.MOST_BODY_BYTES:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise Refusal(408, "the request was not finished")
        parts.append(message["body"])
        received += len(parts[-1])
        if not message["more_body"] and received <= requests.MOST_BODY_BYTES:
            return b"".join(parts)
    raise Refusal(413, f"a body may have at most {requests.MOST_BODY_BYTES:,} bytes")


def _refusal_for(error: BaseException) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, _BAD_INPUT):
        return Refusal(400, str(error))
    if isinstance(error, sqlite3.Error):
        return Refusal(503, f"the file of events cannot be used: {error}", (b"retry-after", b"5"))
    # The message may hold a client's text, which must not start a line of the log.
    where = "".join(traceback.format_tb(error.__traceback__))
    log.error(f"A request failed with {str(error)!a:.300} ({type(error).__name__}) in\n{where}")
    return Refusal(500, "the server failed; its log says where")
