"""Tensor padding done once, for every framework."""

import importlib
from types import ModuleType

from tensorpad.core.errors import PadError
from tensorpad.core.spec import PadSpec
from tensorpad.ops.batching import pack, pad_batch, unpad_batch
from tensorpad.ops.borders import fill_border
from tensorpad.ops.collator import Collator
from tensorpad.ops.infer_shape import infer_shape
from tensorpad.ops.pad import pad
from tensorpad.ops.settings import set_num_threads, set_pool_limit, show_config
from tensorpad.ops.sizing import pad_to, pad_to_multiple, same_padding, unpad
from tensorpad.ops.windows import windows

__all__ = [
    "Collator",
    "PadError",
    "PadSpec",
    "fill_border",
    "infer_shape",
    "pack",
    "pad",
    "pad_batch",
    "pad_to",
    "pad_to_multiple",
    "same_padding",
    "set_num_threads",
    "set_pool_limit",
    "show_config",
    "unpad",
    "unpad_batch",
    "windows",
]


def __getattr__(name: str) -> ModuleType:
    """Import the heavier subpackages when they are first used."""
    if name not in ("dialects", "models", "nn"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.{name}")
