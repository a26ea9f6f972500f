"""A `Pad`, `PadV2` or `MirrorPad` node as a `Pad`."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorpad.core.errors import PadError
from tensorpad.core.spec import PadSpec
from tensorpad.models.formats.base import Site
from tensorpad.models.formats.tensorflow import library
from tensorpad.models.formats.tensorflow.graph import Body, Graph, attribute, node_name
from tensorpad.models.pads import Pad, Window

INT32, INT64 = 3, 9  # TensorFlow's codes
MIRRORS = {b"REFLECT": "reflect", b"SYMMETRIC": "symmetric"}
_WINDOWS = ("Conv2D", "DepthwiseConv2dNative", "MaxPool")
_MOST_READERS = 256


def read_pad(graph: Graph, body: Body, node: Any, computed: Mapping[str, NDArray[Any]]) -> Pad:
    """`computed` holds the operands that TensorFlow could work out, by their references."""
    source, *operands = (each for each in node.input if not each.startswith("^"))
    if len(operands) != (2 if node.op == "PadV2" else 1):
        raise PadError(f"{node.op} {node.name!r} has {len(operands) + 1} inputs")
    if node_name(source) not in body.nodes and source not in body.arguments:
        raise PadError(f"the graph is incomplete: it has no node {source!r}")
    mode = MIRRORS.get(attribute(node, "mode").s) if node.op == "MirrorPad" else "constant"
    if mode is None:
        raise PadError(f"MirrorPad {node.name!r} has the unknown mode {attribute(node, 'mode').s}")
    stored = [graph.constant(body, operand) for operand in operands]
    widths, *fills = (
        computed.get(operand) if tensor is None else library.read_tensor(tensor)
        for operand, tensor in zip(operands, stored, strict=True)
    )
    shape = body.shapes[node.name] if node.name in body.shapes else body.recorded_shape(source)
    readers = tuple(body.nodes[name].op for name in body.readers[node.name])
    traits, fill, spec = set(_storage_traits(node, stored[0], widths)), None, None
    if fills and fills[0] is not None and fills[0].size == 1 and fills[0].dtype != object:
        fill = fills[0].flat[0]
    elif fills:
        traits.add("runtime_fill")
    if widths is not None:
        rank = widths.size // 2 if shape is None else len(shape)
        if widths.shape != (rank, 2) or widths.dtype.kind != "i":
            found = f"{widths.dtype}{list(widths.shape)}"
            raise PadError(f"{node.op} {node.name!r} needs integers [{rank}, 2], not {found}")
        spec = PadSpec(widths.tolist(), mode, fill=fill)
    traits.update(place_traits(body, spec))
    return Pad(
        node.name,
        mode,
        spec,
        shape,
        library.dtype_name(attribute(node, "T").type),
        node.op,
        frozenset(traits),
        scope=body.scope,
        readers=readers,
        windows=tuple(_windows(body, node, source)),
        handle=Site(body, node, source),
    )


def place_traits(body: Body, spec: PadSpec | None) -> Iterator[str]:
    """Yield the traits that depend on the widths and on `body`, but not on how they are stored."""
    if body.function:
        yield "in_function"
    if spec and spec.rank > 4 and len(set(spec.widths[1:4])) > 1:
        yield "unlike_middle_axes"  # so reordering NHWC to NCHW changes the widths


def _windows(body: Body, pad: Any, source: str) -> Iterator[Window]:
    before, names = body.nodes.get(body.origin(source)), list(body.readers[pad.name])
    is_rectified = before is not None and before.op in ("Relu", "Relu6")
    for reader in (body.nodes[name] for name in islice(names, _MOST_READERS)):
        if reader.op in ("Identity", "StopGradient"):
            names += body.readers[reader.name]
        elif reader.op in _WINDOWS and body.origin(reader.input[0]) == pad.name:
            is_last = attribute(reader, "data_format").s != b"NCHW"
            has_border = attribute(reader, "padding").s != b"VALID"
            kernel = min(attribute(reader, "ksize").list.i[2 - is_last : 4 - is_last], default=0)
            room = kernel - 1 if is_rectified and not has_border else 0
            yield Window(reader.op == "MaxPool", is_last, has_border, room)


def _storage_traits(node: Any, tensor: Any, widths: NDArray[Any] | None) -> Iterator[str]:
    if attribute(node, "Tpaddings").type == INT64:
        yield "int64_widths"
    if widths is None:
        return
    if tensor is None:
        yield "computed_widths"
    elif 1 < len(tensor.int_val) < widths.size and np.any(widths.flat[-1]):
        yield "shortened_widths"  # the last value that is stored stands for the rest
