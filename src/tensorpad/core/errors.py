"""The errors that tensorpad raises for bad input, and its warnings."""

import importlib
import sys
import warnings
from types import FrameType, ModuleType
from typing import TYPE_CHECKING


class PadError(ValueError):
    """An argument, array or file that cannot be padded. The message names the cause."""

    if not TYPE_CHECKING:
        # When a tracer re-raises an error with its own traceback, it keeps the error's class only
        # if that class has the `__init__` of `Exception`.
        __init__ = Exception.__init__


class PadTypeError(PadError, TypeError):
    """A `PadError` for an argument of the wrong type."""


class MissingExtraError(PadError, ImportError):
    """A `PadError` for an optional dependency that is not installed."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line that called tensorpad."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("tensorpad."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say in one line which extra provides it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{error.name} is not installed; add tensorpad's '{extra}' extra: "
            f"pip install '.[{extra}]' in its source folder"
        ) from error
