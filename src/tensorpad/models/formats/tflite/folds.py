"""A Pad folded into the convolutions that read it. They take no widths, so it must be SAME."""

from collections.abc import Sequence
from copy import copy
from functools import partial

from ai_edge_litert import schema_py_generated as schema

from tensorpad.models.formats.base import Change, Comparison
from tensorpad.models.formats.tflite.evaluation import recipe
from tensorpad.models.formats.tflite.graph import Graph, Operator
from tensorpad.models.formats.tflite.reader import is_plain
from tensorpad.models.formats.tflite.storage import excerpt, input_name
from tensorpad.models.pads import Input, Pad
from tensorpad.ops.sizing import same_padding

# The letters of a convolution's spatial axes, and where they begin in its weights.
_CONVOLUTIONS = {"CONV_2D": ("HW", 1), "DEPTHWISE_CONV_2D": ("HW", 1), "CONV_3D": ("DHW", 0)}


def fold(pad: Pad) -> Change | None:
    graph, operator, source = site = pad.handle
    readers = list(graph.readers[site.output])
    if pad.mode != "constant" or not is_plain(pad) or not pad.fills_with_zero or not pad.shape:
        return None
    if site.output in graph.outputs or not readers:
        return None
    if not all(_adds_the_same(reader, pad) for reader in readers):
        return None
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
