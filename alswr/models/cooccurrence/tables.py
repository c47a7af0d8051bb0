"""How a cooccurrence model lies in its file."""

from dataclasses import asdict, fields
from typing import Any

import numpy as np

from alswr.models.cooccurrence.indicators import Action, ActionHistory
from alswr.models.cooccurrence.options import CooccurOptions
from alswr.models.tables import Shard, Tables
from alswr.ranking.interactions import Interactions


def shards_of(actions: dict[str, Action]) -> dict[str, Shard]:
    """Secondary actions go by number, as their names may be any text."""
    primary, *others = actions.values()
    shards: dict[str, Shard] = {"indicators": primary.indicators}
    for number, action in enumerate(others, 1):
        own: dict[str, Any] = {
            "id": action.events.ids,
            "history": action.events.history,
            "of_items": action.events.of_items,
            "indicators": action.indicators,
            "indicated": action.indicated,
            "same_items": action.same_items,
        }
        shards |= {f"actions/{number}/{k}": shard for k, shard in own.items() if shard is not None}
    return shards


def read_actions(tables: Tables, known: Interactions) -> dict[str, Action]:
    """Collective. Each action's history and indicators, the primary one first."""
    primary, *names = tables.nested("training")["actions"]
    users, items, seen = known.users, known.items, known.seen
    indicators = tables.sparse("indicators", items.partition, items.total)
    actions = {primary: Action.primary(ActionHistory(items, seen), indicators)}
    for number, name in enumerate(names, 1):
        folder = f"actions/{number}"
        ids, of_items = tables.ids(f"{folder}/id"), None
        if f"{folder}/of_items" in tables:
            of_items = tables.sparse(f"{folder}/of_items", items.partition, ids.total)
        same_items = tables.rows(f"{folder}/same_items", ids.partition, row_shape=()).astype(
            np.int32
        )
        if tables.group.sum(np.count_nonzero(same_items >= items.total)):
            raise ValueError(f"{folder}/same_items points outside its table")
        actions[name] = Action(
            ActionHistory(
                ids, tables.sparse(f"{folder}/history", users.partition, ids.total), of_items
            ),
            tables.sparse(f"{folder}/indicators", items.partition, ids.total),
            tables.sparse(f"{folder}/indicated", ids.partition, items.total),
            same_items,
        )
    return actions


def settings_of(options: CooccurOptions) -> dict[str, Any]:
    """As plain Python values, whatever types the caller gave."""
    return {name: np.asarray(value).item() for name, value in asdict(options).items()}


def read_settings(tables: Tables) -> CooccurOptions:
    """Collective. The options that the model was fitted with."""
    facts = tables.nested("training")
    return CooccurOptions(**{field.name: facts[field.name] for field in fields(CooccurOptions)})
