"""Tensor padding done once, for every framework."""

from tensorpad.core.errors import PadError
from tensorpad.core.spec import PadSpec
from tensorpad.ops.pad import pad
from tensorpad.ops.settings import set_num_threads, set_pool_limit, show_config

__all__ = ["PadError", "PadSpec", "pad", "set_num_threads", "set_pool_limit", "show_config"]

_LATER = {
    "infer_shape": "core.inference",
    "unpad": "ops.sizing",
    "pad_to": "ops.sizing",
    "pad_to_multiple": "ops.sizing",
    "same_padding": "ops.sizing",
    "pad_batch": "ops.batching",
    "Collator": "ops.collator",
    "fill_border": "ops.borders",
}


def __getattr__(name: str) -> object:
    import importlib

    if name not in _LATER:
        raise AttributeError(name)
    return getattr(importlib.import_module(f"tensorpad.{_LATER[name]}"), name)
