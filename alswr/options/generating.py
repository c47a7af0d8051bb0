"""The size of a generated data set."""

from dataclasses import dataclass

from alswr.errors import InputError
from alswr.options.keywords import check_number


@dataclass(frozen=True, kw_only=True)
class GenerateOptions:
    users: int = 10_000
    """How many users. Each gets at least one rating, if there are enough."""

    items: int = 2_000
    """How many items. Each gets at least one rating, if there are enough."""

    ratings: int = 500_000
    """Exactly how many rows. No pair is repeated."""

    seed: int = 0
    """The same seed gives the same rows on any ranks and threads."""

    def __post_init__(self) -> None:
        for name in ("users", "items"):
            check_number(name, getattr(self, name), 1, 2**31 - 1, whole=True)
        check_number("ratings", self.ratings, 1, whole=True)
        check_number("seed", self.seed, 0, 2**63 - 1, whole=True)
        if self.ratings > self.users * self.items:
            raise InputError(
                f"{self.users:,} users and {self.items:,} items make only "
                f"{self.users * self.items:,} pairs, fewer than --ratings {self.ratings:,}"
            )
