"""Which columns hold a table's ids: by option, by name, by a model's ids, and last by position."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import permutations
from typing import NamedTuple, NoReturn

import numpy as np
import polars as pl

from alswr.errors import InputError
from alswr.io.columns.names import may_be_key, named_for, plain, role_of, usual_key
from alswr.io.columns.values import are_integers, plain_ids

# A few integers, such as ratings, are among a model's ids by accident.
_TELLING_INTEGERS = 20
_MOST_CANDIDATES = 12


@dataclass(frozen=True)
class Known:
    """What a model knows of the tables that it is given."""

    ids: Mapping[str, Callable[[pl.Series], np.ndarray]] = field(default_factory=dict)
    """For `user` and `item`: each id's number, or -1. All ranks ask alike."""
    actions: Collection[str] = ()
    action_col: str | None = None
    """The --action-col that it was trained with."""

    def are_integers(self, role: str, sample: pl.Series, is_typed: bool = False) -> bool:
        """Collective. Whether 7.0 is the id 7. Text in a typed table is meant as it stands."""
        if not are_integers(sample):
            return False
        if sample.dtype != pl.String:
            return True
        if role in self.ids and sample.str.contains("[.,]").any():
            # The spelling that finds more of the model's ids is the right one.
            as_numbers, as_text = (self.ids[role](plain_ids(sample, way)) for way in (True, False))
            numbers, texts = (as_numbers >= 0).sum(), (as_text >= 0).sum()
            if numbers != texts:
                return bool(numbers > texts)
            if numbers and np.array_equal(as_numbers, as_text):  # the model's ids are integers
                return True
        return not is_typed


class Match(NamedTuple):
    """How many of a column's different cells are known ids."""

    known: int = 0
    share: float = 0.0
    is_telling: bool = False


@dataclass
class Choice:
    """Collective. Chooses among the columns of some rows that all ranks have."""

    table: pl.DataFrame
    known: Known
    remedy: str
    """The options that settle what is open."""

    def stop(self, problem: str, kind: type[InputError] = InputError) -> NoReturn:
        raise kind(f"{problem}; give {self.remedy}", verbatim=self.table.columns)

    def match(self, role: str, column: str) -> Match:
        if role not in self.known.ids:
            return Match()
        cells = self.table[column]
        if (ids := plain_ids(cells, self.known.are_integers(role, cells))).is_empty():
            return Match()
        found = ids.filter(self.known.ids[role](ids) >= 0)
        is_text = found.cast(pl.Float64, strict=False).has_nulls()
        return Match(len(found), len(found) / len(ids), is_text or len(found) > _TELLING_INTEGERS)

    def named(self, role: str, columns: Sequence[str]) -> str | None:
        """The column with a role's name. Of several, the only one that holds the model's ids."""
        fits = named_for(role, columns)
        if len(fits) > 1:
            fits = [column for column in fits if self.match(role, column).known] or fits
        if len(fits) > 1:
            self.stop(f"the {role} could be {' or '.join(fits)}")
        return next(iter(fits), None)

    def placed(self, roles: Sequence[str], free: Sequence[str]) -> dict[str, str]:
        """The first of the free columns, unless the model's ids are clearly in others."""
        free = free[:_MOST_CANDIDATES]
        found = {(role, column): self.match(role, column) for role in roles for column in free}
        first, *others = (
            list(zip(roles, own, strict=True)) for own in permutations(free, len(roles))
        )

        def gains(other: list[tuple[str, str]]) -> list[Match]:
            """The matches by position that `other` betters clearly, if it spoils none."""
            pairs = [(found[old], found[new]) for old, new in zip(first, other, strict=True)]
            if any(new.share < 0.9 * old.share for old, new in pairs):
                return []
            return [old for old, new in pairs if new.is_telling and new.share > 2 * old.share]

        better = [other for other in others if gains(other)]
        if len(better) == 1 and not all(old.known for old in gains(better[0])):
            return dict(better[0])
        if better:
            role, column = next(own for own in better[0] if own not in first and found[own].known)
            self.stop(f"the model's {role}s fit column {column} better than the usual position")
        return dict(first)

    def key(self, role: str, columns: Sequence[str]) -> str:
        """The column that says which user or item each row is about."""
        usual = usual_key(role, columns)
        # Numbers that are not named as ids, such as years, may match by accident.
        named = {usual, *(column for column in columns if may_be_key(role, column))}
        found = {column: self.match(role, column) for column in columns[:100]}
        counts = {c: match.known for c, match in found.items() if match.known and c in named}
        if not counts:
            telling = [column for column, match in found.items() if match.is_telling]
            counts = {c: found[c].known for c in telling if _mostly_differ(self.table[c])}
        if not counts and role_of(usual) != role:
            for other in (column for column, match in found.items() if match.share == 1):
                self.stop(f"column {usual} has none of the model's {role}s, and {other} may")
        if not counts or (usual in counts and plain(usual) == f"{role}id"):
            return usual
        best = max(counts, key=lambda column: (counts[column], column == usual))
        cells = self.table[best].cast(pl.String)
        # Row numbers hold most of a model's ids whenever those are small integers.
        limit = counts[best] * (0.5 if counts_rows(cells) and best != usual else 0.9)
        for other, count in counts.items():
            if count > limit and not cells.equals(self.table[other].cast(pl.String)):
                self.stop(f"both {best} and {other} hold the model's {role}s")
        return best


def _mostly_differ(cells: pl.Series) -> bool:
    return len(plain_ids(cells)) >= 0.9 * len(cells)


def counts_rows(cells: pl.Series) -> bool:
    """Whether the cells go up by one from 0 or 1."""
    numbers = cells.cast(pl.Int64, strict=False) if not cells.dtype.is_nested() else None
    if numbers is None or numbers.has_nulls():
        return False
    return numbers[0] in (0, 1) and bool((numbers.diff() == 1).all())
