"""Moments as messages show them."""

from datetime import UTC, datetime, timedelta

from alswr.data.batch import TICKS_PER_SECOND


def shown_moment(moment: int) -> str:
    seconds = moment / TICKS_PER_SECOND
    try:
        return (datetime.fromtimestamp(0, UTC) + timedelta(seconds=seconds)).isoformat(" ")
    except OverflowError:  # such a number only orders the rows
        return f"{seconds:g} s"
