import polars as pl

import alswr
from tests.support import real_data


def test_recall_on_gowalla():
    model = alswr.cooccur(real_data("gowalla/train.tsv.gz"))
    assert alswr.evaluate(model, real_data("gowalla/test.tsv.gz"), top=20)["recall"] > 0.165


def test_views_and_carts_help_on_tmall_with_or_without_shared_ids():
    buys, views, carts, test = (
        pl.read_csv(
            real_data(f"tmall/{name}.tsv.gz"),
            separator="\t",
            new_columns=["user", "item"],
            has_header=False,
        )
        for name in ("buy.train", "view.train", "cart.train", "buy.test")
    )
    # Mirrored ids still match the purchases', but name other items.
    for item, least in ((pl.col("item"), 0.30), (pl.col("item").max() - pl.col("item"), 0.26)):
        also = {"view": views.with_columns(item=item), "cart": carts.with_columns(item=item)}
        assert alswr.evaluate(alswr.cooccur(buys, also=also), test)["hit_rate"] > least
