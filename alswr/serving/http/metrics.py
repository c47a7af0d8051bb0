"""Counters in memory that all processes share. Each process has a row that only it writes."""

import mmap
from bisect import bisect_left
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

ROUTES = ["/recommend", "/similar", "/predict", "/explain", "/events", "/health", "/metrics"]
ROUTES += ["/openapi.json", "other"]
_STATUSES = (200, 400, 401, 403, 404, 405, 408, 413, 415, 500, 503)
_SECONDS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5)
_COUNTERS = {
    "events": "Events that were stored.",
    "reloads": "New models or item files that were taken up.",
    "refused_reloads": "New models or item files that were refused.",
    "worker_restarts": "Workers that ended and were replaced.",
}
_ROUTE_CELLS = len(_STATUSES) + len(_SECONDS) + 2
_ROW_CELLS = len(ROUTES) * _ROUTE_CELLS + len(_COUNTERS)
_FIRST_CELLS = {route: number * _ROUTE_CELLS for number, route in enumerate(ROUTES)}


class Metrics:
    """Create it before the fork. Row 0 is the supervisor's."""

    def __init__(self, rows: int) -> None:
        self._memory = mmap.mmap(-1, rows * _ROW_CELLS * 8)
        self._table = np.frombuffer(self._memory).reshape(rows, _ROW_CELLS)
        self.take_row(0)

    def take_row(self, row: int) -> None:
        self._own: Any = self._table[row].data

    def add(self, counter: str, amount: int = 1) -> None:
        self._own[list(_COUNTERS).index(counter) - len(_COUNTERS)] += amount

    def add_request(self, route: str, status: int, seconds: float) -> None:
        own, first = self._own, _FIRST_CELLS.get(route, _FIRST_CELLS["other"])
        own[first + _STATUSES.index(status)] += 1
        own[first + len(_STATUSES) + bisect_left(_SECONDS, seconds)] += 1
        own[first + _ROUTE_CELLS - 1] += seconds

    def totals(self) -> dict[str, int]:
        counters = self._table[:, -len(_COUNTERS) :].sum(0).astype(int).tolist()
        requests = int(self._by_route()[:, : len(_STATUSES)].sum())
        return {"requests": requests, **dict(zip(_COUNTERS, counters, strict=True))}

    def as_text(self, written: float) -> bytes:
        """`written` is when the model in use was saved."""
        return generate_latest(SimpleNamespace(collect=lambda: self._families(written)))

    def _families(self, written: float) -> Iterator[Any]:
        requests = CounterMetricFamily(
            "alswr_requests", "Requests that were answered.", labels=["route", "status"]
        )
        durations = HistogramMetricFamily(
            "alswr_request_seconds", "From a request's head to its answer.", labels=["route"]
        )
        for route, cells in zip(ROUTES, self._by_route(), strict=True):
            for status, count in zip(_STATUSES, cells, strict=False):
                if count or status == 200:
                    requests.add_metric([route, str(status)], count)
            within = cells[len(_STATUSES) : -1].cumsum()
            buckets = list(zip([*map(str, _SECONDS), "+Inf"], within, strict=True))
            durations.add_metric([route], buckets, cells[-1])
        yield from (requests, durations)
        totals = self.totals()
        for name, meaning in _COUNTERS.items():
            yield CounterMetricFamily(f"alswr_{name}", meaning, totals[name])
        yield GaugeMetricFamily(
            "alswr_model_saved_timestamp_seconds", "When the model was saved.", written
        )

    def _by_route(self) -> np.ndarray:
        return self._table[:, : -len(_COUNTERS)].sum(0).reshape(len(ROUTES), _ROUTE_CELLS)
