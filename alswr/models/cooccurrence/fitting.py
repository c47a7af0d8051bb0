"""From a Dataset to a cooccurrence model."""

from alswr.data.options import Duplicates
from alswr.datasets.dataset import Dataset
from alswr.datasets.feedback import has_returns
from alswr.errors import InputError
from alswr.models.cooccurrence.attributes import attribute_events
from alswr.models.cooccurrence.indicators import ActionHistory, find_indicators
from alswr.models.cooccurrence.model import CooccurrenceModel
from alswr.models.cooccurrence.options import ActionOptions, CooccurOptions
from alswr.ranking.interactions import Interactions
from alswr.ranking.recent import recent_counts
from alswr.settings import as_list


def fit_cooccurrence(
    dataset: Dataset, options: CooccurOptions, actions: ActionOptions, duplicates: Duplicates | None
) -> CooccurrenceModel:
    """Collective. Count every action's indicators, those of the items' attributes included."""
    group, name = dataset.group, dataset.primary
    explicit = options.votes == "mean"
    recent = recent_counts(dataset, explicit=explicit)
    # A return takes back as much as it says, which may be less than was bought.
    rules: dict[str, Duplicates] = {
        action: duplicates or ("sum" if has_returns(dataset, action) else "last")
        for action in dataset.actions
    }
    for action, rule in rules.items():
        why = ", as some values are returns" * (rule == "sum" and not duplicates)
        used = dataset.merged_by(rule, action)
        group.detail(f"{action}: repeated pairs follow the rule {used}{why}")
    matrices = {action: dataset.matrix(rule, action) for action, rule in rules.items()}
    for action, matrix in matrices.items():
        summary = matrix.summary
        merged = f" ({summary.duplicates:,} repeats merged)" if summary.duplicates else ""
        group.say(f"{action}: {summary.ratings:,} events{merged} of {summary.items:,} ids")
    group.say(f"{dataset.users.total:,} users")
    events = {action: ActionHistory(own.items, own.by_user) for action, own in matrices.items()}
    for column in as_list(actions.attribute):
        assert dataset.item_features is not None
        if column in events:
            raise InputError(f"--attribute {column} is already the name of an action")
        events[column] = attribute_events(group, events[name], dataset.item_features, column)
    weights = actions.weights()
    if unknown := sorted(weights.keys() - events.keys()):
        raise InputError(f"--weight names {unknown[0]!r}; the actions are {', '.join(events)}")
    weighed = ", ".join(f"{action} {weights.get(action, 1):g}" for action in events)
    group.detail(f"Each item keeps {options.top:,} indicators by {options.measure}")
    group.detail(f"The actions' votes weigh {weighed}")
    found, primary = find_indicators(group, dataset.users, events, options), matrices[name]
    known = Interactions.of(
        primary.users, primary.items, primary.by_user, explicit=explicit, recent=recent
    )
    model = CooccurrenceModel(known, found, options, weights, primary.summary, rules[name])
    model.remember(dataset)
    return model
