"""The page's charts, each as the address of an SVG image that holds its own data."""

import base64
import io
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

MODEL, BASELINE, ACCENT, INK = "#1f62b4", "#aab3bf", "#d9730d", "#4b5563"
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "alswr",
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.edgecolor": BASELINE,
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "grid.color": "#e8ebef",
    "legend.frameon": False,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), INK),
}


def chart(draw: Callable[..., None]) -> Callable[..., str]:
    @wraps(draw)
    def as_address(*data: Any) -> str:
        # A caller's own settings must neither reach the page nor be changed by it.
        with matplotlib.rc_context():
            matplotlib.rcdefaults()
            matplotlib.rcParams.update(_STYLE)
            figure = Figure((4.8, 2.8), layout="constrained")
            draw(axes := figure.subplots(), *data)
            if axes.get_legend_handles_labels()[0]:
                axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, borderpad=0)
            figure.savefig(image := io.BytesIO(), format="svg", metadata={"Date": None})
        return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"

    return as_address


@chart
def curve(axes: Axes, values: Sequence[float], label: str) -> None:
    axes.plot(range(1, len(values) + 1), values, "o-", color=MODEL, markersize=3.5)
    axes.set(xlabel="Iteration", ylabel=label)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


@chart
def by_activity(axes: Axes, groups: list[dict], metric: str, label: str, rival: str) -> None:
    places = np.arange(len(groups))
    axes.bar(places - 0.19, [own[metric] for own in groups], 0.36, color=MODEL, label="model")
    theirs = [own["baseline"][metric] for own in groups]
    axes.bar(places + 0.19, theirs, 0.36, color=BASELINE, label=rival)
    axes.set_xticks(places, [activity_name(own) for own in groups], fontsize=8)
    axes.set(xlabel="The user’s items in training", ylabel=label, ylim=(0, None))


def activity_name(group: dict[str, Any]) -> str:
    first, last = group["from"], group["to"]
    return f"{first}+" if last is None else str(first) if first == last else f"{first}–{last}"


@chart
def search(axes: Axes, trials: list[dict[str, float]], label: str) -> None:
    numbers, errors = np.arange(1, len(trials) + 1), [trial["error"] for trial in trials]
    axes.plot(numbers, errors, "o", color=MODEL, markersize=4, label="trial")
    best = np.fmin.accumulate(errors)
    axes.step(numbers, best, where="post", color=ACCENT, label="best so far", zorder=1)
    axes.set(xlabel="Trial", ylabel=label)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


@chart
def error_by_penalty(axes: Axes, trials: list[dict], chosen: dict, label: str) -> None:
    penalties, errors = (np.array([trial[key] for trial in trials]) for key in ("reg", "error"))
    axes.plot(penalties, errors, "o", color=MODEL, markersize=4, label="trial")
    axes.plot(chosen["reg"], chosen["error"], "o", color=ACCENT, markersize=7, label="chosen")
    is_wide = 0 < 20 * penalties.min() < penalties.max()
    axes.set(xlabel="Penalty λ", ylabel=label, xscale="log" if is_wide else "linear")


@chart
def ranks(axes: Axes, seconds: list[dict[str, float]]) -> None:
    below = np.zeros(len(seconds))
    for name, colour in (("compute", MODEL), ("exchange", ACCENT), ("wait", BASELINE)):
        own = [rank[name] for rank in seconds]
        axes.bar(range(len(own)), own, 0.7, below, color=colour, label=name)
        below = below + own
    axes.set(xlabel="Rank", ylabel="Seconds of solving", xlim=(-1, len(seconds)))
    axes.set_ylim(0, 1.05 * below.max() or 1)
    axes.set_xticks(range(0, len(seconds), -(-len(seconds) // 16)))


@chart
def phases(axes: Axes, seconds: dict[str, float]) -> None:
    bars = axes.barh(list(seconds), list(seconds.values()), 0.6, color=MODEL)
    axes.bar_label(bars, fmt="%.2f", padding=3)
    axes.invert_yaxis()
    axes.grid(False)
    axes.margins(x=0.15)
    axes.set(xlabel="Seconds")
