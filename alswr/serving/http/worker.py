"""One worker: uvicorn round the application, and its line to the supervisor."""

import asyncio
import gc
import logging
import os
import socket
from collections import deque
from typing import Any

import uvicorn
import uvloop
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from alswr.progress import log
from alswr.serving.http import snapshot
from alswr.serving.http.app import App
from alswr.serving.http.launching import Job
from alswr.serving.http.metrics import Metrics
from alswr.serving.http.servable import Servable
from alswr.serving.http.warming import warm_up

STOP_SECONDS = 5
"""How long unfinished requests get after TERM."""
REQUEST_SECONDS = 10
_IDLE_SECONDS = 75  # longer than the usual proxy's, so that the proxy closes first
_MOST_HEAD_BYTES = 1 << 16
_TOO_LONG = b'{"error":"the request line and headers may have at most 64 KiB"}'
_LONG_HEAD = b"HTTP/1.1 431 Request Header Fields Too Large\r\nconnection: close\r\n"
_LONG_HEAD += b"content-type: application/json\r\ncontent-length: %d\r\n\r\n" % len(_TOO_LONG)


def run_worker(job: Job, listener: socket.socket, line: socket.socket, metrics: Metrics) -> None:
    """The supervisor sends a snapshot down the line, and gets a byte once that is being served."""
    log.setLevel(max(job.log_level, logging.WARNING))  # remarks would quote clients' text
    uvloop.run(_serve(job, listener, line, metrics))


async def _serve(job: Job, listener: socket.socket, line: socket.socket, metrics: Metrics) -> None:
    if (servable := _received(line)) is None:
        return
    app = App(job, servable, metrics)
    del servable
    config = uvicorn.Config(
        app,
        http=BoundedProtocol,
        interface="asgi3",
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_IDLE_SECONDS,
        timeout_graceful_shutdown=STOP_SECONDS,
    )
    server = uvicorn.Server(config)

    async def follow() -> None:
        try:
            while True:
                line.send(b"\1")
                if (later := await asyncio.to_thread(_received, line)) is None:
                    break
                app.servable = later
                gc.collect()  # the old snapshot's memory goes with the last reference to it
        finally:
            server.should_exit = True

    following = asyncio.create_task(follow())
    try:
        await server.serve([listener])
    finally:
        following.cancel()
        line.shutdown(socket.SHUT_RD)
        app.close()


def _received(line: socket.socket) -> Servable | None:
    """None once the supervisor has gone."""
    try:
        descriptors = socket.recv_fds(line, 1, 1)[1]
    except ConnectionError:
        return None
    if not descriptors:
        return None
    servable = snapshot.read(descriptors[0])
    os.close(descriptors[0])
    warm_up(servable)
    return servable


class BoundedProtocol(HttpToolsProtocol):
    """Drops a client whose request takes too long to arrive, and refuses an endless head."""

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._finished = self._head_bytes = 0
        self._in_body, self._is_arriving, self._is_refused = False, True, False
        self._earlier: deque[Any] = deque()
        self._look(-1)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        for cycle in self._earlier:  # uvicorn tells only the last of several pipelined requests
            cycle.disconnected = True
        super().connection_lost(exc)

    def data_received(self, data: Any) -> None:
        if self._is_refused:  # closing at once would reset the connection before it is answered
            return
        self._is_arriving = True
        self._head_bytes += len(data)
        super().data_received(data)
        is_long = self._head_bytes > _MOST_HEAD_BYTES and not self._in_body
        if is_long and not self.transport.is_closing():
            self._is_refused = True
            self.transport.write(_LONG_HEAD + _TOO_LONG)

    def on_headers_complete(self) -> None:
        self._in_body = True
        if self.cycle is not None and not self.cycle.response_complete:
            while self._earlier and self._earlier[0].response_complete:
                self._earlier.popleft()
            self._earlier.append(self.cycle)
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._finished += 1
        self._head_bytes, self._in_body, self._is_arriving = 0, False, False
        super().on_message_complete()

    def _look(self, stuck_at: int) -> None:
        """`stuck_at` counts the requests before one that was arriving at the last look."""
        if self._is_arriving and self._finished == stuck_at:
            self.transport.abort()
            return
        stuck_at = self._finished if self._is_arriving else -1
        self._timer = self.loop.call_later(REQUEST_SECONDS, self._look, stuck_at)
