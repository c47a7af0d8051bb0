"""From a Dataset to a hybrid model."""

from collections.abc import Mapping
from dataclasses import asdict

import numpy as np

from alswr.data.building import summarised
from alswr.data.matrix import Matrix
from alswr.data.sparse import SparseRows
from alswr.datasets.dataset import Dataset, load_dataset
from alswr.errors import InputError
from alswr.inputs import Table
from alswr.io.columns.choice import Known
from alswr.io.options import Duplicates, ReadOptions
from alswr.models.checkpoint import CheckpointFile
from alswr.models.cooccurrence.indicators import ActionHistory, same_items_of
from alswr.models.features.encoder import Encoder
from alswr.models.features.listed_items import with_listed_items
from alswr.models.features.options import FeatureOptions
from alswr.models.hybrid.checkpoint import identity, run_with
from alswr.models.hybrid.content import with_features
from alswr.models.hybrid.data import Activity
from alswr.models.hybrid.fitting import HybridFit, item_counts
from alswr.models.hybrid.hiding import JUDGED_TOP
from alswr.models.hybrid.model import HybridModel
from alswr.models.hybrid.options import HybridFiles, HybridOptions
from alswr.models.hybrid.terms import is_needed, name_of, term_facts
from alswr.models.hybrid.timelines import Timelines, liked_events
from alswr.parallel.group import Group
from alswr.ranking.interactions import Interactions
from alswr.ranking.recent import recent_counts


def fit_hybrid(
    dataset: Dataset,
    options: HybridOptions,
    files: HybridFiles,
    reading: ReadOptions,
    described: FeatureOptions = FeatureOptions(),
) -> HybridModel:
    """Collective."""
    group, duplicates = dataset.group, reading.duplicates or "sum"
    features = None
    if described.items is not None:
        dataset, details = with_listed_items(dataset, described, reading)
        features = Encoder.learned(dataset.items(), details, described)[1]
    recent = recent_counts(dataset)
    liked, matrices, end = _liked_and_merged(dataset, duplicates)
    ids = {name: dataset.items(name) for name in dataset.actions}
    timelines = {name: Timelines.of(own) for name, own in liked.items()}
    activity = Activity(dataset.users, ids, timelines, frozenset(filter(dataset.has_times, ids)))
    if not activity.size():
        raise InputError("no value is above 0, so nothing is liked; --value-col none ignores them")
    primary = matrices.pop(dataset.primary).without_zeros()
    same = _same_items(primary, matrices)
    matrices.clear()
    cold = {}
    if features is not None:
        activity, cold["cold_items"] = with_features(activity, features, primary)
    validation = None
    if files.validation is not None:
        validation = _validation_likes(files.validation, dataset, primary, reading, duplicates)

    fit = HybridFit(activity, same, options, validation)
    checkpoint = CheckpointFile(
        group, files.checkpoint, lambda: identity(activity, options, validation)
    )
    run_with(checkpoint, fit, activity)
    training = {
        **asdict(primary.summary),
        "merged_by": duplicates,
        "horizon": fit.horizon,
        "seed": options.seed,
        "hidden_lists": fit.queries,
        **fit.scores,
        **cold,
        "end": end,
        "action_names": list(ids),
        "terms": list(map(term_facts, fit.terms)),
    }
    known = Interactions.of(primary.users, primary.items, primary.by_user, recent=recent)
    terms = [term for term in fit.terms if is_needed(term.settings)]
    model = HybridModel(known, ids, liked, terms, item_counts(activity, fit.terms), training)
    model.remember(dataset)
    model.after_save = checkpoint.remove
    _say_weights(group, fit, dataset.primary)
    return model


def _liked_and_merged(
    dataset: Dataset, duplicates: Duplicates
) -> tuple[dict[str, SparseRows], dict[str, Matrix], int]:
    """Collective. Each action's liked events and its matrix, and the time that ages count from."""
    group, end = dataset.group, 0
    events = {name: dataset.events(name) for name in dataset.actions}
    if any(map(dataset.has_times, events)):
        latest = max(int(own.times.max(initial=-(2**62))) for own in events.values())
        end = max(group.gather_all(latest))
    liked, matrices = {}, {}
    for name in dataset.actions:
        own, ids = events.pop(name), dataset.items(name)
        rows, repeat = own.merged(group, duplicates)
        read = len(own.rows.columns)
        matrices[name] = summarised(dataset.users, ids, rows, read, repeat, duplicates)
        liked[name] = liked_events(own, rows, end)
        group.say(f"{name}: {group.sum(len(liked[name].columns)):,} likes of {ids.total:,} ids")
    return liked, matrices, end


def _validation_likes(
    table: Table, dataset: Dataset, primary: Matrix, reading: ReadOptions, duplicates: Duplicates
) -> SparseRows:
    """Collective. For this rank's trained users, the trained items that they like in the table."""
    group, numbers = dataset.group, {"user": primary.users.numbers, "item": primary.items.numbers}
    trained = Known(numbers, tuple(dataset.actions), dataset.action_col)
    held_out = load_dataset(group, table, reading, primary=dataset.primary, known=trained)
    rows = held_out.within(primary.users, primary.items).matrix(duplicates).by_user
    rows = rows.where(rows.values > 0)
    if not group.sum(len(rows.columns)):
        raise InputError("no row of --validation has both a user and an item that are trained")
    return rows


def _say_weights(group: Group, fit: HybridFit, primary: str) -> None:
    for term in fit.terms:
        verdict = f"weight {term.weight:.3g}" if term.weight else "dropped, as it does not help"
        group.say(f"{name_of(term, primary)}: {verdict}")
    for figure, score in fit.scores.items():
        seen = ", with seen items" * (figure != "ndcg")
        group.say(f"The sum{seen}: NDCG@{JUDGED_TOP} {score:.4f}")


def _same_items(primary: Matrix, others: Mapping[str, Matrix]) -> dict[str, np.ndarray]:
    """Collective. For each action whose ids are the primary's items, which item each is."""
    own, found = ActionHistory(primary.items, primary.by_user), {}
    for name, other in others.items():
        same = same_items_of(primary.group, own, ActionHistory(other.items, other.by_user))
        if primary.group.sum(np.count_nonzero(same >= 0)):
            found[name] = same
    return found
