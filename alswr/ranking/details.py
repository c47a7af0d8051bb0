"""A column of details as the keys and amounts that filters test, in process and in an engine."""

from dataclasses import dataclass

import polars as pl

from alswr.errors import InputError
from alswr.io.columns.names import plain
from alswr.ranking.detail_types import DetailType, read_amounts, spellings

# Their commas are punctuation.
_PROSE = ("title", "name", "description", "text", "body", "summary", "overview", "plot")
_NAMES_OF_ITEMS = ("", "item", "product", "movie", "film", "book", "song", "track", "original")
_NUMBER = r"-?\d+(\.\d+)?"
_NUMBER_LIST = rf"^[\[{{]?{_NUMBER}(\s*[,;]\s*{_NUMBER})*[\]}}]?$"
_ONE_NUMBER = r"^-?\d+(,\d+)?$|^-?\d{1,3}(,\d{3})+(\.\d+)?$|^-?\d+\.\d+(,\d+)?$"
_WRAPPING = " \t\"'[]{}"


@dataclass(frozen=True)
class Detail:
    type: DetailType
    values: pl.DataFrame
    """`row`, `text` and `amount`, for each value of each row."""
    separators: tuple[str | None, str | None]
    """Patterns that cut a value into several: the sure ones, and all that may."""

    @classmethod
    def of(cls, column: pl.Series) -> Detail:
        values = categories(column).to_frame("text").with_row_index("row").explode("text")
        values = values.filter(pl.col("text") != "")
        texts = values["text"].unique(maintain_order=True)
        if (
            texts.str.contains(_NUMBER_LIST)
            & ~texts.str.contains(_ONE_NUMBER)
            & texts.str.contains(r"[,;\[{]")
        ).any():
            lists = pl.col("text").str.contains(_NUMBER_LIST)
            values = pl.concat([values.filter(~lists), _cut(values.filter(lists), "[,;]")])
            texts = values["text"].unique(maintain_order=True)
        found, amounts = read_amounts(texts)
        values = values.join(pl.DataFrame({"text": texts, "amount": amounts}), "text")
        name = plain(column.name)
        if any(name == owner + noun for owner in _NAMES_OF_ITEMS for noun in _PROSE):
            return cls(found, values, (None, None))
        has_lists = column.dtype.is_nested() or column.cast(pl.String).str.contains(r"\|").any()
        sure = None if has_lists else r"(?<head>\D),|,\s|;|' '"
        return cls(found, values, (sure, r"[,;/|]|' '"))

    def keys(self, *, loose: bool) -> pl.DataFrame:
        """`row` and `key`, for every way to name a value.

        Exclusions use the loose keys, which ignore letter case and cut at any likely separator.
        """
        texts = [self.values.select("row", "text")]
        if separators := self.separators[loose]:
            others = self.values.filter(pl.col("amount").is_null())
            texts.append(_cut(others.filter(pl.col("text").str.contains(r"[,;/|\[{]")), separators))
        keys = pl.concat(texts).rename({"text": "key"})
        parts = [keys.with_columns(folded(keys["key"])) if loose else keys]
        if self.type.kind != "text" and (loose or not self.type.has_codes):
            row, text, amount = self.values.drop_nulls("amount").select("row", "text", "amount")
            parts += [
                pl.DataFrame({"row": row, "key": key}) for key in spellings(text, amount, self.type)
            ]
        return pl.concat(parts)

    def single_values(self) -> pl.DataFrame:
        """`row` and `text`, with lists cut up and each amount written in one way."""
        is_amount = pl.col("amount").is_not_null() & (not self.type.has_codes)
        row, text, amount = self.values.filter(is_amount).select("row", "text", "amount")
        amounts = pl.DataFrame({"row": row, "text": spellings(text, amount, self.type)[0]})
        texts = self.values.filter(~is_amount).select("row", "text")
        return pl.concat([amounts, _cut(texts, sure) if (sure := self.separators[0]) else texts])


def attribute_values(column: pl.Series) -> pl.DataFrame:
    """`row` and `text`, for each category of each cell. Lists are cut up as `=` cuts them."""
    detail = Detail.of(column)
    whole, others = (
        detail.values.filter(pl.col("amount").is_null() == is_text).select("row", "text")
        for is_text in (False, True)
    )
    return pl.concat([whole, _cut(others, sure) if (sure := detail.separators[0]) else others])


def categories(column: pl.Series) -> pl.Series:
    """Each cell as a list of texts. Text is split at |, as in Action|Comedy."""
    if column.dtype.is_float():
        column = column.fill_nan(None)
        whole = column.cast(pl.Int64, strict=False)
        if column.dtype == pl.Float64 and whole.eq_missing(column).all():
            column = whole  # pandas turns years with gaps into floats
    try:
        if column.dtype.is_nested():
            lists = column.cast(pl.List(pl.String))
        else:
            lists = column.cast(pl.String).str.split("|")
    except pl.exceptions.PolarsError:
        raise InputError(f"--items: {column.name} holds {column.dtype}, not values") from None
    return lists.list.eval(pl.element().str.strip_chars())


def folded(texts: pl.Series) -> pl.Series:
    """By way of upper case, in which ß and ss are the same."""
    return texts.str.normalize("NFKC").str.to_uppercase().str.to_lowercase()


def _cut(values: pl.DataFrame, separators: str) -> pl.DataFrame:
    """The parts of lists that were written as text, such as `a, b` or `['a', 'b']`."""
    parts = pl.col("text").str.replace_all(separators, "${head}\0").str.split("\0")
    cut = values.select("row", parts).explode("text")
    return cut.with_columns(pl.col("text").str.strip_chars(_WRAPPING)).filter(pl.col("text") != "")
