"""The tables of figures that `evaluate` and `demo` print."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

_OF_LISTS = ("precision", "recall", "hit_rate", "ndcg", "map", "mrr", "coverage")


def table_of(figures: dict[str, Any]) -> Iterator[str]:
    """Lines with a column for each model and baseline, and then notes on how to read them."""
    sections = list(_sections(figures, ""))
    for part in ("cold", "warm"):
        sections += _sections(figures[part], f" among {part} items") if part in figures else ()
    width = max(len(row[0]) for rows in sections for row in rows)
    for rows in sections:
        yield from _aligned(rows, width)
    yield f"{figures['pairs']:,} test pairs. After ± comes the standard error."
    if "recent_days" in figures:
        yield f"recent: the bestsellers of the last {figures['recent_days']:.3g} days of training."


def summary_of(figures: dict[str, Any], names: tuple[str, ...]) -> Iterator[str]:
    """A line for each model and baseline, so that many of them fit a narrow terminal."""
    rows = [["", *(f" {name}" for name in names)]]
    for own in figures["results"]:
        rows.append([f"  {own['name']}", *(_figure(own, name) for name in names)])
    return _aligned(rows)


def _aligned(rows: list[list[str]], least_first_width: int = 0) -> Iterator[str]:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for row in rows:
        yield "  ".join(map(str.ljust, row, [max(first, least_first_width), *widths])).rstrip()


def _sections(figures: dict[str, Any], among: str) -> Iterator[list[list[str]]]:
    if ratings := figures.get("ratings"):
        title = f"{ratings[0]['scored']:,} ratings{among}, {ratings[0]['unknown']:,} unknown"
        yield _section(title, ratings, ("rmse", "mae"))
    for top, group in groupby(figures["results"], lambda row: row["top"]):
        rivals = list(group)
        rows = _section(f"Top {top:,}{among}, {figures['users']:,} users", rivals, _OF_LISTS)
        if len(rivals) > 1:
            rows.append(["  ndcg - best", *(_gap(**own["ndcg_against_best"]) for own in rivals)])
        yield rows


def _section(title: str, rivals: list[dict[str, Any]], names: tuple[str, ...]) -> list[list[str]]:
    rows = [[title, *(f" {own['name']}" for own in rivals)]]
    for name in names:
        if rivals[0][name] is not None:
            rows.append([f"  {name}", *(_figure(own, name) for own in rivals)])
    return rows


def _figure(rival: dict[str, Any], name: str) -> str:
    return _cell(rival[name], rival["standard_error"].get(name))


def _cell(value: float, error: float | None) -> str:
    return f"{value: .4f}" + ("" if error is None else f" ±{error:.4f}")


def _gap(difference: float, standard_error: float | None) -> str:
    return _cell(difference, standard_error) if difference or standard_error else " best"
