"""Warnings about the parts of a file that its padded copy lacks."""

from collections.abc import Iterable

from tensorpad.core.errors import PadError, warn


class LostData(PadError, UserWarning):
    """Pixels or elements are left out. It is raised as an error if the output is the input."""


def lose_data(what: str) -> None:
    warn(f"the output cannot keep {what}", LostData)


def lose_metadata(names: Iterable[str]) -> None:
    if listed := ", ".join(dict.fromkeys(names)):
        warn(f"the output cannot keep its {listed}")
