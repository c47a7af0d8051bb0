"""What the functions' arguments share. A class listed last among the bases comes first."""

from dataclasses import dataclass, fields
from typing import Any

from alswr.errors import InputError
from alswr.inputs import Place, Table
from alswr.models.base import Model
from alswr.settings import flag


@dataclass(frozen=True)
class OnData:
    data: Table
    """A file, folder, glob or URL of user, item[, value[, time]] rows, or such data in memory."""


@dataclass(frozen=True)
class OnModel:
    model: Model | Place
    """A model, or the path of one."""


def refuse_given(settings: Any, why: str, *, only: tuple[str, ...] = ()) -> None:
    """For settings that would have no effect in this call, and so must keep their defaults."""
    for own in fields(settings):
        if (own.name in only or not only) and getattr(settings, own.name) != own.default:
            raise InputError(f"{flag(own.name)} {why}", option=own.name)


def check_stopping(settings: Any) -> None:
    """For settings that stop after some `iterations`, or else at a `tolerance`."""
    if settings.iterations is not None:
        refuse_given(settings, "has no say beside --iterations; leave one out", only=("tolerance",))
