"""The terms that a hybrid's score adds up. A part has one, or one for each action.

A term is its own score, times its weight, times a scale for each item. The scale's logarithm is
linear in three features of the item, whose coefficients are damping, momentum and rarity.
"""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from alswr.data.ids import Ids
from alswr.data.sparse import SparseRows
from alswr.linalg.factors import Factors
from alswr.models.als.objective import Objective
from alswr.models.hybrid.timelines import Recency
from alswr.models.tables import Shard, Tables

TermSettings = dict[str, Any]


@dataclass(frozen=True)
class ItemCounts:
    """For all items, on every rank."""

    users: np.ndarray
    recent: np.ndarray
    """The same with decay by age. Without a trend it equals `users`."""

    def scales(self, settings: Mapping[str, Any]) -> np.ndarray:
        """What a term with these settings multiplies each item's score by, before its weight."""
        powers = sum(settings.get(name, 0) * own for name, own in self.features.items())
        return np.exp(powers).astype(np.float32)

    @functools.cached_property
    def features(self) -> dict[str, np.ndarray]:
        """By their coefficients' names. A typical event's item has 0, so a term keeps its size."""
        users, recent = self.users.astype(np.float64), self.recent.astype(np.float64)
        popularity = np.log(users + 1)
        momentum = np.log(recent + (recent.sum() + 1e-9) / (users.sum() + 1)) - popularity
        shares = recent / (recent.sum() or 1)
        features = {"damping": -popularity, "momentum": momentum, "rarity": (users + 1) ** -0.5}
        return {name: own - (own * shares).sum() for name, own in features.items()}


@dataclass(frozen=True)
class Term:
    """Without links or factors it scores 1, and so ranks by the items' counts alone."""

    part: str
    action: str
    settings: TermSettings
    links: SparseRows | None = None
    """For this rank's ids of the action, what each adds to the primary items."""
    user_factors: Factors | None = None
    item_factors: Factors | None = None

    @property
    def weight(self) -> float:
        return self.settings.get("weight", 1.0)

    @property
    def recency(self) -> Recency:
        return Recency.of(self.settings)

    @property
    def objective(self) -> Objective:
        names = self.settings.keys() & {"reg", "reg_power", "alpha", "feature_reg"}
        return Objective(implicit=True, **{name: self.settings[name] for name in names})

    def having(self, **settings: Any) -> Term:
        return replace(self, settings=self.settings | settings)


def is_needed(settings: Mapping[str, Any]) -> bool:
    """Whether a model keeps the term. `content` scores by the users' vectors of `als`."""
    return bool(settings.get("weight", 1) or settings.get("serves_content"))


def term_facts(term: Term) -> dict[str, Any]:
    """All but its tables, as JSON holds it: a half-life that is infinite is None."""
    settings = {name: None if own == math.inf else own for name, own in term.settings.items()}
    return {"part": term.part, "action": term.action, **settings}


def term_shards(terms: Sequence[Term]) -> dict[str, Shard]:
    shards: dict[str, Shard] = {}
    for number, term in enumerate(terms):
        if term.links is not None:
            shards[f"terms/{number}/links"] = term.links
        if term.user_factors is not None and term.item_factors is not None:
            shards[f"terms/{number}/user_factors"] = term.user_factors.unpadded
            shards[f"terms/{number}/item_factors"] = term.item_factors.unpadded
    return shards


def read_terms(
    tables: Tables, described: list[dict[str, Any]], users: Ids, actions: Mapping[str, Ids]
) -> list[Term]:
    """Collective. The inverse of `term_facts` and `term_shards`. The primary action comes first."""
    items = next(iter(actions.values()))

    def factors(name: str, ids: Ids, count: int) -> Factors:
        own = Factors.zeros(ids.partition.size, count)
        tables.rows(name, ids.partition, own.vectors, (count,))
        return own

    terms = []
    for number, facts in enumerate(described):
        settings: TermSettings = {
            name: math.inf if own is None else own for name, own in facts.items()
        }
        folder = f"terms/{number}"
        term = Term(settings.pop("part"), settings.pop("action"), settings)
        if f"{folder}/user_factors" in tables:
            term = replace(
                term,
                user_factors=factors(f"{folder}/user_factors", users, settings["factors"]),
                item_factors=factors(f"{folder}/item_factors", items, settings["factors"]),
            )
        elif f"{folder}/links" in tables:
            partition = actions[term.action].partition
            term = replace(term, links=tables.sparse(f"{folder}/links", partition, items.total))
        terms.append(term)
    return terms


def name_of(term: Term, primary: str) -> str:
    """As the log calls it."""
    if term.action == primary:
        return term.part
    return f"{term.part} of {term.action}" + " (the same item)" * bool(term.settings.get("itself"))
