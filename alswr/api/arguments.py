"""The first arguments that functions share. Listed last among the bases, they come first."""

from dataclasses import dataclass

from alswr.inputs import Place, Table
from alswr.models.base import Model


@dataclass(frozen=True)
class OnData:
    data: Table
    """A file, folder, glob or URL of user, item[, value[, time]] rows, or such data in memory."""


@dataclass(frozen=True)
class OnModel:
    model: Model | Place
    """A model, or the path of one."""
