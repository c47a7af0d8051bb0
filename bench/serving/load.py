"""A load generator: one thread, and keep-alive connections with one request at a time on each."""

import json
import select
import socket
import time
from collections import deque
from dataclasses import dataclass, field
from itertools import cycle

import numpy as np


@dataclass
class Load:
    seconds: float
    latencies: list = field(default_factory=list)
    failures: int = 0

    @property
    def rate(self):
        return (len(self.latencies) - self.failures) / self.seconds

    def milliseconds(self, percentile):
        return 1000 * float(np.percentile(self.latencies, percentile))


def request(target, body=None):
    """The bytes of a GET, or of a POST of JSON."""
    if body is None:
        return f"GET {target} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".encode()
    text = json.dumps(body)
    head = f"Host: 127.0.0.1\r\nContent-Type: application/json\r\nContent-Length: {len(text)}"
    return f"POST {target} HTTP/1.1\r\n{head}\r\n\r\n{text}".encode()


def drive(port, requests, seconds, connections=32, rate=None):
    """As fast as the server answers, or else at random moments at this mean `rate`.

    At a rate, a latency counts from when the request was due, so that a stall is not hidden.
    """
    poll, sockets, requests = select.epoll(), {}, cycle(requests)
    for _ in range(connections):
        own = socket.create_connection(("127.0.0.1", port))
        own.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        sockets[own.fileno()] = own
        poll.register(own, select.EPOLLIN)
    idle, begun, partial, load = deque(sockets), {}, {}, Load(seconds)
    gaps = np.random.default_rng(0).exponential(1 / (rate or 1), int(2 * seconds * (rate or 0)))
    start = now = time.perf_counter()
    due = deque((start + gaps.cumsum()).tolist())
    while now < start + seconds:
        while idle and (rate is None or due[0] <= now):
            begun[number := idle.popleft()] = now if rate is None else due.popleft()
            sockets[number].sendall(next(requests))
        if rate is not None and idle:  # epoll's own timeout is in whole milliseconds
            select.select([poll], [], [], max(due[0] - time.perf_counter(), 0))
        for number, _ in poll.poll(0 if rate is not None and idle else 0.1):
            received = sockets[number].recv(1 << 16)
            assert received, "the server closed a connection"
            if _is_whole(data := partial.pop(number, b"") + received):
                load.latencies.append(time.perf_counter() - begun[number])
                load.failures += not data.startswith(b"HTTP/1.1 200")
                idle.append(number)
            else:
                partial[number] = data
        now = time.perf_counter()
    for own in (poll, *sockets.values()):
        own.close()
    return load


def _is_whole(data):
    if (head := data.find(b"\r\n\r\n")) < 0:
        return False
    first = data.index(b"content-length: ") + 16
    return len(data) == head + 4 + int(data[first : data.index(b"\r", first)])
