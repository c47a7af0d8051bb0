"""The interactions that a command works on, and the one loader that reads them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from alswr.data.batch import Batch
from alswr.data.building import Entries, assemble, collect_actions, on_ids
from alswr.data.events import Events
from alswr.data.ids import Ids
from alswr.data.matrix import Matrix
from alswr.data.options import Duplicates
from alswr.datasets.origin import Origin, origin_of
from alswr.errors import InputError
from alswr.io.columns.choice import Known
from alswr.io.columns.roles import MOST_ACTIONS
from alswr.io.options import ReadOptions
from alswr.io.ratings import Ratings, read_ratings
from alswr.io.tables import read_items
from alswr.parallel.group import Group
from alswr.settings import as_list

PRIMARY = "primary"
"""The name of an input's action, unless it is given another."""

Screen = Callable[[Iterator[Batch]], Iterator[Batch]]


@dataclass(frozen=True)
class Dataset:
    """Rows of one or more actions, with their ids numbered. All actions share the users.

    The rows stay on the rank that read them until `matrix` or `events` takes an action's rows to
    their users. That frees them, so it can be done once for each action.
    """

    group: Group
    actions: dict[str, Entries]
    """The primary action comes first."""
    item_features: pl.DataFrame | None = None
    """Whole on every rank: the ids as `item`, then the details."""
    origin: Origin | None = None
    guests: int = 0
    """How many rows were skipped, as they name no user."""
    action_col: str | None = None
    """The column that told the actions apart, or "none" if the caller said that none does."""
    inputs: Mapping[str, Ratings] = field(default_factory=dict)
    """What each action was read from."""

    @property
    def primary(self) -> str:
        return next(iter(self.actions))

    @property
    def users(self) -> Ids:
        return self._entries().users

    def items(self, action: str | None = None) -> Ids:
        return self._entries(action).items

    def has_values(self, action: str | None = None) -> bool:
        return "value" in self._entries(action).fields

    def has_times(self, action: str | None = None) -> bool:
        return "time" in self._entries(action).fields

    def value_col(self, action: str | None = None) -> str | None:
        read = self.inputs.get(action or self.primary)
        return read.layout.columns.get("value") if read else None

    def merged_by(self, usual: Duplicates, action: str | None = None) -> Duplicates:
        """The rule for repeated pairs. A sparse matrix's add up, unless --duplicates is given."""
        read = self.inputs.get(action or self.primary)
        return "sum" if read and read.source.sums and not read.options.duplicates else usual

    def values(self, action: str | None = None) -> list[np.ndarray]:
        """The values that this rank read, in blocks."""
        return [block.fields["value"] for block in self._entries(action).blocks]

    def extremes(self, name: str, action: str | None = None) -> tuple[Any, Any]:
        """Collective. The least and the greatest `value` or `time` of an action that has it."""
        parts = [block.fields[name] for block in self._entries(action).blocks if len(block.rows)]
        mine = self.group.threads.map(lambda part: (part.min(), part.max()), parts)
        ends = [end for theirs in self.group.gather_all(mine) for pair in theirs for end in pair]
        return min(ends).item(), max(ends).item()

    def matrix(
        self, duplicates: Duplicates, action: str | None = None, *, keep_times: bool = False
    ) -> Matrix:
        """Collective. An action's users × items, with repeated pairs merged."""
        rule = self.merged_by(duplicates, action)
        return assemble(self.group, self._entries(action), rule, keep_times=keep_times)

    def events(self, action: str | None = None) -> Events:
        """Collective. An action's rows for this rank's users, in order of time."""
        return Events.of(self.group, self._entries(action))

    def within(self, users: Ids, items: Ids) -> Dataset:
        """Collective. The primary action in other dictionaries' numbers, less unknown ids' rows."""
        return replace(
            self, actions={self.primary: on_ids(self.group, self._entries(), users, items)}
        )

    def _entries(self, action: str | None = None) -> Entries:
        return self.actions[self.primary if action is None else action]


