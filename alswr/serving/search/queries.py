"""From options and a user's events to a query."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime

import polars as pl

from alswr.errors import InputError
from alswr.ranking.detail_types import DetailType, as_timestamps
from alswr.ranking.filters import tests_of
from alswr.ranking.options import RuleOptions
from alswr.serving.search.layout import (
    LEAST_BOOST,
    MOST_CHARACTERS,
    MOST_CLAUSES,
    SEPARATOR,
    Manifest,
    Query,
    Votes,
    amount_field,
    key_field,
)
from alswr.serving.search.options import SearchOptions

_MOST_RULES = 100
_LEAST_KILOMETRES = 2e-5  # the engines round a place by about a centimetre


def without_history(manifest: Manifest, options: SearchOptions, rules: RuleOptions) -> Query:
    """What all users' queries share."""
    if rules.need_details and not manifest.details:
        raise InputError("--filter, --at, --until and --near need an index made with --items")
    query = Query(top=options.top, shown=list(manifest.details.values()) * options.details)
    wanted: dict[str, list[str]] = {}
    unwanted: dict[str, list[str]] = {}
    for _, excludes, matching in filters(manifest, rules):
        query.ranges += matching.ranges
        for field, keys in matching.wanted:
            (unwanted if excludes else wanted).setdefault(field, []).extend(keys)
    query.wanted, query.unwanted = list(wanted.items()), list(unwanted.items())
    if rules.names_a_time and not manifest.has_times:
        raise InputError("--at and --until need available_from or available_until in the index")
    if manifest.has_times and (window := rules.window(datetime.now(UTC))):
        start = None if rules.at is None else window[0]
        query.has_gaps = manifest.has_gaps
        query.window = start, start if rules.until is None else window[1]
    if place := rules.place():
        if not manifest.has_places:
            raise InputError("--near needs the columns lat and lon, or location, in the index")
        query.circle = *place, max(float(rules.within or 0), _LEAST_KILOMETRES)
    if options.text is not None:
        if not manifest.details:
            raise InputError("--text needs an index made with --items")
        words = str(options.text).replace(SEPARATOR, " ").split()
        query.words = [word for word in words if any(map(str.isalnum, word))]
        if not query.words:
            raise InputError(f"--text {options.text!r} holds no word")
    if _rule_count(query) > _MOST_RULES:
        raise InputError(f"a query may have at most {_MOST_RULES} filtered fields and words")
    return query


def filters(manifest: Manifest, rules: RuleOptions) -> Iterator[tuple[str, bool, Query]]:
    """Each filter's text, whether it excludes, and a query for one item that it matches."""
    if rules.filter and not manifest.types:
        raise InputError("--filter needs the types of the details; run alswr index again")
    fields = {"item": "item", **manifest.details}
    matches, ranges = tests_of(rules.conditions(), list(fields), manifest.types.__getitem__)
    for rule, name, keys, excludes in matches:
        if len(indexable(keys)) < len(keys):
            raise InputError(
                f"--filter {name}: a value may have at most {MOST_CHARACTERS:,} characters, "
                "and not U+241F"
            )
        field = name if name == "item" else key_field(fields[name], loose=excludes)
        yield rule, excludes, Query(top=1, wanted=[(field, keys)])
    for rule, name, low, high in ranges:
        of = manifest.types[name]
        bounds = {
            side if bound.is_strict else f"{side}e": _written(bound.amount, of)
            for side, bound in (("gt", low), ("lt", high))
            if bound
        }
        yield rule, False, Query(top=1, ranges=[(amount_field(fields[name], of), bounds)])


def _written(amount: float, of: DetailType) -> float | str:
    return as_timestamps(pl.Series([amount])).item() if of.kind == "time" else amount


def action_boosts(manifest: Manifest, options: SearchOptions) -> dict[str, float]:
    """Of the actions that have a vote."""
    given = options.boosts()
    check_actions(manifest, given, "--boost")
    boosts = {name: own.weight * given.get(name, 1) for name, own in manifest.actions.items()}
    return {name: boost for name, boost in boosts.items() if boost >= LEAST_BOOST}


def check_actions(manifest: Manifest, names: Iterable[str], source: str) -> None:
    if unknown := [name for name in names if name not in manifest.actions]:
        known = ", ".join(manifest.actions)
        raise InputError(f"{source} has the action {unknown[0]!r}; the index knows {known}")


def indexable(ids: Iterable[str]) -> list[str]:
    """No other id can be in an index, and the separator would split one in two."""
    return [own for own in ids if SEPARATOR not in own and len(own) <= MOST_CHARACTERS]


def votes(
    manifest: Manifest, shared: Query, voters: Mapping[str, list[str]], boosts: Mapping[str, float]
) -> list[Votes]:
    """Each action's first voters. Where the clauses run out, the actions get equal shares."""
    voting = sorted((name for name in boosts if voters.get(name)), key=lambda n: len(voters[n]))
    left, found = MOST_CLAUSES - _rule_count(shared), []
    for place, name in enumerate(voting):
        terms = voters[name][: left // (len(voting) - place)]
        left -= len(terms)
        found.append(Votes(manifest.actions[name].field, terms, boosts[name]))
    return found


def _rule_count(query: Query) -> int:
    return len(query.wanted) + len(query.unwanted) + len(query.ranges) + len(query.words)
