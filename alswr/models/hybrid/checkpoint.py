"""What the checkpoint of a hybrid's fit holds, and what must be the same to resume from it."""

from typing import Any

from alswr.data import fingerprints
from alswr.data.sparse import SparseRows
from alswr.models.checkpoint import CheckpointFile
from alswr.models.hybrid.data import Activity
from alswr.models.hybrid.fitting import HybridFit
from alswr.models.hybrid.options import HybridOptions
from alswr.models.hybrid.terms import read_terms, term_facts, term_shards
from alswr.models.hybrid.timelines import compacted
from alswr.models.tables import State, Tables


def identity(
    activity: Activity, options: HybridOptions, validation: SparseRows | None
) -> dict[str, Any]:
    """Collective. Checksums of the events, and the settings."""
    group, users = activity.group, activity.users
    events = [compacted(own.events, own.width) for own in activity.timelines.values()]
    data = {
        "users": users.total,
        "items": activity.items.total,
        "actions": list(activity.ids),
        "ids": [fingerprints.of_ids(own) for own in (users, *activity.ids.values())],
        "events or their times": [
            fingerprints.of_sparse(group, users.partition, own) for own in events
        ],
        "features of the items": None
        if activity.features is None
        else fingerprints.of_sparse(group, activity.items.partition, activity.features),
        "validation rows": None
        if validation is None
        else fingerprints.of_sparse(group, users.partition, validation),
    }
    horizon = options.horizon and str(options.horizon)
    parts = options.parts and ",".join(options.part_names)
    return {
        "kind": "hybrid",
        "data": data,
        "settings": {"horizon": horizon, "parts": parts, "seed": options.seed},
    }


def run_with(file: CheckpointFile, fit: HybridFit, activity: Activity) -> None:
    """Collective. Resume the fit from the file if there is one, and run it to its end."""

    def read(tables: Tables) -> str:
        state = tables.nested("state")
        fit.done, fit.scores = state["done"], state["scores"]
        fit.terms = read_terms(tables, state["terms"], activity.users, activity.ids)
        return f"after step {fit.done}"

    def saved() -> State:
        state = {"done": fit.done, "scores": fit.scores, "terms": list(map(term_facts, fit.terms))}
        return State({"state": state}, term_shards(fit.terms))

    file.resume(read)
    fit.run(lambda: file.observe(saved, f"after step {fit.done}"))
