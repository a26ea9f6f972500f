"""Fold a Pad into the convolutions and poolings that read it.

TFLite's take no explicit widths, so the Pad must add exactly what SAME padding does.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tensorpad.core.arguments import Widths
from tensorpad.models.feeds import as_dtype
from tensorpad.models.formats.base import Change, Comparison, NoFoldError
from tensorpad.models.formats.tflite.evaluation import recipe
from tensorpad.models.formats.tflite.graph import Graph, Operator
from tensorpad.models.formats.tflite.reader import is_plain, read_native
from tensorpad.models.formats.tflite.storage import excerpt, input_name
from tensorpad.models.pads import Input, Pad, Shape
from tensorpad.ops.sizing import same_padding

# The letters of a convolution's spatial axes, and where they begin in its weights.
_CONVOLUTIONS = {"CONV_2D": ("HW", 1), "DEPTHWISE_CONV_2D": ("HW", 1), "CONV_3D": ("DHW", 0)}
_FUSED_RELUS = (schema.ActivationFunctionType.RELU, schema.ActivationFunctionType.RELU6)
_WINDOWS = frozenset({*_CONVOLUTIONS, "AVERAGE_POOL_2D", "MAX_POOL_2D"})


def previous(pad: Pad) -> Pad | None:
    """Return the native Pad that feeds this one and nothing else, unless merging could be slower.

    Vela absorbs a zero Pad into the convolution or pooling that reads it, but may not absorb the
    merged Pad. It also pads the channels faster by themselves than together with other axes.
    """
    graph, operator, source = pad.handle
    producer = graph.feeding_pad(graph.resolved(source))
    if producer is None or not graph.is_pad(operator):
        return None
    first = read_native(graph, producer)
    if not (first.spec and pad.spec and is_plain(first) and is_plain(pad)):
        return None
    if pad.spec.rank == 4 and any(first.spec.widths[-1]) != any(pad.spec.widths[-1]):
        return None
    if _is_zero(pad) and not _WINDOWS.isdisjoint(pad.readers):
        both = replace(pad, spec=first.spec.merge(pad.spec), shape=first.shape)
        return first if _folds(both) else None
    return first


def _is_zero(pad: Pad) -> bool:
    return pad.spec is not None and pad.spec.mode == "constant" and pad.fills_with_zero


def _folds(pad: Pad) -> bool:
    try:
        _require_same(pad)
    except NoFoldError:
        return False
    return True


def fold(pad: Pad) -> Change | None:
    graph, operator, source = pad.handle
    if not graph.is_pad(operator) or _WINDOWS.isdisjoint(pad.readers):
        return None
    _require_same(pad)
    source, readers = graph.resolved(source), list(graph.readers[pad.handle.output])
    bound = [graph.producers[source]] if "MAX_POOL_2D" in pad.readers and _is_relu(pad) else []
    before = [copy(each) for each in (*bound, operator, *readers)]
    graph.bypass(operator, source)
    for reader in readers:
        reader.builtinOptions = copy(reader.builtinOptions)
        reader.builtinOptions.padding = schema.Padding.SAME
    kinds = " and ".join(dict.fromkeys(map(graph.kind, readers)))
    exact = not graph.dtype(source).startswith("float")
    after = [copy(each) for each in (*bound, *readers)]
    comparison = partial(_comparison, graph, before, after, len(readers))
    return Change(pad.label, f"folded into {kinds} as SAME", exact, comparison)


def _require_same(pad: Pad) -> None:
    """Raise `NoFoldError` unless SAME in each of its readers would do just what `pad` does."""
    graph, output = pad.handle.graph, pad.handle.output
    if pad.spec is None or pad.spec.mode != "constant":
        raise NoFoldError("only constant mode can be folded")
    if not is_plain(pad) or not pad.shape:
        raise NoFoldError("it crops, rescales, or has a fill or rank that is not known")
    if output in graph.outputs:
        raise NoFoldError("its result is an output too")
    for reader in graph.readers[output]:
        kind = graph.kind(reader)
        if kind not in (*_CONVOLUTIONS, "MAX_POOL_2D") or output in reader.inputs[1:]:
            raise NoFoldError(f"{kind} reads it, and cannot do the padding itself")
        if kind == "MAX_POOL_2D" and not pad.fill <= _lowest(pad):
            raise NoFoldError("its fill may be larger than the data, and so change a maximum")
        if kind != "MAX_POOL_2D" and not pad.fills_with_zero:
            raise NoFoldError(f"its fill is not the value with which {kind} pads")
        if pad.spec.widths != _same_widths(graph, reader, pad.shape):
            raise NoFoldError(f"its widths are not those that SAME would add to {kind}")


def _is_relu(pad: Pad) -> bool:
    """Whether the input comes from an activation that gives nothing below zero."""
    graph = pad.handle.graph
    source = graph.resolved(pad.handle.source)
    options = graph.producers[source].builtinOptions if source in graph.producers else None
    fused = getattr(options, "fusedActivationFunction", None)
    return fused in _FUSED_RELUS or graph.made_by(source) in ("RELU", "RELU6", "RELU_0_TO_1")


def _lowest(pad: Pad) -> Any:
    """Return the smallest value that the Pad's input can hold."""
    dtype = as_dtype(pad.dtype or "float32")
    return pad.zero if _is_relu(pad) else (np.finfo if dtype.kind == "f" else np.iinfo)(dtype).min


def _same_widths(graph: Graph, reader: Operator, shape: Shape) -> Widths | None:
    """Return what SAME would add in a reader that is VALID, if that is the same in every run."""
    options = reader.builtinOptions
    letters, start = _CONVOLUTIONS.get(graph.kind(reader), ("HW", None))
    if start is None:
        kernel: Shape = (options.filterHeight, options.filterWidth)
    else:
        kernel = graph.shape(reader.inputs[1])[start : start + len(letters)]
    if options.padding != schema.Padding.VALID or not len(shape) - 2 == len(kernel) == len(letters):
        return None
    widths = []
    for letter, size, taps in zip(letters, shape[1:-1], kernel, strict=True):
        stride = getattr(options, f"stride{letter}")
        if taps is None or (size is None and stride != 1):  # then SAME depends on the size
            return None
        dilation = getattr(options, f"dilation{letter}Factor", 1)
        widths.append(same_padding(size or 1, taps, stride, dilation))
    return ((0, 0), *widths, (0, 0))


def _comparison(
    graph: Graph, before: Sequence[Operator], after: Sequence[Operator], readers: int
) -> Comparison:
    """Build small models of the nodes before and after the fold.

    They include any operators that unpack the stored weights, such as DEQUANTIZE.
    """
    inputs = {before[0].inputs[0]: None}
    unpacking: dict[Operator, None] = {}
    for index in (index for operator in before for index in operator.inputs[1:] if index >= 0):
        found = recipe(graph, index)
        inputs |= dict.fromkeys([index] if found is None else found.measured)
        unpacking |= dict.fromkeys([] if found is None else found.operators)
    outputs = [reader.outputs[0] for reader in before[-readers:]]
    sources = [
        excerpt(graph, [*unpacking, *part], list(inputs), outputs) for part in (before, after)
    ]
    declared = [
        Input(input_name(position), graph.shape(index), graph.dtype(index))
        for position, index in enumerate(inputs)
    ]
    return Comparison(sources[0], sources[1], tuple(declared))
