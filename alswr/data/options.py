"""The choices that building and exchanging a matrix leave open."""

from typing import Literal

Duplicates = Literal["last", "sum", "mean", "error"]

ExchangeMethod = Literal["auto", "allgather", "routed", "home"]
