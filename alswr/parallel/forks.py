"""Lets a forked worker use alswr, although Polars' threads do not survive a fork.

Polars would wait for them for ever, and has no way to start new ones. So a forked process hands
each call to a fresh process of its own, its stand-in, which gets each model only once.
"""

import functools
import io
import itertools
import os
import pickle
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any

import polars as pl

from alswr.inputs import FittedModel

_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_first_caller: list[int] = []


def is_forked() -> bool:
    """Whether a parent of this process had already made a call. The first call marks its own."""
    if not _first_caller:
        _first_caller.append(os.getpid())
    return _first_caller[0] != os.getpid()


def call_in_stand_in(function: Callable[..., Any], values: tuple, keywords: dict[str, Any]) -> Any:
    """The function's result, or its exception."""
    return _stand_in_of(os.getpid()).call(function, values, keywords)


def serve() -> None:
    """The stand-in's loop. It ends with its worker."""
    requests, answers = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    models: dict[int, Any] = {}
    while requests.peek(1):
        request = pickle.load(requests)
        try:
            folder, new, dropped, function, values, keywords = pickle.loads(request)
            os.chdir(folder)
            models = {key: own for key, own in (models | new).items() if key not in dropped}

            def found(value: Any, held: dict[int, Any] = models) -> Any:
                return held[value] if isinstance(value, _ModelKey) else value

            answer = function(*map(found, values), **{k: found(v) for k, v in keywords.items()})
        except Exception as error:
            answer = error
        answers.write(_pickled(answer))
        answers.flush()


class _ModelKey(int):
    pass


class _StandIn:
    def __init__(self) -> None:
        words = [sys.executable, "-c", _PROGRAM, *sys.path]
        self._process: Any = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._lock, self._keys = threading.Lock(), itertools.count()
        self._sent: weakref.WeakKeyDictionary[Any, tuple[int, str]] = weakref.WeakKeyDictionary()
        self._held: set[int] = set()

    def call(self, function: Callable[..., Any], values: tuple, keywords: dict[str, Any]) -> Any:
        with self._lock:
            new: dict[int, Any] = {}
            values = tuple(self._by_key(value, new) for value in values)
            keywords = {name: self._by_key(value, new) for name, value in keywords.items()}
            alive = {key for key, _ in self._sent.values()}
            try:
                request = os.getcwd(), new, self._held - alive, function, values, keywords  # noqa: PTH109
                pickle.dump(_pickled(request), self._process.stdin)
                self._process.stdin.flush()
                answer = pickle.load(self._process.stdout)
            except BaseException:  # the two are out of step, so the next call starts afresh
                self._process.kill()
                _stand_in_of.cache_clear()
                raise
            if not isinstance(answer, Exception):
                self._held = alive
                return answer
            # The request may not even have been unpickled, so its models are sent again.
            self._held |= alive
            for model in new.values():
                self._sent.pop(model, None)
        raise answer

    def _by_key(self, value: Any, new: dict[int, Any]) -> Any:
        if not isinstance(value, FittedModel):
            return value
        settings = repr(getattr(value, "settings", None))  # some may be changed at any time
        if value not in self._sent or self._sent[value][1] != settings:
            self._sent[value] = next(self._keys), settings
            new[self._sent[value][0]] = value
        return _ModelKey(self._sent[value][0])


@functools.cache
def _stand_in_of(process: int) -> _StandIn:
    return _StandIn()


class _Pickler(pickle.Pickler):
    """Polars' own pickles need its threads."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, pl.DataFrame):
            return pl.DataFrame, (value.get_columns(),)
        if isinstance(value, pl.Series):
            is_plain = value.dtype.is_integer() or value.dtype.is_float()
            cells = value.to_numpy() if is_plain and not value.has_nulls() else value.to_list()
            return pl.Series, (value.name, cells, value.dtype)
        return NotImplemented


def _pickled(value: Any) -> bytes:
    _Pickler(stream := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(value)
    return stream.getvalue()
