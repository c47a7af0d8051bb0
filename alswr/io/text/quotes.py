"""Quoted fields. A quote opens one only at the start of a field; anywhere else it is text."""

import re

import numpy as np

QUOTE, NEWLINE, RETURN, SPACE = b'"\n\r '
_TAIL_BYTES = 1 << 14


def quoted_after(text: bytes, separator: bytes, places: np.ndarray, inside: bool) -> np.ndarray:
    """Whether each of the sorted places lies within quotes, given the state where `text` starts.

    Only runs of an odd number of quotes matter. One at the start of a field flips the state, and
    any other leaves it outside: it either closes a field or is text.
    """
    data = np.frombuffer(b"\n" + text, np.uint8)
    quotes = np.flatnonzero(data == QUOTE)
    firsts = np.flatnonzero(np.diff(quotes, prepend=-2) > 1)
    runs = quotes[firsts[np.diff(firsts, append=len(quotes)) & 1 == 1]]
    before = runs - 1
    padded = np.flatnonzero((data[before] == SPACE) & (separator != b" "))
    while len(padded):
        before[padded] -= 1
        padded = padded[data[before[padded]] == SPACE]
    flips = (data[before] == separator[-1]) | (data[before] == NEWLINE)
    count = np.arange(1, len(runs) + 1)
    last_reset = np.maximum.accumulate(np.where(flips, -int(inside), count))
    states = np.concatenate([[inside], (count - last_reset) & 1 == 1])
    return states[np.searchsorted(runs, places + 1)]


def record_ends(text: bytes, separator: bytes, inside: bool = False) -> np.ndarray:
    """The offset just after each line break that is not within quotes."""
    breaks = np.flatnonzero(np.frombuffer(text, np.uint8) == NEWLINE)
    return breaks[~quoted_after(text, separator, breaks, inside)] + 1


def last_record_ends(lines: bytes, separator: bytes) -> tuple[int, int]:
    """Where the last record ends, or 0, if the lines start outside quotes and if they start inside.

    One proper quoted field makes the two agree, so the last few lines often settle it.
    """
    for start in (lines.rfind(b"\n", 0, max(0, len(lines) - _TAIL_BYTES)) + 1, 0):
        outside, inside = (
            int(record_ends(lines[start:], separator, s)[-1:].sum()) for s in (False, True)
        )
        if not start or outside == inside > 0:
            break
    return start + outside, start + inside


def is_regular(text: bytes, separator: bytes) -> bool:
    """Whether every quote of these whole lines is where RFC 4180, and so Polars, expects it."""
    data = np.frombuffer(text, np.uint8)
    quotes = np.flatnonzero(data == QUOTE)
    edge = np.zeros(256, bool)
    edge[[QUOTE, NEWLINE, separator[0]]] = True
    before, after = quotes[::2] - 1, quotes[1::2] + 1
    others = after[~edge[data[after]]]
    ends_line = (data[others] == RETURN).all() and (data[others + 1] == NEWLINE).all()
    return len(quotes) % 2 == 0 and bool(ends_line and edge[data[before]].all())


class UnclosedQuote(Exception):
    def __init__(self, offset: int) -> None:
        self.offset = offset


def regularized(text: bytes, separator: bytes) -> bytes:
    """Whole records, with each field that holds a quote rewritten as RFC 4180 has it."""
    sep, pad = re.escape(separator), b"" if separator == b" " else b" *+"
    field = re.compile(
        rb'(?<![^%b\n])(?:%b("(?:[^"]++|"")*+")%b(?=%b|\r?\n)' % (sep, pad, pad, sep)
        + rb'|(%b"(?:[^"\n]++|"")*+"|(?!%b")[^%b\n"]++")(?:[^%b\r\n]|\r(?!\n))*|%b")'
        % (pad, pad, sep, sep, pad)
    )

    def rewrite(found: re.Match[bytes]) -> bytes:
        if found[1] is None and found[2] is None:
            raise UnclosedQuote(found.start())
        return found[1] or b'"%b"' % found[0].replace(b'"', b'""')

    return field.sub(rewrite, text)
