"""A Pad folded into the convolutions that read it. They take no widths, so it must be SAME."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import partial

from ai_edge_litert import schema_py_generated as schema

from tensorpad.models.formats.base import Change, Comparison
from tensorpad.models.formats.tflite.evaluation import recipe
from tensorpad.models.formats.tflite.graph import Graph, Operator
from tensorpad.models.formats.tflite.reader import is_plain, read_native
from tensorpad.models.formats.tflite.storage import excerpt, input_name
from tensorpad.models.pads import Input, Pad
from tensorpad.ops.sizing import same_padding

# The letters of a convolution's spatial axes, and where they begin in its weights.
_CONVOLUTIONS = {"CONV_2D": ("HW", 1), "DEPTHWISE_CONV_2D": ("HW", 1), "CONV_3D": ("DHW", 0)}
_WINDOWS = frozenset({*_CONVOLUTIONS, "AVERAGE_POOL_2D", "MAX_POOL_2D"})


def previous(pad: Pad) -> Pad | None:
    """Return the native Pad that feeds this one and nothing else, if merging them can only help.

    Vela absorbs a zero Pad into the window that reads it, but may not absorb the merged one. It
    is also slower to pad channels together with other axes than apart.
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
    graph, output = pad.handle.graph, pad.handle.output
    if not _is_zero(pad) or not is_plain(pad) or not pad.shape or output in graph.outputs:
        return False
    readers = graph.readers[output]
    return bool(readers) and all(_adds_the_same(reader, pad) for reader in readers)


def fold(pad: Pad) -> Change | None:
    if not _folds(pad):
        return None
    graph, operator, source = pad.handle
    readers = list(graph.readers[pad.handle.output])
    before = [copy(each) for each in (operator, *readers)]
    graph.bypass(operator, source)
    for reader in readers:
        reader.builtinOptions = copy(reader.builtinOptions)
        reader.builtinOptions.padding = schema.Padding.SAME
    kinds = " and ".join(dict.fromkeys(map(graph.kind, readers)))
    exact = not graph.dtype(source).startswith("float")
    comparison = partial(_comparison, graph, before, [copy(reader) for reader in readers])
    return Change(pad.label, f"folded into {kinds} as SAME", exact, comparison)


def _adds_the_same(reader: Operator, pad: Pad) -> bool:
    """Whether `reader` is a VALID convolution for which SAME would add just these widths."""
    graph, options = pad.handle.graph, reader.builtinOptions
    if graph.kind(reader) not in _CONVOLUTIONS or pad.handle.output in reader.inputs[1:]:
        return False
    assert pad.spec is not None and pad.shape is not None
    letters, start = _CONVOLUTIONS[graph.kind(reader)]
    sizes, kernel = pad.shape[1:-1], graph.shape(reader.inputs[1])[start : start + len(letters)]
    if options.padding != schema.Padding.VALID or not len(sizes) == len(kernel) == len(letters):
        return False
    widths = []
    for letter, size, taps in zip(letters, sizes, kernel, strict=True):
        stride = getattr(options, f"stride{letter}")
        if taps is None or (size is None and stride != 1):  # then SAME depends on the size
            return False
        dilation = getattr(options, f"dilation{letter}Factor")
        widths.append(same_padding(size or 1, taps, stride, dilation))
    return pad.spec.widths == ((0, 0), *widths, (0, 0))


def _comparison(graph: Graph, before: Sequence[Operator], after: Sequence[Operator]) -> Comparison:
    """Both versions by themselves. Stored weights bring the operators that unpack them."""
    pad, *readers = before
    inputs = {pad.inputs[0]: None}
    unpacking: dict[Operator, None] = {}
    for index in (index for operator in before for index in operator.inputs[1:]):
        found = recipe(graph, index)
        inputs |= dict.fromkeys([index] if found is None else found.measured)
        unpacking |= dict.fromkeys([] if found is None else found.operators)
    outputs = [reader.outputs[0] for reader in readers]
    sources = [
        excerpt(graph, [*unpacking, *part], list(inputs), outputs) for part in (before, after)
    ]
    declared = [
        Input(input_name(position), graph.shape(index), graph.dtype(index))
        for position, index in enumerate(inputs)
    ]
    return Comparison(sources[0], sources[1], tuple(declared))
