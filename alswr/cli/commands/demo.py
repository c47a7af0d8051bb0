import alswr
from alswr.cli.common import Running, RunOptions, started
from alswr.cli.figures import table_of


def demo(*, running: Running = RunOptions()) -> None:
    """See it work in seconds: make up film ratings, train, evaluate and recommend."""
    with started(running) as run:
        from alswr.io.terminal import show_table

        shown = run.call(alswr.demo)
        if run.json:
            run.print_json({**shown.figures, "recommendations": shown.lists.to_dicts()})
        elif run.group.is_root:
            print("", *table_of(shown.figures), sep="\n")
            print("\nWhat three viewers rated highest:")
            show_table([shown.favourites])
            print("\nWhat the model recommends to them:")
            show_table([shown.lists])
            print("\nNext, on your own data: alswr hybrid ratings.csv -o model.h5")
