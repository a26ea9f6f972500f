"""The errors that tensorpad raises for bad input."""

import importlib
from types import ModuleType


class PadError(ValueError):
    """An argument, array or file that cannot be padded. The message names the cause."""


class PadTypeError(PadError, TypeError):
    """A `PadError` for an argument of the wrong type."""


class MissingExtraError(PadError, ImportError):
    """A `PadError` for an optional dependency that is not installed."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say in one line which extra provides it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{error.name} is not installed; add tensorpad's '{extra}' extra: "
            f"pip install '.[{extra}]' in its source folder"
        ) from error
