"""Each system's Pad in its own convention, and translation between them.

A dialect's module has the system's own call, `parse` (its arguments to a `PadSpec`), `emit` (the
reverse) and an `OPERATOR` with its mode codes and limits. None imports the system itself.
"""

import importlib
from types import ModuleType
from typing import Any

from tensorpad.core.dtypes import check_dtype
from tensorpad.core.errors import PadError
from tensorpad.core.spec import PadSpec
from tensorpad.dialects.common.call import Call
from tensorpad.dialects.common.operator import Operator, Sizes

__all__ = ["NAMES", "Call", "dialect", "operators", "render", "translate"]

NAMES = (
    "megengine",
    "migraphx",
    "mnn",
    "nd4j",
    "numpy",
    "onnx",
    "opencv",
    "paddle",
    "paddle_lite",
    "tensorflow",
    "torch",
    "xla",
)
_OTHER_NAMES = {
    "cv2": "opencv",
    "jax": "xla",
    "libnd4j": "nd4j",
    "paddle-lite": "paddle_lite",
    "paddlelite": "paddle_lite",
    "pytorch": "torch",
    "tf": "tensorflow",
}


def dialect(name: str) -> ModuleType:
    """Return the module of the dialect called `name`."""
    known = _OTHER_NAMES.get(str(name).lower(), str(name).lower())
    if known not in NAMES:
        raise PadError(f"unknown dialect {name!r}; choose from {', '.join(NAMES)}")
    return importlib.import_module(f"{__name__}.{known}")


def operators(name: str) -> list[Operator]:
    """Return the `Operator` for each of a dialect's operators, starting with its `OPERATOR`."""
    module = dialect(name)
    return [module.OPERATOR, *getattr(module, "OTHER_OPERATORS", ())]


def translate(
    source: str,
    target: str,
    /,
    *arguments: Any,
    rank: int | None = None,
    shape: Sizes | None = None,
    dtype: Any = None,
    **keywords: Any,
) -> Call:
    """Return the call of `target` that gives the same array as a call of `source`.

    Args:
        source: The dialect to read, such as "torch".
        target: The dialect to write.
        *arguments: The source's arguments after the array.
        rank: The input's rank, which some dialects need to place their widths.
        shape: The input's shape, to check limits on the widths. `None` is an unknown length.
        dtype: The input's dtype. Without it, the fill is assumed to fit the dtype.
        **keywords: The source's arguments by name.

    Raises:
        PadError: If the source refuses the call, or the target cannot express it.
    """
    emit = dialect(target).emit
    check_dtype(dtype)
    spec = dialect(source).parse(*arguments, **keywords, rank=rank, shape=shape, dtype=dtype)
    call: Call = emit(spec, shape, dtype)
    return call


def render(
    spec: PadSpec,
    name: str,
    shape: Sizes | None = None,
    dtype: Any = None,
    layout: str | None = None,
) -> str:
    """Return `spec` as one line of code in a dialect or in "hiai". Only HiAI uses `layout`."""
    if name.lower() != "hiai":
        return str(dialect(name).emit(spec, shape, dtype))

    from tensorpad.dialects.hiai import code_for, to_hiai

    return code_for(to_hiai(spec, layout, shape=shape, dtype=dtype))


def __getattr__(name: str) -> ModuleType:
    if name not in NAMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return dialect(name)
