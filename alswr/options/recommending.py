"""What to recommend, to whom, and how to judge it."""

from dataclasses import dataclass
from typing import Any

from alswr.errors import InputError
from alswr.options.keywords import check_number, flag


@dataclass(frozen=True, kw_only=True)
class RecommendOptions:
    # In Python a file may also be a frame, a file of ids a list, and a history a dict.
    top: int = 10
    """The length of each list."""

    user: list[str] | None = None
    """Recommend to this user only. May be repeated."""

    users: str | None = None
    """Recommend to the users in this file, one id a line."""

    history: str | None = None
    """Recommend from these fresh interactions instead of the stored ones."""

    also: list[str] | None = None
    """NAME=INPUT: the fresh history of a secondary action. May be repeated."""

    for_item: list[str] | None = None
    """List the best users for this item instead. May be repeated."""

    allow: str | None = None
    """A file of the only items to list: one id a line, or user,item pairs."""

    deny: str | None = None
    """A file of items never to list: one id a line, or user,item pairs."""

    include_seen: bool = False
    """Also list items that the user already has."""

    items: str | None = None
    """A table of item ids and details, such as titles, to show and to filter on."""

    def __post_init__(self) -> None:
        check_number("top", self.top, 1, whole=True)
        for one, other in (
            (("user", "users"), ("history", "also")),
            (("for_item",), ("user", "users", "history", "also", "allow", "deny")),
        ):
            first, second = self._given(one), self._given(other)
            if first and second:
                raise InputError(f"{flag(first)} cannot be combined with {flag(second)}")

    @property
    def is_fresh(self) -> bool:
        return self.history is not None or bool(self.also)

    def _given(self, names: tuple[str, ...]) -> Any:
        return next((name for name in names if getattr(self, name) is not None), None)


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions:
    top: int = 10
    """The length of the lists that the ranking metrics score."""

    def __post_init__(self) -> None:
        check_number("top", self.top, 1, whole=True)
