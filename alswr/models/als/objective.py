"""What ALS minimises."""

from dataclasses import dataclass, replace

import numpy as np

from alswr.data.sparse import SparseRows

# With none at all, vectors that the data leaves undetermined drift on rounding until they overflow.
_IN_PLACE_OF_NO_REG = 1e-6


@dataclass(frozen=True, kw_only=True)
class Objective:
    """Every constant of the loss. A saved model keeps them, so that it can fold in new rows."""

    implicit: bool
    reg: float
    reg_power: float
    """A row with n entries has the penalty reg·n^reg_power."""
    alpha: float = 0.0
    least_confidence: float = 1.0
    """Implicit confidence is least_confidence + alpha·|value|."""
    mean: float = 0.0
    bias_reg: float = 0.0
    """The penalty on a user's squared bias, or 0 for a model without biases."""
    item_bias_reg: float = 0.0
    nonnegative: bool = False
    prior_reg: float = 0.0
    """Scales the ridges of the priors that are learned from ratings, or is 0 without those."""
    feature_reg: float = 0.0
    """The ridge on the loadings of --items, or 0 if they do not pull the items that are used."""

    def for_items(self) -> Objective:
        """The same loss, seen from the other side."""
        return replace(self, bias_reg=self.item_bias_reg, item_bias_reg=self.bias_reg)

    def penalties(self, rows: SparseRows) -> np.ndarray:
        """Implicit rows count their likes only, as Spark's do. A row without any counts as one."""
        counts = rows.counts
        if self.implicit and self.reg_power and (rows.values <= 0).any():
            counts = counts - rows.where(rows.values <= 0).counts
        return self.penalties_of(counts)

    def penalties_of(self, counts: np.ndarray) -> np.ndarray:
        reg = self.reg or _IN_PLACE_OF_NO_REG
        return (reg * np.maximum(counts, 1) ** float(self.reg_power)).astype(np.float32)
