import functools
import os
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from alswr.api.load import group_of
from alswr.api.outputs import TableOutput, other_actions, table_writer
from alswr.calls import Call, function_of
from alswr.datasets.histories import read_histories
from alswr.errors import InputError
from alswr.inputs import Table
from alswr.io.options import ReadOptions
from alswr.needs import meet
from alswr.parallel.group import Group
from alswr.parallel.options import NEW_RANKS, RankOptions
from alswr.parallel.world import join
from alswr.ranking.filters import unmatched
from alswr.ranking.options import RuleOptions
from alswr.serving.search.choice import engine_at
from alswr.serving.search.connection import AUTHORIZATION, LOGIN
from alswr.serving.search.options import ConnectOptions, SearchOptions
from alswr.serving.search.queries import check_actions
from alswr.serving.search.searcher import Searcher, Served


@dataclass(frozen=True)
class OnIndex:
    url: str
    """Where `index` put the items."""


@dataclass(frozen=True, eq=False, repr=False)
class Search(
    Call, SearchOptions, RuleOptions, ConnectOptions, ReadOptions, TableOutput, RankOptions, OnIndex
):
    history: Table | None = None


@function_of(Search)
def search(call: Search) -> pl.DataFrame:
    """Each user's best items, from an index that `index` made.

    `history` is a path, a table, {user: [item, ...]} or {user: {item: value}}. With show_query=True
    the table has user, method, url and body instead. The connection stays open for the next call.
    """
    meet(call, NEW_RANKS)
    group = _alone(call.threads, os.getpid()) if call.comm is None else group_of(call)
    inputs = [call.history, *other_actions(call.also), call.part(ReadOptions)]
    write = table_writer(group, call.part(TableOutput), inputs)
    credentials = os.environ.get(LOGIN), os.environ.get(AUTHORIZATION)
    # No answer would show all ranks a swap, and rows that were written cannot be taken back.
    may_retry = group.size == 1 and call.output is None and not call.show_query
    with group.agreed():
        served = _kept_open(call.url, call.part(ConnectOptions), credentials, os.getpid())
        known = served.manifest if may_retry else served.refresh()
    try:
        return write(_frames(group, served, call))
    except InputError:
        # The index may have been replaced since the last call, with other fields or actions.
        if not may_retry or served.refresh() == known:
            raise
    return write(_frames(group, served, call))


def _frames(group: Group, served: Served, call: Search) -> Iterator[pl.DataFrame]:
    """Collective. The table in one or more frames. Iterating is not collective."""
    with group.agreed():
        searcher = Searcher(
            served, call.part(SearchOptions), call.part(RuleOptions), call.duplicates
        )
    primary, reading = searcher.manifest.primary, call.part(ReadOptions)
    histories = read_histories(group, primary, call.history, call.also, reading)
    with group.agreed():
        check_actions(searcher.manifest, histories.actions, "the history")
        if call.show_query:
            return iter([searcher.requests(histories)])
        for rule in searcher.unmatched_filters() if group.is_root and call.filter else ():
            group.say(unmatched(rule))
    return searcher.frames(group.threads, histories)


# Both are kept for each process, since a forked one must share neither sockets nor threads.
@functools.lru_cache(8)
def _alone(threads: int | None, process: int) -> Group:
    return join(None, threads)


@functools.lru_cache(32)
def _kept_open(url: str, connecting: ConnectOptions, credentials: object, process: int) -> Served:
    return Served(engine_at(url, connecting))
