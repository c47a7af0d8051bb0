from dataclasses import dataclass
from typing import Any

from alswr.calls import Call, function_of
from alswr.inputs import Place
from alswr.models.base import Model
from alswr.models.registry import load_model
from alswr.needs import meet
from alswr.parallel.group import Group
from alswr.parallel.options import NEW_RANKS, RankOptions
from alswr.parallel.world import join


@dataclass(frozen=True, eq=False, repr=False)
class Load(Call, RankOptions):
    path: Place
    """A file or a URL that a model was saved to."""


@function_of(Load)
def load(call: Load) -> Any:
    """Open a saved model of any kind, on any number of ranks."""
    return load_model(group_of(call), call.path)


def group_of(ranks: RankOptions) -> Group:
    """Collective. The ranks and threads that a call asks for."""
    meet(ranks, NEW_RANKS)
    return join(ranks.comm, ranks.threads)


def as_model(
    model: Model | Place, ranks: RankOptions, *, only_factors: bool = False, whole: bool = False
) -> Model:
    """Collective. A model as it is, on its own ranks, or loaded from its path.

    Only a `whole` one may be saved or added to.
    """
    if isinstance(model, Model):
        return model
    return load_model(group_of(ranks), model, only_factors=only_factors, skips_times=not whole)
