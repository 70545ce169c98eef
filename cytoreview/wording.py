"""Small helpers for sentences that people read."""

import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime, tzinfo

from cytoreview.system.program import program

_zone: tzinfo | None = None  # None is this computer's


def counted(count: int, noun: str, plural: str | None = None) -> str:
    if count == 1:
        return f"{count:,} {noun}"
    return f"{count:,} {plural or noun + 's'}"


def listed(names: Sequence[str], most: int = 5) -> str:
    """Such as "a, b and c", or "a, b and 7 more"."""
    shown = list(names[:most])
    if len(names) > most:
        shown.append(f"{len(names) - most:,} more")
    if not shown:
        return ""
    others = ", ".join(shown[:-1])
    last = shown[-1]
    if others and last:
        return f"{others} and {last}"
    return others or last


def for_searching(words: str) -> str:
    """In small letters and without accents, so that "muller" finds Müller."""
    if words.isascii():
        return words.casefold()
    letters = unicodedata.normalize("NFKD", words.casefold())
    return "".join(each for each in letters if not unicodedata.combining(each))


def flag_hint(flags: str) -> str:
    """For the end of a piece of advice: how a command takes it, in brackets. In the window that would be noise."""
    return f" ({flags})" if program().is_command else ""


def percent(probability: float) -> str:
    """Whole percent, but never a rounded 0% or 100%: no model is certain."""
    whole = round(probability * 100)
    if whole < 1:
        return "<1%"
    if whole > 99:
        return ">99%"
    return f"{whole}%"


def not_across(value: float, decimals: int, limits: Sequence[float]) -> str:
    """Rounded, but never up to a limit that it does not reach: an N:C of 0.498 must not read 0.50."""
    shown = round(value, decimals)
    if any(value < limit <= shown for limit in limits):
        shown -= 10**-decimals
    return f"{shown:.{decimals}f}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(round(seconds), 1)} s"
    if seconds < 90 * 60:
        return f"{round(seconds / 60)} min"
    return f"{seconds / 3600:.1f} h"


def local_time(stamp: str, *, seconds: bool = False) -> str:
    """An ISO time stamp, in this computer's time zone."""
    return (
        datetime.fromisoformat(stamp).astimezone(_zone).strftime("%Y-%m-%d %H:%M:%S" if seconds else "%Y-%m-%d %H:%M")
    )


def local_date(stamp: str) -> date:
    """The day of an ISO time stamp, in this computer's time zone."""
    return datetime.fromisoformat(stamp).astimezone(_zone).date()


@contextmanager
def times_in(zone: tzinfo) -> Iterator[None]:
    """Within it, `local_time` is the same on every computer."""
    global _zone
    before = _zone
    _zone = zone
    try:
        yield
    finally:
        _zone = before


def threshold_percent(threshold: float) -> str:
    """With two figures, since at a low prevalence a threshold is well under 1%."""
    return f"{float(f'{threshold * 100:.2g}'):g}%"
