from alswr.cli.common import Running, RunOptions, print_json, started


def demo(*, running: Running = RunOptions()) -> None:
    """See it work in seconds: make up film ratings, train, evaluate and recommend."""
    with started(running) as group:
        from alswr.api.demo import run_demo
        from alswr.cli.commands.evaluate import table_of
        from alswr.io.terminal import show_table

        shown = run_demo(group)
        if running.json:
            print_json(group, {**shown.figures, "recommendations": shown.lists.to_dicts()})
        elif group.is_root:
            print("", *table_of(shown.figures), sep="\n")
            print("\nWhat three viewers rated highest:")
            show_table([shown.favourites])
            print("\nWhat the model recommends to them:")
            show_table([shown.lists])
            print("\nNext, on your own data: alswr train ratings.csv -o model.h5")
