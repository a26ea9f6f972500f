"""Tensor padding done once, for every framework."""

from tensorpad.core.errors import PadError
from tensorpad.core.spec import PadSpec
from tensorpad.ops.pad import pad

__all__ = ["PadError", "PadSpec", "pad"]

_LATER = {
    "infer_shape": "core.inference",
    "unpad": "ops.sizing",
    "pad_to": "ops.sizing",
    "pad_to_multiple": "ops.sizing",
    "same_padding": "ops.sizing",
    "pad_batch": "ops.batching",
    "Collator": "ops.collator",
    "fill_border": "ops.borders",
    "set_num_threads": "ops.settings",
    "set_pool_limit": "ops.settings",
    "show_config": "ops.settings",
}


def __getattr__(name: str) -> object:
    import importlib

    if name not in _LATER:
        raise AttributeError(name)
    return getattr(importlib.import_module(f"tensorpad.{_LATER[name]}"), name)
