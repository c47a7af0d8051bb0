from alswr.cli.common import Out, Running, RunOptions, Writing, started, table_writer
from alswr.io.options import WriteOptions


def explain(
    model: str,
    /,
    *,
    user: str,
    item: str,
    top: int | None = None,
    items: str | None = None,
    output: Out = None,
    writing: Writing = WriteOptions(),
    running: Running = RunOptions(),
) -> None:
    """Show what each item in a user's history adds to one item's score.

    A last row with no item holds the rest, so that the rows sum to the score.

    Example: alswr explain model.h5 --user 1 --item 318 --items movies.csv

    Args:
        model: A model from train or cooccur.
        user: The user's id.
        item: The id of the item whose score is explained.
        top: Show only this many of the largest contributions.
        items: A table of item ids and details, such as titles, to show beside them.
    """
    with started(running) as group:
        from alswr.api.explain import explanation
        from alswr.api.load import load_model

        write = table_writer(group, running, output, writing, [model, items])
        write([explanation(load_model(group, model), items, user=user, item=item, top=top)])
