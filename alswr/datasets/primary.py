"""Which of a log's actions is the one to recommend."""

from collections.abc import Collection

from alswr.errors import InputError
from alswr.io.columns.names import plain
from alswr.parallel.group import Group

_PURCHASES = "buy buys bought purchase purchases purchased order orders ordered transaction"


def primary_among(group: Group, actions: Collection[str], given: str | int | None) -> str:
    """The action that --primary names, or else the only one, or else the only purchase."""
    listed = ", ".join(sorted(actions)[:20])
    if given is not None:
        if str(given) not in actions:
            raise InputError(f"no row has the action {str(given)!r}; there are {listed}")
        return str(given)
    if len(actions) == 1:
        return next(iter(actions))
    purchases = [name for name in actions if plain(name) in _PURCHASES.split()]
    if len(purchases) != 1:
        raise InputError(f"the actions are {listed}; name the one to recommend with --primary")
    group.say(f"Of {listed}, the purchase {purchases[0]!r} is taken as the primary action")
    return purchases[0]
