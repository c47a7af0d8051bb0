"""A kind of model that alswr knows nothing of. It is the example in docs/architecture.md."""

import numpy as np

import alswr
from alswr.models.tables import read_interactions


@alswr.register
class Bestsellers(alswr.Model):
    """Scores every item by a power of its number of users."""

    kind = "bestsellers"

    def __init__(self, known, power):
        super().__init__(known)
        self.power = power

    @classmethod
    def read(cls, tables):
        return cls(read_interactions(tables), tables.attribute("power"))

    def state(self):
        state = super().state()
        state.attributes["power"] = self.power
        return state

    def scorer(self, queries):
        return ByItem(self.popularity() ** np.float32(self.power))


class ByItem(alswr.Scorer):
    def __init__(self, scores):
        self.scores = scores

    def score(self, rows, items):
        return self.scores[items]
