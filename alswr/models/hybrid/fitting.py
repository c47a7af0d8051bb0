"""Fits a hybrid: tune each term on hidden rows, weigh them, and refit on everything.

The work is a fixed list of steps, each of which only changes the terms. So a checkpoint needs no
more than the terms and the number of steps done.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from alswr.data.sparse import SparseRows
from alswr.errors import InputError
from alswr.kernels.topk import Lists
from alswr.models.als.hyperparameters import TOO_FEW
from alswr.models.hybrid import content, counted, factors, links
from alswr.models.hybrid.blending import Blend, MarginalGain
from alswr.models.hybrid.data import Activity
from alswr.models.hybrid.hiding import JUDGED_TOP, hide, with_validation
from alswr.models.hybrid.judging import Judge
from alswr.models.hybrid.options import HybridOptions
from alswr.models.hybrid.shortlists import Shortlists
from alswr.models.hybrid.terms import ItemCounts, Term, is_needed, name_of
from alswr.progress import task
from alswr.settings import seconds_in

_LEAST_QUERIES = 50
_UNTUNED_WEIGHTS = {"trend": 0.01, "als": 0.1}
_NEEDS_TIMES = ("next", "trend")


class HybridFit:
    """Creating it and every method are collective."""

    def __init__(
        self,
        activity: Activity,
        same_items: Mapping[str, np.ndarray],
        options: HybridOptions,
        validation: SparseRows | None,
    ) -> None:
        """`same_items` has, for each action with the primary's items, which item each id is."""
        self._activity, self._group, self._options = activity, activity.group, options
        self._same_items, self._parts = same_items, _allowed_parts(activity, options)
        self.horizon, seconds = _horizon(activity, options)
        if validation is None:
            self._hiding = hide(activity, seconds or self.horizon, options.seed)
        else:
            given = with_validation(activity, validation, options.seed)
            self._hiding = replace(given, is_next=self.horizon == "next")
        self.queries = self._group.sum(self._hiding.new.size)
        self._is_tuned = self.queries >= _LEAST_QUERIES
        self.terms: list[Term] = []
        self.scores: dict[str, Any] = {}
        self.done = 0
        self._lists: dict[str, Lists] = {}

    def run(self, observe: Callable[[], None]) -> None:
        """Take the steps that are not done yet. `observe` is called in and between them."""
        self._observe = observe
        if self._is_tuned:
            self._group.say(
                f"Horizon {self.horizon}: choosing settings on {self.queries:,} hidden lists"
            )
        else:
            self._group.say(TOO_FEW)
        guesses = self._first_guesses()
        steps: list[Callable[[], None]] = [
            *(partial(self._tune, term) for term in guesses),
            self._refine,
            self._blend,
            self._blend_repeats,
        ]
        refits = [partial(self._refit, number) for number in range(len(guesses))]
        has_content = "content" in self._parts
        steps += [self._weigh_content, *refits, self._place_cold] if has_content else refits
        for step in steps[self.done :]:
            step()
            self.done += 1
            observe()

    def _first_guesses(self) -> list[Term]:
        """The trend comes first, as the others may scale by its counts."""
        hiding, primary, items = self._hiding, self._activity.primary, self._activity.items
        itself = partial(counted.to_itself, width=items.total, own_clock=hiding.is_next)
        terms = [counted.first_trend(hiding.visible)] if "trend" in self._parts else []
        if "indicators" in self._parts:
            terms += [links.first_guess("indicators", name, hiding) for name in self._activity.ids]
            terms += [itself("indicators", *same) for same in self._same_items.items()]
        if "next" in self._parts:
            terms.append(links.first_guess("next", primary, hiding))
        if "als" in self._parts or "content" in self._parts:
            terms.append(factors.first_factors(self._options.seed, hiding.visible))
        if "repeat" in self._parts and (hiding.repeats or self._options.parts is not None):
            terms.append(itself("repeat", primary, items.partition.own_numbers()))
        return terms

    def _tune(self, term: Term) -> None:
        judge, visible = self._judge(again=term.part == "repeat"), self._hiding.visible
        if self._group.sum(judge.held_out.size) < _LEAST_QUERIES:
            self.terms = [*self.terms, term.having(weight=_UNTUNED_WEIGHTS.get(term.part, 1.0))]
            return
        name = name_of(term, visible.primary)
        with task(f"Tuning {name}"):
            if term.part == "trend":
                term = counted.tuned_trend(term, visible, judge)
                judge = replace(judge, counts=item_counts(visible, [term]))
            elif term.part == "als":
                best = next(iter(_best_first(self.terms)), None)
                rival = None if best is None else (best, self._lists_of(best, judge))
                term, self._lists[name] = factors.tuned_factors(term, rival, visible, judge)
            elif term.settings.get("itself"):
                term = counted.tuned_history(term, visible, judge)
            else:
                term = links.tuned(term, self._hiding, judge)
        self.terms = [*self.terms, term.having(alone=judge.mean(self._lists_of(term, judge)))]

    def _refine(self) -> None:
        """The best links once more, now for what they add to the next best term."""
        visible, judge = self._hiding.visible, self._judge()
        ordered = _best_first(self.terms) if self._is_tuned else []
        if len(ordered) > 1 and links.is_worth_refining(best := ordered[0], visible):
            name, rival = name_of(best, visible.primary), ordered[1]
            with task(f"Tuning {name} for the sum"):
                lists = self._lists_of(best, judge), self._lists_of(rival, judge)
                marginal = MarginalGain(judge, visible, lists[0], (rival, lists[1]))
                term = links.refined(best, visible, marginal, self._observe)
            if term.settings != best.settings:
                self._lists[name] = judge.lists(term)
                term = term.having(alone=judge.mean(self._lists[name]))
                self.terms = [term if own is best else own for own in self.terms]
        for term in self.terms:
            if (alone := term.settings.get("alone")) is not None:
                name = name_of(term, visible.primary)
                self._group.say(f"{name} alone: NDCG@{JUDGED_TOP} {alone:.4f}")

    def _blend(self) -> None:
        if self._is_tuned and (offered := _best_first(self.terms)):
            self._weigh("ndcg", self._judge(), [], offered)

    def _blend_repeats(self) -> None:
        """The other terms stay, so that lists without --include-seen do not change."""
        offered = [
            term for term in self.terms if term.part == "repeat" and "alone" in term.settings
        ]
        if offered and self._is_tuned:
            kept = [term for term in self.terms if term.part != "repeat" and term.weight]
            self._weigh("ndcg_with_seen", self._judge(again=True), kept, offered)

    def _weigh_content(self) -> None:
        judge, visible = self._judge() if self._is_tuned else None, self._hiding.visible
        with task("Weighing content"):
            self.terms = content.weighed_content(self.terms, visible, judge, self._options.seed)

    def _place_cold(self) -> None:
        place = partial(content.with_cold_items, activity=self._activity)
        self.terms = [place(term) if term.part == "als" else term for term in self.terms]

    def _weigh(self, figure: str, judge: Judge, kept: list[Term], ordered: list[Term]) -> None:
        with task("Weighing the parts"):
            lists = [self._lists_of(term, judge) for term in ordered]
            shortlists = Shortlists(judge.held_out, [*lists, judge.lists(*kept)] if kept else lists)
            base = judge.scorer(*kept).score(*shortlists.pairs) if kept else None
            blend = Blend(judge, shortlists, self._hiding.visible, ordered, base)
            chosen = blend.chosen(may_drop=self._options.parts is None)
            used = [term for term in chosen if term.weight]
            score = judge.held_out.mean(judge.gains(*kept, *used))
        # The blend saw only candidates, and whole lists have the last word.
        if score < ordered[0].settings["alone"] and not kept and self._options.parts is None:
            score = ordered[0].settings["alone"]
            chosen = [term.having(weight=float(term is ordered[0])) for term in ordered]
        new = {id(old): term for old, term in zip(ordered, chosen, strict=True)}
        self.terms, self.scores[figure] = [new.get(id(term), term) for term in self.terms], score

    def _refit(self, number: int) -> None:
        term, activity = self.terms[number], self._activity
        is_fitted = self._is_tuned and self._hiding.visible is activity and term.part != "als"
        is_counted = term.part == "trend" or term.settings.get("itself")
        if not is_needed(term.settings) or is_counted or is_fitted:
            return
        with task(f"Fitting {name_of(term, activity.primary)} to all rows"):
            if term.part == "als":
                term = factors.refitted_factors(term, activity, self._observe)
            else:
                term = links.refitted(term, activity, self._hiding, self._observe)
        self.terms = [*self.terms[:number], term, *self.terms[number + 1 :]]

    def _lists_of(self, term: Term, judge: Judge) -> Lists:
        """Of a tuned term alone. They are kept, though not in a checkpoint."""
        if (name := name_of(term, self._activity.primary)) not in self._lists:
            self._lists[name] = judge.lists(term)
        return self._lists[name]

    def _judge(self, *, again: bool = False) -> Judge:
        held_out = self._hiding.again if again else self._hiding.new
        return Judge(held_out, item_counts(self._hiding.visible, self.terms), self._observe)


