"""How a cooccurrence model lies in its file."""

from dataclasses import asdict, fields
from typing import Any

import numpy as np

from alswr.data.ids import Ids
from alswr.errors import InputError
from alswr.models.cooccurrence.indicators import Action, ActionHistory
from alswr.models.cooccurrence.options import CooccurOptions
from alswr.models.file import ModelFile, Shard


def shards_of(users: Ids, actions: dict[str, Action]) -> dict[str, Shard]:
    """Secondary actions go by number, as their names may be any text."""
    primary, *others = actions.values()
    shards: dict[str, Shard] = {
        "users/id": users.local,
        "items/id": primary.events.ids.local,
        "seen": primary.events.history,
        "indicators": primary.indicators,
    }
    for number, action in enumerate(others, 1):
        own: dict[str, Any] = {
            "id": action.events.ids.local,
            "history": action.events.history,
            "of_items": action.events.of_items,
            "indicators": action.indicators,
            "indicated": action.indicated,
            "same_items": action.same_items,
        }
        shards |= {f"actions/{number}/{k}": shard for k, shard in own.items() if shard is not None}
    return shards


def read_actions(file: ModelFile, users: Ids) -> dict[str, Action]:
    """Collective."""
    primary, *names = file.nested("training")["actions"]
    items = file.ids("items/id")
    seen = file.sparse("seen", users.partition, items.total)
    indicators = file.sparse("indicators", items.partition, items.total)
    actions = {primary: Action.primary(ActionHistory(items, seen), indicators)}
    for number, name in enumerate(names, 1):
        folder = f"actions/{number}"
        ids, of_items = file.ids(f"{folder}/id"), None
        if f"{folder}/of_items" in file:
            of_items = file.sparse(f"{folder}/of_items", items.partition, ids.total)
        same_items = file.rows(f"{folder}/same_items", ids.partition).astype(np.int32)
        if file.group.sum(np.count_nonzero(same_items >= items.total)):
            raise InputError(f"the model is damaged: {folder}/same_items points outside its table")
        actions[name] = Action(
            ActionHistory(
                ids, file.sparse(f"{folder}/history", users.partition, ids.total), of_items
            ),
            file.sparse(f"{folder}/indicators", items.partition, ids.total),
            file.sparse(f"{folder}/indicated", ids.partition, items.total),
            same_items,
        )
    return actions


def settings_of(options: CooccurOptions) -> dict[str, Any]:
    """As plain Python values, whatever types the caller gave."""
    return {name: np.asarray(value).item() for name, value in asdict(options).items()}


def read_settings(file: ModelFile) -> CooccurOptions:
    """Collective."""
    facts = file.nested("training")
    return CooccurOptions(**{field.name: facts[field.name] for field in fields(CooccurOptions)})
