"""Which columns of a table describe the items."""

from dataclasses import dataclass
from typing import Literal

from alswr.errors import InputError
from alswr.inputs import OneOrMore, Table
from alswr.settings import as_list, flag

Role = Literal["attribute", "text_col", "vector_col"]


@dataclass(frozen=True, kw_only=True)
class FeatureColumns:
    attribute: OneOrMore[str] | None = None
    """A column of --items that holds categories, such as Action|Comedy. May be repeated."""

    text_col: OneOrMore[str] | None = None
    """A column of --items that holds text, such as a description. May be repeated."""

    vector_col: OneOrMore[str] | None = None
    """A column of --items that holds embeddings, or one number for each item. May be repeated."""

    @property
    def columns(self) -> list[tuple[Role, str]]:
        roles: tuple[Role, ...] = ("attribute", "text_col", "vector_col")
        named = ((role, name) for role in roles for name in as_list(getattr(self, role)))
        return list(dict.fromkeys(named))

    def of_table(self, items: Table | None, report: object) -> FeatureOptions:
        """For a command whose --items may only give titles to its report."""
        if items is not None and report is None and not self.columns:
            raise InputError(
                "--items gives titles to the report, or features; "
                "add --report page.html, or --attribute, --text-col or --vector-col"
            )
        return FeatureOptions(items=items if self.columns else None, **vars(self))


@dataclass(frozen=True, kw_only=True)
class FeatureOptions(FeatureColumns):
    items: Table | None = None
    """A table of item ids and their features. Items that nobody has used yet join the model."""

    def __post_init__(self) -> None:
        if self.items is None and self.columns:
            raise InputError(f"{flag(self.columns[0][0])} names a column of --items; give that too")
        if self.items is not None and not self.columns:
            raise InputError(
                "--items needs --attribute, --text-col or --vector-col, to say which columns count"
            )


@dataclass(frozen=True, kw_only=True)
class NewItems:
    items: Table | None = None
    """A table of new items, with the columns of features that the model was trained with."""
