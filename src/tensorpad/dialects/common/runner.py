"""A dialect's call: its `parse`, and then `tp.pad`."""

from collections.abc import Callable
from typing import Any

from tensorpad.backends import backend_for
from tensorpad.core.spec import PadSpec
from tensorpad.dialects.common.operator import Operator


def runner(
    parse: Callable[..., PadSpec], operator: Operator | None = None, fill_at: int = 0
) -> Callable[..., Any]:
    """Return `run(array, strict, *arguments)`, which pads as `parse(*arguments)` says."""

    def run(array: Any, strict: bool, *arguments: Any) -> Any:
        backend = backend_for(array)
        array = backend.as_array(array)
        spec = parse(*arguments, shape=array.shape, dtype=array.dtype, strict=strict)
        return backend.pad(array, spec, spec.fill, None)

    return run
