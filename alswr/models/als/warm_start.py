"""Starts training from an earlier model, whose ids may differ from the new data's."""

from dataclasses import dataclass, replace

from alswr.data.ids import Ids
from alswr.errors import InputError
from alswr.models.als.initialization import SearchSpace
from alswr.models.als.objective import Objective
from alswr.models.als.options import TrainOptions
from alswr.models.als.priors.learned import Priors
from alswr.models.als.priors.trainer import PriorTrainer
from alswr.models.embeddings import Embeddings

# New users start small, so that they hardly disturb the items that are solved first.
_NEWCOMERS_SIZE = 0.1


@dataclass(frozen=True)
class WarmStart:
    users: Embeddings
    items: Embeddings
    objective: Objective | None
    """None for a model that Spark saved."""
    ratings: int = 0
    stamps: tuple[str, ...] = ()
    """Of the files that held the model."""
    priors: Priors | None = None
    time_weights: tuple[float, ...] = ()

    def losses(self, users: Ids, ratings: int) -> dict[str, str]:
        """Collective. The `Lineage.larger` of a model with these users, and so many ratings."""
        total = self.users.ids.total
        kept = users.group.sum(int((self.users.ids.numbers(users.local) >= 0).sum()))
        if 2 * kept < total:
            return dict.fromkeys(self.stamps, f"{total - kept:,} of its {total:,} users")
        if 2 * ratings < self.ratings:
            return dict.fromkeys(self.stamps, f"most of its {self.ratings:,} ratings")
        return {}

    def adopted_by(self, options: TrainOptions) -> TrainOptions:
        """The options, with the earlier model's size and kind where they leave those open."""
        count = self.users.factors.count
        if options.factors not in (None, count):
            raise InputError(
                f"the --init model has {count} factors, not --factors {options.factors}"
            )
        if self.objective is None:
            return replace(options, factors=count)
        if options.wants_implicit not in (None, self.objective.implicit):
            kind = "implicit" if self.objective.implicit else "explicit"
            raise InputError(f"the --init model is {kind}, and cannot start the other kind")
        return replace(options, factors=count, implicit=self.objective.implicit, explicit=None)

    def apply(self, trainer: PriorTrainer, space: SearchSpace) -> Objective:
        """Collective. Fill the trainer's factors, and return the objective.

        Constants that are `auto` keep the earlier model's choice: it has seen the entries that a
        search would hold out.
        """
        objective, matrix = space.at({}), trainer.matrix
        space.initialize(trainer)
        trainer.users.vectors[:] *= _NEWCOMERS_SIZE
        users = trainer.group.sum(self.users.copy_to(matrix.users, trainer.users).sum())
        items = trainer.group.sum(self.items.copy_to(matrix.items, trainer.items).sum())
        if not objective.bias_reg:
            trainer.users.bias[:] = trainer.items.bias[:] = 0
        if space.has_features:
            unused = trainer.item_counts == 0
            trainer.items.vectors[unused], trainer.items.bias[unused] = 0, 0
        if not users:
            raise InputError(
                "the --init model has none of the data's users; check --user-col, "
                "or use fold-in to add new users to it"
            )
        trainer.group.say(
            f"Starting from the vectors of {users:,} of {matrix.users.total:,} users "
            f"and {items:,} of {matrix.items.total:,} items"
        )
        objective = self._kept(objective, space)
        if self.priors and self.priors.ratings and objective.prior_reg:
            self.priors.ratings.copy_to(trainer)
        trainer.set_objective(objective)
        trainer.catch_up()
        return objective

    def _kept(self, objective: Objective, space: SearchSpace) -> Objective:
        if self.objective is None:
            return objective
        kept = {name: getattr(self.objective, name) for name in space.free_hyperparameters}
        if "reg" in kept and space.options.reg_power is None:
            kept["reg_power"] = self.objective.reg_power
        elif "reg" in kept and space.options.reg_power != self.objective.reg_power:
            del kept["reg"]
        if kept.get("bias_reg"):
            kept["item_bias_reg"] = self.objective.item_bias_reg
        else:
            kept.pop("bias_reg", None)
        if not (self.priors and self.priors.content):
            kept.pop("feature_reg", None)
        return replace(objective, **kept)
