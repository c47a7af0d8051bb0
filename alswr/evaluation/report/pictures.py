"""The charts of a decomposition and of a clustering. They hold numbers alone."""

from collections.abc import Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator, PercentFormatter

from alswr.evaluation.report.charts import ACCENT, BASELINE, MODEL, chart

_PAIRED = [to_hex(own) for own in matplotlib.colormaps["tab20"](range(20))]
COLOURS = [own for own in (*_PAIRED[::2], *_PAIRED[1::2]) if len({own[1:3], own[3:5], own[5:]}) > 1]
"""Those of the largest clusters. Grey is left for the rest."""
_WIDE = 9.2, 5.2
_LABEL_SHARES = 0.03, 0.04
"""Of the picture's width and height. A label that would overlap another is left out."""


def colour(place: int) -> str:
    """Of the cluster that has this place by size."""
    return COLOURS[place] if place < len(COLOURS) else BASELINE


@chart
def spectrum(axes: Axes, values: Sequence[float], label: str, used: int = 0) -> None:
    numbers = np.arange(1, len(values) + 1)
    axes.plot(numbers, values, "o-", color=MODEL, markersize=3 if len(values) < 100 else 0)
    if 0 < used < len(values):
        axes.axvline(used + 0.5, color=ACCENT, linewidth=1)
    axes.set(
        xlabel="Number",
        ylabel=label,
        yscale="log" if max(values) > 50 * min(values) > 0 else "linear",
    )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


@chart
def explained(axes: Axes, shares: Sequence[float], label: str) -> None:
    axes.plot(range(len(shares) + 1), [0, *np.cumsum(shares)], color=MODEL)
    axes.set(xlabel="Components", ylabel=label, ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))


@chart
def sizes(axes: Axes, descending: Sequence[int]) -> None:
    count = len(descending)
    if count > 100:
        axes.stairs(descending, np.arange(count + 1) + 0.5, fill=True, color=MODEL)
    else:
        axes.bar(range(1, count + 1), descending, color=[colour(n) for n in range(count)])
    axes.set(
        xlabel="Clusters, largest first", ylabel="Rows", xticks=[] if count <= 100 else [1, count]
    )


@chart
def scatter(
    axes: Axes,
    points: np.ndarray,
    names: Sequence[str],
    places: np.ndarray | None = None,
    numbers: Sequence[int] = (),
) -> None:
    """`places` are those by size of the points' clusters, and `numbers` label the first places."""
    axes.figure.set_size_inches(*_WIDE)  # type: ignore[union-attr]
    order = (
        np.arange(len(points))
        if places is None
        else np.argsort(places < len(COLOURS), kind="stable")
    )
    colours = MODEL if places is None else [colour(place) for place in places[order]]
    axes.scatter(points[order, 0], points[order, 1], 11, colours, alpha=0.7, linewidths=0)
    outline = [withStroke(linewidth=3, foreground="white")]
    room = np.ptp(points, axis=0) * _LABEL_SHARES
    taken: list[np.ndarray] = []
    for place, number in enumerate(numbers[: len(COLOURS)]):
        if len(own := points[places == place]):
            x, y = middle = np.median(own, axis=0)
            if all((np.abs(middle - other) > room).any() for other in taken):
                axes.text(
                    x, y, str(number), ha="center", va="center", weight="bold", path_effects=outline
                )
                taken.append(middle)
    axes.set(xlabel=names[0], ylabel=names[1])
    axes.grid(False)
