import functools
import os
from collections.abc import Iterator
from typing import Any

import polars as pl

from alswr.errors import InputError
from alswr.io.options import ReadOptions
from alswr.parallel.group import Group
from alswr.parallel.world import join
from alswr.ranking.history import named_sources
from alswr.ranking.options import RuleOptions
from alswr.serving.search.choice import engine_at
from alswr.serving.search.connection import AUTHORIZATION, LOGIN
from alswr.serving.search.histories import Histories
from alswr.serving.search.options import ConnectOptions, SearchOptions
from alswr.serving.search.queries import check_actions
from alswr.serving.search.searcher import Searcher, Served
from alswr.settings import from_keywords


def search(
    url: str, history: Any = None, *, comm: Any = None, threads: int | None = None, **options: Any
) -> pl.DataFrame:
    """Each user's best items, from an index that `index` made.

    `history` is a path, a table, {user: [item, ...]} or {user: {item: value}}. The options are
    those of `alswr search`. With show_query=True the table has user, method, url and body instead.
    The connection stays open for the next call. Under `comm` the call is collective.
    """
    kinds = ConnectOptions, SearchOptions, RuleOptions, ReadOptions
    connecting, *settings = from_keywords({**options, "history": history}, *kinds)
    group = _alone(threads, os.getpid()) if comm is None else join(comm, threads)
    credentials = os.environ.get(LOGIN), os.environ.get(AUTHORIZATION)
    with group.agreed():
        served = _kept_open(url, connecting, credentials, os.getpid())
    if settings[0].show_query or group.size > 1:  # no answer would show all ranks a swap
        with group.agreed():
            served.refresh()
    known = served.manifest
    try:
        return _whole(group, served, *settings)
    except InputError:
        # The index may have been replaced since the last call, with other fields or actions.
        if group.size > 1 or served.refresh() == known:
            raise
    return _whole(group, served, *settings)


def search_frames(
    group: Group, served: Served, options: SearchOptions, rules: RuleOptions, reading: ReadOptions
) -> Iterator[pl.DataFrame]:
    """Collective. The table in one or more frames. Iterating is not collective."""
    with group.agreed():
        searcher = Searcher(served, options, rules)
    sources = named_sources(searcher.manifest.primary, options.history, options.also)
    histories = Histories.read(group, sources, reading)
    with group.agreed():
        check_actions(searcher.manifest, histories.actions, "the history")
        if options.show_query:
            return iter([searcher.requests(histories)])
    return searcher.frames(group.threads, histories)


def _whole(group: Group, served: Served, *settings: Any) -> pl.DataFrame:
    stream = search_frames(group, served, *settings)
    with group.agreed():
        frames = list(stream)
    return frames[0] if len(frames) == 1 else pl.concat(frames)


# Both are kept for each process, since a forked one must share neither sockets nor threads.
@functools.lru_cache(8)
def _alone(threads: int | None, process: int) -> Group:
    return join(None, threads)


@functools.lru_cache(32)
def _kept_open(url: str, connecting: ConnectOptions, credentials: object, process: int) -> Served:
    return Served(engine_at(url, connecting))