def load_dataset(
    group: Group,
    data: Any,
    reading: ReadOptions = ReadOptions(),
    *,
    primary: str = PRIMARY,
    also: Any = None,
    items: Any = None,
    needs_primary: bool = True,
    screen: Screen = iter,
    known: Known = Known(),
) -> Dataset:
    """Collective. Read the primary action from `data`, and others from `also`.

    With --action-col, the first input holds any number of actions. `items` is a table of features.
    Each input's batches pass through `screen`. What a model has `known` helps to find the columns.
    """
    sources = named_sources(primary, data, also)
    plain = replace(reading, action_col="none" if reading.action_col == "none" else None)
    (first, source), *others = sources.items()
    log = read_ratings(group, source, reading, known if first == primary else Known())
    inputs = {first: log} | {name: read_ratings(group, own, plain) for name, own in others}
    batches = {name: screen(iter(own)) for name, own in inputs.items()}
    action_col = None if log.layout.sole_action else log.layout.columns.get("action")
    if action_col is not None:
        batches[first] = _checked_log(group, batches[first], sources.keys() - {first})
    actions = collect_actions(group, batches)
    if primary in actions:
        actions = {primary: actions[primary], **actions}
    elif needs_primary:
        raise InputError(f"no row has the action {primary!r}; there are {', '.join(actions)}")
    features = None
    if items is not None:
        features = read_items(group, items, reading, next(iter(actions.values())).items.gathered())
    return Dataset(
        group,
        actions,
        features,
        origin_of(group, [*sources.values(), items], reading),
        guests=sum(own.guests for own in inputs.values()),
        action_col=action_col or plain.action_col,  # type: ignore[arg-type]
        inputs={name: inputs.get(name, log) for name in actions},
    )


def load_one_action(
    group: Group, data: Any, reading: ReadOptions, screen: Screen = iter, known: Known = Known()
) -> Dataset:
    """Collective. The same, for a job that cannot tell actions apart."""
    if reading.names_actions:
        raise InputError(
            "this model learns from one action; train it with --weight to use --action-col"
        )
    return load_dataset(group, data, reading, screen=screen, known=known)


def primary_name(given: object, reading: ReadOptions) -> str:
    """The name of the action to recommend, from --primary."""
    if reading.names_actions and given is None:
        raise InputError("--action-col needs --primary, the action to recommend, such as buy")
    return PRIMARY if given is None else str(given)


def named_sources(primary: str, history: Any, also: Any) -> dict[str, Any]:
    """Each action's input. `also` is a dict, or NAME=INPUT texts."""
    sources = {} if history is None else {primary: history}
    pairs = also.items() if isinstance(also, Mapping) else as_list(also)
    for pair in pairs:
        name, source = pair.partition("=")[::2] if isinstance(pair, str) else pair
        if name in sources or (isinstance(source, str) and not source):
            raise InputError(f"--also must be NAME=INPUT, once for each action, not {name!r}")
        sources[name] = source
    return sources


def _checked_log(group: Group, batches: Iterable[Batch], taken: set[str]) -> Iterator[Batch]:
    """Collective. Passes batches on. A wrong --action-col must not make an action of each value."""
    names: set[str] = set()
    for batch in batches:
        if len(names) <= MOST_ACTIONS:
            names.update(batch.rows["action"].unique().head(MOST_ACTIONS + 1))
        if len(names) <= MOST_ACTIONS:
            yield batch
    names = names.union(*group.gather_all(names))
    if len(names) > MOST_ACTIONS:
        raise InputError(
            f"--action-col holds more than the limit of {MOST_ACTIONS} actions; "
            "is it the right column?"
        )
    spellings: dict[str, str] = {}
    for name in sorted(names):
        if (other := spellings.setdefault(name.casefold(), name)) != name:
            raise InputError(
                f"--action-col holds both {other!r} and {name!r}; spell one action alike in every "
                "row, or give two actions names that differ in more than letter case"
            )
    if both := names & taken:
        raise InputError(f"--also {min(both)} is already an action in --action-col")
