"""MNN's own shape inference and CPU back end. All of this is called in the child process.

`MNN.tools` is never imported: it installs a package and reports usage to a server.
"""

import math
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorpad.core.errors import PadError, import_extra
from tensorpad.models.formats.base import Feed, Runner
from tensorpad.models.formats.mnn.schema import NC4HW4, NCHW, NHWC
from tensorpad.models.pads import Shape

# Input sizes to try: (batch, channels, other axes). A size that comes out the same in all
# successful trials is taken to be fixed.
_TRIALS = ((1, 3, 224), (2, 3, 352), (3, 5, 96), (1, 1, 1024), (1, 3, 608))
_ENOUGH_TRIALS = 3
_TYPES = {"float32": "float", "int32": "int", "uint8": "uint8", "int8": "int8"}


class Fact(NamedTuple):
    """What is known about a tensor. `order` is NCHW, NHWC or NC4HW4."""

    shape: Shape | None = None
    dtype: str | None = None
    order: int | None = None
    value: NDArray[Any] | None = None


def infer(
    path: Path, inputs: Mapping[str, Shape], measured: Sequence[str], computed: Sequence[str]
) -> dict[str, Fact] | None:
    """Return facts about the named tensors, or `None` if MNN does not accept the file."""
    expr = import_extra("MNN", "mnn").expr
    dynamic = any(None in shape for shape in inputs.values())
    seen: dict[str, list[Fact]] = {name: [] for name in (*measured, *computed)}
    for trial in _TRIALS if dynamic else _TRIALS[:1]:
        # Load the model for each trial, because MNN caches some shapes.
        tensors = expr.load_as_dict(str(path))
        if not tensors:
            return None
        for name, shape in inputs.items():
            if shape:
                tensors[name].resize(_sizes(shape, trial, _order(expr, tensors[name])))
        for name in seen.keys() & tensors.keys():
            tensor = tensors[name]
            if tensor.shape is not None:
                value = _read(expr, tensor) if name in computed else None
                fact = Fact(tuple(tensor.shape), _dtype(expr, tensor), _order(expr, tensor), value)
                seen[name].append(fact)
        if all(len(facts) >= _ENOUGH_TRIALS for facts in seen.values()):
            break
    return {name: _common(facts, dynamic) for name, facts in seen.items() if facts}


def _sizes(shape: Shape, trial: tuple[int, int, int], order: int) -> list[int]:
    batch, channels, length = trial
    guesses = [batch] + [length] * (len(shape) - 1)
    if len(shape) > 3:
        guesses[-1 if order == NHWC else 1] = channels
    return [guess if size is None else size for size, guess in zip(shape, guesses, strict=False)]


def _common(facts: Sequence[Fact], dynamic: bool) -> Fact:
    shapes = [fact.shape or () for fact in facts]
    if len(set(map(len, shapes))) > 1:
        return facts[0]._replace(shape=None)
    sure = len(facts) > 1 or not dynamic
    sizes = zip(*shapes, strict=True)
    return facts[0]._replace(
        shape=tuple(s[0] if sure and len(set(s)) == 1 else None for s in sizes)
    )


def runner(source: Path | bytes, inputs: Mapping[str, int], outputs: Sequence[str]) -> Runner:
    """`inputs` maps each input's name to its axis order: NCHW, NHWC or NC4HW4."""
    library = import_extra("MNN", "mnn")
    expr = library.expr
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(source, bytes):
            content, source = source, Path(folder, "probe.mnn")
            source.write_bytes(content)
        module = library.nn.load_module_from_file(
            str(source), list(inputs), list(outputs), precision_mode=expr.PrecisionMode.High
        )

    def run(feed: Feed) -> dict[str, NDArray[Any]]:
        results = module.forward([_tensor(expr, feed[name], inputs[name]) for name in inputs])
        if not results or len(results) != len(outputs):
            raise PadError("it gives no outputs")
        return {name: _read(expr, result) for name, result in zip(outputs, results, strict=True)}

    return run


def _dtype(expr: Any, tensor: Any) -> str | None:
    return next((name for name in _TYPES if tensor.dtype == getattr(expr, _TYPES[name])), None)


def _order(expr: Any, tensor: Any) -> int:
    found = tensor.data_format
    return NHWC if found == expr.NHWC else NC4HW4 if found == expr.NC4HW4 else NCHW


def _tensor(expr: Any, array: NDArray[Any], order: int) -> Any:
    plain, dtype = (
        expr.NHWC if order == NHWC else expr.NCHW,
        getattr(expr, _TYPES[array.dtype.name]),
    )
    tensor = expr.const(np.ascontiguousarray(array), list(array.shape), plain, dtype)
    return expr.convert(tensor, expr.NC4HW4) if order == NC4HW4 else tensor


def _read(expr: Any, tensor: Any) -> NDArray[Any]:
    if _order(expr, tensor) == NC4HW4:
        tensor = expr.convert(tensor, expr.NCHW)
    if not math.prod(tensor.shape):
        return np.empty(tensor.shape, _dtype(expr, tensor))
    return np.array(tensor.read()).reshape(tensor.shape)
