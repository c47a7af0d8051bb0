"""The page of a decomposition: its spectrum, what each component weighs, and a picture."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from alswr.evaluation.page_options import PageOptions
from alswr.evaluation.report.saving import save_page, template
from alswr.evaluation.report.titles import Titles
from alswr.io.options import ReadOptions
from alswr.linalg.rows import shared_rows
from alswr.models.svd.model import SvdModel
from alswr.parallel.group import Group

PICTURED = 2500
_COMPONENTS, _ENTRIES = 24, 8
_WORDS = {
    "pairs": ("users", "items"),
    "documents": ("documents", "terms"),
    "vectors": ("rows", "columns"),
}


def components_page(
    group: Group, options: PageOptions, reading: ReadOptions, inputs: Iterable[object]
) -> Callable[[SvdModel], None]:
    """Collective. Check the page, if one is wanted. Returns the function that writes it."""
    titles = Titles(group, options, reading, inputs)

    def write(model: SvdModel) -> None:
        if options.report is None:
            return
        facts, users, kind = model.facts(), model.users, model.training["source"]["kind"]
        vectors, ids = model.all_item_factors().unpadded, model.all_item_ids()
        numbers = np.random.default_rng(0).choice(users.total, min(users.total, PICTURED), False)
        # Without centring, the first component says mostly how large a row is.
        first = 0 if facts["pca"] or facts["rank"] < 3 else 1
        points = shared_rows(
            group, users.partition, model.user_factors[:, first : first + 2], numbers
        )

        def end(weights: np.ndarray) -> list[str]:
            best = np.argsort(-weights, kind="stable")[:_ENTRIES]
            names = ids.gather(best[weights[best] > 0.01 * np.abs(weights).max()])
            return titles.of(names) if kind == "pairs" else names.cast(str).to_list()

        def page() -> str:
            from alswr.evaluation.report import pictures

            shares = model.singular_values**2 / (model.training["total_squares"] or 1)
            shown = vectors.T[: min(_COMPONENTS, np.count_nonzero(shares))]
            components: list[dict[str, Any]] = [{"high": end(v), "low": end(-v)} for v in shown]
            return template("components.html").render(
                facts=facts,
                words=_WORDS[kind],
                shares=shares.tolist(),
                components=components,
                points=points,
                axes=[f"Component {first + n}" for n in (1, 2)],
                pictures=pictures,
            )

        save_page(group, options.report, page)

    return write