def item_counts(activity: Activity, terms: Sequence[Term]) -> ItemCounts:
    """Collective. Recent counts decay as the trend says, even if its own weight is 0."""
    half_lives = [term.settings["half_life"] for term in terms if term.part == "trend"]
    return activity.item_counts(*half_lives)


def _best_first(terms: Sequence[Term]) -> list[Term]:
    """The tuned terms that list new items."""
    listing = [term for term in terms if term.part != "repeat"]
    return sorted(listing, key=lambda term: -term.settings["alone"])


def _allowed_parts(activity: Activity, options: HybridOptions) -> list[str]:
    impossible = [] if activity.primary in activity.timed else _NEEDS_TIMES
    if options.parts is not None and (wanted := set(options.part_names) & set(impossible)):
        raise InputError(f"--parts names {min(wanted)}, which needs times; see --time-col")
    if activity.features is None:
        if options.parts is not None and "content" in options.part_names:
            raise InputError("--parts names content, which needs --items and --text-col or others")
        impossible = [*impossible, "content"]
    return [part for part in options.part_names if part not in impossible]


def _horizon(activity: Activity, options: HybridOptions) -> tuple[str, float]:
    """Its name, and the seconds to hide if it is a time."""
    has_times = activity.primary in activity.timed
    name = str(options.horizon or ("next" if has_times else "any"))
    if name != "any" and not has_times:
        raise InputError(f"--horizon {name!r} needs times, and the rows have none; see --time-col")
    seconds = seconds_in(options.horizon)
    if seconds > (most := activity.span() / 3):
        if not most:
            raise InputError(f"--horizon {name!r} needs rows of more than one time")
        activity.group.say(
            f"The rows span less than three times {name}, so their last third is hidden"
        )
        seconds = most
    return name, seconds
